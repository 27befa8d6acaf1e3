"""A run as a table, as files for trec_eval, and as one HTML page that loads and runs nothing."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from statistics import mean
from urllib.parse import quote

from bookwheel.eval import judging
from bookwheel.eval.judging import TITLES, measures
from bookwheel.eval.questions import Label
from bookwheel.eval.runs import Measured, Outcome, Run
from bookwheel.eval.significance import Estimate

_WORST, _LABELS, _CHARACTERS = 10, 8, 500
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; --faint: #8885 }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; display: block; overflow-x: auto; white-space: nowrap }
th, td { padding: .3rem .7rem; text-align: right; border-bottom: 1px solid var(--faint) }
th:first-child, td:first-child { text-align: left }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 2rem }
figure { margin: 1rem 0 0 } figcaption, summary { font-weight: 600 }
text { fill: currentColor; font-size: 12px }
.line { stroke: currentColor; fill: none } .grid { stroke: var(--faint) }
rect { fill: var(--own) } polyline { stroke: var(--own); stroke-width: 2; fill: none }
.bm25 { --own: #999 } .keyword { --own: #e69f00 } .vector { --own: #cc79a7 }
.hybrid { --own: #56b4e9 } .reranked { --own: #009e73 }
details { border-top: 1px solid var(--faint); padding: .6rem 0 } h3 { font-size: 1em; margin: .6rem 0 0 }
blockquote { margin: 0 0 .5rem; opacity: .8 } ol, ul { margin: 0 } .right { color: #009e73 }
"""


def table(run: Run) -> list[list[str]]:
    """With its header."""
    header = ["", *map(run.title, TITLES), "median ms", "95% ms"]
    return [header] + [
        [name, *(_cell(row.metrics[m], 100) for m in TITLES), _cell(row.median_ms, 1), f"{row.p95_ms:.1f}"]
        for name, row in run.rows.items()
    ]


def legend(run: Run) -> str:
    text = (
        f"{len(run.last.outcomes):,} questions. Evidence is the share found in {run.budget:,} tokens. "
        "± is half of the 95% interval."
    )
    if flags := run.last.flagged:
        rightly = f"rightly {flags.rightly:,} of {flags.unanswerable:,}, " if flags.unanswerable else ""
        text += f" Flagged as not found: {rightly}wrongly {flags.wrongly:,} of {flags.answerable:,}."
    return text


def page(run: Run) -> str:
    header, *rows = table(run)
    cells = [_tags("th", header), *(_tags("td", row) for row in rows)]
    missed = [outcome for outcome in run.last.outcomes if outcome.scores["ndcg"] < 1]
    worst = sorted(missed, key=lambda outcome: (outcome.scores["ndcg"], outcome.scores["evidence"]))[:_WORST]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Retrieval on {escape(run.name)}</title>
