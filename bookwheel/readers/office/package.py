"""A zip archive of XML parts, as the current office formats are. Elements are matched by local name."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from bookwheel.errors import InputError
from bookwheel.readers.reading import UNPACKING_LIMIT, most_unpacked

Element: TypeAlias = etree._Element


class Link(NamedTuple):
    kind: str  # the last word of its type, such as "header"
    target: str  # a part's name, or an address outside the file


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self.names = {name.lower(): name for name in self._zip.namelist()}  # links may differ in case
        self._trees: dict[str, Element] = {}
        self._written: dict[str, bytes] = {}

    def read(self, name: str) -> bytes:
        return self._zip.read(self.names[name.lower()])

    def write(self, name: str, data: bytes) -> None:
        """Replace a part in `saved`."""
        self._written[name.lower()] = data

    def xml(self, name: str) -> Element:
        """A part's root, which is empty if the part is missing. Changes to it go into `saved`."""
        if name.lower() not in self.names:
            return etree.Element("missing")
        if (key := name.lower()) not in self._trees:
            parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
            self._trees[key] = etree.fromstring(self.read(name), parser)
        return self._trees[key]

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """The elements with these names, one at a time, for a part that may be too large to hold."""
        with self._zip.open(self.names[name.lower()]) as part:
            wanted = [f"{{*}}{tag}" for tag in tags]
            for _, element in etree.iterparse(part, tag=wanted, resolve_entities=False, huge_tree=True):
                yield element
                element.clear(keep_tail=True)

    def links(self, name: str) -> dict[str, Link]:
        """What a part of an Office Open XML file refers to, by id. With "", what the file starts from."""
        folder, base = posixpath.split(name)
        links = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{base}.rels")):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, name: str, *kinds: str) -> list[str]:
        found = (link.target for link in self.links(name).values() if link.kind in kinds)
        return [target for target in found if target.lower() in self.names]

    def linked_xml(self, name: str, kind: str) -> Element:
        return self.xml(next(iter(self.linked(name, kind)), ""))

    def main_part(self, usual: str) -> str:
        return next(iter(self.linked("", "officeDocument")), usual)

    def saved(self) -> bytes:
        changed = self._written | {
            key: etree.tostring(tree, encoding="utf-8") for key, tree in self._trees.items()
        }
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as package:
            for key, name in self.names.items():
                package.writestr(name, changed.get(key) or self.read(name))
        return copy.getvalue()


def check_expansion(data: bytes) -> None:
    """Refuse a zip bomb by the sizes that it states. One that lies about them meets the memory limit."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as package:
        if sum(entry.file_size for entry in package.infolist()) > most_unpacked(len(data)):
            raise InputError(f"It unpacks to more than {UNPACKING_LIMIT} its size. Split it.")


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def every(element: Element, *names: str) -> list[Element]:
    """Descendants at any depth, as a list, so that the tree may be changed meanwhile."""
    return list(element.iter(*(f"{{*}}{name}" for name in names)))


def child(element: Element | None, path: str) -> Element | None:
    """The first element at a path such as "rPr/vanish"."""
    for name in path.split("/"):
        element = None if element is None else next(element.iterchildren(f"{{*}}{name}"), None)
    return element


def attribute(element: Element | None, name: str, default: str = "") -> str:
    for key, value in () if element is None else element.items():
        if key == name or key.endswith(f"}}{name}"):
            return value
    return default


def link_id(element: Element) -> str:
    return next((value for key, value in element.items() if key.endswith("relationships}id")), "")


def is_on(element: Element | None) -> bool:
    """Office Open XML's switches, such as <w:strike/>, are on unless their value says otherwise."""
    return element is not None and attribute(element, "val") not in ("0", "false", "off")


def replace(element: Element, text: str = "") -> None:
    """Put text in an element's place, and keep the text that follows it."""
    parent, previous, text = element.getparent(), element.getprevious(), text + (element.tail or "")
    if previous is not None:
        previous.tail = (previous.tail or "") + text
    elif parent is not None:
        parent.text = (parent.text or "") + text
    if parent is not None:
        parent.remove(element)
