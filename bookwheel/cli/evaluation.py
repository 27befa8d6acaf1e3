"""The commands that measure and tune. Their parts load late, so that other commands start no slower."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bookwheel import InputError, Library
from bookwheel.cli import files, views
from bookwheel.cli.options import (
    AsJson,
    DryRun,
    Preset,
    StoreName,
    parse_attributes,
)
from bookwheel.cli.terminal import complain, one_line, out, print_json, progress_bar, show

if TYPE_CHECKING:
    from bookwheel.eval.datasets import DataSet
    from bookwheel.eval.significance import Difference

app = typer.Typer()

Data = Annotated[
    Path | None,
    typer.Argument(help="A file of questions, or a data set's folder.", exists=True, readable=False),
]
Asked = Annotated[
    str | None,
    typer.Option("--store", "-s", help="The store to ask. For a data set, a new one to keep it in."),
]
Split = Annotated[str, typer.Option(help="Which of a BEIR folder's labels.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Ask only the first N questions.")]
Skip = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Leave out such questions.")]


@app.command("eval")
def evaluate(
    data: Data = None,
    store: Asked = None,
    preset: Preset = None,
    split: Split = "test",
    limit: Limit = None,
    skip: Skip = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help="Only bm25, keyword, vector, hybrid or reranked. Repeat it for more."),
    ] = None,
    k: Annotated[int, typer.Option("-k", min=1, max=300, help="Where rankings are cut off.")] = 10,
    budget: Annotated[
        int, typer.Option(min=1, max=50_000, help="The tokens in which evidence counts.")
    ] = 1000,
    html: Annotated[Path | None, typer.Option(help="Write a report to this file.")] = None,
    trec: Annotated[Path | None, typer.Option(help="Write the last row as a TREC run to this file.")] = None,
    qrels: Annotated[Path | None, typer.Option(help="Write the labels, for TREC, to this file.")] = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="[METRIC=]N", help="Exit with 1 if the last row is below this."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure retrieval on labelled questions. With none: on a store's feedback, or on the samples."""
    from bookwheel.eval import datasets, report, runs
    from bookwheel.eval.subject import prepared

    floors = runs.parse_floors(fail_under or ())
    writers = {html: report.page, trec: report.run_file, qrels: report.qrels_file}
    outputs = {file: writer for file, writer in writers.items() if file}
    if len(outputs) < len([file for file in (html, trec, qrels) if file]):
        raise InputError("--html, --trec and --qrels need a file each.")
    for file in outputs:
        files.require_writable(file, but_not=data)
    runs.check_rows(row or ())
    questions = _load(data or (None if store else datasets.samples()), split, skip)
    with progress_bar() as progress, prepared(questions, store, preset, limit, progress) as subject:
        run = runs.evaluate(subject, row or (), k, budget, progress)
    if as_json:
        print_json(run.as_json())
    else:
        header, *rows = report.table(run)
        views.print_table(header, rows, "")
        out.print(one_line(f"{run.name}: {report.legend(run)}", "dim"), soft_wrap=True)
    for note in run.notes:
        complain(note, "yellow")
    for file, writer in outputs.items():
        files.write(file, writer(run))
    failed = {
        metric: floor for metric, floor in floors.items() if run.last.metrics[metric].value < floor - 1e-9
    }
    for metric, floor in failed.items():
        complain(f"{run.title(metric)} is {100 * run.last.metrics[metric].value:.2f}, under {100 * floor:g}.")
    raise typer.Exit(1 if failed else 0)


@app.command()
def compare(
    before: Path,
    after: Path,
    row: Annotated[
        list[str] | None, typer.Option(help="The row of both, or of each. By default the last.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether two runs, saved with `eval --json`, differ by more than chance."""
    from bookwheel.eval import comparing
    from bookwheel.eval.judging import TITLES

    result = comparing.compare(before, after, (row[0], row[-1]) if row else (None, None))
    if as_json:
        print_json(result)
        return
    _print_differences({TITLES[metric]: difference for metric, difference in result.metrics.items()})
    left_out = f" Left out, as their labels differ or only one run has them: {result.left_out}." * bool(
        result.left_out
    )
    out.print(
        one_line(f"{' against '.join(result.rows)}, on {result.questions:,} questions.{left_out}", "dim")
    )


@app.command()
def tune(
    data: Data = None,
    store: Asked = None,
    preset: Preset = None,
    split: Split = "dev",
    limit: Limit = None,
    skip: Skip = None,
    dry_run: DryRun = False,
    undo: Annotated[bool, typer.Option("--undo", help="Go back to before the last tuning.")] = False,
    as_json: AsJson = False,
) -> None:
    """Fit a store's ranking to labelled questions, or to its feedback, if that wins on held-out ones."""
    from bookwheel.eval import tuning
    from bookwheel.eval.subject import prepared

    if undo and (data or dry_run):
        raise InputError("--undo takes only --store.")
    if undo:
        with Library() as library:
            restored = tuning.undo(library, store or "default")
        show(restored, f"Back to {tuning.spelled(restored)}.", as_json)
        return
    questions = _load(data, split, skip)
    if questions:
        tuning.require_enough(len(questions.questions[:limit]))
    if questions and questions.has_corpus and not (store or dry_run):
        raise InputError(
            "This data set has documents of its own. Name a --store to add them to, and to tune."
        )
    target = None if questions and questions.has_corpus and dry_run else store or "default"
    with (
        progress_bar() as progress,
        prepared(questions, target, preset, limit, progress) as subject,
    ):
        verdict = tuning.tune(subject, progress, apply=not dry_run)
    for note in subject.notes:
        complain(note, "yellow")
    if as_json:
        print_json(verdict)
        return
    _print_differences({f"nDCG@{tuning.K}, held out": verdict.held_out})
    out.print(one_line(verdict.explained(store or "default")), soft_wrap=True)


@app.command()
def draft_questions(
    store: StoreName = "default",
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many.")] = 50,
) -> None:
    """Have the chat model write questions from a store. They are printed as JSON Lines, for `eval`."""
    from bookwheel.eval.drafting import draft

    written = 0
    with Library() as library:
        for row in draft(library, store, count):
            print(json.dumps(row), flush=True)
            written += 1
    complain(
        f"{written} of {count} questions were drafted. They are model-labelled: read them first.", "yellow"
    )
    raise typer.Exit(0 if written else 1)


@app.command()
def feedback(store: StoreName = "default") -> None:
    """Print the feedback on a store's hits as JSON Lines, for `eval` and `tune`."""
    with Library() as library:
        for row in library.store(store).feedback():
            print_json(row, one_line=True)


def _load(data: Path | None, split: str, skip: list[str] | None) -> "DataSet | None":
    from bookwheel.eval import datasets

    unwanted = {key: str(value) for key, value in (parse_attributes(skip) or {}).items()}
    return datasets.load(data, split, unwanted) if data else None


def _print_differences(differences: "dict[str, Difference]") -> None:
    rows = [
        (
            name,
            *(f"{100 * figure:.1f}" for figure in (each.before, each.after)),
            f"{100 * each.change.value:+.1f} ({100 * each.change.low:+.1f} to {100 * each.change.high:+.1f})",
            f"{each.better} / {each.worse}",
            f"{each.p:.4f}",
            each.verdict,
        )
        for name, each in differences.items()
    ]
    views.print_table(("", "before", "after", "change (95%)", "better / worse", "p", ""), rows, "")
