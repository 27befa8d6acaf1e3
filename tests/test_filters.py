import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bookwheel import Document, InputError, Library
from helpers import MODES, WordEmbedder, names, write

VALUES = [True, False, 0, 1, 1.0, 2.5, -3, "", "1", "a", "b", "é", "x' OR 1=1 --"]
KEYS = ["p", "type", "a.b'\""]
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
ATTRIBUTES = {
    f"d{n}": {key: VALUES[(n * step) % len(VALUES)] for step, key in enumerate(KEYS, 1) if n % (step + 2)}
    for n in range(40)
}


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

    if "filters" in where:
        return {"and": all, "or": any}[where["type"]](holds(inner, attributes) for inner in where["filters"])
    actual, wanted = attributes.get(where["key"]), where["value"]
    if where["type"] in ORDERINGS:
        return kind(actual) is kind(wanted) and ORDERINGS[where["type"]](actual, wanted)
    equal = any(
        kind(actual) is kind(v) and actual == v for v in (wanted if type(wanted) is list else [wanted])
    )
    return equal == (where["type"] in ("eq", "in"))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Library(tmp_path_factory.mktemp("filters"), embedder=WordEmbedder()) as library:
        for name in ("other", "default"):
            library.store(name).add([Document(n, f"note {n}", attributes=a) for n, a in ATTRIBUTES.items()])
        yield library.store()


@given(filters)
def test_filters_agree_with_a_plain_model(filled, where):
    expected = sorted(name for name, attributes in ATTRIBUTES.items() if holds(where, attributes))
    assert names(filled.documents(where)) == expected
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
