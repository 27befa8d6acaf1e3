"""What a crawl needs to know of a page or a sitemap."""

import gzip
import hashlib
import io
import re
import zlib
from dataclasses import dataclass, field

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from bookwheel.errors import SourceError
from bookwheel.ingest.sources.site import LARGEST
from bookwheel.readers.webpage.navigation import main_content

_LONGEST_NOTICE = 1000  # characters; an article with a login form in its margin has more
_SIGN_IN = re.compile(r"\b(?:sign|log)[ -]?(?:in|on)\b", re.I)
_REFRESH = "head > meta[http-equiv=refresh i]"
_VARYING = re.compile(r"/|^(?=.*\d).{8}")  # a path, a time or a request's id


@dataclass(frozen=True)
class Page:
    links: list[str] = field(default_factory=list)
    base: str = ""  # what they are relative to, if not to the page
    refresh: str = ""  # where it sends a browser at once
    is_login: bool = False
    is_blank: bool = False
    may_be_indexed: bool = True
    wording: str = ""  # a hash of its text, which is the same for each copy of an error page


def inspect(html: bytes, robots_header: str) -> Page:
    tree = LexborHTMLParser(html.decode(errors="replace"))

    def values(selector: str, attribute: str) -> list[str]:
        return [node.attributes.get(attribute) or "" for node in tree.css(selector)]

    rules = " ".join([robots_header, *values("meta:is([name=robots i], [name=bookwheel i])", "content")])
    said = set(re.findall(r"\w+", rules.lower()))
    links = [] if said & {"nofollow", "none"} else values("a[href]:not([rel~=nofollow])", "href")
    refresh = re.match(r"\s*0\s*[;,]\s*url\s*=\W??([^'\"]+)", "".join(values(_REFRESH, "content")), re.I)
    base, title = "".join(values("base[href]", "href")[:1]), " ".join(n.text() for n in tree.css("title, h1"))
    content = main_content(tree.body) if tree.body else None
    words = content.text(separator=" ").split() if content else []
    asks = "input[type=password i]" + ", form:not([role=search]) :is(input, button)" * bool(
        _SIGN_IN.search(title)
    )
    steady = " ".join(word for word in words if not _VARYING.search(word))
    return Page(
        links=links,
        base=base,
        refresh=refresh[1] if refresh else "",
        is_login=bool(content and content.css_first(asks)) and len(" ".join(words)) < _LONGEST_NOTICE,
        is_blank=not words,
        may_be_indexed=not said & {"noindex", "none"},
        wording=hashlib.sha256(steady.encode()).hexdigest() if len(steady) < _LONGEST_NOTICE else "",
    )


def read_sitemap(data: bytes) -> tuple[list[str], list[str]]:
    """The addresses of its pages, and those of further sitemaps."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST)
        root = etree.fromstring(data.lstrip(), etree.XMLParser(resolve_entities=False, no_network=True))
    except (etree.XMLSyntaxError, OSError, EOFError, zlib.error):
        root = None
    if root is None or etree.QName(root).localname not in ("urlset", "sitemapindex"):
        raise SourceError("It is no sitemap. If it is a login page, check the credentials.")
    pages, sitemaps = (root.iterfind(f"{{*}}{kind}/{{*}}loc") for kind in ("url", "sitemap"))
    return [each.text or "" for each in pages], [each.text or "" for each in sitemaps]
