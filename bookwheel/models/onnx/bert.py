"""The graph of BERT, RoBERTa and XLM-R, for one unpadded text."""

from typing import Any

import numpy as np

from bookwheel.models.onnx.graph import Floats, Graph, Input
from bookwheel.models.recipe import first_position

_ZERO = np.array([0])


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
        return self._classifier(states) if head == "score" else self.graph.pool(states, head)

    def _embeddings(self) -> str:
        op, weights = self.graph.op, self.weights
        words = self.graph.look_up(weights["embeddings.word_embeddings.weight"], "ids")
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
            states = graph.first(states, 1)
            asking = Input(graph.first(everything.value, 1), everything.centre, everything.scale)
        attended = self._attention(f"{name}.attention.self", asking, everything)
        mixed = self._dense(f"{name}.attention.output", attended, centred=False)
        states = self._add_and_normalise(f"{name}.attention.output", mixed, states)
        wide = graph.op("Gelu", self._dense(f"{name}.intermediate", states, centred=True))
        return self._add_and_normalise(
            f"{name}.output", self._dense(f"{name}.output", wide, centred=False), states
        )

    def _attention(self, name: str, asking: Input, everything: Input) -> str:
        heads = self.config["num_attention_heads"]
        width = self.config["hidden_size"] // heads
        queries = self._linear(f"{name}.query", asking, times=width**-0.5)
        keys, values = self._linear(f"{name}.key", everything), self._linear(f"{name}.value", everything)
        return self.graph.attend(queries, keys, values, heads, width)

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
