"""Turn a model's weights into a graph: int8 if that agrees with fp32 on this CPU, else fp32."""

import logging
from pathlib import Path

import numpy as np
import safetensors

from bookwheel.models.files import Source, read_json
from bookwheel.models.onnx.encoders import Bert, ModernBert
from bookwheel.models.onnx.graph import Floats, Graph, Ranges
from bookwheel.models.onnx.session import Session, Tokens
from bookwheel.models.samples import ODDITIES, PAIRS
from bookwheel.models.tokenizer import Tokenizer

log = logging.getLogger("bookwheel")

LEAST_COSINE = 0.995
LEAST_CORRELATION = 0.999


def build(source: Source, tokenizer: Tokenizer, head: str, precision: str) -> tuple[bytes, str]:
    """The graph, and the precision that it has."""
    config, weights = read_json(source.configs / "config.json"), _read_weights(source.weights())
    model = ModernBert if config["model_type"] == "modernbert" else Bert
    exact = Graph()
    output = model(exact, config, weights).build(head)
    if precision == "fp32":
        return exact.serialise([output]), "fp32"

    fitting, checking = _samples(tokenizer, paired=head == "score")
    watcher = Session(exact.serialise([output, *exact.watched.values()]))
    ranges, expected = _ranges(watcher, list(exact.watched), fitting), _outputs(watcher, checking)
    # Signed weights are faster, but without VNNI their products saturate at 16 bits.
    for signed in (True, False):
        quantised = Graph(ranges, signed=signed)
        graph = quantised.serialise([model(quantised, config, weights).build(head)])
        if _agree(expected, _outputs(Session(graph), checking)):
            return graph, "int8"
    log.warning("%s drifts in int8 on this CPU, so it runs in fp32, which is slower.", source.name)
    return exact.serialise([output]), "fp32"


def _samples(tokenizer: Tokenizer, *, paired: bool) -> tuple[list[Tokens], list[Tokens]]:
    """Inputs to fit the ranges on, and others to check the result on."""
    questions, answers = [question for question, _ in PAIRS], [answer for _, answer in PAIRS]
    seen, unseen = [*answers[:4], *ODDITIES], answers[4:]
    seen += [" ".join(seen), questions[0], questions[1]]
    unseen += [" ".join(unseen), " ".join(unseen[::-1] * 2)]
    if not paired:
        unseen += questions[4:]
        return [tokenizer.encode(text) for text in seen], [tokenizer.encode(text) for text in unseen]
    return (
        [tokenizer.encode(questions[n % 4], text) for n, text in enumerate(seen)],
        [tokenizer.encode(question, text) for question in questions[4:] for text in unseen],
    )


def _ranges(watcher: Session, names: list[str], samples: list[Tokens]) -> Ranges:
    runs = [watcher.run(tokens)[1:] for tokens in samples]
    seen = (np.concatenate([run[n][0] for run in runs]) for n in range(len(names)))
    return {name: (rows.min(axis=0), rows.max(axis=0)) for name, rows in zip(names, seen, strict=True)}


def _outputs(session: Session, samples: list[Tokens]) -> Floats:
    return np.array([session.run(tokens)[0].ravel() for tokens in samples])


def _agree(exact: Floats, rough: Floats) -> bool:
    if exact.shape[1] == 1:
        return bool(np.corrcoef(exact.ravel(), rough.ravel())[0, 1] >= LEAST_CORRELATION)
    cosines = (exact * rough).sum(axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rough, axis=1)
    return bool(cosines.mean() >= LEAST_COSINE)


def _read_weights(file: Path) -> dict[str, Floats]:
    """As float32, under the names that the bare encoder gives them."""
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
