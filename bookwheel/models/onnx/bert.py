"""The graph of BERT, RoBERTa and XLM-R, for one unpadded text."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from onnx import TensorProto

from bookwheel.models.onnx.graph import Floats, Graph, Input
from bookwheel.models.recipe import first_position

_ZERO, _ONE = np.array([0]), np.array([1])


def read_weights(file: Path) -> dict[str, Floats]:
    weights = {}
    for name, tensor in safetensors.deserialize(file.read_bytes()):
        if tensor["dtype"] == "BF16":  # numpy has no such type, but it is the upper half of a float32
            values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] in ("F16", "F32"):
            values = np.frombuffer(tensor["data"], "<f2" if tensor["dtype"] == "F16" else "<f4")
        else:
            continue
        name = name.removeprefix("bert.").removeprefix("roberta.")
        name = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
        weights[name] = values.astype(np.float32).reshape(tensor["shape"])
    return weights


class Bert:
    def __init__(self, graph: Graph, config: dict[str, Any], weights: dict[str, Floats]) -> None:
        self.graph, self.config, self.weights = graph, config, weights

    def build(self, head: str) -> str:
        """Add the whole model. `head` is a pooling (cls, mean, max), or "score" for a cross-encoder."""
        states = self._embeddings()
        last = self.config["num_hidden_layers"] - 1
        for n in range(last + 1):
            states = self._layer(
                f"encoder.layer.{n}", states, first_only=n == last and head in ("cls", "score")
            )
        if head == "score":
            return self._classifier(states)
        return self.graph.op("ReduceMax" if head == "max" else "ReduceMean", states, axes=[1], keepdims=0)

    def _embeddings(self) -> str:
        op, weights = self.graph.op, self.weights
        vocabulary = weights["embeddings.word_embeddings.weight"]
        if self.graph.ranges:  # most of the file, so half the size is a faster start
            words = op("Cast", op("Gather", vocabulary.astype(np.float16), "ids"), to=TensorProto.FLOAT)
        else:
            words = op("Gather", vocabulary, "ids")
        table = weights["embeddings.position_embeddings.weight"][first_position(self.config) :]
        positions = op("Slice", table, _ZERO, op("Shape", "ids", start=1), _ZERO)
        kinds = weights["embeddings.token_type_embeddings.weight"]
        segments = op("Gather", kinds, "segments") if self.config["model_type"] == "bert" else kinds[0]
        return self._add_and_normalise(
            "embeddings", words, op("Add", op("Unsqueeze", positions, _ZERO), segments)
        )

    def _layer(self, name: str, states: str, *, first_only: bool) -> str:
        graph = self.graph
        everything = asking = graph.smooth(f"{name}.attention", states, centred=True)
        if first_only:  # only the first token's result is used, so no other needs computing
            states = graph.op("Slice", states, _ZERO, _ONE, _ONE)
            first = graph.op("Slice", everything.value, _ZERO, _ONE, _ONE)
            asking = Input(first, everything.centre, everything.scale)
        attended = self._attention(f"{name}.attention.self", asking, everything)
        mixed = self._dense(f"{name}.attention.output", attended, centred=False)
        states = self._add_and_normalise(f"{name}.attention.output", mixed, states)
        wide = graph.op("Gelu", self._dense(f"{name}.intermediate", states, centred=True))
        return self._add_and_normalise(
            f"{name}.output", self._dense(f"{name}.output", wide, centred=False), states
        )

    def _attention(self, name: str, asking: Input, everything: Input) -> str:
        # Spelled out, because the fused MultiHeadAttention is a third slower on passages.
        op, width, heads = self.graph.op, self.config["hidden_size"], self.config["num_attention_heads"]

        def by_head(value: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", value, np.array([-1, heads, width // heads])), perm=order)

        queries = by_head(self._linear(f"{name}.query", asking, times=(width // heads) ** -0.5), [1, 0, 2])
        keys = by_head(self._linear(f"{name}.key", everything), [1, 2, 0])
        values = by_head(self._linear(f"{name}.value", everything), [1, 0, 2])
        attended = op("MatMul", op("Softmax", op("MatMul", queries, keys)), values)
        return op("Reshape", op("Transpose", attended, perm=[1, 0, 2]), np.array([1, -1, width]))

    def _classifier(self, first: str) -> str:
        is_bert = self.config["model_type"] == "bert"
        hidden, final = (
            ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
        )
        return self._linear(final, Input(self.graph.op("Tanh", self._linear(hidden, Input(first)))))

    def _dense(self, name: str, value: str, *, centred: bool) -> str:
        return self._linear(f"{name}.dense", self.graph.smooth(name, value, centred=centred))

    def _linear(self, name: str, source: Input, times: float = 1.0) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.graph.linear(source, weight * times, bias * times)

    def _add_and_normalise(self, name: str, value: str, residual: str) -> str:
        gain, shift = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        epsilon = float(self.config.get("layer_norm_eps", 1e-12))
        # Two operators, because the fused SkipLayerNormalization is five times as slow.
        total = self.graph.op("Add", value, residual)
        return self.graph.op("LayerNormalization", total, gain, shift, epsilon=epsilon)
