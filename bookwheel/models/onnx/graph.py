"""A small builder of ONNX graphs, whose linear layers are fp32 or smoothed int8."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
Ranges = dict[str, tuple[Floats, Floats]]
_FUSED = {"DynamicQuantizeMatMul", "Gelu"}


@dataclass(frozen=True)
class Input:
    """An input of linear layers. `value` holds (original - centre) / scale."""

    value: str
    centre: Floats | None = None
    scale: Floats | None = None


class Graph:
    """int8 if given `ranges`: the lowest and highest value seen in each channel of each watched input."""

    def __init__(self, ranges: Ranges | None = None) -> None:
        self.ranges = ranges
        self.watched: dict[str, str] = {}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def constant(self, array: NDArray[Any]) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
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
        scale = np.sqrt(
            np.maximum(reach, np.median(reach) / 4 + 1e-6)
        )  # a quiet channel may wake on other text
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
        whole = np.rint(weight / step[:, None]).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", source.value, whole.T, step, "", bias)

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
