"""The commands that need TensorFlow only for a `.keras` file's first use, or for TFDS. 1 means a failure in part."""

import dataclasses
import itertools
from argparse import Namespace
from pathlib import Path

import keras_nin_lite
from keras_nin_cli.output import (
    checkpoint_row,
    complain,
    emit,
    key_lines,
    print_csv_header,
    print_csv_row,
    report_lines,
    review_lines,
    table,
    unfamiliar_mark,
)
from keras_nin_cli.quiet import import_keras_nin, silenced
from keras_nin_lite import Predictor, UnreadablePicture
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import atomic, check_new
from keras_nin_lite.opening import NeedsKeras
from keras_nin_lite.pictures.sources import each_source


def _open(model: str) -> Predictor:
    try:
        with silenced():  # LiteRT announces itself.
            return keras_nin_lite.open_predictor(model)
    except NeedsKeras:
        import_keras_nin()
    from keras_nin.inference.opening import open_predictor

    with silenced():
        return open_predictor(model)


def _dataset(data: str, arguments: Namespace) -> Dataset:
    from keras_nin_lite.data.paths import Columns, from_path

    if dataset := from_path(data, Columns(arguments.file_column, arguments.label_column, arguments.split_column)):
        return dataset
    import_keras_nin()
    from keras_nin import load_dataset

    return load_dataset(data)


def run_list(arguments: Namespace) -> None:
    records = keras_nin_lite.list_weights()
    rows = map(checkpoint_row, records)
    header, *lines = table([("model", "input", "classes", "parameters", "MMAC", "test error"), *rows])
    if not arguments.json:
        print(header)
    for record, line in zip(records, lines, strict=True):
        emit(arguments, {"model": record.id, **dataclasses.asdict(record)}, line)


def _pictures(arguments: Namespace) -> list[str]:
    if not arguments.files and not arguments.sample:
        raise ValueError("Name some pictures or folders, or pass --sample.")
    return [*arguments.files, *([str(keras_nin_lite.SAMPLE_IMAGE)] if arguments.sample else [])]


def run_predict(arguments: Namespace) -> int:
    if arguments.csv and arguments.json:
        raise ValueError("Choose one of --csv and --json.")
    pictures = _pictures(arguments)
    predictor = _open(arguments.model)
    answers = predictor.stream(pictures, arguments.top)
    if arguments.csv:
        print_csv_header(min(arguments.top, predictor.card.classes))
    failed = False
    for answer in answers:
        if answer.error:
            complain(answer.error)
            failed = True
        elif arguments.csv:
            print_csv_row(answer)
        else:
            predictions = [{"label": label, "probability": probability} for label, probability in answer]
            line = f"{answer.file}: {', '.join(f'{label} {probability:.1%}' for label, probability in answer)}"
            value = {"file": answer.file, "predictions": predictions, "familiar": answer.familiar}
            emit(arguments, value, line + unfamiliar_mark(answer.familiar))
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
    from keras_nin_lite.explanation import explain

    files = [str(file) for file in each_source(_pictures(arguments))]
    paths = _explanation_paths(files, Path(arguments.out))
    sources = {Path(file).resolve() for file in files}
    for path in paths:
        if path.resolve() in sources:
            raise ValueError(f"{path} is one of the pictures to explain. Choose another --out.")
        check_new(path, arguments.overwrite)
    predictor = _open(arguments.model)
    failed = False
    for file, path in zip(files, paths, strict=True):
        try:
            found = explain(predictor, file, arguments.label, arguments.all_classes)
        except UnreadablePicture as error:
            complain(error)
            failed = True
            continue
        with atomic(path, arguments.overwrite) as partial:
            found.image.save(partial, compress_level=1)
        value = {"file": file, "label": found.label, "probability": found.probability, "box": found.box}
        line = f"{file}: {found.label} {found.probability:.1%}{unfamiliar_mark(found.familiar)}, wrote {path}"
        emit(
            arguments,
            {**value, "familiar": found.familiar, "out": str(path), "key": found.key},
            line,
            *key_lines(found.key),
        )
    return failed


def run_evaluate(arguments: Namespace) -> None:
    from keras_nin_lite.confusion import plot_confusion
    from keras_nin_lite.evaluation import evaluate, own_dataset

    if arguments.confusion:
        check_new(arguments.confusion, arguments.overwrite)
    predictors = [_open(model) for model in arguments.model or ["nin:cifar10"]]
    dataset = _dataset(arguments.data or own_dataset(predictors[0].card), arguments)
    report = evaluate(predictors, dataset, arguments.split, arguments.views)
    key = plot_confusion(report, arguments.confusion, arguments.overwrite) if arguments.confusion else {}
    emit(arguments, report, *report_lines(report), *key_lines(key))


def run_review(arguments: Namespace) -> None:
    from keras_nin_lite.reviewing.review import check_page, review

    out = arguments.out or (None if arguments.json else "review.html")
    if out:
        check_page(out, arguments.overwrite)
    found = review(_open(arguments.model), _dataset(arguments.data, arguments), out, arguments.overwrite)
    small = [f"the class {name} has only {count} different pictures" for name, count in found.small_classes.items()]
    if not arguments.json:
        emit(arguments, {}, *review_lines(found), *small, f"wrote {out}")
        return
    for finding in found:
        emit(arguments, finding)
    for line in small:
        complain(line)
