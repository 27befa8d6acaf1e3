"""What a store remembers of its embedder, so that vectors of two models are never compared."""

from pathlib import Path

import numpy as np

from bookwheel.models.interfaces import CheckedEmbedder
from bookwheel.models.samples import PAIRS
from bookwheel.records import EmbedderIdentity

_LEAST_PROBE_COSINE = 0.98  # lets through another precision or engine, but not another model


def identify(embedder: CheckedEmbedder) -> EmbedderIdentity:
    questions = embedder.embed_queries([_truncated(embedder, question) for question, _ in PAIRS])
    answers = embedder.embed_documents([_truncated(embedder, answer) for _, answer in PAIRS])
    cosines = questions @ answers.T
    matched = np.eye(len(PAIRS), dtype=bool)
    unrelated = float(cosines[~matched].mean())
    return EmbedderIdentity(
        name=embedder.name,
        revision=embedder.revision,
        settings=embedder.settings,
        loadable=embedder.loadable,
        probe_text=_truncated(embedder, PAIRS[0][1]),
        probe=[round(float(value), 5) for value in answers[0]],
        unrelated=unrelated,
        # At least four deviations apart, so that a weak model's noise is not taken for an answer.
        related=max(float(cosines[matched].mean()), unrelated + 4 * float(cosines[~matched].std()) + 0.01),
    )


def difference(embedder: CheckedEmbedder, identity: EmbedderIdentity) -> str:
    """How the embedder differs from the remembered one, or nothing if it is the same."""
    is_folder, was_folder = Path(embedder.name).is_absolute(), Path(identity.name).is_absolute()
    if embedder.loadable and identity.loadable and is_folder != was_folder:
        # A copy of a hub model's files does not say which commit it is, so its behaviour must decide.
        is_same = embedder.settings == identity.settings and _gives_the_probe(embedder, identity)
        return "" if is_same else f"this is {embedder.name}"
    if embedder.revision and identity.revision:
        if embedder.revision != identity.revision:
            return f"this is {embedder.name} at revision {embedder.revision[:12]}"
    elif embedder.name != identity.name:
        return f"this is {embedder.name}"
    # A name proves little: a server or a program can put another model behind it.
    return "" if _gives_the_probe(embedder, identity) else "the model of that name now gives other vectors"


def _gives_the_probe(embedder: CheckedEmbedder, identity: EmbedderIdentity) -> bool:
    probe = embedder.embed_documents([identity.probe_text])[0]
    return len(probe) == len(identity.probe) and bool(probe @ np.array(identity.probe) >= _LEAST_PROBE_COSINE)


def _truncated(embedder: CheckedEmbedder, text: str) -> str:
    while embedder.count_tokens(text) > embedder.max_tokens:
        text = text[: len(text) // 2]
    return text
