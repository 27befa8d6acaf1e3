"""Settings from the environment. A plain dataclass, because every command pays for this import."""

import math
import os
from dataclasses import dataclass, field, fields
from pathlib import Path

import platformdirs

from bookwheel.errors import InputError

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_LARGEST = {
    "threads": 1024,
    "embedder_tokens": 10**6,
    "embedder_batch": 10**4,
    "chat_seconds": 10**6,
    "read_seconds": 10**6,
    "read_megabytes": 10**7,
    "crawl_pages": 10**6,
    "crawl_megabytes": 10**6,
    "crawl_rate": 10**6,
    "upload_megabytes": 512,
    "queue_length": 10**8,
    "requests_per_second": 10**6,
}


@dataclass(frozen=True)
class Settings:
    """Each field is read from BOOKWHEEL_ and its name in capitals."""

    home: str = field(default="", repr=False)  # a URL may have a password
    cache: str = ""
    embedder: str = ""
    embedder_url: str = ""
    embedder_key: str = field(default="", repr=False)
    embedder_query_prefix: str = ""
    embedder_document_prefix: str = ""
    embedder_tokens: str = "512"
    embedder_batch: str = "32"
    reranker: str = ""
    chat: str = ""
    chat_url: str = ""
    chat_key: str = field(default="", repr=False)
    chat_seconds: str = "300"
    engine: str = "auto"
    precision: str = "int8"
    threads: str = ""
    read_seconds: str = "300"
    read_megabytes: str = "4096"
    crawl_pages: str = "10000"
    crawl_megabytes: str = "2048"
    crawl_rate: str = "5"
    speech_model: str = "openai/whisper-base"
    api_key: str = field(default="", repr=False)
    upload_megabytes: str = "512"
    queue_length: str = "100000"
    requests_per_second: str = "1000"

    @classmethod
    def from_environment(cls) -> "Settings":
        given = {item.name: os.environ.get(f"BOOKWHEEL_{item.name.upper()}", "") for item in fields(cls)}
        # A prefix often ends in a space, which counts.
        given = {name: value if name.endswith("_prefix") else value.strip() for name, value in given.items()}
        return cls(**{name: value for name, value in given.items() if value})

    def __post_init__(self) -> None:
        require_choice("BOOKWHEEL_ENGINE", self.engine, ("auto", "onnx", "torch"))
        require_choice("BOOKWHEEL_PRECISION", self.precision, ("int8", "fp32"))
        for name, most in _LARGEST.items():
            value = getattr(self, name)
            if value and not (value.isdecimal() and len(value) < 10 and 1 <= int(value) <= most):
                raise InputError(
                    f"BOOKWHEEL_{name.upper()} must be a number from 1 to {most:,}, not {value!r}."
                )

    @property
    def home_location(self) -> str:
        return self.home or platformdirs.user_data_dir("bookwheel", appauthor=False)

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache or platformdirs.user_cache_dir("bookwheel", appauthor=False)).expanduser()

    @property
    def thread_count(self) -> int:
        if self.threads:
            return int(self.threads)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        try:  # a container sees all of its host's cores, whatever its share of them
            quota, period = map(int, _CPU_QUOTA.read_text().split())
        except (OSError, ValueError):
            return cores
        return min(cores, math.ceil(quota / period))


def require_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{what} must be one of {', '.join(choices)}, not {value!r}.")
