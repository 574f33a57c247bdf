"""Where a `model` argument that is not a checkpoint's name points."""

from pathlib import Path

from keras_nin_lite.checkpoints import list_weights
from keras_nin_lite.files import PathLike, read_json

MODEL_FILE = "model.keras"
RUN_FILE = "run.json"
RECIPE_FILE = "recipe.json"
HISTORY_FILE = "history.json"
RESULT_FILE = "result.json"  # It is written last.


def model_file(model: PathLike) -> Path:
    """The file itself, or a run folder's."""
    path = Path(model).expanduser()
    if path.is_dir():
        if (path / "saved_model.pb").exists() or any(path.glob("*/saved_model.pb")):
            raise ValueError(f"{path} is for TF Serving. Name the model that it was exported from.")
        path /= MODEL_FILE
    if path.is_file():
        return path
    if path.suffix in (".keras", ".tflite", ".litert", ".onnx"):
        raise FileNotFoundError(f"There is no file {path}.")
    shipped = ", ".join(checkpoint.id for checkpoint in list_weights())
    raise ValueError(f"{str(model)!r} is neither a model's file nor one of the checkpoints: {shipped}")


def classes_of_run(path: Path) -> list[str] | None:
    """The classes that a run's model was trained on. One without our class layer does not carry them itself."""
    run = path.with_name(RUN_FILE)
    return read_json(run).get("classes") if path.name == MODEL_FILE and run.exists() else None
