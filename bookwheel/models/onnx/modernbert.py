"""The graph of ModernBERT, for one unpadded text."""

from typing import Any

import numpy as np
from onnx import TensorProto

from bookwheel.models.onnx.graph import Floats, Graph, Input
from bookwheel.models.onnx.layouts import Layer, modernbert_layers

_ZERO, _ONE = np.array([0]), np.array([1])


class ModernBert:
    def __init__(self, graph: Graph, config: dict[str, Any], weights: dict[str, Floats]) -> None:
        self.graph, self.config, self.weights = graph, config, weights
        self._heads = config["num_attention_heads"]
        self._head_width = config["hidden_size"] // self._heads
        self._layers = modernbert_layers(config)
        count = graph.op("Squeeze", graph.op("Shape", "ids", start=1))
        whole = graph.op("Range", np.array(0), count, np.array(1))
        positions = graph.op("Unsqueeze", graph.op("Cast", whole, to=TensorProto.FLOAT), _ONE)
        thetas = sorted({layer.theta for layer in self._layers})
        self._turns = {theta: self._turn(positions, theta) for theta in thetas}
        self._distances = graph.op("Abs", graph.op("Sub", positions, graph.op("Transpose", positions)))

    def build(self, head: str) -> str:
        """Add the whole model. `head` is a pooling (cls, mean, max), or "score" for a cross-encoder."""
        pooling = self.config.get("classifier_pooling", "cls") if head == "score" else head
        words = self.graph.look_up(self.weights["embeddings.tok_embeddings.weight"], "ids")
        states = self._normalise("embeddings.norm", words)
        for n, wanted in enumerate(_tokens_wanted(self._layers, pooling)):
            states = self._feed_forward(f"layers.{n}", self._attention(n, states, wanted))
        pooled = self.graph.pool(self._normalise("final_norm", states), pooling)
        return self._classifier(pooled) if head == "score" else pooled

    def _turn(self, positions: str, theta: float) -> tuple[str, str]:
        """The cosines and sines of the rotary embedding (Su et al. 2021)."""
        speeds = theta ** -(np.arange(0, self._head_width, 2) / self._head_width)
        angles = self.graph.op("Mul", positions, speeds.astype(np.float32))
        return self.graph.op("Cos", angles), self.graph.op("Sin", angles)

    def _attention(self, n: int, states: str, wanted: int | None) -> str:
        graph, name, layer = self.graph, f"layers.{n}.attn", self._layers[n]
        normal = self._normalise(f"{name}_norm", states) if n else states
        everything = graph.smooth(f"{name}.Wqkv", normal, centred=True)
        query, key, value = self._parts(f"{name}.Wqkv", 3)
        scaled = (part * self._head_width**-0.5 for part in query)
        asking = Input(graph.first(everything.value, wanted), everything.centre, everything.scale)
        attended = graph.attend(
            self._rotate(graph.linear(asking, *scaled), layer),
            self._rotate(graph.linear(everything, *key), layer),
            graph.linear(everything, *value),
            self._heads,
            self._head_width,
            self._mask(layer.reach, asking.value, everything.value) if layer.reach else None,
        )
        mixed = graph.linear(graph.smooth(f"{name}.Wo", attended, centred=False), *self._linear(f"{name}.Wo"))
        return graph.op("Add", graph.first(states, wanted), mixed)

    def _mask(self, reach: int, asking: str, everything: str) -> str:
        """Hides from each asking token those that are beyond its reach."""
        op = self.graph.op
        sizes = op("Concat", *(op("Shape", value, start=1, end=2) for value in (asking, everything)), axis=0)
        distances = op("Slice", self._distances, np.array([0, 0]), sizes)
        is_far = op("Greater", distances, np.array(reach, np.float32))
        return op("Mul", op("Cast", is_far, to=TensorProto.FLOAT), np.array(-1e9, np.float32))

    def _rotate(self, value: str, layer: Layer) -> str:
        return self.graph.op("RotaryEmbedding", value, _ZERO, *self._turns[layer.theta])

    def _feed_forward(self, name: str, states: str) -> str:
        graph = self.graph
        normal = graph.smooth(f"{name}.mlp.Wi", self._normalise(f"{name}.mlp_norm", states), centred=True)
        opening, gate = (graph.linear(normal, *part) for part in self._parts(f"{name}.mlp.Wi", 2))
        gated = graph.op("Mul", self._activate("hidden_activation", opening), gate)
        wide = graph.smooth(f"{name}.mlp.Wo", gated, centred=False)
        # With one scale for the whole text, this layer alone causes nine tenths of int8's error.
        return graph.op("Add", states, graph.linear_by_token(wide, *self._linear(f"{name}.mlp.Wo")))

    def _activate(self, setting: str, value: str) -> str:
        if self.config.get(setting, "gelu") == "gelu":
            return self.graph.op("Gelu", value)
        return self.graph.op("QuickGelu", value, alpha=1.0)  # which is SiLU

    def _classifier(self, pooled: str) -> str:
        hidden = self.graph.linear(Input(pooled), *self._linear("head.dense"))
        normal = self._normalise("head.norm", self._activate("classifier_activation", hidden))
        return self.graph.linear(Input(normal), *self._linear("classifier"))

    def _parts(self, name: str, count: int) -> list[tuple[Floats, Floats]]:
        """Layers that are stored as one."""
        weight, bias = self._linear(name)
        return list(zip(np.split(weight, count), np.split(bias, count), strict=True))

    def _linear(self, name: str) -> tuple[Floats, Floats]:
        weight = self.weights[f"{name}.weight"]
        return weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))

    def _normalise(self, name: str, value: str) -> str:
        epsilon = float(self.config.get("norm_eps", 1e-5))
        return self.graph.op("LayerNormalization", value, *self._linear(name), epsilon=epsilon)


def _tokens_wanted(layers: list[Layer], pooling: str) -> list[int | None]:
    """How many leading tokens each layer must compute, or None for all.

    CLS pooling reads one token of the last layer, and a local layer looks only a little further.
    """
    wanted: list[int | None] = [1 if pooling == "cls" else None]
    for layer in layers[:0:-1]:
        wanted.append(wanted[-1] + layer.reach if wanted[-1] and layer.reach else None)
    return wanted[::-1]
