"""A website, by its links or by its sitemap.

Every known page is asked for again, so one is deleted only if the site says so, and never because the page
that linked to it failed. An unchanged page sends no links, so the notes keep all the paths that were seen.
"""

import hashlib
import logging
from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice
from urllib.parse import urljoin

from bookwheel.errors import SourceError
from bookwheel.ingest.sources.site import MOST_REDIRECTS, REDIRECTS, Answer, Site
from bookwheel.ingest.sources.snapshot import Entry, Look, Snapshot
from bookwheel.ingest.sources.webpage import Page, inspect, read_sitemap
from bookwheel.readers.clutter import is_clutter
from bookwheel.readers.formats import FORMATS, claimed_kind

_log = logging.getLogger("bookwheel")
_TELL_EVERY = 100  # pages
_FAILURES_IN_A_ROW, _MOST_SITEMAPS, _MOST_NOTED = 20, 1000, 100_000
_NEVER_FETCHED = ("image", "audio", "archive", "drawing")
_KEPT = "Its document stays."


def snapshot(look: Look) -> Snapshot:
    with Site.opened(look.address, look.settings) as site:
        return _Crawl(look, site).run()


class _Crawl:
    def __init__(self, look: Look, site: Site) -> None:
        self._look, self._site, self._found = look, site, Snapshot()
        self._has_sitemap = site.start.endswith((".xml", ".xml.gz"))
        self._waiting: deque[str] = deque()
        self._seen: dict[str, str] = {}  # by path: a stamp, if it was read and is no document
        self._gone: set[str] = set()
        self._moved: dict[str, str] = {}
        self._wordings: dict[str, str] = {}
        self._digests: set[str] = set()
        self._asked = self._failures_in_a_row = 0

    def run(self) -> Snapshot:
        site, found, known = self._site, self._found, self._look.known
        listed = self._listed() if self._has_sitemap else [site.start]
        self._visit_all([*listed[:1], *known, *listed])
        self._visit_all(self._look.notes)
        self._doubt_notices()
        self._doubt_moves()
        if not found.files:
            reasons = [*found.failures.values(), "It has no page that robots.txt and the patterns allow."]
            raise SourceError(f"Nothing was read from {self._look.address.public}. {reasons[0]}")
        if 2 * (len(found.files) + len(known.keys() - self._gone - found.files.keys())) < len(known):
            found.failures[""] = (
                "Over half of its pages have gone, as when a site is half down, so their documents stay. "
                "If that is right, remove the source with `bookwheel sources --remove`, and ingest it again."
            )
            self._gone.clear()
        found.unseen = known.keys() - self._gone - found.files.keys()
        found.notes = {} if self._has_sitemap else dict(islice(self._seen.items(), _MOST_NOTED))
        return found

    def _listed(self) -> list[str]:
        site, sitemaps, pages = self._site, [self._site.start], []
        for sitemap in islice(sitemaps, _MOST_SITEMAPS):  # which grows
            try:
                if site.bytes_left <= 0 or not site.allows(sitemap):
                    raise SourceError("It is past the limit of bytes, or robots.txt does not allow it.")
                if (answer := site.file(site.url(sitemap))).body is None:
                    raise SourceError(site.problem(answer))
                own, further = read_sitemap(answer.body)
            except SourceError as error:
                self._found.failures[sitemap] = str(error)
                continue
            pages += self._inside(own, site.url(sitemap))
            sitemaps += [each for each in self._inside(further, site.url(sitemap)) if each not in sitemaps]
        return pages

    def _inside(self, links: Iterable[str], base: str) -> list[str]:
        paths = (self._site.path(link, base) for link in dict.fromkeys(each.split("#")[0] for each in links))
        return [path for path in paths if path is not None]

    def _queue(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._seen and claimed_kind(path) not in _NEVER_FETCHED:
                self._seen[path] = ""
                self._waiting.append(path)

    def _visit_all(self, paths: Iterable[str]) -> None:
        self._queue(paths)
        while self._waiting:
            path = self._waiting.popleft()
            is_hidden = any(map(is_clutter, path.split("/")))
            if is_hidden or self._look.is_excluded(path) or not self._site.allows(path):
                self._gone.add(path)
            elif reason := self._reason_to_stop():
                self._found.failures[""] = f"{reason} The documents of the pages that were not reached stay."
            else:
                self._try(path)

    def _reason_to_stop(self) -> str:
        settings = self._look.settings
        if self._asked >= int(settings.crawl_pages):
            return f"It has over {int(settings.crawl_pages):,} pages. Raise BOOKWHEEL_CRAWL_PAGES."
        if self._site.bytes_left <= 0:
            return f"It has sent over {int(settings.crawl_megabytes):,} MB. Raise BOOKWHEEL_CRAWL_MEGABYTES."
        return "It failed too many times in a row." if self._failures_in_a_row >= _FAILURES_IN_A_ROW else ""

    def _try(self, path: str) -> None:
        known, answer = self._look.known.get(path), None
        stamp = known.stamp if known else self._look.notes.get(path, "")
        self._asked += 1
        if self._asked % _TELL_EVERY == 0:
            _log.info("Looked at %d of the %d pages found so far.", self._asked, len(self._seen))
        try:
            answer = self._site.page(path, stamp)
            self._take(path, stamp, answer)
        except SourceError as error:
            self._found.failures[path] = str(error)
        is_down = answer is None or answer.status == 429 or answer.status >= 500
        self._failures_in_a_row = self._failures_in_a_row + 1 if is_down else 0

    def _take(self, path: str, stamp: str, answer: Answer) -> None:
        known = self._look.known.get(path)
        if answer.status == 304 and stamp and known:
            self._found.files[path] = Entry(stamp, url=self._site.url(path))
            self._digests.add(known.digest)
        elif answer.status == 304 and stamp:
            self._seen[path] = stamp
        elif answer.status in (404, 410) and path != self._site.start:
            self._gone.add(path)
        elif answer.status in REDIRECTS:
            self._redirected(path, answer.headers.get("location", ""), answer)
        elif answer.body is not None:
            self._read(path, answer, answer.body)
        elif answer.status != 200:
            raise SourceError(self._site.problem(answer))

    def _redirected(self, path: str, link: str, answer: Answer) -> None:
        """A login page is nearly always behind a temporary redirect, or one to another site."""
        target, is_known = self._site.path(link, self._site.url(path)), path in self._look.known
        if target is not None and target != path and not (is_known and answer.status in (302, 303, 307)):
            self._moved[path] = target
            self._queue([target])
        elif is_known or path == self._site.start:
            raise SourceError(self._site.unfollowed(link))

    def _read(self, path: str, answer: Answer, body: bytes) -> None:
        known, url, digest = (
            self._look.known.get(path),
            self._site.url(path),
            hashlib.sha256(body).hexdigest(),
        )
        page = inspect(body, answer.headers.get("x-robots-tag", "")) if answer.is_html else Page()
        is_changed = known is not None and known.digest != digest
        claimed = claimed_kind(path)
        if page.refresh:
            self._redirected(path, page.refresh, answer)
            return
        if page.is_login and (known or path == self._site.start or path in self._moved.values()):
            raise SourceError("It is a login page. Check the credentials.")
        if is_changed and (
            page.is_blank or not body or (answer.is_html and claimed and FORMATS[claimed].signature)
        ):
            raise SourceError(f"The site sends a blank page or a notice in its place. {_KEPT}")
        if not self._has_sitemap and not page.is_login:
            self._queue(self._inside(page.links, _joined(url, page.base)))
        if is_changed:
            self._wordings[path] = page.wording
        if page.is_login or not page.may_be_indexed or (digest in self._digests and not known):
            self._gone.add(path)
            self._seen[path] = "" if page.is_login else answer.stamp
            return
        self._digests.add(digest)
        (file := self._look.scratch / digest).write_bytes(body)
        suffix = ".html" if answer.is_html and claimed != "html" else ""
        self._found.files[path] = Entry(answer.stamp, file.read_bytes, digest, len(body), url, suffix)

    def _doubt_notices(self) -> None:
        """Pages that differed and now say the same few words show an error, whatever their status."""
        versions = {(wording, self._look.known[path].digest) for path, wording in self._wordings.items()}
        counts = Counter(wording for wording, _ in versions)
        for path, wording in self._wordings.items():
            if wording and counts[wording] > 1:
                self._found.files.pop(path, None)
                self._gone.discard(path)
                self._found.failures[path] = f"The site sends the same notice for several pages. {_KEPT}"

    def _doubt_moves(self) -> None:
        """A page has moved only once its new address has been read."""
        for path, target in self._moved.items():
            for _ in range(MOST_REDIRECTS):
                target = self._moved.get(target, target)
            if target in self._found.files or target in self._gone:
                self._gone.add(path)
            elif path in self._look.known:
                self._found.failures[path] = f"It redirects to a page that was not read. {_KEPT}"


def _joined(url: str, base: str) -> str:
    try:
        return urljoin(url, base)
    except ValueError:
        return url
