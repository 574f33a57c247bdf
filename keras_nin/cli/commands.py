"""Each command is a thin call to the function that does the job. One that returns 1 has failed in part."""

import dataclasses
import itertools
import logging
import shlex
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import tensorflow as tf

import keras_nin
from keras_nin.cli.output import checkpoint_row, complain, emit, report_lines, table
from keras_nin.common import atomic, check_new
from keras_nin.data.images import UnreadablePicture
from keras_nin.inference.confusion import plot_confusion
from keras_nin.inference.pictures import each_picture
from keras_nin.inference.prediction import stream_predictions
from keras_nin.serving.saved_model import serving_commands
from keras_nin.training.run_folder import read_json
from keras_nin_cli import silenced


def warm_up() -> None:
    """Set off TensorFlow's remaining start-up messages, and turn off its advice to programmers."""
    tf.config.list_physical_devices()
    for name in ("tensorflow", "absl", "tf2onnx"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"(keras|tensorflow|PIL|matplotlib|ai_edge_litert)")


def run_list(arguments: Namespace) -> None:
    records = keras_nin.list_weights()
    rows = map(checkpoint_row, records)
    header, *lines = table([("model", "input", "classes", "parameters", "MMAC", "test error"), *rows])
    if not arguments.json:
        print(header)
    for record, line in zip(records, lines, strict=True):
        emit(arguments, {"model": record.id, **dataclasses.asdict(record)}, line)


def _pictures(arguments: Namespace) -> list[str]:
    if not arguments.files and not arguments.sample:
        raise ValueError("Name some pictures or folders, or pass --sample.")
    return [*arguments.files, *([str(keras_nin.SAMPLE_IMAGE)] if arguments.sample else [])]


def run_predict(arguments: Namespace) -> int:
    failed = False
    for file, answer in stream_predictions(arguments.model, _pictures(arguments), arguments.top):
        if isinstance(answer, UnreadablePicture):
            complain(answer)
            failed = True
            continue
        predictions = [{"label": label, "probability": probability} for label, probability in answer]
        line = f"{file}: {', '.join(f'{label} {probability:.1%}' for label, probability in answer)}"
        emit(arguments, {"file": file, "predictions": predictions}, line)
    return failed


def _explanation_paths(files: list[str], out: Path) -> list[Path]:
    if out.suffix.lower() in (".png", ".jpg", ".jpeg"):
        if len(files) > 1:
            raise ValueError(f"--out {out} is one file, and there are {len(files)} pictures. Name a folder.")
        return [out]
    paths: dict[str, Path] = {}
    for file in files:  # Pictures in different folders may share a name, and some disks ignore case.
        names = (f"{Path(file).stem}{f'-{number}' if number > 1 else ''}.png" for number in itertools.count(1))
        name = next(name for name in names if name.casefold() not in paths)
        paths[name.casefold()] = out / name
    return list(paths.values())


def run_explain(arguments: Namespace) -> int:
    files = list(each_picture(_pictures(arguments)))
    failed = False
    paths = _explanation_paths(files, Path(arguments.out))
    sources = {Path(file).resolve() for file in files}
    for path in paths:
        if path.resolve() in sources:
            raise ValueError(f"{path} is one of the pictures to explain. Choose another --out.")
        check_new(path, arguments.overwrite)
    model = keras_nin.load_model(arguments.model)
    for file, path in zip(files, paths, strict=True):
        try:
            found = keras_nin.explain(model, file, arguments.label, arguments.all_classes)
        except UnreadablePicture as error:
            complain(error)
            failed = True
            continue
        with atomic(path) as partial:
            found.image.save(partial, compress_level=1)
        value = {"file": file, "label": found.label, "probability": found.probability, "box": found.box}
        emit(arguments, {**value, "out": str(path)}, f"{file}: {found.label} {found.probability:.1%}, wrote {path}")
    return failed


def run_evaluate(arguments: Namespace) -> None:
    if arguments.confusion:
        check_new(arguments.confusion, arguments.overwrite)
    report = keras_nin.evaluate(arguments.model or "nin:cifar10", arguments.data, arguments.split, arguments.views)
    emit(arguments, report, *report_lines(report))
    if arguments.confusion:
        plot_confusion(report, arguments.confusion)


def _training(arguments: Namespace) -> dict[str, Any]:
    """The keywords that `train`, `finetune` and `tune` share."""
    fields = {field.name for field in dataclasses.fields(keras_nin.Recipe)}
    changes = {name: value for name, value in vars(arguments).items() if name in fields and value is not None}
    changes.update(arguments.set, **({"options": dict(arguments.option)} if arguments.option else {}))
    keras_nin.Recipe().replace(**changes)  # Refuses a mistake before any data is read.
    recipe = {"recipe": arguments.recipe} if arguments.recipe else {}
    return {**{name: getattr(arguments, name) for name in ("model", "data", "out", "replicas")}, **recipe, **changes}


def _finished(arguments: Namespace, result_file: str) -> tuple[dict[str, Any], str]:
    folder = Path(arguments.out)
    if not (command := folder / "command.txt").exists():
        command.write_text(shlex.join(["keras-nin", *arguments.argv]) + "\n", "utf-8", "surrogateescape")
    return {"model": str(folder / "model.keras"), **read_json(folder / result_file)}, f"wrote {folder / 'model.keras'}"


def run_train(arguments: Namespace) -> None:
    keras_nin.train(**_training(arguments))
    result, wrote = _finished(arguments, "result.json")
    accuracy = [f"validation accuracy {result['val_accuracy']:.2%}"] if "val_accuracy" in result else []
    emit(arguments, result, *accuracy, wrote)


def run_finetune(arguments: Namespace) -> None:
    keras_nin.finetune(**_training(arguments), solver=arguments.solver)
    report, wrote = _finished(arguments, "report.json")
    emit(arguments, report, *report_lines(report), "", wrote)


def run_tune(arguments: Namespace) -> None:
    search = {"trials": arguments.trials, "search": arguments.search, "also": arguments.also}
    if keras_nin.tune(**_training(arguments), **search):
        result, wrote = _finished(arguments, "result.json")
        rows = [(name, f"{value:.4g}") for name, value in result.items() if isinstance(value, int | float)]
        emit(arguments, result, *table(rows), wrote)


def run_export(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("format", "int8", "data", "overwrite")}
    with silenced():  # The converters print their workings.
        done = keras_nin.export(arguments.model, arguments.out, **options)
    value = {**dataclasses.asdict(done), "path": str(done.path)}
    lines = [f"wrote {done.path}: {done.agreement:.1%} of labels agree with Keras, within {done.difference:.1e}"]
    if done.format == "savedmodel":
        value["serve"], value["request"] = serving_commands(done.path.parent)
        lines += ["serve it with:", f"  {value['serve']}", "and ask it with:", f"  {value['request']}"]
    emit(arguments, value, *lines)
