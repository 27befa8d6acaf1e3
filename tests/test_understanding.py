"""What search makes of a query's wording: names, dates, spellings and earlier turns."""

import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bookwheel import Document, InputError, Tools
from helpers import names, notes, write

CLAUSES = {
    "Prices": "The supplier may raise prices once a year, by {} percent.",
    "Delivery": "Goods are delivered by rail within {} days.",
    "Termination": "Either party may end this agreement on {} months of notice.",
}


def keyword(store, query, **options):
    return store.search(query, mode="keyword", rerank=False, **options)


@pytest.fixture(scope="module")
def contracts(real_library, tmp_path_factory):
    """Alike but for their parties. One is known by its file's name, and two only by their first lines."""
    folder = tmp_path_factory.mktemp("contracts")
    parties = {
        "NORTHWIND_2023": "Vendor",
        "NORTHWIND_2021": "Vendor",
        "scan1": "Halvard",
        "scan2": "Okapi Foods",
    }
    for n, (name, party) in enumerate(parties.items(), 2):
        clauses = "".join(f"## {heading}\n\n{text.format(n)}\n\n" for heading, text in CLAUSES.items())
        write(folder / f"{name}.md", f"This supply agreement is made with {party}, of Leeds.\n\n{clauses}")
    real_library.store("contracts").ingest(folder)
    return real_library.store("contracts")


@pytest.mark.parametrize(
    ("query", "file", "heading"),
    [
        ("Can Halvard raise its prices?", "scan1.md", "Prices"),
        ("How much notice ends the Okapi Foods agreement?", "scan2.md", "Termination"),
        ("According to Halvard's supply agreement, how are goods delivered?", "scan1.md", "Delivery"),
        ("Can North Wind's prices rise in FY21?", "NORTHWIND_2021.md", "Prices"),
        ("how are goods delivered for Northwind in 2023", "NORTHWIND_2023.md", "Delivery"),
    ],
)
def test_a_name_anywhere_chooses_the_document_and_the_rest_the_passage(contracts, query, file, heading):
    best = contracts.search(query)[0]
    assert (best.name.split("/")[-1], best.headings[-1], best.missing) == (file, heading, ())
    assert best.score > 0.3


@pytest.mark.parametrize("rerank", [True, False])
@pytest.mark.parametrize(
    ("query", "missing"),
    [("Can Tesla raise its prices?", "Tesla"), ("Could Halvard raise prices in 2009?", "2009")],
)
def test_what_is_about_another_name_does_not_answer(contracts, query, missing, rerank):
    best = contracts.search(query, rerank=rerank)[0]
    assert best.missing == (missing,) and best.score < 0.3


def test_another_version_is_missing_and_another_spelling_is_not(real_store):
    real_store.add(notes(h2="To enable HTTP/2, set protocol to h2.", gpt="GPT 4 reads long texts."))
    best = real_store.search("How do I enable HTTP/3?")[0]
    assert best.missing == ("HTTP/3",) and best.score < 0.3
    for query in ("How do I enable HTTP2?", "What does GPT-4 read?"):
        assert real_store.search(query)[0].missing == ()


def test_the_tools_say_what_is_missing_and_quote_nothing(real_library, contracts):
    tools = Tools(real_library, ["contracts"], None)
    result = json.loads(tools.call("file_search", {"query": "Can Tesla raise its prices?"}))
    assert '"Tesla"' in result["note"] and len(result["passages"]) <= 3
    answer = tools.ask("Can Tesla raise its prices?")
    assert not answer.citations and 'does not mention "Tesla"' in answer.text


def test_a_rare_word_alone_scores_high(real_store):
    real_store.add(
        notes(fares="Kayaks and surfboards cost EUR 8 each.", rota="The night shift starts at ten.")
    )
    assert real_store.search("kayak")[0].score > 0.5 > 0.3 > real_store.search("zebra")[0].score


