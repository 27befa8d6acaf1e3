"""A small builder of ONNX graphs, whose linear layers are fp32 or smoothed int8."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
Ranges = dict[str, tuple[Floats, Floats]]
_FUSED = {"DynamicQuantizeMatMul", "Gelu", "QuickGelu", "RotaryEmbedding"}


@dataclass(frozen=True)
class Input:
    """An input of linear layers. `value` holds (original - centre) / scale."""

    value: str
    centre: Floats | None = None
    scale: Floats | None = None


class Graph:
    """int8 if given `ranges`: the lowest and highest value seen in each channel of each watched input."""

    def __init__(self, ranges: Ranges | None = None, *, signed: bool = True) -> None:
        self.ranges, self._signed = ranges, signed
        self.watched: dict[str, str] = {}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def constant(self, array: NDArray[Any]) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array, order="C"), name))
        return name

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = f"v{len(self._nodes)}"
        domain = "com.microsoft" if kind in _FUSED else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def smooth(self, name: str, value: str, *, centred: bool) -> Input:
        """Even out the channels, after SmoothQuant (Xiao et al. 2023).

        A few channels are far larger than the rest, and would take up all of int8's range.
        """
        self.watched[name] = value
        if self.ranges is None:
            return Input(value)
        low, high = self.ranges[name]
        centre = (low + high) / 2 if centred else np.zeros_like(low)
        reach = np.maximum(high - centre, centre - low)
        floor = np.median(reach) / 4 + 1e-6  # a channel that is small on the samples may not be on other text
        scale = np.sqrt(np.maximum(reach, floor))
        if centred:
            value = self.op("Sub", value, centre)
        return Input(self.op("Mul", value, 1 / scale), centre, scale)

    def linear(self, source: Input, weight: Floats, bias: Floats) -> str:
        """`weight` has a row for each output, as PyTorch stores it."""
        if source.centre is None or source.scale is None:
            return self.op("Add", self.op("MatMul", source.value, weight.T), bias)
        bias = bias + weight @ source.centre
        weight = weight * source.scale
        step = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
        whole = np.rint(weight / step[:, None]).T
        if self._signed:
            return self.op("DynamicQuantizeMatMul", source.value, whole.astype(np.int8), step, "", bias)
        zero = np.full(len(step), 128, np.uint8)
        unsigned = (whole + zero).astype(np.uint8)
        return self.op("DynamicQuantizeMatMul", source.value, unsigned, step, zero, bias)

    def linear_by_token(self, source: Input, weight: Floats, bias: Floats) -> str:
        """As `linear`, with an int8 scale for each token, since a few tokens have far larger values.

        `source` must not be centred.
        """
        if source.scale is None:
            return self.linear(source, weight, bias)
        peaks = self.op("ReduceMax", self.op("Abs", source.value), axes=[2])
        peaks = self.op("Max", peaks, np.array(1e-6, np.float32))
        level = replace(source, value=self.op("Div", source.value, peaks))
        product = self.op("Mul", self.linear(level, weight, np.zeros_like(bias)), peaks)
        return self.op("Add", product, bias) if bias.any() else product

    def look_up(self, table: Floats, ids: str) -> str:
        if self.ranges is None:
            return self.op("Gather", table, ids)
        # The table is most of the file, so half the size is a faster start.
        return self.op("Cast", self.op("Gather", table.astype(np.float16), ids), to=TensorProto.FLOAT)

    def first(self, value: str, tokens: int | None) -> str:
        """At most so many leading tokens, or all for None."""
        if tokens is None:
            return value
        return self.op("Slice", value, np.array([0]), np.array([tokens]), np.array([1]))

    def attend(
        self, queries: str, keys: str, values: str, heads: int, width: int, mask: str | None = None
    ) -> str:
        """`width` is one head's, and the queries are already scaled for it. `mask` is added to the scores."""
        # Spelled out, because the fused MultiHeadAttention is a third slower on passages.
        op = self.op

        def by_head(value: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", value, np.array([-1, heads, width])), perm=order)

        scores = op("MatMul", by_head(queries, [1, 0, 2]), by_head(keys, [1, 2, 0]))
        shares = op("Softmax", op("Add", scores, mask) if mask else scores)
        attended = op("MatMul", shares, by_head(values, [1, 0, 2]))
        return op("Reshape", op("Transpose", attended, perm=[1, 0, 2]), np.array([1, -1, heads * width]))

    def pool(self, states: str, pooling: str) -> str:
        """For "cls", `states` must hold the first token only."""
        return self.op("ReduceMax" if pooling == "max" else "ReduceMean", states, axes=[1], keepdims=0)

    def serialise(self, outputs: list[str]) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "tokens"]) for n in ("ids", "segments")],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
