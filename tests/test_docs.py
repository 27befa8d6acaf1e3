"""The manual's examples run, and everything public is in it."""

import dataclasses
import inspect
import re

import pytest
import typer

import bookwheel
from bookwheel.cli.commands import app
from bookwheel.settings import Settings
from helpers import ROOT

PAGES = {file.name: file.read_text("utf-8") for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EXAMPLES = [code for page in PAGES.values() for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL)]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_examples_run(code, tmp_path, monkeypatch, request):
    if "OpenAI(" in code:
        server = request.getfixturevalue("server")
        code = code.replace("http://127.0.0.1:8000", server.url).replace("your key", server.key)
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_the_public_names_are_these():
    """Once released, each is a promise."""
    assert " ".join(bookwheel.__all__) == (
        "Answer BookwheelError Chat Citation Confirmation Document DocumentInfo Embedder Explanation "
        "Feedback Findings Hit InputError Library Memory ModelError NotFoundError Recollection RemoteChat "
        "RemoteEmbedder Report Reranker StorageError Store StoreInfo Tools Turn"
    )


def test_every_export_method_and_field_is_documented():
    wanted = set(bookwheel.__all__)
    for export in (getattr(bookwheel, name) for name in bookwheel.__all__):
        if dataclasses.is_dataclass(export):
            wanted |= {field.name for field in dataclasses.fields(export)}
    for name, method in [
        *vars(bookwheel.Library).items(),
        *vars(bookwheel.Store).items(),
        *vars(bookwheel.Memory).items(),
        *vars(bookwheel.Tools).items(),
    ]:
        if not name.startswith("_"):
            wanted |= {name, *inspect.signature(method).parameters} - {"self"}
    manual = " ".join(PAGES[f"{topic}.md"] for topic in ("python", "models", "memory", "agents"))
    assert wanted - set(re.findall(r"\w+", manual)) == set()


def test_every_command_option_and_setting_is_documented():
    commands = typer.main.get_command(app).commands
    for name, group in list(commands.items()):
        commands |= {f"{name} {verb}": command for verb, command in getattr(group, "commands", {}).items()}
    wanted = [f"`bookwheel {name}" for name in commands]
    wanted += [
        flag for c in commands.values() for option in c.params for flag in option.opts if flag[0] == "-"
    ]
    wanted += [f"`BOOKWHEEL_{field.name.upper()}`" for field in dataclasses.fields(Settings)]
    assert [item for item in wanted if item not in PAGES["cli.md"]] == []