<style>{_STYLE}</style>
<h1>Retrieval on {escape(run.name)}</h1>
{_tags("p", [legend(run), *run.notes])}
<table>{"".join(f"<tr>{row}</tr>" for row in cells)}</table>
<div class="plots">{"".join(_plots(run))}</div>
<h2>The worst questions, for the row {list(run.rows)[-1]}</h2>
{"".join(_opened(run, outcome) for outcome in worst) or "<p>Every ranking is the best possible.</p>"}
</html>
"""


def _cell(estimate: Estimate, scale: float) -> str:
    return f"{scale * estimate.value:.1f} ±{scale * (estimate.high - estimate.low) / 2:.1f}"


def _tags(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _plots(run: Run) -> list[str]:
    def of(metric: str) -> dict[str, Estimate]:
        return {name: row.metrics[metric] for name, row in run.rows.items()}

    times = {name: row.median_ms for name, row in run.rows.items()}
    return [
        _bars(run.title("ndcg"), of("ndcg"), 1, 100),
        _bars(f"Evidence in {run.budget:,} tokens", of("evidence"), 1, 100),
        _curves("Recall by rank", {name: _recalls(row, run.k) for name, row in run.rows.items()}),
        _bars("Median time, in ms", times, max(time.high for time in times.values()), 1),
    ]


def _recalls(row: Measured, k: int) -> list[float]:
    judged = [(outcome.ranking, judging.grades(outcome.question)) for outcome in row.outcomes]
    return [mean(measures(*each, rank)["recall"] for each in judged) for rank in range(1, k + 1)]


def _opened(run: Run, outcome: Outcome) -> str:
    question, place = outcome.question, run.last.outcomes.index(outcome)
    scores = ", ".join(
        f"{name} {100 * row.outcomes[place].scores['ndcg']:.0f}" for name, row in run.rows.items()
    )
    labels = sorted(question.labels, key=lambda label: -label.grade)
    expected = "".join(f"<li>{_cited(x.document, x.page, x.evidence)}</li>" for x in labels[:_LABELS])
    expected += f"<li>and {len(labels) - _LABELS} more</li>" * (len(labels) > _LABELS)
    hits = "".join(
        f"<li>{_mark(hit, labels)}{_cited(hit.name, hit.page, hit.text)}</li>" for hit in outcome.best
    )
    return (
        f"<details open><summary>{escape(question.text)}</summary>{run.title('ndcg')}: {scores}"
        f"<h3>Expected</h3><ul>{expected}</ul><h3>Found</h3><ol>{hits or 'Nothing.'}</ol></details>\n"
    )


def _mark(hit: judging.Found, labels: list[Label]) -> str:
    return '<b class="right">Right:</b> ' * any(judging.finds(hit, label) for label in labels)


def _cited(name: str, page: int | None, text: str) -> str:
    short = text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS)
    return escape(name) + f", page {page}" * bool(page) + _tags("blockquote", [short] * bool(text))


_LEFT, _WIDTH, _ROW, _HEIGHT = 80, 280, 28, 130


def _bars(title: str, values: Mapping[str, Estimate], top: float, scale: float) -> str:
    """SVG with a bar for each row, and a line across its interval. No label is a user's text."""
    shapes = []
    for n, (name, estimate) in enumerate(values.items()):
        y = _ROW * n + 18
        value, low, high = (_WIDTH * min(1, x / top) for x in (estimate.value, estimate.low, estimate.high))
        shapes += [
            _text(_LEFT - 8, y + 4, name, "end"),
            f'<rect class="{name}" x="{_LEFT}" y="{y - 9}" width="{value:.1f}" height="18"/>',
            f'<path class="line" d="M{_LEFT + low:.1f} {y - 4}v8m0-4H{_LEFT + high:.1f}m0-4v8"/>',
            _text(_LEFT + max(value, high) + 6, y + 4, f"{scale * estimate.value:.1f}", "start"),
        ]
    return _figure(title, shapes, _ROW * len(values) + 8)


def _curves(title: str, values: Mapping[str, Sequence[float]]) -> str:
    """A line for each row, over ranks from 1, with shares from 0 to 1."""
    count = max(map(len, values.values()))
    xs, shapes = [40 + _WIDTH * n / max(1, count - 1) for n in range(count)], []
    for share in (0, 0.5, 1):
        y = 10 + _HEIGHT * (1 - share)
        shapes += [
            f'<path class="grid" d="M40 {y}h{_WIDTH}"/>',
            _text(32, y + 4, f"{100 * share:.0f}", "end"),
        ]
    shapes += [_text(xs[n], _HEIGHT + 28, str(n + 1), "middle") for n in {0, (count - 1) // 2, count - 1}]
    for n, (name, shares) in enumerate(values.items()):
        points = " ".join(f"{x:.1f},{10 + _HEIGHT * (1 - y):.1f}" for x, y in zip(xs, shares, strict=True))
        shapes += [
            f'<polyline class="{name}" points="{points}"/>',
            f'<rect class="{name}" x="{_WIDTH + 52}" y="{20 * n + 12}" width="10" height="10"/>',
            _text(_WIDTH + 67, 20 * n + 21, name, "start"),
        ]
    return _figure(title, shapes, _HEIGHT + 34)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'


def _figure(title: str, shapes: list[str], height: int) -> str:
    svg = f'<svg viewBox="0 0 420 {height}" role="img" aria-label="{title}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{svg}</figure>"


def run_file(run: Run) -> str:
    """Of the last row. The scores only keep the order: trec_eval would break ties by name."""
    tag = f"bookwheel-{list(run.rows)[-1]}"
    return "".join(
        f"{_one_word(outcome.question.id)} Q0 {_one_word(unit)} {rank} {run.k + 1 - rank} {tag}\n"
        for outcome in run.last.outcomes
        for rank, unit in enumerate(outcome.ranking, 1)
    )


def qrels_file(run: Run) -> str:
    return "".join(
        f"{_one_word(outcome.question.id)} 0 {_one_word(unit)} {grade}\n"
        for outcome in run.last.outcomes
        for unit, grade in judging.grades(outcome.question).items()
    )


def _one_word(name: str) -> str:
    return re.sub(r"[\s%]", lambda found: quote(found[0]), name)
