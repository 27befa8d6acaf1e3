"""A model's weights, as float32 arrays under the names that its bare encoder gives them."""

from pathlib import Path

import numpy as np
import safetensors

from bookwheel.models.onnx.graph import Floats


def read_weights(file: Path) -> dict[str, Floats]:
    weights = {}
    for name, tensor in safetensors.deserialize(file.read_bytes()):
        if tensor["dtype"] == "BF16":  # numpy has no such type, but it is the upper half of a float32
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] in ("F16", "F32"):
            values = np.frombuffer(tensor["data"], "<f2" if tensor["dtype"] == "F16" else "<f4")
        else:
            continue
        name = name.removeprefix("bert.").removeprefix("roberta.").removeprefix("model.")
        name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
        weights[name] = values.astype(np.float32).reshape(tensor["shape"])
    return weights
