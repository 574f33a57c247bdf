"""Runs what the docs show: the README's code, the docstrings' examples, and every script in examples/."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
from conftest import ROOT, pixels, python, shared

import keras_nin
import keras_nin_lite
from keras_nin_cli import make_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXPERIMENTS = {
    "pooling_against_dense": "convnet gap",
    "dropout_between_mlpconvs": "dropout 0.5",
    "relu_against_tanh": "tanh at 0.01:",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def run_example(name, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / f"examples/{name}.py"))


def test_the_readmes_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / "README.md", "python")), {})
    assert "'cat'" in capsys.readouterr().out


def test_every_command_in_the_docs_parses():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("keras-nin ")]
    assert len({make_parser().parse_args(words[1:]).command for words in commands}) == 10


def test_the_docs_describe_every_recipe_field():
    page = (ROOT / "docs/training.md").read_text()
    assert [name for name in keras_nin.Recipe().to_dict() if f"`{name}`" not in page] == []


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"keras": keras, "keras_nin": keras_nin, "keras_nin_lite": keras_nin_lite, "np": np}
    names.update({**vars(keras_nin.layers), **vars(keras_nin.preprocessing)})
    found = [
        x
        for package in (keras_nin, keras_nin_lite)
        for x in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    finder = doctest.DocTestFinder()
    runner = doctest.DocTestRunner(verbose=False)
    for module in found:
        for test in finder.find(importlib.import_module(module.name), globs=names):
            runner.run(test)
    assert runner.failures == 0 and runner.tries > 30


@pytest.mark.parametrize("package", [keras_nin, keras_nin_lite, keras_nin.layers, keras_nin.preprocessing])
def test_every_public_name_documents_its_arguments_and_result_with_an_example(package):
    for public in filter(callable, (getattr(package, name) for name in package.__all__)):
        assert "Example:" in public.__doc__ and (inspect.isclass(public) or "Returns:" in public.__doc__), public
        if public.__name__ not in ("Checkpoint", "UnreadablePicture"):  # The manual has the first's fields.
            arguments = inspect.signature(public.__init__ if inspect.isclass(public) else public).parameters
            described = public.__doc__.partition("Args:")[2]
            inherited = ("self", "kwargs", "activity_regularizer", "trainable", "dtype", "autocast", "name")
            assert [x for x in arguments if x not in inherited and not re.search(rf"\b{x}[:,]", described)] == [], (
                public
            )


def test_the_classify_example(capsys):
    run_example("classify")
    assert "'cat'" in capsys.readouterr().out


def test_the_transfer_example(folder, capsys):
    run_example("transfer_learning", folder, "--epochs", 3, "--size", 16)
    assert float(capsys.readouterr().out.rpartition("test accuracy:")[2]) > 0.6


def test_the_caffe_example(folder, tmp_path):
    data = tmp_path / "ten"
    for index in range(10):
        (data / f"class{index}").mkdir(parents=True)
        (data / f"class{index}/0.png").write_bytes((folder / f"test/red/{index}.png").read_bytes())
    run_example("import_caffe", shared("reference/cifar10_nin.caffemodel"), tmp_path / "a.keras", "--data", data)
    assert keras_nin.predict(tmp_path / "a.keras", pixels(32, 32, 3))[0][0][0].startswith("class")


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_experiments(name, folder, tmp_path, capsys):
    run_example(name, "--data", folder, "--images", 60, "--epochs", 1, "--width", 0.05, "--seeds", 1, "--out", tmp_path)
    figures = r"test \d+\.\d+%.*training \d+\.\d+%|(more than )?1 epochs"
    assert re.match(rf"{EXPERIMENTS[name]} ({figures})", capsys.readouterr().out.splitlines()[-1])


def test_the_wheel_classifies_the_sample_outside_the_checkout(tmp_path):
    source = tmp_path / "source"  # Building writes beside the sources.
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info"))
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    shutil.unpack_archive(next(source.glob("dist/*.whl")), tmp_path / "site", "zip")
    code = """
import sys
sys.path.insert(0, sys.argv[1])
import keras_nin_cli
assert keras_nin_cli.main(["predict", "--sample"]) == 0
import keras_nin
assert all(m.__file__.startswith(sys.argv[1]) for name, m in sys.modules.items() if name.startswith("keras_nin"))
"""
    assert ": cat " in python(code, tmp_path / "site")
