"""eval, compare, tune, draft-questions and feedback, through the command line."""

import json
import random
import re
import subprocess
import sys
from functools import partial
from html.parser import HTMLParser

import pytest

from bookwheel import Document, InputError, Library, NotFoundError
from bookwheel.cli import main
from helpers import WordEmbedder, WordReranker, names, notes, optional, write, write_pdf


class Oracle(WordReranker):
    """It knows what fusion cannot: a text with "truly" is the better."""

    def score(self, query, texts):
        return [
            logit + 12 * ("truly" in text)
            for logit, text in zip(super().score(query, texts), texts, strict=True)
        ]


@pytest.fixture
def run(monkeypatch, capsys):
    """In this process and with stand-in models, for speed. It gives stdout, or parsed JSON."""
    stand_in = partial(Library, embedder=WordEmbedder(), reranker=Oracle())
    monkeypatch.setattr("bookwheel.eval.subject.Library", stand_in)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bookwheel", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, run.errors = capsys.readouterr()
        assert ended.value.code == status, run.errors
        return json.loads(out) if "--json" in arguments and out else out

    return run


def lines(path, rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def beir(folder, corpus, queries, grades, split="test"):
    lines(folder / "corpus.jsonl", corpus)
    lines(folder / "queries.jsonl", queries)
    rows = "".join(f"{query}\t{document}\t{grade}\n" for query, document, grade in grades)
    write(folder / "qrels" / f"{split}.tsv", f"query-id\tcorpus-id\tscore\n{rows}")
    return folder


@pytest.fixture
def graded(tmp_path):
    draw, words = random.Random(1), [f"word{chr(97 + n)}" for n in range(20)]
    corpus = [{"_id": f"d {n}", "title": "", "text": " ".join(draw.sample(words, 5))} for n in range(30)]
    queries = [{"_id": f"q{n}", "text": " ".join(draw.sample(words, 3))} for n in range(25)]
    grades = [
        (q["_id"], d["_id"], n % 4)
        for q in queries
        for n, d in enumerate(draw.sample(corpus, draw.randint(2, 16)))
    ]
    return beir(tmp_path / "graded", corpus, queries, grades)


@pytest.fixture
def birds(store):
    store.add(
        notes(**{"birds/heron.md": "Herons nest by the weir.", "birds/Käuzchen.md": "Owls hunt at night."})
    )
    return store


def scores(result, metric="ndcg"):
    return [question[metric] for question in list(result["rows"].values())[-1]["questions"]]


@pytest.mark.slow
def test_with_no_argument_it_measures_the_samples_and_leaves_the_library_alone(home, samples):
    command = [sys.executable, "-m", "bookwheel", "eval", "--limit", "10", "--json", "--fail-under", "60"]
    rows = json.loads(subprocess.check_output(command))["rows"]
    assert list(rows) == ["bm25", "keyword", "vector", "hybrid", "reranked"] and not home.exists()
    assert rows["bm25"]["ndcg"]["value"] < rows["reranked"]["ndcg"]["value"]
    for figure in (row[name] for row in rows.values() for name in ("ndcg", "evidence", "median_ms")):
        assert figure["low"] <= figure["value"] <= figure["high"]


@pytest.mark.parametrize("k", [3, 10])
def test_the_measures_are_those_of_pytrec_eval(run, graded, tmp_path, k):
    pytrec_eval = optional("pytrec_eval", "oracles")
    ranked, labels = tmp_path / "run", tmp_path / "qrels"
    result = run("eval", graded, "-k", k, "--row", "hybrid", "--trec", ranked, "--qrels", labels, "--json")
    theirs = {"ndcg": f"ndcg_cut_{k}", "recall": f"recall_{k}", "mrr": "recip_rank", "map": f"map_cut_{k}"}
    judge = pytrec_eval.RelevanceEvaluator(
        pytrec_eval.parse_qrel(labels.read_text().splitlines()), theirs.values()
    )
    judged = judge.evaluate(pytrec_eval.parse_run(ranked.read_text().splitlines()))
    for ours, name in theirs.items():
        assert scores(result, ours) == pytest.approx([judged[f"q{n}"][name] for n in range(25)])
        assert len(set(scores(result, ours))) > 2


@pytest.mark.parametrize(
    "content",
    [
        'question,file\n"herons, nest",birds/heron.md\n\nowls,Käuzchen.md\n'.encode(),
        "Question;Expected\r\nherons, nest;birds\\HERON.md\r\nowls;Ka\u0308uzchen.md\r\n;\r\n".encode(
            "utf-8-sig"
        ),
        "sep=;\nquestion;file\nherons;heron.md\nowls;Käuzchen.md".encode("cp1252"),
        "query\tdocument\nherons\theron.md\nowls\tKäuzchen.md\n".encode("utf-16"),
        '{"question": "herons", "file": ["heron.md"]}\r\n{"text": "owls", "doc": "Käuzchen.md"}'.encode(),
        'Question;\n"Birds, 2026";\n;\nquestion;file\nherons;heron.md\nowls;Käuzchen.md'.encode(),
    ],
    ids=range(6),
)
def test_a_users_questions_as_people_save_them(run, birds, tmp_path, content):
    assert scores(run("eval", write(tmp_path / "q.csv", content), "-s", "test", "--json")) == [1, 1]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "no question"),
        ("frage,datei\na,b", "line 1: the header is missing, or names no question column: 'frage,datei'"),
        ("Our questions\n\nherons,heron.md", "line 3: the header is missing"),
        ("Our questions\n\nquestion,file\nowls,", "line 4: it has no file"),
        ("question,file\nherons,heron.md\nowls,", "line 3: it has no file"),
        ("question,file\nherons, or owls,heron.md", "more cells"),
        ('question,file\n"herons,heron.md', "cannot be read"),
        ("question,file,page\nherons,heron.md,two", "whole number"),
        ("question,file\nherons,egret.md", "none of the expected files"),
        ('[{"question": "herons"}]', "one on each line"),
        ('{"question": {}, "file": "a"}', "must be text"),
    ],
)
def test_a_bad_file_of_questions_names_its_line_and_cause(run, birds, tmp_path, content, named):
    run("eval", write(tmp_path / "q.csv", content), "-s", "test", status=2)
    assert named in run.errors


