"""Memory as files that people edit, and on the command line."""

import json
import subprocess
import sys
import uuid
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import InputError, Turn
from helpers import counts, day, texts, write

HAND_WRITTEN = """---
title: notes
---
# My memory
I prefer short answers.

## Work
* Stand-up is at
  09:00.
* [pinned] Deploys:
    - never on Friday
<!-- not a fact -->

### Commands
1. Use `make test`

```sh
# not a heading
```
"""
PIECES = [
    *"#-*+>`~=_|[]<\\&.)1 \n\t",
    "    ",
    "```",
    "---",
    "<!--",
    "-->",
    "word",
    "[pinned] ",
    "é",
    "12. ",
    "\u2028",
]


def test_an_edited_page_corrects_adds_and_moves(memory):
    old = memory.remember("Stand-up is at 09:00.", topic="Work", at=day(1), attributes={"n": 1})
    moved, dropped = memory.remember("Ines has a cat.", topic="Work"), memory.remember("Loose end.")
    page = memory.export()
    assert counts(memory.import_(page)) == (0, 0, 3, 0, 0)
    lines = [line for line in page.replace("09:00", "10:30").splitlines() if "Loose" not in line]
    edited = "\r\n".join([*lines[:-1], "## Home", lines[-1], "- Bins go out on Monday."])
    later = memory.remember("Written after the export.")
    report = memory.import_(edited)
    assert counts(report) == (1, 2, 0, 0, 0) and [name for name, _ in report.warnings] == [dropped.id]
    assert [(f.text[-6:], f.attributes) for f in memory.history(old.id)] == [
        ("09:00.", {"n": 1}),
        ("10:30.", {"n": 1}),
    ]
    assert memory.history(moved.id)[0].topic == "Home"
    assert counts(memory.import_(edited, forget_missing=True)) == (0, 0, 3, 1, 0)
    assert later.id in {fact.id for fact in memory.facts()} and len(memory.facts()) == 4


def test_an_old_page_undoes_no_later_correction(memory):
    memory.remember("Stand-up is at 09:00.", key="s")
    page = memory.export()
    memory.remember("Stand-up is at 10:30.", key="s")
    for stale in (page, "- Stand-up is at 09:00."):
        assert "corrected since" in memory.import_(stale).warnings[0][1]
    assert texts(memory.facts()) == ["Stand-up is at 10:30."]


@pytest.mark.parametrize(
    ("edit", "wanted"),
    [
        (lambda page: page.replace("is 81", "is 82").replace("is 80", "is 81"), ["Port is 81", "Port is 82"]),
        (lambda page: page + "Typed below", ["Port is 80", "Port is 81", "Typed below"]),
        (
            lambda page: page + page.splitlines()[-1].replace("is 81", "is 9"),
            ["Port is 80", "Port is 81", "Port is 9"],
        ),
        (
            lambda page: page + "-\u00a0Use `a\\.b <!-- c -->`",
            ["Port is 80", "Port is 81", "Use `a\\.b <!-- c -->`"],
        ),
        (
            lambda page: page.replace("- Port is 81", "- \\[Pinned\\] Port is 81"),
            ["Port is 80", "Port is 81"],
        ),
    ],
)
def test_edits_as_people_make_them(memory, edit, wanted):
    memory.remember("Port is 80"), memory.remember("Port is 81")
    memory.import_(edit(memory.export()), forget_missing=True)
    assert sorted(texts(memory.facts())) == wanted


def test_a_wrong_page_erases_nothing_and_an_old_one_revives_nothing(library, memory):
    (
        memory.remember("First."),
        (second := memory.remember("Second.")),
        library.memory("other").remember("Other."),
    )
    page = memory.export()
    for wrong in (
        "",
        library.memory("other").export(),
        page.replace("- Second", "  - Second"),
        memory.export("jsonl"),
    ):
        with pytest.raises(InputError):
            memory.import_(wrong, forget_missing=True)
    memory.forget(second.id)
    assert "erased since" in memory.import_(page).warnings[0][1] and texts(memory.facts()) == ["First."]


def test_a_fact_dated_ahead_is_on_the_page_beside_the_present_one(memory):
    now = memory.remember("Rent is 900.", key="rent")
    later = memory.remember("Rent is 950.", key="rent", at=now.at + timedelta(30))
    memory.import_(memory.export().replace("is 950", "is 960"))
    assert "Rent is 900." in memory.export() and texts(memory.facts()) == [now.text]
    assert texts(memory.recall("rent", as_of=later.at)) == ["Rent is 960."]


