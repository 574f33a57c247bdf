"""From a model and its data to the findings and their page."""

from collections.abc import Iterable
from pathlib import Path

from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import Json, PathLike, atomic, check_new
from keras_nin_lite.predictor import Predictor
from keras_nin_lite.reviewing.findings import copies, doubtful_labels, mistakes, small_classes
from keras_nin_lite.reviewing.page import render
from keras_nin_lite.reviewing.survey import survey


class Review(list[Json]):
    """The findings, each of which names its file. `small_classes` has the count of each class with too few pictures."""

    def __init__(self, findings: Iterable[Json], small_classes: dict[str, int]) -> None:
        super().__init__(findings)
        self.small_classes = small_classes


def check_page(out: PathLike, overwrite: bool) -> None:
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The review is a web page, so its name must end in .html. Received: {out}")
    check_new(out, overwrite)


def review(predictor: Predictor, dataset: Dataset, out: PathLike | None, overwrite: bool = False) -> Review:
    """`keras_nin.review` describes the arguments."""
    seen = survey(predictor, dataset)
    findings = {"label": doubtful_labels(seen), "duplicate": copies(seen), "mistake": mistakes(seen)}
    small = small_classes(seen)
    if out is not None:
        page = render(f"{predictor.card.name} on {dataset.name}", predictor, seen, findings, small)
        with atomic(out, overwrite) as partial:
            partial.write_bytes(page.encode())  # The script's digest allows no change of line ends.
    return Review((finding.facts for kind in findings.values() for finding in kind), small)