def test_a_missing_file_is_a_miss_and_fail_under_gates(run, birds, tmp_path):
    asked = (
        "eval",
        write(tmp_path / "q.csv", "question,file\nherons,heron.md\negrets,egret.md"),
        "-s",
        "test",
    )
    assert "50.0 ±50.0" in run(*asked, "--fail-under", "50") and "egret.md" in run.errors
    for floor in ("51", "0.51", "recall=60"):
        run(*asked, "--fail-under", floor, status=1)
        assert "is 50.00, under" in run.errors
    for bad in (
        ("--fail-under", "f1=5"),
        ("--row", "best"),
        ("--html", asked[1]),
        ("--html", tmp_path / "a/b"),
    ):
        assert run(*asked, *bad, status=2) == ""


def test_pages_and_evidence_are_judged_within_a_document(run, tmp_path):
    (tmp_path / "set/docs").mkdir(parents=True)
    write_pdf(
        tmp_path / "set/docs/a.pdf", ["Herons nest by the weir in the early spring."], ["Herons eat eels."]
    )
    asked = {"question": "herons nest", "file": "a.pdf"}
    labels = [{"page": 1}, {"page": 2}, {"evidence": "weir in the early spring"}, {"evidence": "eat eels"}]
    lines(tmp_path / "set/questions.jsonl", [asked | label | {"id": n} for n, label in enumerate(labels)])
    result = run("eval", tmp_path / "set", "--budget", 8, "--json")
    assert scores(result, "mrr") == [1, 0.5, 1, 0.5]
    assert scores(result, "evidence") == [1, 0, pytest.approx(1 / 3), 0]


def test_evidence_counts_only_in_its_place_and_a_slip_is_named(run, store, tmp_path):
    fares = [
        f"## {n}\n\nThe fare for a bicycle on the {route} route is low."
        for n, route in enumerate(["Tern", "Holm"])
    ]
    store.add(notes(fares="\n\n".join(fares)))
    labels = [
        {"evidence": "the fare for a bicycle on the Holm route"},
        {"evidence": "cheap bikes"},
        {"page": 2},
    ]
    rows = [
        {"id": f"n{n}", "question": "Tern fare", "file": "fares"} | label for n, label in enumerate(labels)
    ]
    result = run("eval", lines(tmp_path / "q.jsonl", rows), "-s", "test", "--json")
    assert scores(result, "mrr") == [0.5, 0, 0] and "2 (n1, n2)" in result["notes"][-1]


def test_a_data_set_is_kept_only_in_a_store_of_its_own(run, library, store, graded):
    store.add([Document("d 7", "The only copy.")])
    run("eval", graded, "-s", "test", status=2)
    run("tune", graded, "-s", "test", "--split", "test", "--limit", 3, "--dry-run", status=2)
    assert [store.text(document.id) for document in store.documents()] == ["The only copy."]
    first, again = (run("eval", graded, "-s", "own", "--row", "hybrid", "--json") for _ in range(2))
    assert scores(first) == scores(again) and library.stores()[1].documents == 30


