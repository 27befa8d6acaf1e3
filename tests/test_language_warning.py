"""A store with an English model says when it is given text in another language."""

import pytest

from bookwheel import Document, Library
from bookwheel.models.cache import PRESETS
from helpers import WordEmbedder, notes, write

GERMAN = "Der Vertrag verlängert sich jedes Jahr, wenn ihn nicht eine der Parteien schriftlich kündigt."
FOREIGN = [
    GERMAN,
    "Il contratto si rinnova ogni anno, a meno che una delle parti non lo annulli per iscritto.",
    "Договор продлевается каждый год, если стороны не возражают.",
    "除非一方提前三个月书面通知终止，本合同每年自动续期一次。",
]
HARMLESS = [
    "OK",
    "Lunch at Café de la Paix with José de los Santos",
    "The sign said 会议室, and Dmitri signed as Дмитрий Александрович before the others came in.",
    "α = 0.05, β = 0.2, λμ = 3",
    "import os\nfor em in os.listdir(de):\n    se = com.example.get(em, da=1, na=None)\n    f(se, em)",
    "| country | code |\n| --- | --- |\n"
    + "".join(f"| X | {c} |\n" for c in ["de", "es", "la", "en", "el", "se", "un", "lo"]),
]


@pytest.fixture
def english(home):
    with Library(home, embedder=WordEmbedder(name=PRESETS["fast"].embedder)) as library:
        yield library.store()


@pytest.mark.parametrize("text", FOREIGN)
def test_the_warning_names_the_fix(english, text):
    [(name, warning)] = english.add(notes(plain="The ferry leaves at nine.", other=text)).warnings
    assert name == "other" and warning.startswith("It is not in English")
    assert "--preset multilingual" in warning


def test_names_symbols_code_and_tables_raise_no_alarm(english):
    assert english.add(notes(*HARMLESS)).warnings == []


def test_a_language_that_is_given_is_believed(english):
    report = english.add([Document("a", GERMAN, language="en"), Document("b", "Kündigung", language="de")])
    assert [name for name, _ in report.warnings] == ["b"]


def test_many_files_share_one_warning_which_is_not_repeated(english, tmp_path):
    for n in range(20):
        write(tmp_path / f"docs/{n:02}.txt", f"{GERMAN} {n}")
    [(name, warning)] = english.ingest(tmp_path / "docs").warnings
    assert name == "docs/00.txt" and warning.startswith("It and 19 more are not in English")
    assert english.ingest(tmp_path / "docs").warnings == []


def test_a_model_that_is_not_known_to_be_english_gives_no_warning(store):
    assert store.add(notes(*FOREIGN)).warnings == []
