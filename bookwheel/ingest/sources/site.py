"""Requests to one website: within its origin and path, at a polite rate, and within limits."""

import json
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote, urljoin, urlsplit

import httpx2
from protego import Protego

from bookwheel.errors import SourceError, describe
from bookwheel.ingest.sources.address import Address
from bookwheel.models.endpoint import is_this_machine
from bookwheel.readers.formats import claimed_kind
from bookwheel.settings import Settings

AGENT = "Bookwheel"
LARGEST = 64 * 2**20  # bytes in one answer
REDIRECTS, MOST_REDIRECTS = (301, 302, 303, 307, 308), 5
_SILENCE, _SLOWEST, _LONGEST_WAIT = 30, 300, 60  # seconds: between bytes, for an answer, and between requests
_LONGEST_PATH = 1000  # bytes
_PORTS = {"http": 80, "https": 443}
# Some servers decode twice, or take a backslash for a slash.
_LEAVES_ITS_FOLDER = re.compile(r"/\.\.?(?:/|$)|[\\\x00-\x1f\x7f]|%(?:2e|2f|5c|25)", re.I)
_NO_DOCUMENT = re.compile(r"(?:image|audio|video|font)/|.*(?:zip|tar|javascript|css|[/+]xml|wasm)$")
_QUERY = re.compile(r"\?\S*")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx2.Headers
    body: bytes | None = None  # None if it is no success, or not of a kind that is read

    @property
    def is_html(self) -> bool:
        return "html" in self.headers.get("content-type", "").lower()

    @property
    def stamp(self) -> str:
        """The headers of a conditional request. A page that changed this second could change again in it."""
        modified, conditions = self.headers.get("last-modified", ""), {}
        with suppress(ValueError, TypeError, OverflowError):
            if parsedate_to_datetime(modified) >= parsedate_to_datetime(self.headers.get("date", "")):
                return ""
        for condition, value in (
            ("If-None-Match", self.headers.get("etag")),
            ("If-Modified-Since", modified),
        ):
            if value and value.isascii() and len(value) <= 200:
                conditions[condition] = value
        return json.dumps(conditions) if conditions else ""


