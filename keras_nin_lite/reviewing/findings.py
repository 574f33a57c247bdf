"""Doubtful labels, copies, mistakes and small classes, each with the surest first."""

from typing import NamedTuple

import numpy as np

from keras_nin_lite.familiarity import unit_rows
from keras_nin_lite.files import Json
from keras_nin_lite.reviewing.labels import second_opinion
from keras_nin_lite.reviewing.survey import Survey

FEWEST_PICTURES = 30
LEAST_SHARE_OF_LARGEST = 0.05


class Finding(NamedTuple):
    """`rows` are the pictures that it is about, its own first. `facts` is what the user is given."""

    rows: tuple[int, ...]
    facts: Json


def _finding(survey: Survey, kind: str, *rows: int, **facts: object) -> Finding:
    row = rows[0]
    own = {"split": survey.split_names[survey.splits[row]], "label": survey.class_names[survey.labels[row]]}
    return Finding(tuple(map(int, rows)), {"file": survey.files[row], "finding": kind, **own, **facts})


def doubtful_labels(survey: Survey) -> list[Finding]:
    """The last features know most, and the earlier ones have memorised the labels least, so two heads are asked."""
    earlier = unit_rows(survey.earlier_features)
    both = np.hstack([unit_rows(survey.features), earlier])
    first, second = (second_opinion(x, survey.labels, survey.groups, len(survey.class_names)) for x in (both, earlier))
    opinions = np.sqrt(first * second) + 1e-300
    opinions /= opinions.sum(1, keepdims=True)
    likeliest = opinions.max(1)
    odds = likeliest / opinions[np.arange(len(opinions)), survey.labels]
    names = survey.class_names
    return [
        _finding(survey, "label", row, likelier=names[opinions[row].argmax()], probability=float(likeliest[row]))
        for row in np.argsort(-odds, kind="stable")[: np.sum(odds > 1)]
    ]


def copies(survey: Survey) -> list[Finding]:
    """Each copy beside one original, from the training split if it can be. Those across classes or splits lead."""
    in_training = np.array([name == "train" for name in survey.split_names])[survey.splits]
    order = np.argsort(~in_training, kind="stable")
    _, firsts, groups = np.unique(survey.groups[order], return_index=True, return_inverse=True)
    found = [
        _finding(
            survey,
            "duplicate",
            row,
            original,
            copy_of=survey.files[original],
            across_classes=bool(survey.labels[row] != survey.labels[original]),
            across_splits=bool(survey.splits[row] != survey.splits[original]),
        )
        for row, original in zip(order, order[firsts[groups]], strict=True)
        if row != original
    ]
    return sorted(found, key=lambda x: (not x.facts["across_classes"], not x.facts["across_splits"]))


def mistakes(survey: Survey) -> list[Finding]:
    guesses = survey.probabilities.argmax(1)
    sureness = survey.probabilities.max(1)
    return [
        _finding(survey, "mistake", row, predicted=survey.class_names[guesses[row]], probability=float(sureness[row]))
        for row in np.argsort(-sureness, kind="stable")
        if guesses[row] != survey.labels[row]
    ]


def small_classes(survey: Survey) -> dict[str, int]:
    """How many different pictures each has to train on, the fewest first."""
    counted = survey.splits == survey.split_names.index("train") if "train" in survey.split_names else slice(None)
    distinct = np.unique(np.stack([survey.labels[counted], survey.groups[counted]]), axis=1)
    counts = np.bincount(distinct[0])
    enough = max(FEWEST_PICTURES, LEAST_SHARE_OF_LARGEST * counts.max())
    return {survey.class_names[x]: int(counts[x]) for x in np.argsort(counts, kind="stable") if 0 < counts[x] < enough}
