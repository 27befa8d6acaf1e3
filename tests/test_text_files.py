import pytest

from helpers import write

GERMAN = "Stadt;Preis\nKöln;12,50 €\n"
RUSSIAN = "Поезд в воскресенье не ходит. Билеты можно купить в кассе вокзала или на сайте перевозчика.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding", "guessed"),
    [
        *[
            (GERMAN, name, False)
            for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ],
        (GERMAN, "cp1252", True),
        (RUSSIAN, "cp1251", True),
        (RUSSIAN, "utf-16-le", False),
    ],
)
def test_encodings_and_line_ends(store, tmp_path, text, encoding, guessed, line_end):
    report = store.ingest(write(tmp_path / "a.txt", text.replace("\n", line_end).encode(encoding)))
    assert store.text("a.txt") == text
    assert bool(report.warnings) == guessed


def test_one_damaged_byte_does_not_change_the_encoding(store, tmp_path):
    report = store.ingest(write(tmp_path / "a.txt", b"plain line\n" * 7000 + RUSSIAN.encode() + b"\xd0"))
    assert store.text("a.txt").endswith(RUSSIAN + "\ufffd")
    assert "damaged" in report.warnings[0][1]


def test_front_matter_is_not_a_heading(store, tmp_path):
    store.ingest(write(tmp_path / "a.md", "---\nauthor: Ines\n---\nHerons nest by the weir."))
    assert store.search("herons")[0].headings == ()
