"""The commands that need TensorFlow. Each is a thin call to the function that does the job."""

import dataclasses
import shlex
from argparse import Namespace
from pathlib import Path

import keras_nin
from keras_nin.data.sources import DataLike
from keras_nin.serving.saved_model import serving_commands
from keras_nin.training.team import Place
from keras_nin.training.trainer import AT_CHANCE
from keras_nin_cli.arguments import columns
from keras_nin_cli.output import complain, copy_lines, emit, key_lines, report_lines, table
from keras_nin_cli.quiet import silenced
from keras_nin_lite.captions import captions_for
from keras_nin_lite.files import Json, read_json
from keras_nin_lite.locations import RESULT_FILE


def _training(arguments: Namespace) -> Json:
    """The keywords that `train`, `finetune` and `tune` share."""
    fields = {field.name for field in dataclasses.fields(keras_nin.Recipe)}
    changes = {name: value for name, value in vars(arguments).items() if name in fields and value is not None}
    changes.update(arguments.set, **({"options": dict(arguments.option)} if arguments.option else {}))
    keras_nin.Recipe().replace(**changes)  # Refuses a mistake before any data is read.
    recipe = {"recipe": arguments.recipe} if arguments.recipe else {}
    own = {name: getattr(arguments, name) for name in ("model", "out", "replicas")}
    return {**own, "data": _data(arguments), **recipe, **changes}


def _data(arguments: Namespace) -> DataLike:
    chosen = columns(arguments)
    return keras_nin.load_dataset(arguments.data, **chosen) if any(chosen.values()) else arguments.data


def _finished(arguments: Namespace, result_file: str) -> tuple[Json, str]:
    folder = Path(arguments.out)
    if not (command := folder / "command.txt").exists():
        command.write_text(shlex.join(["keras-nin", *arguments.argv]) + "\n", "utf-8", "surrogateescape")
    return {"model": str(folder / "model.keras"), **read_json(folder / result_file)}, f"wrote {folder / 'model.keras'}"


def _status(run: Path) -> int:
    """A script that ships whatever a run makes must not ship a model that has learnt nothing."""
    if not read_json(run / RESULT_FILE).get("at_chance"):
        return 0
    complain(AT_CHANCE)
    return 1


def run_train(arguments: Namespace) -> int:
    keras_nin.train(**_training(arguments))
    if Place.from_environment().index:
        emit(arguments, {"model": None}, "finished: the chief has the run folder")
        return 0
    result, wrote = _finished(arguments, RESULT_FILE)
    accuracy = [f"validation accuracy {result['val_accuracy']:.2%}"] if "val_accuracy" in result else []
    emit(arguments, result, *accuracy, wrote)
    return _status(Path(arguments.out))


def run_finetune(arguments: Namespace) -> int:
    keras_nin.finetune(
        **_training(arguments), solver=arguments.solver, minutes=arguments.minutes, unlabelled=arguments.unlabelled
    )
    report, wrote = _finished(arguments, "report.json")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in columns(arguments).items() if value]
    review = shlex.join(["keras-nin", "review", "--model", arguments.out, "--data", arguments.data, *flags])
    key = key_lines(captions_for(report["class_names"]).key)
    emit(arguments, report, *report_lines(report), *key, "", wrote, f"see its mistakes and doubtful labels: {review}")
    return _status(Path(arguments.out))


def run_pretrain(arguments: Namespace) -> None:
    keras_nin.pretrain(arguments.data, arguments.views, arguments.out, **dict(arguments.set))
    result, wrote = _finished(arguments, RESULT_FILE)
    emit(arguments, result, wrote)


def run_tune(arguments: Namespace) -> int:
    if not keras_nin.tune(
        **_training(arguments), trials=arguments.trials, search=arguments.search, also=arguments.also
    ):
        return 0
    result, wrote = _finished(arguments, RESULT_FILE)
    rows = [(name, f"{value:.4g}") for name, value in result.items() if isinstance(value, int | float)]
    copies = copy_lines(result.get("copies", []), result.get("test_accuracy_without_copies"))
    emit(arguments, result, *table(rows), *copies, wrote)
    return _status(Path(arguments.out, "final"))


def run_export(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("format", "int8", "overwrite")}
    options["data"] = arguments.data and _data(arguments)
    with silenced():  # The converters print their workings.
        done = keras_nin.export(arguments.model, arguments.out, **options)
    value = {**dataclasses.asdict(done), "path": str(done.path)}
    lines = [f"wrote {done.path}: {done.agreement:.1%} of labels agree with Keras, within {done.difference:.1e}"]
    if done.format == "savedmodel":
        value["serve"], value["request"] = serving_commands(done.path.parent)
        lines += ["serve it with:", f"  {value['serve']}", "and ask it with:", f"  {value['request']}"]
    else:
        lines += ["run it in Python with:", "", *done.usage.splitlines()]
    emit(arguments, value, *lines)
