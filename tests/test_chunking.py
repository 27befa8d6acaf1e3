import random
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bookwheel import Document, Library
from bookwheel.ingest.chunking import chunk
from bookwheel.readers.markdown import markdown_blocks
from helpers import WordEmbedder, notes, write

FRAGMENTS = [
    *(
        "# One\n",
        "## Two\n",
        "Title\n===\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "\t",
        "- item\n",
        "1. item\n",
        "```\n",
        "> ",
    ),
    *(
        "| a | b |\n|---|---|\n",
        "| 1 | 2 |\n" * 30,
        "---\n",
        "word ",
        "A short sentence. " * 40,
        "many words " * 150,
    ),
    *("x" * 2500, " " * 4000, "仓库每周五盘点库存。" * 60, "e\u0301😀", "\u2028", "\x0c"),
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def passages(store):
    return sorted(store.search("any", k=1000, mode="vector", rerank=False), key=lambda hit: hit.start)


def prose(seed, sentences):
    pick = random.Random(seed)
    return [
        " ".join(f"w{pick.randrange(999)}" for _ in range(pick.randint(6, 30))) + "."
        for _ in range(sentences)
    ]


@given(markdown, st.sampled_from(["a.md", "a.txt"]))
def test_passages_are_exact_spans_that_cover_the_text_once(store, embedder, tmp_path, content, name):
    assert store.ingest(write(tmp_path / name, content)).failed == []
    text, hits = store.text(name), passages(store)
    store.remove(name)
    assert all(hit.start < hit.end and hit.text.endswith(text[hit.start : hit.end]) for hit in hits)
    assert all(before.end <= after.start for before, after in pairwise(hits))
    assert "".join("".join(text[hit.start : hit.end] for hit in hits).split()) == "".join(content.split())
    assert all(embedder.count_tokens(hit.text) <= 200 for hit in hits if "|" not in hit.text)


@given(markdown, st.sampled_from(["", "A title", "long " * 100]))
def test_everything_is_embedded_in_windows_that_fit(home, content, title):
    embedder = WordEmbedder(max_tokens=32)
    with Library(home, embedder=embedder) as library:
        library.store().add([Document("1", f"{content} ☂", title=title)])
        library.store().delete()
    assert max(map(embedder.count_tokens, embedder.seen)) <= 32
    assert set("".join(f"{title}{content}☂".split())) <= set("".join(embedder.seen))


def test_passages_follow_headings(store, tmp_path):
    rent = "# Lease\n\n## *Rent* and [fees](x.md)\n\nPay monthly.\n\n```\n# not a heading\n```"
    text = f"Intro.\n\n{rent}\n\nEnd\n---\nBye."
    store.ingest(write(tmp_path / "lease.md", text))
    assert [(hit.headings, hit.text) for hit in passages(store)] == [
        ((), "Intro."),
        (("Lease", "Rent and fees"), rent),
        (("Lease", "End"), "End\n---\nBye."),
    ]


def test_long_prose_is_cut_between_sentences_and_not_into_scraps(store, embedder, tmp_path):
    store.ingest(write(tmp_path / "a.txt", " ".join(prose(1, 300))))
    hits = passages(store)
    assert all(hit.text.endswith(".") for hit in hits)
    assert min(embedder.count_tokens(hit.text) for hit in hits) >= 50


def test_an_abbreviation_ends_no_passage(store, tmp_path):
    sentence = "Dr. Lund et al. saw {} vs. approx. 40 in Fig. 2 for Prof. Berg, e.g. on weir No. 9 today."
    store.ingest(write(tmp_path / "a.txt", " ".join(map(sentence.format, range(100)))))
    assert {hit.text[-6:] for hit in passages(store)} == {"today."}


def test_an_edit_embeds_only_the_passages_near_it(store, embedder, tmp_path):
    sentences = prose(2, 600)
    store.ingest(write(tmp_path / "a.txt", " ".join(sentences)))
    assert store.documents()[0].passages > 50
    embedder.seen.clear()
    sentences.insert(20, "A sentence that was not there before, and that moves everything after it along.")
    store.ingest(write(tmp_path / "a.txt", " ".join(sentences)))
    assert 1 <= len(embedder.seen) <= 4


def test_a_ready_made_passage_stays_whole(store):
    text = " ".join(prose(3, 20))
    store.add(notes(text))
    assert [hit.text for hit in passages(store)] == [text]


def test_name_title_and_headings_are_indexed_but_not_returned(store, embedder):
    store.add([Document("contracts/office_lease.md", "# Notice\n\n## Length\nThree months.", title="Acme")])
    assert embedder.seen[-1].startswith("contracts office lease > Acme > Notice > Length\n")
    for query in ("lease", "acme", "office_lease.md"):
        assert store.search(query, mode="keyword")[0].text == "# Notice\n\n## Length\nThree months."


@given(markdown, st.integers(100, 400), st.integers(0, 50))
def test_overlapping_passages_advance_keep_their_sizes_and_lose_nothing(embedder, text, size, percent):
    count, overlap = embedder.count_tokens, size * percent // 100
    cut = chunk(text, markdown_blocks(text), size, count, overlap)
    assert all(count(passage.text) <= size for passage in cut if "|" not in passage.text)
    for before, after in pairwise(cut):
        assert before.start < after.start and before.end < after.end
        assert count(text[after.start : before.end]) <= overlap
    covered = {n for passage in cut for n in range(passage.start, passage.end)}
    assert all(n in covered or letter.isspace() for n, letter in enumerate(text))
