"""A run as a table, and as one HTML page that loads and runs nothing."""

from html import escape
from statistics import mean

from bookwheel.eval import judging, plots
from bookwheel.eval.metrics import TITLES, measures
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
    return (
        f"{len(run.last.outcomes):,} questions. Evidence is the share found in {run.budget:,} tokens. "
        "± is half of the 95% interval."
    )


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
        plots.bars(run.title("ndcg"), of("ndcg"), 1, 100),
        plots.bars(f"Evidence in {run.budget:,} tokens", of("evidence"), 1, 100),
        plots.curves("Recall by rank", {name: _recalls(row, run.k) for name, row in run.rows.items()}),
        plots.bars("Median time, in ms", times, max(time.high for time in times.values()), 1),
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
