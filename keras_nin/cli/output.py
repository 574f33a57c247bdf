"""What the commands print."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from keras_nin.zoo.checkpoints import Checkpoint

MOST_IN_A_MATRIX = 12


def printable(text: Any) -> str:
    """File and class names come from users, and must not move the cursor or break a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def emit(arguments: Namespace, value: dict[str, Any], *lines: str) -> None:
    print(json.dumps(value) if arguments.json else "\n".join(map(printable, lines)))


def complain(error: Exception) -> None:
    print(f"keras-nin: {printable(error)}", file=sys.stderr)


def table(rows: Sequence[Sequence[Any]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def checkpoint_row(record: Checkpoint) -> list[Any]:
    size = (f"{record.parameters:,}", f"{record.macs / 1e6:.0f}")
    shape = "x".join(map(str, record.input_shape))
    return [record.id, shape, len(record.class_names), *size, f"{1 - record.test_accuracy:.2%}"]


def report_lines(report: dict[str, Any]) -> list[str]:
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
        "",
        *table([header, *([x, f"{share:.1%}", *counts[x][:shown]] for x, share in per_class.items())]),
    ]