class Site:
    """A page is known by its path below the folder of the source's URL, decoded and without a query."""

    def __init__(self, address: Address, settings: Settings, client: httpx2.Client) -> None:
        self._address, self._client, parts = address, client, address.parts
        self._origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        folder, _, last = unquote(parts.path).rpartition("/")
        is_file = bool(claimed_kind(last)) or last.endswith((".xml", ".xml.gz", ".aspx", ".jsp"))
        self._folder, self.start = (f"{folder}/", last) if is_file or not last else (f"{folder}/{last}/", "")
        self._pause, self._last, self._robots = 1 / int(settings.crawl_rate), 0.0, Protego.parse("")
        self.bytes_left = int(settings.crawl_megabytes) << 20

    @classmethod
    @contextmanager
    def opened(cls, address: Address, settings: Settings) -> Iterator["Site"]:
        headers = {"User-Agent": AGENT} | ({"Authorization": key} if (key := address.authorization) else {})
        direct = httpx2.HTTPTransport() if is_this_machine(address.parts.hostname or "") else None
        with httpx2.Client(headers=headers, timeout=_SILENCE, transport=direct) as client:
            site = cls(address, settings, client)
            site._read_robots()
            yield site

    def url(self, path: str) -> str:
        return self._origin + quote(self._folder + path, "/:@!$&'()*+,=~")

    def path(self, link: str, base: str, folder: str | None = None) -> str | None:
        """None if the link leads out of the origin or the folder."""
        folder, own = folder or self._folder, self._address.parts
        try:
            parts = urlsplit(urljoin(base, link.strip()))
            path = unquote(re.sub(";[^/]*", "", parts.path), errors="strict") or "/"  # as in ;jsessionid=
            origins = {(p.scheme, p.hostname, p.port or _PORTS.get(p.scheme)) for p in (parts, own)}
            is_fit = len(origins) == 1 and len(path.encode()) <= _LONGEST_PATH
        except ValueError:
            return None
        is_inside = f"{path}/".startswith(folder) and not _LEAVES_ITS_FOLDER.search(path)
        return path[len(folder) :] if is_fit and is_inside else None

    def allows(self, path: str) -> bool:
        return self._robots.can_fetch(self.url(path), AGENT)

    def page(self, path: str, stamp: str) -> Answer:
        """The URL may have been given without its last slash, and some sites have the page only there."""
        url = self.url(path)
        answer = self._get(url, stamp, only_documents=True)
        is_to_itself = (
            answer.status in REDIRECTS and self.path(answer.headers.get("location", ""), url) == path
        )
        if not path and self._folder != "/" and (answer.status == 404 or is_to_itself):
            return self._get(url.removesuffix("/"), stamp, only_documents=True)
        return answer

    def file(self, url: str, folder: str | None = None) -> Answer:
        """After any redirects within the folder."""
        for _ in range(MOST_REDIRECTS):
            if (answer := self._get(url)).status not in REDIRECTS:
                break
            if (path := self.path(answer.headers.get("location", ""), url, folder)) is None:
                break
            url = self._origin + quote((folder or self._folder) + path)
        return answer

    def problem(self, answer: Answer) -> str:
        if answer.status in REDIRECTS:
            return self.unfollowed(answer.headers.get("location", ""))
        advice = "Check the credentials." if answer.status in (401, 403) else "Check that the site is up."
        return f"It answers with HTTP status {answer.status}. {advice}"

    def unfollowed(self, redirect: str) -> str:
        target = self._address.redacted(re.split("[?#;]", redirect)[0])
        return f"It redirects to {target}. Give that URL if the site has moved, or check the credentials."

    def _read_robots(self) -> None:
        """As RFC 9309 has it: with no such file all is allowed, and with one that fails, nothing."""
        try:
            answer = self.file(f"{self._origin}/robots.txt", "/")
            if answer.body is None and (answer.status == 429 or not 400 <= answer.status < 500):
                raise SourceError(self.problem(answer))
        except SourceError as error:
            raise SourceError(f"{self._origin}/robots.txt could not be read. {error}") from None
        self._robots = Protego.parse((answer.body or b"")[: 2**20].decode("utf-8-sig", "replace"))
        self._pause = max(self._pause, min(self._robots.crawl_delay(AGENT) or 0, _LONGEST_WAIT))

    def _get(self, url: str, stamp: str = "", only_documents: bool = False) -> Answer:
        """A server that asks for a short wait gets it, once."""
        answer = self._request(url, stamp, only_documents)
        wait = answer.headers.get("retry-after", "") if answer.status in (429, 503) else ""
        if re.fullmatch("[0-9]{1,2}", wait) and int(wait) <= _LONGEST_WAIT:
            time.sleep(int(wait))
            return self._request(url, stamp, only_documents)
        return answer

    def _request(self, url: str, stamp: str, only_documents: bool) -> Answer:
        time.sleep(max(0.0, self._last + self._pause - time.monotonic()))
        self._last, query = time.monotonic(), self._address.parts.query
        asked, conditions = f"{url}?{query}" if query else url, json.loads(stamp or "{}")
        try:
            with self._client.stream("GET", asked, headers=conditions) as response:
                answer = Answer(response.status_code, response.headers)
                if answer.status == 304:
                    response.read()  # it has no body; this keeps the connection for the next request
                if answer.status != 200 or (only_documents and not _is_document(url, answer)):
                    return answer
                return Answer(200, response.headers, self._body(response))
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            cause = self._address.redacted(describe(error))
            raise SourceError(f"It did not answer ({cause}). Check that the site is up.") from None

    def _body(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        for piece in response.iter_bytes():
            body += piece
            self.bytes_left -= len(piece)
            if len(body) > LARGEST or time.monotonic() > self._last + _SLOWEST:
                raise SourceError(f"It is over {LARGEST >> 20} MB, or takes over {_SLOWEST} s. Exclude it.")
        return bytes(body)


def _is_document(url: str, answer: Answer) -> bool:
    kind = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_unknown = kind in ("", "application/octet-stream") and not claimed_kind(url)
    return answer.is_html or "epub" in kind or not (is_unknown or _NO_DOCUMENT.match(kind))


def _without_query(record: logging.LogRecord) -> bool:
    """httpx2 logs each request's URL, and a query may hold a token."""
    record.msg, record.args = _QUERY.sub("", record.getMessage()), ()
    return True


logging.getLogger("httpx2").addFilter(_without_query)
