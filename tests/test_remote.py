import pytest

from bookwheel import InputError, Library, ModelError, RemoteEmbedder
from helpers import WordEmbedder, names, notes


def test_a_store_works_through_the_environment_and_keeps_no_key(endpoint, monkeypatch, home):
    with monkeypatch.context() as remote:
        remote.setenv("BOOKWHEEL_EMBEDDER_URL", endpoint.url)
        remote.setenv("BOOKWHEEL_EMBEDDER", "their-model")
        remote.setenv("BOOKWHEEL_EMBEDDER_KEY", "sk-secret")
        with Library() as library:
            library.store().add(notes("red kettle", "green ladder", "blue door"))
            assert names(library.store().search("green ladder", mode="vector", rerank=False))[0] == "1"
    assert {(path, key, body["model"]) for path, key, body in endpoint.requests} == {
        ("/v1/embeddings", "Bearer sk-secret", "their-model")
    }
    assert b"sk-secret" not in (home / "catalogue.db").read_bytes()
    with Library() as library, pytest.raises(ModelError, match="their-model, but that is a remote"):
        library.store().search("door")


def test_texts_go_in_batches_and_come_back_in_order(endpoint):
    texts = [f"word{n}" for n in range(7)]
    vectors = RemoteEmbedder(endpoint.url, "m", batch_size=3).embed_documents(texts)
    assert vectors == [list(WordEmbedder().embed_query(text)) for text in texts]
    assert [len(body["input"]) for _, _, body in endpoint.requests] == [3, 3, 1]


def test_passing_faults_are_retried(endpoint):
    endpoint.script = [429, 503, "hang"]
    assert len(RemoteEmbedder(endpoint.url, "m", timeout=1).embed_query("text")) == 64
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize(
    ("script", "message"),
    [([500] * 3, "status 500"), ([401], "status 401"), (["short"], "one embedding for each")],
)
def test_lasting_faults_are_explained_without_the_key(endpoint, script, message):
    endpoint.script = list(script)
    with pytest.raises(ModelError, match=message) as caught:
        RemoteEmbedder(endpoint.url, "m", api_key="sk-secret", retries=2).embed_documents(["a", "b"])
    assert len(endpoint.requests) == len(script)
    assert "sk-secret" not in str(caught.value)


def test_a_url_needs_its_scheme():
    with pytest.raises(InputError, match="http://"):
        RemoteEmbedder("localhost:8080/v1", "m")
