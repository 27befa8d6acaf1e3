"""A model's files: where they are (a folder, or the Hugging Face hub), and how they say to use it."""

import hashlib
import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bookwheel.atomic import write_atomically
from bookwheel.errors import ModelError, describe

log = logging.getLogger("bookwheel")

_WEIGHTS = "model.safetensors"
_FILE_LIST = "files.txt"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MEAN_POOLING = {"pooling_mode": "mean"}
_OLD_POOLING_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# Attention's memory grows with the square of the length: for 12 heads, 50 MB a copy here and 3 GB at 8,192.
MOST_TOKENS = 1024


@dataclass(frozen=True)
class Source:
    name: str
    revision: str  # a commit on the hub, or a digest of a local folder
    configs: Path  # holds the model's JSON files
    cache: Path  # for what is built from it
    has_safetensors: bool

    def weights(self) -> Path:
        """The safetensors file. For a hub model this may use the network."""
        folder = self.configs if Path(self.name).is_absolute() else _download(self.name, self.revision)
        return folder / _WEIGHTS


def locate(name: str, revision: str, cache: Path) -> Source:
    """Find a model, with no network call if it has been found before."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder, revision = folder.resolve(), _digest(folder)
        has_safetensors = (folder / _WEIGHTS).exists()
        return Source(str(folder), revision, folder, cache / "folders" / revision, has_safetensors)
    if not _HUB_NAME.fullmatch(name):
        raise ModelError(f"The model {name!r} is neither a folder nor a name on the Hugging Face hub.")
    home = cache / "models" / name.replace("/", "--")
    known = sorted(home.glob(f"{revision or '*'}/{_FILE_LIST}"), key=lambda file: file.stat().st_mtime)
    folder = known[-1].parent if known else _copy_configs(name, revision, home)
    has_safetensors = _WEIGHTS in (folder / _FILE_LIST).read_text().splitlines()
    return Source(name, folder.name, folder, folder, has_safetensors)


def _copy_configs(name: str, revision: str, home: Path) -> Path:
    """The hub's own cache cannot say offline whether it holds all of a model, so keep a copy that can."""
    log.info("Fetching the model %s. This happens once.", name)
    snapshot = _download(name, revision)
    folder = home / snapshot.name
    folder.mkdir(parents=True, exist_ok=True)
    for file in snapshot.glob("**/*.json"):
        copy = folder / file.relative_to(snapshot)
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy, file.read_bytes())
    write_atomically(folder / _FILE_LIST, "\n".join(file.name for file in snapshot.iterdir()).encode())
    return folder


def _download(name: str, revision: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=["*.json", _WEIGHTS]))
    except Exception as error:
        raise ModelError(
            f"Could not download the model {name}. Check its name and the network, or give the path of "
            f"a folder that holds it. ({describe(error)})"
        ) from error


def _digest(folder: Path) -> str:
    """A hash of the contents, not the path. Large files are sampled, so that it takes milliseconds."""
    digest = hashlib.sha256()
    patterns = ("*.json", "[!.]*/*.json", "*.safetensors", "*.bin")
    for file in sorted(file for pattern in patterns for file in folder.glob(pattern)):
        size = file.stat().st_size
        with file.open("rb") as stream:
            for offset in range(0, size, max(4096, size // 1024)):
                stream.seek(offset)
                digest.update(stream.read(4096))
    return digest.hexdigest()[:40]


@dataclass(frozen=True)
class Recipe:
    """Pooling, prompts and input length, as sentence-transformers saves them."""

    max_tokens: int
    pooling: str
    normalise: bool
    lowercase: bool
    query_prompt: str
    document_prompt: str


def read_json(file: Path) -> Any:
    """An empty object if the file is absent, as most of a model's files may be."""
    try:
        return json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    except ValueError as error:
        raise ModelError(f"{file} is not valid JSON ({error}). Download the model again.") from error


def read_modules(folder: Path) -> dict[str, Path]:
    """The model's steps by class name, each with its folder."""
    steps = read_json(folder / "modules.json")
    return {step["type"].rpartition(".")[2]: folder / step["path"] for step in steps}


def read_recipe(folder: Path) -> Recipe:
    modules = read_modules(folder)
    transformer = read_json(folder / "sentence_bert_config.json")
    general = read_json(folder / "config_sentence_transformers.json")
    prompts = general.get("prompts") or {}
    default = prompts.get(general.get("default_prompt_name"), "")
    pooling = read_json(modules["Pooling"] / "config.json") if "Pooling" in modules else _MEAN_POOLING
    return Recipe(
        max_tokens=min(transformer.get("max_seq_length") or _longest_input(folder), MOST_TOKENS),
        pooling=_pooling(pooling, has_prompts=any(prompts.values())),
        normalise="Normalize" in modules,
        lowercase=bool(transformer.get("do_lower_case")),
        query_prompt=prompts.get("query") or default,
        document_prompt=prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or default,
    )


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its relatives number positions from after the padding token."""
    return int(config.get("pad_token_id", 1)) + 1 if "roberta" in config.get("model_type", "") else 0


def _longest_input(folder: Path) -> int:
    config = read_json(folder / "config.json")
    positions = int(config.get("max_position_embeddings", 512)) - first_position(config)
    return min(positions, int(read_json(folder / "tokenizer_config.json").get("model_max_length", positions)))


def _pooling(config: dict[str, Any], *, has_prompts: bool) -> str:
    old = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    modes = config.get("pooling_mode") or [_OLD_POOLING_NAMES.get(name, name) for name in old]
    pooling = modes if isinstance(modes, str) else "+".join(modes)
    skips_prompt = has_prompts and not config.get("include_prompt", True)
    return f"{pooling} without the prompt" if skips_prompt else pooling
