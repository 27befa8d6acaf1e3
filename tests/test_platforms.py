"""Other systems and hosts, as far as Linux can imitate them."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from bookwheel import Library, ModelError, settings
from bookwheel.models.files import locate
from bookwheel.storage import background
from bookwheel.storage.embedded import base_file
from helpers import ROOT, SMALL_MODEL, WordEmbedder, WordReranker, names, notes, optional, python, write


def test_text_keeps_its_letters_in_a_pipe_with_a_windows_code_page(store):
    store.add(notes(office="The office is in Łódź."))
    code = "import sys; sys.stdout.reconfigure(encoding='cp1252'); from bookwheel.cli import main; main()"
    process = python(code, "text", "office", "--store", "test", stdout=subprocess.PIPE, encoding="utf-8")
    assert "Łódź" in process.communicate(timeout=60)[0]


@pytest.fixture
def open_files_stay(monkeypatch):
    """As on Windows, a file that is open or mapped cannot be renamed, replaced or deleted."""

    def guarded(act):
        def call(*paths, **options):
            opened = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
            if any(os.path.realpath(path) in opened and "vectors." in str(path) for path in paths):
                raise PermissionError(13, "The file is being used by another process")
            return act(*paths, **options)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.mark.embedded
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/fd")
def test_a_large_index_is_built_rebuilt_and_repaired_while_it_is_mapped(home, monkeypatch, open_files_stay):
    monkeypatch.setattr(base_file, "LARGE", 100)
    monkeypatch.setattr(background, "_SECONDS_BEFORE", 3600)

    def rebuilt(library, count):
        """The files, once a base of that many passages is in use."""
        indexes = library._storage.indexes(library.store().record().id)
        indexes.settle()
        assert len(library.store().search("word", k=500, mode="vector", rerank=False)) == count
        assert indexes._vectors.base.passages == count and indexes.verify(repair=False) == []
        return sorted(home.glob("indexes/*/vectors.*"))

    with Library(home, embedder=WordEmbedder()) as library:
        for count in (120, 160, 200):
            library.store().add(notes(*(f"word own{n}" for n in range(count))))
            files = rebuilt(library, count)
        assert len(files) == 2  # the first was no longer mapped, so it has gone
        with files[-1].open("r+b") as stream:
            stream.write(b"\xff" * 1000)
        assert rebuilt(library, 200)[-1] > files[-1]


@pytest.mark.parametrize(("quota", "most"), [("50000 100000", 1), ("250000 100000", 3), ("max 100000", 8)])
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, quota, most):
    monkeypatch.setattr(settings, "_CPU_QUOTA", write(tmp_path / "cpu.max", f"{quota}\n"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert settings.Settings().thread_count == most


def test_a_database_that_lets_only_its_administrator_create_extensions(cluster):
    url = cluster.database()
    cluster.sql(
        url,
        """CREATE EXTENSION vector SCHEMA public;
        CREATE FUNCTION public.refuse() RETURNS event_trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE insufficient_privilege; END';
        CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION')
            EXECUTE FUNCTION public.refuse()""",
    )
    with Library(url, embedder=WordEmbedder(), reranker=WordReranker()) as library:
        assert library.store().add(notes("red kettle")).added == 1


@pytest.mark.slow
def test_a_copy_of_a_hub_models_folder_opens_its_store(tmp_path):
    source = locate(SMALL_MODEL, "", settings.Settings.from_environment().cache_folder)
    copy = shutil.copytree(source.weights().parent, tmp_path / "model")
    with Library(embedder=SMALL_MODEL) as library:
        library.store().add(notes("Otters eat shellfish.", "Tax returns are due in April."))
    with Library(embedder=str(copy)) as library:
        assert names(library.store().search("sea animals", mode="vector", rerank=False)) == ["0", "1"]
    write(copy / "config_sentence_transformers.json", json.dumps({"prompts": {"query": "query: "}}))
    with Library(embedder=str(copy)) as library, pytest.raises(ModelError, match="but this is"):
        library.store().search("sea animals", rerank=False)


def test_a_cross_encoder_whose_score_comes_from_a_later_step(tmp_path):
    optional("sentence_transformers", "torch")
    import transformers
    from sentence_transformers import CrossEncoder
    from sentence_transformers.base.modules import Dense, Transformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    body, saved = str(tmp_path / "body"), str(tmp_path / "saved")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(body)
    transformers.AutoTokenizer.from_pretrained(SMALL_MODEL).save_pretrained(body)
    steps = [Transformer(body), Pooling(16, "cls"), Dense(16, 1, module_output_name="scores")]
    CrossEncoder(modules=steps).save(saved)
    with Library(embedder=WordEmbedder(), reranker=saved) as library:
        library.store().add(notes("red kettle", "green kettle"))
        assert len(library.store().search("kettle")) == 2


def listed_through(entry, **environment):
    """The SDK's client passes on few variables, as most hosts do."""
    server = entry["mcpServers"]["bookwheel"]
    environment |= {"PYTHONPATH": str(ROOT)} | server.get("env", {})

    async def run():
        async with Client(StdioServerParameters(**server | {"env": environment})) as client:
            return (await client.call_tool("list_sources", {})).content[0].text

    return asyncio.run(run())


@pytest.mark.embedded
@pytest.mark.slow
def test_the_printed_mcp_entry_opens_this_library_from_anywhere(home, store):
    store.add(notes(herons="Herons nest by the weir."))
    own = {"BOOKWHEEL_HOME": home.name, "BOOKWHEEL_CHAT_KEY": "sk-secret"}
    command = [sys.executable, "-m", "bookwheel", "mcp", "--entry", "--read-only"]
    printed = subprocess.check_output(command, cwd=home.parent, env=os.environ | own, text=True)
    assert "herons" in listed_through(json.loads(printed), PATH="")
    assert "--read-only" in printed and "sk-secret" not in printed


@pytest.mark.skipif(sys.platform != "linux", reason="has Linux's place for the default library")
@pytest.mark.slow
def test_the_readmes_mcp_entry_opens_the_default_library(tmp_path):
    with Library(tmp_path / ".local/share/bookwheel", embedder=WordEmbedder()) as library:
        library.store().add(notes(herons="Herons nest by the weir."))
    entry = json.loads(re.search(r'\{"mcpServers".*', (ROOT / "README.md").read_text("utf-8"))[0])
    assert "herons" in listed_through(entry, HOME=str(tmp_path), PATH=sysconfig.get_path("scripts"))
