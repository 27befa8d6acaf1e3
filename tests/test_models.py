"""The default engine, against sentence-transformers where that is installed, and against itself."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from bookwheel import Library, ModelError
from bookwheel.models.local import LocalEmbedder, LocalReranker
from bookwheel.models.onnx.graph import Graph
from bookwheel.models.shelf import PRESETS
from bookwheel.models.source import locate
from bookwheel.settings import Settings
from helpers import ROOT, SAMPLES, SMALL_MODEL, WordEmbedder, names, notes, optional, python

FAST = PRESETS["fast"]
CACHE = str(Settings.from_environment().cache_folder)
PARAGRAPHS = [
    p for file in sorted(SAMPLES.glob("*.md")) for p in file.read_text("utf-8").split("\n\n") if len(p) > 200
]
PASSAGES = [*PARAGRAPHS[::2], " ".join(PARAGRAPHS)]  # the last is longer than any model's window
QUERIES = [
    json.loads(line)["text"] for line in (ROOT / "data/questions.jsonl").read_text("utf-8").splitlines()
]


def cosines(ours, theirs):
    return (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)


@pytest.fixture
def reference():
    return optional("sentence_transformers", "torch")


@pytest.fixture
def model_folder(tmp_path):
    source = locate(SMALL_MODEL, "", Settings(cache=CACHE).cache_folder)
    return shutil.copytree(source.weights().parent, tmp_path / "model")


def tiny_model(folder, kind, *, scoring=False):
    """Random weights of any architecture, with the small model's tokenizer."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=30522,
        pad_token_id=0,
        max_position_embeddings=130,
        initializer_range=0.2,
        num_labels=1,
        **sizes,
    )
    maker = transformers.AutoModelForSequenceClassification if scoring else transformers.AutoModel
    maker.from_config(config).save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL, model_max_length=128)
    tokenizer.model_input_names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (kind == "bert")
    tokenizer.init_kwargs["model_input_names"] = tokenizer.model_input_names
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("name", [FAST.embedder, SMALL_MODEL])
def test_vectors_match_sentence_transformers(reference, name):
    theirs = reference.SentenceTransformer(name, model_kwargs={"dtype": "float32"}).encode(PASSAGES)
    for precision, least in [("fp32", 0.9999), ("int8", 0.995)]:
        ours = LocalEmbedder(name, Settings(cache=CACHE, precision=precision)).embed_documents(PASSAGES)
        assert cosines(ours, theirs).mean() >= least


def test_reranker_scores_match_sentence_transformers(reference):
    theirs = reference.CrossEncoder(FAST.reranker).predict([(q, p) for q in QUERIES[::9] for p in PASSAGES])
    for engine in ("onnx", "torch"):
        reranker = LocalReranker(FAST.reranker, Settings(cache=CACHE, engine=engine))
        ours = np.concatenate([reranker.score(query, PASSAGES) for query in QUERIES[::9]])
        assert np.corrcoef(ours, theirs)[0, 1] >= 0.999
        assert np.abs(ours - theirs).mean() < 0.2


@pytest.mark.parametrize(
    ("kind", "pooling", "normalise", "engine"),
    [
        ("bert", "max", False, "OnnxEngine"),
        ("roberta", "mean", True, "OnnxEngine"),
        ("xlm-roberta", "cls", False, "OnnxEngine"),
        ("bert", "lasttoken", False, "TorchEngine"),
        ("electra", "mean", True, "TorchEngine"),
    ],
)
def test_a_models_own_recipe_is_honoured(reference, tmp_path, kind, pooling, normalise, engine):
    from sentence_transformers.sentence_transformer import modules

    steps = [
        modules.Transformer(tiny_model(tmp_path / "base", kind), max_seq_length=40),
        modules.Pooling(32, pooling),
    ]
    prompts = {"query": "query: ", "document": "passage: "}
    theirs = reference.SentenceTransformer(modules=steps + [modules.Normalize()] * normalise, prompts=prompts)
    theirs.save(str(tmp_path / "model"), create_model_card=False)
    ours = LocalEmbedder(str(tmp_path / "model"), Settings(cache=str(tmp_path / "cache"), precision="fp32"))
    assert type(ours.engine).__name__ == engine
    assert ours.max_tokens <= 40 - 4
    np.testing.assert_allclose(ours.embed_documents(PASSAGES), theirs.encode_document(PASSAGES), atol=1e-4)
    np.testing.assert_allclose(ours.embed_query(QUERIES[0]), theirs.encode_query(QUERIES[0]), atol=1e-4)


