import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import Document, InputError, Library
from bookwheel.access import Grant
from bookwheel.filters import parse_filter
from bookwheel.storage.catalogue.visibility import would_pass
from bookwheel.text.analysis import query_terms
from databases import homes
from helpers import MODES, WordEmbedder, names, write

VALUES = [True, False, 0, 1, 1.0, 2.5, -3, "", "1", "a", "b", "é", "x' OR 1=1 --"]
KEYS = ["p", "type", "a.b'\""]
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
ATTRIBUTES = {
    f"d{n}": {key: VALUES[(n * step) % len(VALUES)] for step, key in enumerate(KEYS, 1) if n % (step + 2)}
    for n in range(40)
} | {f"list{n}": {"p": VALUES[n : n + n % 4], "type": [VALUES[n]] * 2} for n in range(10)}


def comparison(types, values):
    return st.fixed_dictionaries(
        {"type": st.sampled_from(types), "key": st.sampled_from(KEYS), "value": values}
    )


filters = st.recursive(
    comparison(["eq", "ne"], st.sampled_from(VALUES))
    | comparison(list(ORDERINGS), st.sampled_from(VALUES[2:]))
    | comparison(["in", "nin"], st.lists(st.sampled_from(VALUES), max_size=4)),
    lambda inner: st.fixed_dictionaries(
        {"type": st.sampled_from(["and", "or"]), "filters": st.lists(inner, max_size=3)}
    ),
    max_leaves=6,
)


def holds(where, attributes):
    def kind(value):
        return float if type(value) is int else type(value)

    def listed(value):
        return value if type(value) is list else [value]

    if "filters" in where:
        return {"and": all, "or": any}[where["type"]](holds(inner, attributes) for inner in where["filters"])
    given = listed(attributes.get(where["key"], []))
    pairs = [(a, b) for a in given for b in listed(where["value"]) if kind(a) is kind(b)]
    if where["type"] in ORDERINGS:
        return any(ORDERINGS[where["type"]](a, b) for a, b in pairs)
    return any(a == b for a, b in pairs) == (where["type"] in ("eq", "in"))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Library(homes.of(tmp_path_factory.mktemp("filters")), embedder=WordEmbedder()) as library:
        for name in ("other", "default"):
            library.store(name).add([Document(n, f"note {n}", attributes=a) for n, a in ATTRIBUTES.items()])
        yield library.store()


@given(filters)
def test_filters_agree_with_a_plain_model(filled, where):
    expected = sorted(name for name, attributes in ATTRIBUTES.items() if holds(where, attributes))
    assert names(filled.documents(where)) == expected
    assert sorted(n for n, own in ATTRIBUTES.items() if would_pass(parse_filter(where), n, own)) == expected
    for mode in MODES:
        assert sorted(names(filled.search("note", k=50, mode=mode, rerank=False, where=where))) == expected


def test_any_other_mapping_is_short_for_equality(store):
    store.add(
        [
            Document("a", "note", attributes={"type": "invoice", "year": 2026}),
            Document("b", "note", attributes={"type": "eq", "key": "k"}),
        ]
    )
    assert names(store.search("note", where={"type": "invoice"})) == ["a"]
    assert names(store.search("note", where={"type": "invoice", "year": 2025})) == []
    assert names(store.search("note", where={"type": "eq", "key": "k"})) == ["b"]
    assert names(store.search("note", where={"type": "nin", "property": "filename", "value": ["a"]})) == ["b"]
    assert len(store.search("note", where={})) == 2


def test_attributes_keep_their_types_and_change_without_embedding(store, embedder):
    store.add([Document("a", "note", attributes={"flag": 1})])
    embedder.seen.clear()
    assert store.add([Document("a", "note", attributes={"flag": True})]).updated == 1
    assert store.search("note")[0].attributes["flag"] is True
    assert embedder.seen == []


