"""Where a model's files come from: a local folder, or the Hugging Face hub."""

import hashlib
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bookwheel.atomic import write_atomically
from bookwheel.errors import ModelError, describe

log = logging.getLogger("bookwheel")

_WEIGHTS = "model.safetensors"
_FILE_LIST = "files.txt"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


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
