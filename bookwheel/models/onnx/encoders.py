"""The graphs of BERT (with RoBERTa and XLM-R) and ModernBERT, for one unpadded text."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from bookwheel.models.files import first_position
from bookwheel.models.onnx.graph import Floats, Graph, Input
from bookwheel.models.onnx.layouts import Layer, modernbert_layers

_ZERO, _ONE = np.array([0]), np.array([1])


class Bert:
    def __init__(self, graph: Graph, config: dict[str, Any], weights: dict[str, Floats]) -> None:
        self.graph, self.config, self.weights = graph, config, weights

    def build(self, head: str) -> str:
        """Add the whole model. `head` is a pooling (cls, mean, max), or "score" for a cross-encoder."""
        states = self._embeddings()
        last = self.config["num_hidden_layers"] - 1
        for n in range(last + 1):
            first_only = n == last and head in ("cls", "score")
            states = self._layer(f"encoder.layer.{n}", states, first_only=first_only)
        return self._classifier(states) if head == "score" else self.graph.pool(states, head)

    def _embeddings(self) -> str:
        op, weights = self.graph.op, self.weights
        words = self.graph.look_up(weights["embeddings.word_embeddings.weight"], "ids")
        table = weights["embeddings.position_embeddings.weight"][first_position(self.config) :]
        positions = op("Slice", table, _ZERO, op("Shape", "ids", start=1), _ZERO)
        kinds = weights["embeddings.token_type_embeddings.weight"]
        segments = op("Gather", kinds, "segments") if self.config["model_type"] == "bert" else kinds[0]
        places = op("Add", op("Unsqueeze", positions, _ZERO), segments)
        return self._add_and_normalise("embeddings", words, places)

    def _layer(self, name: str, states: str, *, first_only: bool) -> str:
        graph = self.graph
        all_tokens = query_input = graph.smooth(f"{name}.attention", states, centred=True)
        if first_only:  # only the first token's result is used, so no other needs computing
            states = graph.first(states, 1)
            query_input = replace(all_tokens, value=graph.first(all_tokens.value, 1))
        attended = self._attention(f"{name}.attention.self", query_input, all_tokens)
        mixed = self._dense(f"{name}.attention.output", attended, centred=False)
        states = self._add_and_normalise(f"{name}.attention.output", mixed, states)
        wide = graph.op("Gelu", self._dense(f"{name}.intermediate", states, centred=True))
        narrow = self._dense(f"{name}.output", wide, centred=False)
        return self._add_and_normalise(f"{name}.output", narrow, states)

    def _attention(self, name: str, query_input: Input, all_tokens: Input) -> str:
        heads = self.config["num_attention_heads"]
        width = self.config["hidden_size"] // heads
        queries = self._linear(f"{name}.query", query_input, times=width**-0.5)
        keys, values = self._linear(f"{name}.key", all_tokens), self._linear(f"{name}.value", all_tokens)
        return self.graph.attend(queries, keys, values, heads, width)

    def _classifier(self, first: str) -> str:
        hidden, final = "classifier.dense", "classifier.out_proj"
        if self.config["model_type"] == "bert":
            hidden, final = "pooler.dense", "classifier"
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
        self._rotations = {theta: self._rotation(positions, theta) for theta in thetas}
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

    def _rotation(self, positions: str, theta: float) -> tuple[str, str]:
        """The cosines and sines of the rotary embedding (Su et al. 2021)."""
        speeds = theta ** -(np.arange(0, self._head_width, 2) / self._head_width)
        angles = self.graph.op("Mul", positions, speeds.astype(np.float32))
        return self.graph.op("Cos", angles), self.graph.op("Sin", angles)

    def _attention(self, n: int, states: str, wanted: int | None) -> str:
        graph, name, layer = self.graph, f"layers.{n}.attn", self._layers[n]
        normal = self._normalise(f"{name}_norm", states) if n else states
        all_tokens = graph.smooth(f"{name}.Wqkv", normal, centred=True)
        query, key, value = self._parts(f"{name}.Wqkv", 3)
        scaled = (part * self._head_width**-0.5 for part in query)
        query_input = replace(all_tokens, value=graph.first(all_tokens.value, wanted))
        attended = graph.attend(
            self._rotate(graph.linear(query_input, *scaled), layer),
            self._rotate(graph.linear(all_tokens, *key), layer),
            graph.linear(all_tokens, *value),
            self._heads,
            self._head_width,
            self._mask(layer.reach, query_input.value, all_tokens.value) if layer.reach else None,
        )
        mixed = graph.linear(graph.smooth(f"{name}.Wo", attended, centred=False), *self._linear(f"{name}.Wo"))
        return graph.op("Add", graph.first(states, wanted), mixed)

    def _mask(self, reach: int, queries: str, keys: str) -> str:
        """Hides from each query token the tokens that are beyond its reach."""
        op = self.graph.op
        sizes = op("Concat", *(op("Shape", value, start=1, end=2) for value in (queries, keys)), axis=0)
        distances = op("Slice", self._distances, np.array([0, 0]), sizes)
        is_far = op("Greater", distances, np.array(reach, np.float32))
        return op("Mul", op("Cast", is_far, to=TensorProto.FLOAT), np.array(-1e9, np.float32))

    def _rotate(self, value: str, layer: Layer) -> str:
        return self.graph.op("RotaryEmbedding", value, _ZERO, *self._rotations[layer.theta])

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
        """Split linear layers that are stored as one matrix."""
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
