"""The folder of a run or a search: whose it is, and the files that let it go on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import keras
import numpy as np

from keras_nin.common import PathLike, atomic
from keras_nin.training.recipe import Recipe
from keras_nin.zoo.checkpoints import list_weights

FORMAT = 1
History = dict[str, list[float]]


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def check_usable(out: PathLike, marker: str) -> None:
    """Refuse a folder that holds anything but our own kind of work."""
    folder = Path(out)
    in_use = folder.is_file() or any(not entry.name.startswith(".") for entry in folder.glob("*"))
    if in_use and not (folder / marker).exists():
        raise FileExistsError(f"{folder} exists and has no {marker}. Choose a new or empty folder.")


def claim(folder: Path, marker: str, identity: dict[str, Any]) -> None:
    """Mark a folder as this work's, or check that it already is."""
    check_usable(folder, marker)
    if not (folder / marker).exists():
        write_json(folder / marker, {"format": FORMAT, **identity})
    stored = read_json(folder / marker)
    if stored.pop("format") > FORMAT:
        raise ValueError(f"{folder} was written by a newer keras_nin. Upgrade to go on with it.")
    # A field that the folder predates had its default.
    stored["recipe"] = {**Recipe().to_dict(), **stored["recipe"]}
    before, now = ({**side.pop("recipe"), **side} for side in (stored, dict(identity)))
    for side in (before, now):
        side["model"] = _by_checkpoint_name(side["model"])
    if changed := [f"{key} was {before.get(key)!r}, now {now[key]!r}" for key in now if before.get(key) != now[key]]:
        raise ValueError(f"{folder} holds different work: {'; '.join(changed)}. Choose another folder.")


def _by_checkpoint_name(origin: str) -> str:
    """Every release of a checkpoint is the same origin: `state.npz` holds all the weights that a run goes on from."""
    names = {digest: record.id for record in list_weights() for digest in record.digests}
    return " ".join(names.get(word, word) for word in origin.split(" "))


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
    with atomic(folder / "state.npz") as partial:
        np.savez(partial, *(variable.numpy() for variable in variables), history=json.dumps(history))


def restore_state(folder: Path, variables: Sequence[keras.Variable]) -> History:
    if not (folder / "state.npz").exists():
        return {}
    with np.load(folder / "state.npz") as state:
        for index, variable in enumerate(variables):
            variable.assign(state[f"arr_{index}"])
        return dict(json.loads(str(state["history"])))


def save_model(folder: Path, model: keras.Model) -> None:
    with atomic(folder / "model.keras") as partial:
        model.save(partial)
