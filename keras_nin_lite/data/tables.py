"""CSV and TSV files of pictures and labels, as people and their tools save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.data.folders import from_files, split_in
from keras_nin_lite.data.locating import Locator
from keras_nin_lite.pictures.sources import has_picture_suffix, natural_order

SUFFIXES = (".csv", ".tsv", ".txt")
SEPARATORS = ",;\t|"
# What pandas and spreadsheets write for a missing value, and for whole numbers in a column that has one.
NO_VALUE = re.compile(r"nan|NaN|n/a|N/A|#N/A|#[A-Z/0]+[!?]")
WHOLE_NUMBER = re.compile(r"\d+(\.0+)?")
# The header, and what the columns hold, are judged from this many rows.
FIRST_ROWS = 50
# A header is compared in small letters, with nothing between its words.
HEADERS = {
    "file": re.compile(r"(image|img|picture|photo)?(file)?(name|path|id)?s?|fname"),
    "label": re.compile(r"(label|class|category|choice|target|species|breed)(name|id|s)?"),
    "split": re.compile(r"(data)?(split|set|subset|partition|usage|phase)"),
}


@dataclass(frozen=True)
class Columns:
    """The headers that the user has named. A table without a header has the columns 1, 2 and so on."""

    file: str | None = None
    label: str | None = None
    split: str | None = None


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def from_table(path: Path, columns: Columns) -> Dataset:
    header, rows = _header_and_rows(path, _read(path), columns)
    file_column, label_column, split_column = _choose_columns(path, header, rows[:FIRST_ROWS], columns)
    spellings = _spellings([row.cell(label_column) for row in rows])
    locator = Locator(path)
    entries: dict[str, tuple[str, str, int]] = {}
    missing = []
    for row in rows:
        where = f"Line {row.line} of {path}"
        if any(row.cells[len(header) :]):
            raise ValueError(f"{where} has more cells than the header. Put quotes round a name that has a separator.")
        split = "train" if split_column is None else _split_named(row.cell(split_column), where)
        label = spellings[row.cell(label_column)]
        if split == "test" and not label:
            continue  # A competition withholds those labels.
        if not label or not row.cell(file_column):
            raise ValueError(f"{where} has no {'file' if label else 'label'}. Fill it in, or delete the row.")
        if label.startswith('{"choices"'):
            raise ValueError(f"{where} has several labels, {label}. A picture has one class.")
        if not (file := locator.find(row.cell(file_column), split, where)):
            missing.append(f"{row.cell(file_column)} (line {row.line})")
            continue
        *earlier, line = entries.setdefault(file, (split, label, row.line))
        if earlier != [split, label]:
            raise ValueError(f"{where} gives {file} another label or split than line {line} does.")
    if missing:
        raise FileNotFoundError(f"{path} names pictures that are not under {path.parent}: {'; '.join(missing)}")
    return _dataset(path, {file: entry[:2] for file, entry in entries.items()})


def _read(path: Path) -> list[Row]:
    """The rows that are not empty, cut at the separator that fills the most rows with several cells."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8. In a spreadsheet, save it as CSV UTF-8.") from None

    def rows(separator: str, most: int | None = None) -> list[Row]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        found = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        return list(islice((row for row in found if row.filled), most))

    try:
        return rows(max(SEPARATORS, key=lambda x: sum(row.filled > 1 for row in rows(x, FIRST_ROWS))))
    except csv.Error as error:
        raise ValueError(f"Cannot read {path}, which may have a quote that is never closed: {error}") from None