def test_lists_and_a_keys_filter_survive_reindexing_and_a_backup(library, store, embedder, tmp_path):
    store.add([Document("a", "note", attributes={"groups": ("eng", 7), "none": []}), Document("b", "note")])
    key, secret = library.keys().create("bot", [Grant("store", "read", "test")], {"groups": 7}, 3600)
    assert store.reindex(chunk_tokens=64)
    library.backup(tmp_path / "backup.zip")
    with Library(homes.of(tmp_path / "restored"), embedder=embedder) as restored:
        restored.restore(tmp_path / "backup.zip")
        for each in (library, restored):
            (only,) = each.scoped(each.keys().identify(secret)).store("test").documents()
            assert only.attributes == {"groups": ["eng", 7], "none": []} and each.keys().all() == [key]


def test_front_matters_lists_have_plain_items_and_no_secrets(store, tmp_path):
    token = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY2zA4"
    write(tmp_path / "notes/a.md", f"---\ntitle: [A, B]\ntags: [2026, '7', {{x: y}}, {token}]\n---\nA note.")
    write(tmp_path / "notes/b.md", '+++\ntags = [2026, 2026-01-31, ["x"]]\n+++\nA note.')
    store.ingest(tmp_path / "notes")
    a, b = store.documents({"tags": 2026})
    assert a.title == "A, B" and a.attributes["tags"][:2] == [2026, "7"] and len(a.attributes["tags"]) == 3
    assert token not in str(a) and b.attributes["tags"] == [2026, "2026-01-31"]


def test_a_filter_that_meets_many_items_of_each_list_loses_no_document(store):
    groups = list(range(1000))
    store.add([Document(f"d{n}", "note", attributes={"groups": groups}) for n in range(7)])
    store.add([Document("last", "note", attributes={"groups": [999]})])
    assert len(store.search("note", where={"type": "in", "key": "groups", "value": groups})) == 8


def test_the_best_that_pass_are_found_below_any_number_that_do_not(library, store):
    store.add([Document(f"d{n}", "note " + "word " * n, attributes={"n": n}) for n in range(150)])
    indexes, terms = library._storage.indexes(store.record().id), query_terms("note", ["en"])
    for hidden in (3, 13, 30):
        for kind, value in (("gte", hidden), ("nin", list(range(hidden)))):
            with indexes.view(
                store.record(), parse_filter({"type": kind, "key": "n", "value": value})
            ) as view:
                every = view.keyword(terms, 150)[0]
                assert len(every) == 150 - hidden and view.keyword(terms, 3)[0] == every[:3]


def test_a_memory_is_found_by_an_item_of_a_list(memory):
    for _ in range(2):
        fact = memory.remember("Ines keeps bees.", attributes={"tags": ["garden", "food"]})
    assert [found.id for found in memory.recall("bees", where={"tags": "food"})] == [fact.id]


def test_within_means_below_the_folder_not_beside_it(store, tmp_path):
    for folder in ("docs", "docs2", "docs/inner"):
        write(tmp_path / "all" / folder / "a.txt", "note")
    store.ingest(tmp_path / "all")
    assert sorted(names(store.search("note", within=tmp_path / "all/docs"))) == [
        "all/docs/a.txt",
        "all/docs/inner/a.txt",
    ]
    assert names(store.search("note", within=[tmp_path / "all/docs2/a.txt"])) == ["all/docs2/a.txt"]


def nested(depth):
    where = {"a": 1}
    for _ in range(depth):
        where = {"type": "and", "filters": [where]}
    return where


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("year=2026", "must be a mapping"),
        ({"type": "like", "key": "a", "value": 1}, "Unknown filter type 'like'"),
        ({"type": "not", "filters": []}, '"and" or "or"'),
        ({"type": "in", "key": "a", "value": "x"}, "needs a list"),
        ({"type": "gt", "key": "a", "value": True}, "a number or a string"),
        ({"year": [2025, 2026]}, '"type": "in"'),
        ({"a": None}, "must be a boolean"),
        ({"a": float("nan")}, "finite"),
        ({"a": 10**30}, "64-bit"),
        (nested(5000), "nested more than 16"),
        ({"type": "or", "filters": [{"a": 1}] * 2000}, "more than 1,000 conditions"),
    ],
)
def test_a_bad_filter_is_explained(store, where, message):
    with pytest.raises(InputError, match=message):
        store.search("note", where=where)