def test_a_roberta_cross_encoder(reference, tmp_path):
    folder = tiny_model(tmp_path / "model", "xlm-roberta", scoring=True)
    ours = LocalReranker(folder, Settings(cache=str(tmp_path / "cache"), precision="fp32"))
    theirs = reference.CrossEncoder(folder).predict(
        [(QUERIES[0], p) for p in PASSAGES], activation_fn=lambda x: x
    )
    np.testing.assert_allclose(ours.score(QUERIES[0], PASSAGES), theirs, atol=1e-4)


def test_a_vector_does_not_depend_on_its_batch():
    embedder = LocalEmbedder(FAST.embedder, Settings(cache=CACHE))
    assert (embedder.embed_documents(PASSAGES[:9])[4] == embedder.embed_documents(PASSAGES[4:5])[0]).all()


def test_special_tokens_in_text_stay_text():
    assert LocalEmbedder(SMALL_MODEL, Settings(cache=CACHE)).count_tokens("[SEP]") == 3


def test_int8_that_drifts_falls_back_to_fp32(model_folder, tmp_path, monkeypatch, caplog):
    constant = Graph.constant  # with clipped weights, as if a kernel saturated
    monkeypatch.setattr(
        Graph, "constant", lambda g, a: constant(g, a.clip(-30, 30) if a.dtype == np.int8 else a)
    )
    embedder = LocalEmbedder(str(model_folder), Settings(cache=str(tmp_path / "cache")))
    exact = LocalEmbedder(SMALL_MODEL, Settings(cache=CACHE, precision="fp32"))
    assert embedder.engine.precision == "fp32"
    assert "drifts in int8" in caplog.text
    assert cosines(embedder.embed_documents(PASSAGES[:3]), exact.embed_documents(PASSAGES[:3])).min() > 0.9999


def test_a_store_outlives_a_moved_model_another_precision_and_a_damaged_graph(
    model_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("BOOKWHEEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BOOKWHEEL_PRECISION", "fp32")
    with Library(embedder=str(model_folder)) as library:
        library.store().add(notes("Otters eat shellfish.", "Tax returns are due in April."))
    [graph] = (tmp_path / "cache").glob("**/*.onnx")
    graph.write_bytes(graph.read_bytes()[:100_000])
    with Library() as library:  # the store remembers its embedder
        assert names(library.store().search("sea animals", mode="vector", rerank=False)) == ["0", "1"]
    monkeypatch.setenv("BOOKWHEEL_PRECISION", "int8")
    moved = model_folder.rename(tmp_path / "moved")
    with Library(embedder=str(moved)) as library:
        assert names(library.store().search("sea animals", mode="vector", rerank=False)) == ["0", "1"]
    (moved / "sentence_bert_config.json").write_text('{"max_seq_length": 64}')
    with Library(embedder=str(moved)) as library, pytest.raises(ModelError, match="at revision"):
        library.store().search("sea animals")


def test_a_missing_extra_names_its_install_command(model_folder, monkeypatch):
    config = model_folder / "config.json"
    config.write_text(config.read_text().replace('"bert"', '"mpnet"'))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"architecture is mpnet.*pip install '\.\[torch\]'"):
        LocalEmbedder(str(model_folder), Settings(cache=CACHE))


def test_wrong_models_are_explained(home):
    with Library(home, embedder="./no/such/folder") as library:
        with pytest.raises(ModelError, match="neither a folder nor a name"):
            library.store().add(notes("text"))
        assert library.stores() == []
    with pytest.raises(ModelError, match="not a cross-encoder"):
        LocalReranker(SMALL_MODEL, Settings(cache=CACHE))


@pytest.mark.parametrize("result", [[[1.0, 2.0]] * 2, [[float("nan")] * 64], [[1.0, 2.0]], None])
def test_bad_vectors_are_never_stored(home, result):
    embedder = WordEmbedder()
    with Library(home, embedder=embedder) as library:
        library.store().add(notes(good="text"))
        embedder.embed_documents = lambda texts: result
        assert len(library.store().add(notes(bad="text")).failed) == 1
        assert names(library.store().documents()) == ["good"]


OFFLINE = """
import os, sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
import bookwheel
store = bookwheel.Library().store()
store.add([bookwheel.Document("a", "Otters eat shellfish.")])
heavy = {"torch", "onnx", "huggingface_hub", "httpx2"} & set(sys.modules)
print(store.search("otters")[0].name, events, heavy, os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_cached_models_start_without_the_network(samples, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    assert samples.search("leave")  # so both models are cached
    assert python(OFFLINE, stdout=subprocess.PIPE).communicate(timeout=60)[0] == "a [] set() 1\n"
