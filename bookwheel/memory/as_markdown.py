"""Facts as a page that people can read and edit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from textwrap import dedent, indent

from bookwheel.errors import InputError
from bookwheel.ingest.readers.front_matter import FRONT_MATTER
from bookwheel.memory import checks, facts
from bookwheel.memory.facts import Claim
from bookwheel.memory.namespace import Namespace
from bookwheel.memory.timeline import gist, in_order, wording
from bookwheel.recollections import Recollection, check_time
from bookwheel.records import Report
from bookwheel.storage.interface import NewDocument
from bookwheel.storage.remembering import Ledger

_TITLE, _PIN = "Long-term memory", "[pinned] "
_HELP = "Edit a line to correct it, and keep its comment. Add a line for a new fact."
_MARKUP = re.compile(r"[\\<\[&]|(?<![^\n])[ \t]*[-+*#>`~=_|]|(?<=^\d)[.)]|(?<=^\d\d)[.)]|#$")
_ESCAPED = re.compile(r"\\([\\<\[&+*#>`~=_|.)-])")
_BULLET = re.compile(r" {0,3}(?:[-*+]|\d+[.)])(?:\s|$)")
_COMMENT = re.compile(r"(?<!\\)<!--((?:(?!<!--).)*?)-->", re.DOTALL)
_ID, _EXPORTED = re.compile(r"mem_[0-9a-f]{24}"), re.compile(r"<!-- Exported (\S+)\. ")


@dataclass(frozen=True)
class Line:
    text: str
    topic: str | None
    pinned: bool
    id: str | None


def export(memories: Sequence[Recollection]) -> str:
    """The facts that have not been corrected, by topic."""
    current = sorted(
        (m for m in memories if m.kind == "fact" and not m.until), key=lambda f: (f.topic or "", f.at)
    )
    parts = [f"# {_TITLE}", f"<!-- Exported {datetime.now(UTC).isoformat()}. {_HELP} -->"]
    for topic, group in groupby(current, key=lambda fact: fact.topic):
        parts += [f"## {_escaped(wording(topic))}"] if topic else []
        parts.append("\n".join(map(_bullet, group)))
    return "\n\n".join(parts) + "\n"


def restore(namespace: Namespace, page: str, forget_missing: bool) -> Report:
    """All of it in one transaction."""
    lines, report = list(_lines(page)), Report()
    exported = check_time("The time of the export", stamp[1]) if (stamp := _EXPORTED.search(page)) else None
    store, stored = namespace.store_for("fact"), {fact.text for fact in namespace.everything("fact")}
    texts = list({line.text for line in lines} - stored)
    documents = dict(zip(texts, namespace.documents(store, [("", text) for text in texts]), strict=True))
    with namespace.storage.memories.writing(store) as ledger:
        seen = {_apply(ledger, namespace.name, line, documents, report) for line in lines}
        left_out = [fact for fact in ledger.all() if not fact.until and fact.chain not in seen]
        for fact in (fact for fact in left_out if not exported or fact.written_at <= exported):
            if forget_missing:
                ledger.erase([version.id for version in ledger.chain(str(fact.chain))])
                report.removed += 1
                report.changes.append((fact.id, "removed"))
            elif exported:
                report.warnings.append((fact.id, "Its line is gone. To erase it too, set forget_missing."))
    return report


def _apply(
    ledger: Ledger, namespace: str, line: Line, documents: dict[str, NewDocument], report: Report
) -> str | None:
    """Give the chain that the line stands for. A page that is out of date undoes no later correction."""
    twins = sorted(ledger.latest("gist", gist(line.text)), key=lambda twin: twin.until is not None)
    old = next(iter([*ledger.get([line.id or ""]).values(), *twins]), None)
    versions = in_order(ledger.chain(str(old.chain))) if old else []
    later = versions[versions.index(old) :] if old else []
    same = (
        [fact for fact in later if wording(fact.text) == wording(line.text)]
        if old and old.id == line.id
        else later[:1]
    )
    if not same:
        claim = Claim(line.text, supersedes=old.id if old else None, topic=line.topic, pinned=line.pinned)
        claim = replace(claim, expires=later[-1].expires if later else None)
        if line.text not in documents and not twins:
            raise InputError("A fact was forgotten during the import, so nothing was imported. Try again.")
        fact = facts.write(ledger, namespace, claim, documents.get(line.text) or ledger.document(twins[0].id))
        action = "updated" if old else "added"
    elif (fact := same[-1]).until:
        report.warnings.append((fact.id, "It has been corrected since, so its line was left out."))
        action = "unchanged"
    else:
        is_exported = fact.id == line.id  # only then does a missing topic or pin mean that it was taken away
        topic = line.topic if is_exported else line.topic or fact.topic
        pinned = line.pinned or (fact.pinned and not is_exported)
        is_same = (wording(topic or ""), pinned) == (wording(fact.topic or ""), fact.pinned)
        action = "unchanged" if is_same else "updated"
        if not is_same:
            ledger.update(replace(fact, topic=topic, pinned=pinned))
    setattr(report, action, getattr(report, action) + 1)
    report.changes += [(fact.id, action)] * (action != "unchanged")
    return fact.chain


def _bullet(fact: Recollection) -> str:
    text = indent(_escaped("\n".join(map(str.strip, fact.text.strip().splitlines()))), "  ").lstrip()
    return f"- {_PIN * fact.pinned}{text} <!-- since {fact.at.astimezone().date()}, {fact.id} -->"


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


def _lines(page: str) -> Iterator[Line]:
    """Each item of a list is a fact, with all that is nested in it, and so is any other block."""
    from markdown_it import MarkdownIt

    page = re.sub(r"\r\n?", "\n", page.lstrip("\ufeff"))
    if front_matter := FRONT_MATTER.match(page):
        page = "\n" * front_matter[0].count("\n") + page[front_matter.end() :]
    rows, topic = page.split("\n"), None
    tokens = MarkdownIt("commonmark").disable("reference").parse(page)
    for n, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or token.level == 0) or token.type.endswith(("list_open", "hr")):
            continue
        where = f"line {token.map[0] + 1}"
        if token.type == "heading_open":
            heading = checks.label(f"The heading on {where}", _ESCAPED.sub(r"\1", tokens[n + 1].content))
            topic = None if token.tag == "h1" and n == 0 else heading
            continue
        first, *rest = rows[slice(*token.map)]
        source = "\n".join([_BULLET.sub("", first, 1) if is_item else first, dedent("\n".join(rest))])
        ids, text = _ID.findall(" ".join(_COMMENT.findall(source))), _COMMENT.sub("", source).strip()
        if body := _ESCAPED.sub(r"\1", text.removeprefix(_PIN)):
            fact = checks.text(f"The fact on {where}", body, checks.MAX_FACT)
            yield Line(fact, topic, text.startswith(_PIN), ids[-1] if ids else None)
