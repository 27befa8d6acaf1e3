"""The stages that boost a passage for something other than its own match with the query."""

import pytest

from bookwheel import Document
from helpers import names, notes, write, write_pdf


def sections(*texts):
    """A passage for each."""
    return "".join(f"# {n}\n{text}\n" for n, text in enumerate(texts))


def paragraphs(*texts):
    """Each so long that it is a passage."""
    return "".join(f"{text}{' And so on.' * 50}\n\n" for text in texts)


@pytest.fixture
def orchard(store):
    """Three clear matches for "pruning", and two weak ones of which only the longer is like them."""
    store.add(notes(*(f"pruning w{n} x{n} y{n} z{n} a{n} b{n} c{n} d{n} e{n}" for n in range(100))))
    store.add(notes(**{name: f"pruning pruning apple pear orchard {name}" for name in ("p", "q", "r")}))
    store.add(notes(unlike="pruning old log files", like="pruning apple pear orchard shears"))
    return store


def test_what_is_like_the_best_hits_moves_up(orchard):
    found = names(orchard.search("pruning", rerank=False))
    assert set(found[:3]) == {"p", "q", "r"}
    assert found[3] == "like"
    assert names(orchard.search("pruning", mode="keyword", rerank=False))[3] == "unlike"


def test_an_identifier_is_looked_up_and_not_widened(orchard):
    assert names(orchard.search("PRUNING", rerank=False))[3] != "like"


@pytest.fixture
def firms(store):
    store.add(
        [
            Document("0", "A bakery whose founder was Odile Marchetti.", "Crumbworks"),
            Document("1", "Odile Marchetti grew up in Turin.", attributes={"private": True}),
            *(Document(f"other{n}", f"The actor number {n} was born by the sea.") for n in range(8)),
        ]
    )
    return store


def test_a_named_document_leads_to_those_that_share_its_names(firms):
    assert names(firms.search("Where was the founder of Crumbworks born?", rerank=False))[:2] == ["0", "1"]
    assert "1" not in names(firms.search("Where was the founder of the bakery born?", k=5, rerank=False))


def test_the_second_hop_keeps_to_the_filter(firms):
    public = {"type": "ne", "key": "private", "value": True}
    assert "1" not in names(firms.search("Where was the founder of Crumbworks born?", where=public))


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_an_opening_that_names_a_document_says_where_to_look(store, tmp_path, mode):
    clauses = ["This supply contract is the whole supply contract.", "Prices rise in May of each odd year."]
    for firm in ("acme", "zenith"):
        store.ingest(write(tmp_path / f"{firm}.md", sections(*clauses, "Goods go by rail.")))
    best = store.search("Acme supply contract: prices?", mode=mode)[0]
    assert (best.name, best.position) == ("acme.md", 1)
    assert store.search("Acme supply contract prices?", mode=mode)[0].position == 0
    assert store.search("Supply contract: prices?", mode=mode)[0].position == 0


@pytest.mark.parametrize(("join", "order"), [(paragraphs, [3, 4, 0]), (sections, [3, 0, 4])])
def test_a_match_gains_from_the_one_beside_it_in_its_section(store, tmp_path, join, order):
    parts = ["Boiler paint.", "Lunch hours.", "Bus stops.", "Boiler reset.", "Boiler valve."]
    store.ingest(write(tmp_path / "manual.md", join(*parts)))
    hits = store.search("boiler reset", mode="keyword", rerank=False)
    assert [hit.position for hit in hits] == order


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("Staff handbook: I want to resign; what do I need to do?", "Notice period"),
        ("Rolling back the booking API: how?", "Rolling back"),
        ("How much parental leave do staff get? Answer format: one sentence", "Parental leave"),
    ],
)
def test_an_aside_after_the_question_is_not_taken_for_it(samples, query, heading):
    best = samples.search(query)[0]
    assert best.headings[-1] == heading and best.score > 0.5


def test_one_page_does_not_fill_the_list(store, tmp_path):
    crowded = [f"Boiler {n} is checked, and so on, and so forth, and so on, and so forth." for n in range(40)]
    other = ["A boiler is here, and so on, and so forth."] * 4 + ["And so on, and so forth, and so on."] * 6
    store.ingest(write_pdf(tmp_path / "a.pdf", crowded, other))
    hits = store.search("Where is the boiler?", mode="keyword", rerank=False, explain=True)
    assert [hit.page for hit in hits[:3]] == [1, 2, 1]
    assert hits[1].explanation.keyword < hits[2].explanation.keyword


def test_a_broad_query_leaves_room_for_other_documents(store):
    store.add(
        notes(book=sections(*(f"Compost, compost {n}." for n in range(12))), note="We will buy compost.")
    )
    found = names(store.search("compost", mode="keyword", rerank=False))
    assert "note" in found and found.count("book") > 1


def test_a_name_that_two_documents_bear_gives_the_same_hits_each_time(samples):
    results = [samples.search("Why was the booking API slow in March?", rerank=False) for _ in range(12)]
    assert all(hits == results[0] for hits in results)
