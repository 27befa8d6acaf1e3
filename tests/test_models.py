"""The default engine, against sentence-transformers where that is installed, and against itself."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from bookwheel import Library, ModelError
from bookwheel.models.cache import PRESETS
from bookwheel.models.files import locate
from bookwheel.models.local import LocalEmbedder, LocalReranker
from bookwheel.models.onnx.graph import Graph
from bookwheel.settings import Settings
from helpers import ROOT, SAMPLES, SMALL_MODEL, WordEmbedder, names, notes, optional, python, write

FAST, ACCURATE = PRESETS["fast"], PRESETS["accurate"]
CACHE = str(Settings.from_environment().cache_folder)
PARAGRAPHS = [
    p for file in sorted(SAMPLES.glob("*.md")) for p in file.read_text("utf-8").split("\n\n") if len(p) > 200
]
PASSAGES = [*PARAGRAPHS[::2], " ".join(PARAGRAPHS)]  # the last is longer than any model's window
QUERIES = [
    json.loads(line)["text"] for line in (ROOT / "data/questions.jsonl").read_text("utf-8").splitlines()
]
MODERN = {"num_hidden_layers": 6, "local_attention": 8}
BIASED = {"attention_bias": True, "mlp_bias": True, "norm_bias": True, "classifier_bias": True}


def cosines(ours, theirs):
    return (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)


@pytest.fixture
def reference():
    return optional("sentence_transformers", "torch")


@pytest.fixture
def model_folder(tmp_path):
    source = locate(SMALL_MODEL, "", Settings(cache=CACHE).cache_folder)
    return shutil.copytree(source.weights().parent, tmp_path / "model")


def tiny_model(folder, kind, *, scoring=False, **options):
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
        **sizes | options,
    )
    maker = transformers.AutoModelForSequenceClassification if scoring else transformers.AutoModel
    model = maker.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # biases start as 0 and gains as 1, which would hide one that is left out
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL, model_max_length=128)
    tokenizer.model_input_names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (kind == "bert")
    tokenizer.init_kwargs["model_input_names"] = tokenizer.model_input_names
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def modernbert(tmp_path):
    """Makes an embedder of three tiny layers with CLS pooling and the given config, without PyTorch."""
    shapes = {"embeddings.tok_embeddings": (30522, 16), "embeddings.norm": (16,), "final_norm": (16,)}
    layer = {"attn.Wqkv": (48, 16), "attn.Wo": (16, 16), "mlp.Wi": (64, 16), "mlp.Wo": (16, 32)}
    layer |= {"attn_norm": (16,), "mlp_norm": (16,)}
    shapes |= {f"layers.{n}.{name}": shape for n in range(3) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    weights = {
        f"{name}.weight": random.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    folder = tmp_path / "modernbert"
    write(folder / "model.safetensors", safetensors.numpy.save(weights))
    write(folder / "modules.json", json.dumps([{"type": "Pooling", "path": "pooling"}]))
    write(folder / "pooling/config.json", json.dumps({"pooling_mode": "cls", "include_prompt": False}))
    shutil.copy(
        locate(SMALL_MODEL, "", Settings(cache=CACHE).cache_folder).configs / "tokenizer.json", folder
    )

    def make(precision="fp32", **options):
        sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "local_attention": 8}
        config = {"model_type": "modernbert", "max_position_embeddings": 8192} | sizes | options
        write(folder / "config.json", json.dumps(config))
        return LocalEmbedder(str(folder), Settings(cache=str(tmp_path / "cache"), precision=precision))

    return make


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


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("xlm-roberta", {}),
        ("modernbert", MODERN),
        ("modernbert", MODERN | BIASED | {"classifier_pooling": "mean"}),
    ],
)
def test_cross_encoders_of_other_architectures(reference, tmp_path, kind, options):
    folder = tiny_model(tmp_path / "model", kind, scoring=True, **options)
    ours = LocalReranker(folder, Settings(cache=str(tmp_path / "cache"), precision="fp32", engine="onnx"))
    theirs = reference.CrossEncoder(folder).predict(
        [(QUERIES[0], p) for p in PASSAGES], activation_fn=lambda x: x
    )
    np.testing.assert_allclose(ours.score(QUERIES[0], PASSAGES), theirs, atol=1e-4)


@pytest.mark.parametrize("name", [ACCURATE.embedder, PRESETS["multilingual"].embedder])
def test_the_other_presets_match_sentence_transformers(reference, name):
    texts = [*PASSAGES[-4:], QUERIES[0], "会议改到明天。"]
    theirs = reference.SentenceTransformer(name, model_kwargs={"dtype": "float32"})
    theirs.max_seq_length = min(theirs.max_seq_length, 1024)
    ours = LocalEmbedder(name, Settings(cache=CACHE, engine="onnx"))
    assert cosines(ours.embed_documents(texts), theirs.encode(texts)).mean() >= 0.995


@pytest.mark.parametrize(
    ("pooling", "options"),
    [("cls", {}), ("cls", {"num_hidden_layers": 4}), ("mean", BIASED | {"hidden_activation": "silu"})],
)
def test_a_modernbert_embedder(reference, tmp_path, pooling, options):
    from sentence_transformers.sentence_transformer import modules

    base = modules.Transformer(tiny_model(tmp_path / "base", "modernbert", **MODERN | options))
    theirs = reference.SentenceTransformer(modules=[base, modules.Pooling(32, pooling)])
    theirs.save(str(tmp_path / "model"), create_model_card=False)
    settings = Settings(cache=str(tmp_path / "cache"), precision="fp32", engine="onnx")
    texts = [*PASSAGES, "", "OK"]
    ours = LocalEmbedder(str(tmp_path / "model"), settings).embed_documents(texts)
    np.testing.assert_allclose(ours, theirs.encode(texts), atol=1e-4)


def test_modernbert_reads_both_spellings_of_its_config(modernbert):
    kinds = ["full_attention", "sliding_attention", "full_attention"]
    thetas = {"full_attention": {"rope_theta": 500}, "sliding_attention": {"rope_theta": 20}}
    old = modernbert(global_attn_every_n_layers=2, global_rope_theta=500, local_rope_theta=20)
    new = modernbert(layer_types=kinds, rope_parameters=thetas)
    assert (old.embed_query(PASSAGES[0]) == new.embed_query(PASSAGES[0])).all()
    assert not np.allclose(
        modernbert(layer_types=kinds).embed_query(PASSAGES[0]), new.embed_query(PASSAGES[0])
    )


def test_local_layers_see_exactly_their_window(modernbert):
    embedder = modernbert(layer_types=["sliding_attention"] * 3)  # 4 tokens each way, so 12 in all
    plain, twelfth, thirteenth = embedder.embed_documents(
        [
            "one " * before + word + " one" * (30 - before)
            for before, word in [(0, "one"), (11, "sea"), (12, "sea")]
        ]
    )
    assert (plain != twelfth).any() and (plain == thirteenth).all()


def test_modernbert_in_int8_agrees_with_fp32(modernbert):
    texts = [*PASSAGES[-3:], ""]
    assert (
        cosines(modernbert("int8").embed_documents(texts), modernbert().embed_documents(texts)).min() > 0.99
    )


def test_a_long_context_is_used_in_bounded_windows(modernbert):
    embedder = modernbert()
    assert embedder.max_tokens == 1024 - 2
    assert (embedder.embed_query("one " * 9000) == embedder.embed_query("one " * 1022)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_activation": "relu"},
        {"rope_scaling": {"rope_type": "yarn", "factor": 2}},
        {"rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 2}}},
        {"layer_types": ["chunked_attention"] * 3},
    ],
)
def test_an_unusual_modernbert_names_the_torch_extra(modernbert, monkeypatch, options):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"it has an unusual.*pip install '\.\[torch\]'"):
        modernbert(**options)


def test_a_vector_does_not_depend_on_its_batch():
    embedder = LocalEmbedder(FAST.embedder, Settings(cache=CACHE))
    assert (embedder.embed_documents(PASSAGES[:9])[4] == embedder.embed_documents(PASSAGES[4:5])[0]).all()


def test_special_tokens_in_text_stay_text():
    assert LocalEmbedder(SMALL_MODEL, Settings(cache=CACHE)).count_tokens("[SEP]") == 3


@pytest.mark.parametrize(("saturating", "precision"), [(["int8"], "int8"), (["int8", "uint8"], "fp32")])
@pytest.mark.slow
def test_int8_that_drifts_falls_back_to_unsigned_weights_and_then_to_fp32(
    model_folder, tmp_path, monkeypatch, caplog, saturating, precision
):
    constant = Graph.constant  # with clipped weights, as if a kernel saturated
    monkeypatch.setattr(
        Graph, "constant", lambda g, a: constant(g, a.clip(0, 30) if a.dtype.name in saturating else a)
    )
    embedder = LocalEmbedder(str(model_folder), Settings(cache=str(tmp_path / "cache")))
    exact = LocalEmbedder(SMALL_MODEL, Settings(cache=CACHE, precision="fp32"))
    assert embedder.engine.precision == precision
    assert ("drifts in int8" in caplog.text) == (precision == "fp32")
    agreement = cosines(embedder.embed_documents(PASSAGES[:3]), exact.embed_documents(PASSAGES[:3]))
    assert agreement.min() > {"int8": 0.99, "fp32": 0.9999}[precision]


@pytest.mark.slow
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
