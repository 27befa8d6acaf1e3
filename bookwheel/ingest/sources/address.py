"""A source's URL, split into the part that may be stored and shown, and its credentials."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Literal, Self
from urllib.parse import SplitResult, unquote, urlsplit

from bookwheel.errors import InputError
from bookwheel.text.links import FORGES, SCP_STYLE

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|(?<=[\w/])\?[^\s'\"]*=[^\s'\"]*")
_LONGEST = 1000  # characters
_SHORTEST_SECRET = 4  # a shorter value, as in ?v=2, would blank out parts of every message


@dataclass(frozen=True)
class Address:
    kind: Literal["website", "repository", "bucket"]
    public: str  # without the user, password and query, but with a repository's #branch
    parts: SplitResult = field(repr=False)  # all of it

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = _checked(urlsplit(f"ssh://{url.replace(':', '/', 1)}" if SCP_STYLE.match(url) else url))
        except ValueError:  # whose message may quote a password
            raise InputError(
                "That URL cannot be used. Check its form, and percent-encode any / ? # or @ in a password."
            ) from None
        scheme, host = parts.scheme.removeprefix("git+"), parts.netloc.rpartition("@")[2]
        is_web, path = scheme in ("http", "https"), parts.path.rstrip("/")
        is_git = scheme != parts.scheme or scheme in ("git", "ssh") or (is_web and path.endswith(".git"))
        if is_git or (is_web and parts.hostname in FORGES and path.count("/") == 2):
            user = f"{parts.username}@" if scheme == "ssh" and parts.username else ""  # which is no secret
            place = (
                re.split("[?#]", url)[0] if SCP_STYLE.match(url) else f"{parts.scheme}://{user}{host}{path}"
            )
            return cls("repository", f"{place}#{parts.fragment}".removesuffix("#"), parts)
        return cls("website" if is_web else "bucket", f"{scheme}://{host}{path}", parts)

    @property
    def usual_name(self) -> str:
        last = unquote(self.parts.path).rstrip("/").rpartition("/")[2].removesuffix(".git")
        return last if last and self.kind != "website" else self.parts.hostname or self.parts.scheme

    @property
    def authorization(self) -> str:
        """The value of that header, or nothing."""
        pair = f"{unquote(self.parts.username or '')}:{unquote(self.parts.password or '')}"
        return "" if pair == ":" else f"Basic {b64encode(pair.encode()).decode()}"

    def redacted(self, message: str) -> str:
        """For words from a server or a library, which may quote what they were sent."""
        parts = self.parts
        values = [pair.rpartition("=")[2] for pair in parts.query.split("&")]
        secrets = [parts.username or "", parts.password or "", self.authorization[len("Basic ") :], *values]
        message = _CREDENTIALS.sub("", message)
        for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
            message = message.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else message
        return " ".join(message.split())[:400]


def _checked(parts: SplitResult) -> SplitResult:
    """An unencoded / in a password would put the rest of it into the path, which is shown."""
    has_host = parts.hostname or parts.scheme.endswith("file")
    rest = f"{parts.path}?{parts.query}#{parts.fragment}"
    is_split = (parts.port is not None or parts.password is not None) and re.search("[^/]@", rest)
    is_chained = not parts.scheme or "::" in parts.path or parts.path.startswith(":")
    is_long = len(parts.netloc.rpartition("@")[2] + parts.path + parts.fragment) > _LONGEST
    if not has_host or is_split or is_chained or is_long or not parts.geturl().isprintable():
        raise ValueError
    return parts
