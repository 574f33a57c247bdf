"""Writes the review as one page. Its script draws only what is on show, and sets every name as text."""

import base64
import hashlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from keras_nin_lite import drawing
from keras_nin_lite.checks import printable
from keras_nin_lite.engines import CLASS_MAPS
from keras_nin_lite.predictor import Predictor
from keras_nin_lite.reviewing.findings import Finding
from keras_nin_lite.reviewing.survey import Survey

TEMPLATE = Path(__file__).with_name("page.html")
THUMBNAIL = 112
HEAT_MAPS = 48
# Pictures are left out, the least telling first, once the page is this large. Their names stay.
MOST_BYTES = 18_000_000


def render(
    title: str, predictor: Predictor, survey: Survey, findings: dict[str, list[Finding]], small: dict[str, int]
) -> str:
    folders, _, names = zip(*(printable(file).rpartition("/") for file in survey.files), strict=True)
    folder_names, folder_numbers = np.unique(folders, return_inverse=True)
    content = {
        "title": printable(title),
        "classes": list(map(printable, survey.class_names)),
        "splitNames": survey.split_names,
        "folderNames": folder_names.tolist(),
        "folders": folder_numbers.tolist(),
        "names": names,
        "splits": survey.splits.tolist(),
        "labels": survey.labels.tolist(),
        "guesses": survey.probabilities.argmax(1).tolist(),
        "sureness": np.rint(100 * survey.probabilities.max(1)).astype(int).tolist(),
        "doubts": [[*x.rows, printable(x.facts["likelier"]), x.facts["probability"]] for x in findings["label"]],
        "copies": [x.rows for x in findings["duplicate"]],
        "mistakes": [x.rows[0] for x in findings["mistake"]],
        "small": [[printable(name), count] for name, count in small.items()],
        "heat": _heat_maps(predictor, survey, [x.rows[0] for x in findings["mistake"][:HEAT_MAPS]]),
    }
    room = MOST_BYTES - len(json.dumps(content))
    content["pictures"] = dict(_thumbnails(survey, _by_importance(survey, findings), room))

    template = TEMPLATE.read_text("utf-8")
    [script] = re.findall(r"<script>(.*?)</script>", template, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, no name can end the element that holds it.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return template.replace("$DIGEST", digest).replace("$DATA", data)


def _by_importance(survey: Survey, findings: dict[str, list[Finding]]) -> list[int]:
    """Each kind of finding takes its turn. Then each cell of the matrices does, so that all have some pictures."""
    turns: dict[int, float] = {}
    for kind in findings.values():
        for turn, finding in enumerate(kind):
            for row in finding.rows:
                turns[row] = min(turn / 10, turns.get(row, turn))
    seen: dict[tuple[int, ...], int] = {}
    cells = zip(survey.splits.tolist(), survey.labels.tolist(), survey.probabilities.argmax(1).tolist(), strict=True)
    for row, cell in enumerate(cells):
        seen[cell] = seen.get(cell, 0) + 1
        turns[row] = min(seen[cell], turns.get(row, np.inf))
    return sorted(turns, key=turns.__getitem__)


def _thumbnails(survey: Survey, rows: list[int], room: int) -> Iterator[tuple[int, str]]:
    for row in rows:
        picture = _picture(survey, row)
        picture.thumbnail((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR)
        text = _encoded(picture)
        room -= len(text) + 12
        if room < 0:
            return
        yield row, text


def _heat_maps(predictor: Predictor, survey: Survey, rows: list[int]) -> dict[int, str]:
    """The evidence for the class that the model chose."""
    if not rows or not predictor.card.has_maps:
        return {}
    [maps] = predictor.outputs(survey.pictures.images(np.array(rows)), [CLASS_MAPS])
    drawn = {}
    for row, own in zip(rows, maps, strict=True):
        picture = _picture(survey, row).convert("RGB").resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BICUBIC)
        drawn[row] = _encoded(drawing.heated(picture, own[..., survey.probabilities[row].argmax()]))
    return drawn


def _picture(survey: Survey, row: int) -> Image.Image:
    [pixels] = survey.pictures.images(slice(row, row + 1))
    return Image.fromarray(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0])


def _encoded(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=70)
    return base64.b64encode(file.getvalue()).decode()