def _word(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _header_and_rows(path: Path, rows: list[Row], columns: Columns) -> tuple[list[str], list[Row]]:
    """A title may stand above the header, and there may be no header."""
    wide = [row for row in rows[:FIRST_ROWS] if row.filled > 1]
    if not wide:
        raise ValueError(f"{path} needs a column of files and one of labels, parted by commas, semicolons or tabs.")
    asked = {_word(name) for name in (columns.file, columns.label, columns.split) if name and not name.isdigit()}

    def known(row: Row) -> int:
        words = filter(None, map(_word, row.cells))
        return sum(word in asked or any(x.fullmatch(word) for x in HEADERS.values()) for word in words)

    first_picture = next((row for row in wide if any(map(has_picture_suffix, row.cells))), None)
    above = wide[: wide.index(first_picture)] if first_picture else wide
    if first_picture and not above:
        rows = rows[rows.index(first_picture) :]
        return [str(number + 1) for number in range(len(first_picture.cells))], rows
    header = max(above[::-1] if first_picture else above, key=lambda row: (min(known(row), 2), row.filled))
    rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    if not rows:
        raise ValueError(f"{path} has no rows below its header.")
    return header.cells, rows


def _choose_columns(path: Path, header: list[str], rows: list[Row], columns: Columns) -> tuple[int, int, int | None]:
    values = [[row.cell(column) for row in rows if row.cell(column)] for column in range(len(header))]
    free = [column for column in range(len(header)) if values[column] or header[column]]

    def named(role: str) -> list[int]:
        return [column for column in free if header[column] and HEADERS[role].fullmatch(_word(header[column]))]

    def choose(role: str, candidates: list[int]) -> int:
        if asked := getattr(columns, role):
            candidates = [column for column in free if _word(header[column]) == _word(asked)]
        if not free:
            raise ValueError(f"{path} has no {role} column. Its header is {header}.")
        if len(candidates) != 1:
            problem = f"has no single {role} column {asked!r}" if asked else f"has no obvious {role} column"
            names = ", ".join(repr(header[column]) for column in candidates or free)
            raise ValueError(f"{path} {problem}. Choose from {names} with --{role}-column (`{role}_column=`).")
        free.remove(candidates[0])
        return candidates[0]

    pictures = [x for x in free if sum(map(has_picture_suffix, values[x])) > len(values[x]) / 2]
    file = choose("file", pictures or named("file"))
    label = choose("label", named("label")) if columns.label or named("label") else None
    splits = [x for x in free if values[x] and all(map(split_in, values[x]))]
    splits = [x for x in named("split") if values[x]] or (splits if label is not None or len(free) > 1 else [])
    split = choose("split", splits) if columns.split or splits else None
    if label is None:
        label = choose("label", [x for x in free if header[x] and x not in named("file")] or free)
    return file, label, split


def _spellings(labels: list[str]) -> dict[str, str]:
    """Each label's commonest spelling. Case tells single letters apart, since those may be the classes."""
    are_numbers = all(WHOLE_NUMBER.fullmatch(label) for label in labels if label and not NO_VALUE.fullmatch(label))
    commonest: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(labels).most_common():
        tidy = " ".join(unicodedata.normalize("NFC", label).split())
        tidy = "" if NO_VALUE.fullmatch(tidy) else tidy.partition(".")[0] if are_numbers else tidy
        key = unicodedata.normalize("NFKC", tidy.casefold() if len(tidy) > 1 else tidy)
        spellings[label] = commonest.setdefault(key, tidy)
    return spellings


def _split_named(name: str, where: str) -> str:
    if not (split := split_in(name)):
        raise ValueError(f"{where} has the split {name!r}. A split is train, validation or test.")
    return split


def _dataset(path: Path, entries: dict[str, tuple[str, ...]]) -> Dataset:
    """In the order that class folders of the same pictures would have, so that the rows' order changes nothing."""
    splits: dict[str, dict[str, list[str]]] = {}
    for file in sorted(entries, key=lambda file: [natural_order(part) for part in Path(file).parts]):
        split, label = entries[file]
        splits.setdefault(split, {}).setdefault(label, []).append(file)
    if not splits:
        raise ValueError(f"No row of {path} has a label.")
    names = sorted(splits.get("train") or {label for _, label in entries.values()}, key=natural_order)
    if unknown := sorted({label for _, label in entries.values()} - set(names)):
        raise ValueError(f"{path} has the classes {unknown}, but not in its train split, which has {names}.")
    return from_files(str(path), names, splits)
