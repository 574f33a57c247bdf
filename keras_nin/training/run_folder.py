"""The folder of a run or a search: whose it is, and the files that let it go on."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock
import keras
import numpy as np

from keras_nin.data.sources import DataLike
from keras_nin.graph.architecture import first_difference
from keras_nin.training.history import History
from keras_nin.training.recipe import Recipe
from keras_nin_lite.checkpoints import list_weights
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import PARTIAL, Json, PathLike, atomic, read_json, write_json
from keras_nin_lite.locations import MODEL_FILE

STATE_FILE = "state.npz"


@contextmanager
def working_folder(out: PathLike | None, marker: str, data: DataLike) -> Iterator[Path]:
    """`out`, checked before the data is decoded, which can take minutes. `None` gives a temporary folder."""
    if out is None:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)
        return
    _check_usable(Path(out), marker)
    source = data.name if isinstance(data, Dataset) else data
    root = Path(source) if isinstance(source, str | os.PathLike) else None
    if root and root.is_dir() and Path(out).resolve().is_relative_to(root.resolve()):
        raise ValueError(f"{out} is inside {source}, where it would be taken for a class. Choose a folder outside.")
    yield Path(out)


def _check_usable(folder: Path, marker: str) -> None:
    """Refuse a folder that holds anything but our own kind of work."""
    in_use = folder.is_file() or any(not entry.name.startswith(".") for entry in folder.glob("*"))
    if in_use and not (folder / marker).exists():
        raise FileExistsError(f"{folder} exists and has no {marker}. Choose a new or empty folder.")


def claim(folder: Path, marker: str, identity: Json) -> None:
    """Mark a locked folder as this work's, or check that it already is."""
    _check_usable(folder, marker)
    if not (folder / marker).exists():
        write_json(folder / marker, identity)
    if changes := differences(read_json(folder / marker), identity):
        raise ValueError(f"{folder} holds different work: {'; '.join(changes)}. Choose another folder.")
    for leftover in folder.glob(f"{PARTIAL}-*"):  # A killed run's.
        leftover.unlink()


def differences(stored: Json, identity: Json) -> list[str]:
    # A field that the folder predates had its default.
    before = {**Recipe().to_dict(), **stored["recipe"], **stored}
    now = {**identity["recipe"], **identity}
    # Every tag of a checkpoint is the same origin, because the state holds all the weights that a run goes on from.
    names = {digest: record.id for record in list_weights(all_tags=True) for digest in record.digests}
    for side in (before, now):
        side["model"] = " ".join(names.get(word, word) for word in side["model"].split(" "))
    plain = [key for key in now if key not in ("recipe", "architecture")]
    changes = [f"{key} was {before.get(key)!r}, now {now[key]!r}" for key in plain if before.get(key) != now[key]]
    if not changes and (
        difference := first_difference(before.get("architecture") or [], now.get("architecture") or [])
    ):
        changes.append(difference)
    return changes


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process dies, so a killed run leaves none behind."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(folder / ".lock", blocking=False):
            yield
    except filelock.Timeout:
        raise FileExistsError(f"Another process is working in {folder}.") from None


def save_state(folder: Path, variables: Sequence[keras.Variable], history: History) -> None:
    """Weights, optimiser and history go in one file, so that they always belong to the same epoch."""
    with atomic(folder / STATE_FILE) as partial:
        np.savez(partial, *(variable.numpy() for variable in variables), history=json.dumps(history))


def restore_state(folder: Path, variables: Sequence[keras.Variable]) -> History:
    path = folder / STATE_FILE
    if not path.exists():
        return History()
    try:
        with path.open("rb") as file, np.load(file) as state:
            if len(state.files) != len(variables) + 1:
                raise ValueError
            for index, variable in enumerate(variables):
                variable.assign(state[f"arr_{index}"])
            return History(json.loads(str(state["history"])))
    except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, TypeError, ValueError):
        raise ValueError(
            f"{path} is damaged, or is another run's. Restore it from a copy, or delete it and run the same command "
            "to train from the first epoch."
        ) from None


def save_model(folder: Path, model: keras.Model) -> None:
    with atomic(folder / MODEL_FILE) as partial:
        model.save(partial)