def test_a_question_is_asked_within_its_own_dialogue(run, tmp_path):
    corpus = [
        {
            "_id": f"{who}{n}",
            "text": text,
            "metadata": {"conversation": who, "speaker": who, "date": "2026-03-14"},
        }
        for who in ("Ines", "Ola")
        for n, text in enumerate(["Good morning.", "I adopted a cat."])
    ]
    queries = [
        {"_id": who, "text": "adopted cat", "metadata": {"conversation": who, "kind": kind}}
        for who, kind in (("Ines", 1), ("Ola", 2))
    ]
    folder = beir(tmp_path / "talks", corpus, queries, [("Ines", "Ines1", 1), ("Ola", "Ola1", 1)])
    result = run("eval", folder, "--json")
    assert list(result["rows"]) == ["bm25", "hybrid", "reranked"] and scores(result) == [1, 1]
    assert scores(run("eval", folder, "--skip", "kind=2", "--json")) == [1]


def test_the_report_shows_the_worst_questions_and_runs_and_loads_nothing(run, store, tmp_path):
    markup = '<img src="x" onerror="alert(1)">'
    store.add([Document(f"{markup}.md", f"Herons {markup}"), Document("b.md", "Owls.")])
    questions = lines(
        tmp_path / "q.jsonl", [{"question": q, "file": "b.md"} for q in (f"herons {markup}", "owls")]
    )
    run("eval", questions, "-s", "test", "--html", tmp_path / "report.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text())
    kinds = [kind for kind, _ in tags]
    assert (kinds.count("svg"), kinds.count("details")) == (4, 1) and f"herons {markup}" in texts
    assert not {"script", "img", "link"} & set(kinds) and not re.search("'(src|href)'", str(tags))


def test_compare_tells_a_difference_from_chance(run, tmp_path):
    def saved(name, values):
        asked = [
            dict.fromkeys(["ndcg", "recall", "mrr", "map", "evidence"], v) | {"text": str(n), "labels": ""}
            for n, v in values
        ]
        return write(
            tmp_path / name,
            json.dumps({"format": 1, "k": 10, "budget": 9, "rows": {"a": {"questions": asked}}}),
        )

    base = saved("base", enumerate([0.5] * 20))
    better = saved("better", list(enumerate([0.6] * 6 + [0.5] * 15))[::-1])
    result = run("compare", base, better, "--json")
    assert (result["questions"], result["left_out"], result["metrics"]["ndcg"]["better"]) == (20, 1, 6)
    assert result["metrics"]["ndcg"]["p"] == pytest.approx(2 / 2**6, abs=0.006)  # as the sign test has it
    assert run("compare", better, base).count("  worse") == 5
    assert run("compare", base, saved("mixed", enumerate([0.9, 0.2] * 10))).count("may be chance") == 5
    run("compare", base, write(tmp_path / "other", "{}"), status=2)


def test_two_rows_of_one_run_compare(run, graded, tmp_path):
    file = write(tmp_path / "run.json", json.dumps(result := run("eval", graded, "--json")))
    ndcg = run("compare", file, file, "--row", "bm25", "--row", "vector", "--json")["metrics"]["ndcg"]
    assert [ndcg["before"], ndcg["after"]] == [
        result["rows"][row]["ndcg"]["value"] for row in ("bm25", "vector")
    ]


@pytest.fixture
def misled(store):
    """Fusion prefers a decoy to each answer."""
    topics = [f"topic{a}{b}" for a in "abcd" for b in "abcdef"]
    store.add(
        Document(f"{t} {kind}", text)
        for t in topics
        for kind, text in (
            ("decoy", f"{t} {t} {t}"),
            ("answer", f"{t} is truly told of here, among a good many other words {t[::-1]}"),
        )
    )
    return topics


def labelled(file, topics, answers):
    return lines(file, [{"question": t, "file": f"{a} answer"} for t, a in zip(topics, answers, strict=True)])


@pytest.mark.slow
def test_tuning_is_applied_if_it_wins_on_held_out_questions_and_can_be_undone(run, home, misled, tmp_path):
    def firsts():
        with Library(home, embedder=WordEmbedder(), reranker=Oracle()) as library:
            best = [names(library.search(topic))[0].split()[1] for topic in misled]
            return best.count("answer"), library.stores()[0].tuned

    tune, before = ("tune", labelled(tmp_path / "q.jsonl", misled, misled), "-s", "test"), firsts()
    assert "would be tuned" in run(*tune, "--dry-run") and firsts() == before
    verdict = run(*tune, "--json")
    assert verdict["applied"] and verdict["held_out"]["after"] > verdict["held_out"]["before"] + 0.2
    assert before[0] < 5 and firsts() == (24, True)
    assert "the defaults" in run("tune", "--undo", "-s", "test") and firsts() == before
    run("tune", "--undo", "-s", "test", status=2)


@pytest.mark.slow
def test_tuning_declines_on_shuffled_labels_and_on_too_few(run, library, misled, tmp_path):
    shuffled = labelled(tmp_path / "q.jsonl", misled, random.Random(0).sample(misled, len(misled)))
    assert "Nothing was changed" in run("tune", shuffled, "-s", "test") and not library.stores()[0].tuned
    run("tune", shuffled, "-s", "test", "--limit", 5, status=2)
    assert "at least 20" in run.errors


def test_feedback_is_a_data_set_and_follows_its_documents(run, library, birds, home, tmp_path):
    heron, owl = birds.search("herons")
    birds.mark("herons", heron, relevant=False)
    birds.mark("herons", heron)
    birds.mark("herons", owl, relevant=False)
    birds.mark("owls", owl)
    exported = write(tmp_path / "marks.jsonl", run("feedback", "-s", "test"))
    assert {"question": "herons", "file": heron.name, "evidence": heron.text, "grade": 1} in map(
        vars, birds.feedback()
    )
    assert (
        scores(run("eval", "-s", "test", "--json"))
        == scores(run("eval", exported, "-s", "test", "--json"))
        == [1, 1]
    )
    birds.add([Document(owl.name, "Owls sleep at noon.")])
    birds.remove(heron.name)
    assert [vars(each) for each in birds.feedback()] == [
        {"question": "owls", "file": owl.name, "evidence": "", "grade": 1}
    ]
    library.compact()
    assert not re.search(b"hunt at night|the weir", (home / "catalogue.db").read_bytes())
    for hit, error in ((heron, NotFoundError), (owl, InputError), ("a hit", InputError)):
        with pytest.raises(error):
            birds.mark("a query", hit)


def test_drafted_questions_are_checked_and_marked_as_model_labelled(run, store, chat, tmp_path, monkeypatch):
    def write_a_question(body):
        passage = json.loads(body["messages"][-1]["content"])["passage"]
        subject, evidence = passage.split()[0], passage.partition(".")[0]
        faults = {
            "Owls": {"evidence": "Owls are from the moon"},
            "Voles": {"question": "What does the text say?"},
        }
        return json.dumps(
            {"question": f"Where do {subject} live?", "evidence": evidence} | faults.get(subject, {})
        )

    for name, value in chat.settings.items():
        monkeypatch.setenv(f"BOOKWHEEL_{name.upper()}", value)
    chat.decide, kinds = write_a_question, ("Herons", "Owls", "Voles", "Otters")
    store.add(notes(*(f"{kind} live by the weir. " + "They are seen there all year. " * 3 for kind in kinds)))
    drafted = run("draft-questions", "-s", "test", "--count", 3)
    rows = list(map(json.loads, drafted.splitlines()))
    assert {(row["file"], row["labelled_by"]) for row in rows} == {
        ("0", "model: scripted"),
        ("3", "model: scripted"),
    }
    result = run("eval", write(tmp_path / "q.jsonl", drafted), "-s", "test", "--json")
    assert scores(result) == [1, 1] and "model-labelled" in result["notes"][0]


def test_questions_without_an_answer_and_with_earlier_turns_are_measured(run, tmp_path):
    for animal in ("otter", "heron"):
        write(tmp_path / f"set/docs/{animal}.txt", f"The {animal} sleeps by the river.")
    write(
        tmp_path / "set/questions.csv",
        "question,file,history,answerable\n"
        "where it sleeps,heron.txt,heron,\nwhere it sleeps,otter.txt,otter,yes\n"
        "Where does the Zebra sleep?,,,no\n",
    )
    lines(tmp_path / "set/unanswerable.jsonl", [{"text": "The otter sleeps by the river."}])
    row = run("eval", tmp_path / "set", "--row", "hybrid", "--json")["rows"]["hybrid"]
    assert [question["mrr"] for question in row["questions"]] == [1, 1]
    assert (row["flagged"]["rightly"], row["flagged"]["unanswerable"], row["flagged"]["answerable"]) == (
        1,
        2,
        2,
    )
    assert "Flagged as not found: rightly 1 of 2" in " ".join(run("eval", tmp_path / "set").split())
