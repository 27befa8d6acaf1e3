"""Links to documents and passages. Only http and https are links, and none carries credentials."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urljoin, urlsplit, urlunsplit

FORGES = {"github.com": "blob", "gitlab.com": "-/blob", "bitbucket.org": "src"}  # with their pages for files
SCP_STYLE = re.compile(r"\w[\w.-]*@\w[\w.-]*:(?=[\w/~])")  # git@example.org:team/wiki.git
_URL = re.compile(r"(?:\w+::)*[a-z][a-z\d+.-]+://", re.I)
_LONGEST = 2000  # characters
_LINK_ATTRIBUTES = ("url", "canonical_url", "permalink")
_SECRET_PARAMETER = re.compile(
    r"token|secret|passw|pwd|signature|credential|session|jwt|(?:api|access|auth).?key|^x-(?:amz|goog)-"
    r"|^(?:auth|authorization|code|key|pass|sid|sig|ticket)$",
    re.I,
)
_IN_URLS = "%/:?#[]@!$&'()*+,;=~"


def is_url(source: object) -> bool:
    """As opposed to a path."""
    return isinstance(source, str) and bool(_URL.match(source) or SCP_STYLE.match(source))


def as_link(address: object, base: str | None = None) -> str | None:
    """None unless it is a web address, alone or relative to `base`."""
    if not isinstance(address, str) or not address.strip():
        return None
    try:
        parts = urlsplit(urljoin(base or "", address.strip()))
        host = parts.netloc.rpartition("@")[2]
        query, fragment = _without_secrets(parts.query), _without_secrets(parts.fragment)
        link = quote(urlunsplit((parts.scheme, host, parts.path, query, fragment)), _IN_URLS)
    except ValueError:
        return None
    return link if parts.scheme in ("http", "https") and parts.hostname and len(link) <= _LONGEST else None


def _without_secrets(parameters: str) -> str:
    pairs = (pair.partition("=") for pair in parameters.split("&"))
    return "&".join(
        "".join(pair) for pair in pairs if not (pair[1] and _SECRET_PARAMETER.search(unquote(pair[0])))
    )


def below(base: str, path: str) -> str:
    """The address of a file, from that of its folder."""
    return f"{base.rstrip('/')}/{quote(path, errors='surrogateescape')}"


def document_link(attributes: Mapping[str, object], from_source: str | None) -> str | None:
    """A document's own word, as in front matter, comes before its source's."""
    source = as_link(from_source)
    site = source if source and urlsplit(source).hostname not in FORGES else None
    for own in (attributes[name] for name in _LINK_ATTRIBUTES if name in attributes):
        if link := as_link(own, site if str(own).startswith("/") else None):
            return link
    return source


def passage_link(document: str | None, name: str, page: int | None, anchor: str | None = None) -> str | None:
    """A link that has a fragment already is left alone."""
    if not document or "#" in document:
        return document
    if page and name.lower().endswith(".pdf"):
        return f"{document}#page={page}"
    return f"{document}#{quote(anchor, errors='replace')}" if anchor else document
