"""Running a graph on one text, on the calling thread."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Official builds of ONNX Runtime report usage to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()

RUNTIME_VERSION: str = onnxruntime.__version__
Tokens = tuple[list[int], list[int]]


class Session:
    def __init__(self, graph: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        # A thread for each text beats several threads on one text, and needs no padding.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it is kept per input length, and lengths rarely repeat
        # The graph is already as wanted; the optimiser would fuse it into slower operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        self._session: Any = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def run(self, tokens: Tokens) -> list[NDArray[np.float32]]:
        ids, segments = (np.array([values], dtype=np.int64) for values in tokens)
        return list(self._session.run(None, {"ids": ids, "segments": segments}))
