"""The default engine: ONNX Runtime, on a graph built from the model's own weights."""