def test_the_conversation_chooses_the_subject_and_the_last_turn_the_passage(real_library, contracts):
    for party, file in (("Halvard", "scan1.md"), ("Okapi Foods", "scan2.md")):
        history = [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": f"Can {party} raise prices?"}]},
            {"role": "assistant", "content": "Yes, once a year."},
        ]
        best = contracts.search("And how are goods delivered?", history=history)[0]
        assert best.name.endswith(file) and best.headings[-1] == "Delivery"
        answer = Tools(real_library, ["contracts"], None).ask("And how are goods delivered?", history=history)
        assert answer.citations[0].name.endswith(file)


@pytest.mark.parametrize(
    "history", ["hello", [["user", "a"]], [{"content": "a"}], [{"role": "user", "content": 1}]]
)
def test_a_history_that_is_no_list_of_messages_is_refused(store, history):
    with pytest.raises(InputError, match="list of up to 1,000 messages"):
        store.search("a", history=history)


SPELLINGS = ["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%d.%m.%Y", "%d-%b-%Y", "%Y/%m/%d", "%m/%d/%Y"]


def test_a_date_is_found_in_every_spelling_by_every_other(store):
    days = [date(2026, month, day) for month in (2, 3, 5) for day in (13, 16, 25)][: len(SPELLINGS)]
    store.add(notes(*(f"Visit on {day:{form}}." for day, form in zip(days, SPELLINGS, strict=True))))
    for n, day in enumerate(days):
        for form in SPELLINGS:
            best = keyword(store, f"visit on {day:{form}}")[0]
            assert (best.name, best.missing) == (str(n), ())
    assert keyword(store, "visit on 14 March 2026")[0].missing == ("14 March 2026",)


@pytest.mark.parametrize("dated_by", ["attribute", "name", "text"])
def test_a_question_about_the_present_gets_the_newest_version(store, dated_by):
    for year in (2022, 2025, 2023):
        text = f"Staff who drive their own car get a mileage rate of {year % 50} pence for each mile."
        name = f"rules {year}" if dated_by == "name" else f"rules {'abcd'[year % 4]}"
        attributes = {"date": f"{year}-01-01"} if dated_by == "attribute" else {}
        store.add([Document(name, f"{text} From {year}." if dated_by == "text" else text, "", attributes)])
    assert "25 pence" in store.search("What is the current mileage rate?")[0].text


def test_a_phrase_in_quotes_comes_first(store):
    store.add(
        notes(a="Control of change is change control.", b="The long lease ends on a change of control.")
    )
    assert [keyword(store, query)[0].name for query in ("change of control", '"change of control"')] == [
        "a",
        "b",
    ]


def test_a_misspelt_name_is_mended_and_a_real_word_is_not(real_store):
    real_store.add(notes(a="The Thornbury branch closes at one.", b="The Wexcombe contract ends in Ireland."))
    best = real_store.search("When does the Thronbury branch close?", explain=True)[0]
    assert (best.name, best.missing) == ("a", ())
    assert best.explanation.understood["read as"] == ("Thronbury: Thornbury",)
    for query in ("Who is the contact?", "What ends in Iceland?"):
        assert "read as" not in real_store.search(query, explain=True)[0].explanation.understood


def test_an_abbreviation_finds_the_words_that_the_store_defines_it_as(store):
    store.add(
        notes(
            terms="Hot Work Notice (HWN).", a="A badge is valid.", b="A Hot Work Notice is valid for a day."
        )
    )
    assert [name for name in names(keyword(store, "How long is the HWN valid?")) if name != "terms"] == [
        "b",
        "a",
    ]


def test_nothing_is_learned_from_a_document_that_fails_the_filter(store):
    secret = "Thornbury Takeover Plan (TTP).\n\n# More\n\nThe Thornbury Takeover Plan is secret."
    store.add([Document("secret", secret), Document("open", "A plan for the branch.", "", {"open": True})])
    query = "Is there a TTP plan for Thronbury?"
    assert "read as" in keyword(store, query, explain=True)[0].explanation.understood
    (hit,) = keyword(store, query, where={"open": True}, explain=True)
    assert hit.explanation.understood == {"names": ("TTP", "Thronbury")} and hit.missing == (
        "TTP",
        "Thronbury",
    )


