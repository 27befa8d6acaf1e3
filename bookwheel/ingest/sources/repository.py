"""A git repository, by the `git` program, so that the operator's keys and credential helpers work."""

import hashlib
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import quote

from bookwheel.errors import SourceError, UnsupportedError
from bookwheel.ingest.sources.address import Address
from bookwheel.ingest.sources.snapshot import Entry, Look, Snapshot
from bookwheel.text.links import FORGES, below

_SECONDS = 3600
_CONFIGURATION = {
    "core.symlinks": "false",
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",  # bytes a second, for as many seconds as the next says
    "http.lowSpeedTime": "120",
}
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "http:https:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",  # a repository can point LFS at any host
}
# Git sets these for its hooks. They would turn each command on the hook's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|\w*OBJECT_DIR\w+|QUAR\w+)")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def snapshot(look: Look) -> Snapshot:
    """The clone has all commits, for the dates, and where the server allows it only the newest contents."""
    url, branch = _clone_url(look.address), look.address.parts.fragment
    options = ["--quiet", "--single-branch", "--no-tags", "--filter=blob:none"]
    _git(look, "clone", *options, *([f"--branch={branch}"] if branch else []), "--", url, ".")
    found, listed = Snapshot(), _git(look, "ls-files", "--stage", "-z").split("\0")[:-1]
    dates = _dates(look) if listed else {}
    for about, _, path in (line.partition("\t") for line in listed):
        if about.startswith("100"):  # not a link or a submodule
            _add(found, path, look.scratch / path, dates.get(path, ""), _file_page(look.address, path))
    return found


def _clone_url(address: Address) -> str:
    return address.public.partition("#")[0].removeprefix("git+")


def _add(found: Snapshot, path: str, file: Path, date: str, url: str | None) -> None:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
        content.seek(0)
        if content.read(len(_LFS_POINTER)) == _LFS_POINTER:
            found.failures[path] = "It is kept in Git LFS. Exclude it, or ingest a checkout that has it."
            found.unseen.add(path)
            return
    size, attributes = file.stat().st_size, {"date": date} if date else {}
    found.files[path] = Entry(digest, file.read_bytes, digest, size, url, attributes={**attributes})


def _dates(look: Look) -> dict[str, str]:
    """By path: the day of the last commit that changed it."""
    log = _git(
        look, "log", "--format=/%as", "--name-only", "--no-renames", "--no-show-signature", "--root", "-z"
    )
    dates: dict[str, str] = {}
    date = ""
    for word in log.split("\0"):
        if word.startswith("/"):  # which no path does
            date = word[1:]
        else:
            dates.setdefault(word.removeprefix("\n"), date)
    return dates


def _file_page(address: Address, path: str) -> str | None:
    host, project = address.parts.hostname or "", address.parts.path.rstrip("/").removesuffix(".git")
    if host not in FORGES:
        return None
    return below(f"https://{host}{project}/{FORGES[host]}/{quote(address.parts.fragment or 'HEAD')}", path)


def _git(look: Look, *arguments: str) -> str:
    address = look.address
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=look.scratch,
            env=_environment(address),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except FileNotFoundError as error:
        raise UnsupportedError("A repository needs the program git. Install it.") from error
    except subprocess.TimeoutExpired:
        raise SourceError(f"{address.public} was not cloned within an hour. Ingest a checkout.") from None
    if done.returncode:
        cause = address.redacted(done.stderr.decode(errors="replace"))
        raise SourceError(
            f"{address.public} could not be cloned ({cause}). Check the URL, and the credentials."
        )
    return os.fsdecode(done.stdout)


def _environment(address: Address) -> dict[str, str]:
    """Credentials go here, and so are neither in the list of processes nor in the clone."""
    own = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}
    configuration = dict(_CONFIGURATION)
    if address.authorization and (url := _clone_url(address)).startswith("http"):
        configuration[f"http.{url}.extraHeader"] = f"Authorization: {address.authorization}"
    given = own.get("GIT_CONFIG_COUNT", "")
    for n, (key, value) in enumerate(configuration.items(), int(given) if given.isdecimal() else 0):
        own |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value, "GIT_CONFIG_COUNT": str(n + 1)}
    return own | _ENVIRONMENT
