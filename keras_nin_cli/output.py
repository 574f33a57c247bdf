"""What the commands print."""

import csv
import json
import sys
from argparse import Namespace
from collections.abc import Sequence

from keras_nin_lite.checkpoints import Checkpoint
from keras_nin_lite.checks import printable, spreadsheet_cell
from keras_nin_lite.files import Json
from keras_nin_lite.predictor import Answer

MOST_NAMED = 5
MOST_IN_A_MATRIX = 12


def emit(arguments: Namespace, value: Json, *lines: str) -> None:
    print(json.dumps(value) if arguments.json else "\n".join(map(printable, lines)))


def complain(error: Exception | str) -> None:
    print(f"keras-nin: {printable(error)}", file=sys.stderr)


def unfamiliar_mark(familiar: bool | None) -> str:
    return " (unfamiliar)" if familiar is False else ""


def _print_csv(cells: Sequence[str | float]) -> None:
    csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerow(map(spreadsheet_cell, cells))


def print_csv_header(top: int) -> None:
    others = [f"{name}_{rank}" for rank in range(2, top + 1) for name in ("label", "probability")]
    _print_csv(["file", "label", "probability", "familiar", *others])


def print_csv_row(answer: Answer) -> None:
    best, *others = [(label, round(probability, 6)) for label, probability in answer]
    familiar = "" if answer.familiar is None else str(answer.familiar).lower()
    _print_csv([str(answer.file), *best, familiar, *(cell for pair in others for cell in pair)])


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def checkpoint_row(record: Checkpoint) -> list[object]:
    size = (f"{record.parameters:,}", f"{record.macs / 1e6:.0f}")
    shape = "x".join(map(str, record.input_shape))
    return [
        record.id,
        shape,
        len(record.class_names),
        *size,
        f"{1 - record.test_accuracy:.2%}" if record.dataset else "-",
    ]


def key_lines(key: dict[str, str]) -> list[str]:
    return [f"drawn as {number}, for lack of a font: {name}" for number, name in key.items()]


def copy_lines(copies: list[Json], accuracy_without: float | None) -> list[str]:
    if not copies:
        return []
    rest = "no other is left to score" if accuracy_without is None else f"without them it is {accuracy_without:.2%}"
    named = [f"  {copy['file']} is a copy of {copy['copy_of']}" for copy in copies[:MOST_NAMED]]
    more = ["  --json lists them all"] if len(copies) > MOST_NAMED else []
    return [f"copies of training pictures flatter that: there are {len(copies):,}, and {rest}", *named, *more]


def review_lines(findings: list[Json]) -> list[str]:
    kinds = {
        "label": ("labels that are probably wrong", "is labelled {label}, but more likely {likelier}"),
        "duplicate": ("copies", "is a copy of {copy_of}"),
        "mistake": ("mistakes", "is labelled {label}, and taken for {predicted} at {probability:.0%}"),
    }
    lines = []
    for kind, (title, sentence) in kinds.items():
        own = [finding for finding in findings if finding["finding"] == kind]
        lines += [f"{title}: {len(own):,}", *(f"  {x['file']} {sentence.format(**x)}" for x in own[:MOST_NAMED])]
    return lines


def report_lines(report: Json) -> list[str]:
    names = report["class_names"]
    per_class = report["per_class_accuracy"]
    top5 = f", top-5 {report['top5_accuracy']:.2%}" if len(names) > 5 else ""
    headline = (
        f"accuracy {report['accuracy']:.2%} on {report['images']:,} {report['split']} images{top5}, "
        f"calibration error {report['calibration_error']:.2%}"
    )
    shown = len(names) if len(names) <= MOST_IN_A_MATRIX else 0
    header = ["true class", "accuracy", *(f"as {name}" for name in names[:shown])]
    counts = dict(zip(names, report["confusion"], strict=True))
    return [
        headline,
        *copy_lines(report.get("copies", []), report.get("accuracy_without_copies")),
        "",
        *table([header, *([x, f"{share:.1%}", *counts[x][:shown]] for x, share in per_class.items())]),
    ]