@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        (
            "9,90",
            "Die Summe für die Lieferung ist 9,90 und wird abgebucht.",
            "Die Summe ist 19,90 für 9 Stück.",
        ),
        ("1234.50", "Die Summe ist 1.234,50 und wird abgebucht.", "Die 50 ist nicht die 1234."),
        ("Wartung", "Die Heizungswartung ist für den Herbst geplant.", "Der Aufzug ist seit Montag defekt."),
        (
            "chevaux",
            "# Farm\n\nIt is the house that we have, and you can stay in it if they are not here with us.\n\n"
            "# Hôtes\n\nLe cheval est dans le pré, et les journaux sont sur la table de la cuisine.",
            "The gate needs paint.",
        ),
        ("otter otter otter heron", "An otter swims.", "A heron."),
    ],
)
def test_words_are_found_as_people_type_them(store, query, wanted, other):
    store.add(notes(wanted=wanted, other=other))
    assert keyword(store, query)[0].name == "wanted"


def test_without_moves_down_what_has_the_word(store):
    store.add(notes(a="Lemon cake with eggs.", b="Ginger cake with oil, oat milk and treacle."))
    assert store.search("a cake without eggs")[0].name == "b"
    assert store.search("Can I bake a cake without eggs?")[0].name == "a"


def test_any_query_and_history_give_falling_scores(store):
    store.add(notes("# Acme (AC)\n\nTable 3 on 2026-02-06.\n\n# Two\n\nAcme Corp, 9,90.", "Thornbury cake"))
    pieces = [
        "Acme",
        "AC",
        "Acme's",
        '"',
        "(",
        "\\",
        "Table 3",
        "31 June",
        "without",
        "FY22",
        "_",
        "latest",
        "İ",
    ]
    texts = st.lists(st.sampled_from(pieces) | st.text(max_size=6), max_size=8).map(" ".join)

    @settings(max_examples=150)
    @given(texts, texts)
    def check(query, before):
        hits = store.search(query, history=[{"role": "user", "content": before}], explain=True)
        scores = [hit.score for hit in hits]
        assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores)

    check()


@pytest.mark.parametrize(
    "query",
    [
        "Can I work from the EU?",
        "Can I work remotely on Wednesday?",
        "Can I work remotely for 45 days from Spain?",
        "Can I work remotely from abroad? Thanks, John",
        "What changed in v7.88.1?",
    ],
)
def test_a_name_that_is_only_by_the_way_does_not_veto_an_answer(real_store, query):
    remote = (
        "Staff can work remotely on any day, and from abroad within the European Union for 60 days a year."
    )
    real_store.add(notes(remote, "What changed in 7.88.1-10: proxies were fixed."))
    assert real_store.search(query)[0].score > 0.3


def test_two_documents_can_be_named_and_a_name_needs_no_capital(contracts):
    hits = contracts.search("Can Halvard and Okapi Foods raise prices?")[:2]
    assert {hit.name[-8:] for hit in hits if hit.score > 0.3} == {"scan1.md", "scan2.md"}
    assert contracts.search("halvard termination notice")[0].name.endswith("scan1.md")
    history = [{"role": "user", "content": "How are goods delivered for Okapi Foods?"}]
    best = contracts.search("What about Halvard?", history=history)[0]
    assert best.name.endswith("scan1.md") and best.headings[-1] == "Delivery"


def test_a_hit_in_the_middle_of_a_table_brings_the_rows_above_it(library, store, tmp_path):
    rows = "".join(f"part{n},{n}\n" for n in range(300))
    store.ingest(write(tmp_path / "stock.csv", f"name,count\n{rows}"))
    (hit,) = keyword(store, "part150", k=1)
    found = json.loads(Tools(library).call("file_search", {"query": "part150"}))["passages"]
    assert any(each["position"] < hit.start and "part150" in each["text"] for each in found)