def test_json_lines_undo_no_correction_and_double_nothing(memory):
    old = memory.remember("In Oslo.")
    lines = (
        memory.export("jsonl")
        + '{"text": "At 9.", "at": "2026-01-01"}\n{"text": "Twice."}\n{"text": "Twice."}\n'
    )
    lines += '{"text": "Red.", "key": "c"}\n{"text": "Blue.", "key": "c"}\n'
    memory.import_(lines, "jsonl")
    memory.remember("In Lima.", supersedes=old.id, at=day(5))
    memory.import_(json.dumps({"text": "At 10.", "supersedes": memory.facts()[0].id}), "jsonl")
    assert counts(memory.import_(lines, "jsonl")) == (0, 0, 6, 0, 0)
    assert sorted(texts(memory.facts())) == ["At 10.", "Blue.", "In Lima.", "Twice."]


def test_a_page_written_by_hand(memory):
    assert [memory.import_(HAND_WRITTEN).added for _ in range(2)] == [5, 0]
    assert [(fact.topic, fact.text, fact.pinned) for fact in memory.facts()] == [
        (None, "I prefer short answers.", False),
        ("Work", "Stand-up is at\n09:00.", False),
        ("Work", "Deploys:\n- never on Friday", True),
        ("Commands", "Use `make test`", False),
        ("Commands", "```sh\n# not a heading\n```", False),
    ]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join).filter(str.strip))
def test_any_text_and_topic_survive_a_page(library, text):
    source, copy = (library.memory(uuid.uuid4().hex) for _ in range(2))
    source.remember(text, topic=text), source.remember("The next fact.", topic=text, pinned=True)
    page = source.export()
    assert counts(source.import_(page)) == (0, 0, 2, 0, 0) and copy.import_(page).added == 2
    first, second = copy.facts()
    assert first.text.split() == first.topic.split() == text.split() and (first.pinned, second.pinned) == (
        False,
        True,
    )


def test_json_lines_lose_nothing_and_can_be_imported_again(library, memory):
    details = {"topic": "Home", "attributes": {"on": True, "n": 1.5}, "pinned": True, "source": "mail"}
    for text, n in (("In Oslo.\u2028é", 1), ("In Oslo.\u2028é", 2), ("In Lima.", 5), ("In Oslo.\u2028é", 9)):
        last = memory.remember(text, key="city", at=day(n), **details)
    memory.remember("Lisbon", key="a"), memory.remember("Lisbon", key="b", expires=timedelta(9))
    memory.record(
        [Turn("Ines", "Yes.", day(1), "m1", {"mood": "ok"}), Turn("Ines", "Yes."), Turn("Ines", "Yes.")],
        "chat",
    )
    lines, copy = memory.export("jsonl"), library.memory("copy")
    assert [counts(copy.import_(lines, "jsonl")) for _ in range(2)] == [(8, 0, 0, 0, 0), (0, 0, 8, 0, 0)]
    assert copy.export("jsonl") == lines
    assert copy.history(last.id) == [replace(fact, namespace="copy") for fact in memory.history(last.id)]

    memory.remember("In Quito.", key="city", at=day(20)), copy.remember("In Bern.", key="city", at=day(15))
    copy.import_(memory.export("jsonl"), "jsonl")
    assert [fact.text[3:7] for fact in copy.history(last.id)] == ["Oslo", "Lima", "Oslo", "Bern", "Quit"]


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[]",
        '{"text": 1}',
        '{"text": "a", "when": 1}',
        '{"text": "a", "at": 5}',
        '{"text": "a", "id": "7"}',
    ],
)
def test_a_bad_line_imports_nothing(memory, line):
    with pytest.raises(InputError, match="Line 2"):
        memory.import_(f'{{"text": "Good."}}\n{line}\n', "jsonl")
    assert memory.facts() == []


@pytest.mark.slow
def test_the_commands(tmp_path):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "bookwheel", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result.stdout + result.stderr

    assert "\x1b" not in run("memory", "remember", "Café opens at 09:00. \x1b[2J", "--at", "2026-01-05")
    write(
        tmp_path / "chat.jsonl",
        json.dumps({"speaker": "Ines", "text": "See you at the café."}).encode("utf-16"),
    )
    run("memory", "record", "chat.jsonl")
    run("memory", "export")
    assert "--force" in run("memory", "export", status=2)
    page = tmp_path / "LONG_TERM_MEMORY.md"
    write(page, page.read_text("utf-8").replace("09:00", "10:30").encode("cp1252"))
    assert "1 updated" in run("memory", "import")
    found = run("memory", "recall", "When does the café open?")
    assert "Café opens at 10:30" in found and "Ines: See you" in found and "09:00" not in found
    assert "Erased: 3" in run("memory", "clear", "--yes") and "Freed" in run("compact")
