import shutil
import subprocess
import sys

import pytest
from conftest import python, write_pictures
from PIL import Image

import keras_nin
from keras_nin import SAMPLE_IMAGE


def test_help_does_not_import_tensorflow():
    code = "import sys, keras_nin_cli; keras_nin_cli.make_parser().print_help(); assert 'tensorflow' not in sys.modules"
    assert "finetune" in python(code)


def test_version(cli, capfd):
    with pytest.raises(SystemExit):
        cli("--version")
    assert capfd.readouterr().out == f"keras-nin {keras_nin.__version__}\n"


def test_no_message_carries_a_control_character(cli, tmp_path, capfd):
    evil = "\x1b]0;x\x07"
    (tmp_path / evil).mkdir()
    messages = [cli(*words)[2] for words in (["predict", evil], ["evaluate", "--data", tmp_path / evil])]
    with pytest.raises(SystemExit):
        cli("list", evil)
    for message in (*messages, capfd.readouterr().err):
        assert "\\x1b]0;x" in message and message.rstrip("\n").isprintable()


def test_a_run_that_ends_at_chance_says_so_and_fails(cli, tmp_path):
    data = write_pictures(tmp_path / "data", 60, {"heads": (9, 9, 9), "tails": (9, 9, 9)})
    tiny = ["--image-size", 8, "--option", "width=0.05", "--epochs", 1, "--validation", 0.5]
    status, _, errors = cli("train", "--data", data, "--out", tmp_path / "run", *tiny)
    assert status == 1 and "no better than guessing" in errors and (tmp_path / "run/model.keras").exists()


def test_the_first_command_prints_its_answer_and_nothing_else():
    done = subprocess.run(
        [sys.executable, "-m", "keras_nin_cli", "predict", "--sample"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") and "cat.jpg: cat " in done.stdout


def test_list(cli):
    assert [row["model"] for row in cli("list", "--json")[1]] == [record.id for record in keras_nin.list_weights()]
    assert "966,986" in cli("list")[1]


def test_predict_goes_on_past_a_bad_file(cli, tmp_path):
    for name in ("a.jpg", "c\x1b[2J.jpg"):
        shutil.copy(SAMPLE_IMAGE, tmp_path / name)
    (tmp_path / "b.jpg").touch()
    status, rows, errors = cli("predict", tmp_path, "--top", 2, "--json")
    assert status == 1 and len(errors.splitlines()) == 1 and "b.jpg" in errors
    assert [row["file"] for row in rows] == [str(tmp_path / "a.jpg"), str(tmp_path / "c\x1b[2J.jpg")]
    assert [sorted(guess) for guess in rows[0]["predictions"]] == [["label", "probability"]] * 2
    assert "\x1b" not in cli("predict", tmp_path)[1]


def test_train_then_evaluate(cli, folder, tmp_path):
    out = tmp_path / "run"
    picture = tmp_path / "confusion.png"
    shape = ["--image-size", 16, "--option", "width=0.1", "--option", "kernel_sizes=[3,3,3]", "--set", "mirror=false"]
    status, [result], progress = cli("train", "--data", folder, "--out", out, "--epochs", 4, *shape, "--json")
    assert status == 0 and result["epochs"] == 4 and "epoch 4/4" in progress
    recipe = keras_nin.Recipe.load(out / "recipe.json")
    assert (recipe.mirror, recipe.options["kernel_sizes"]) == (False, [3, 3, 3])
    evaluate = ["evaluate", "--model", result["model"], "--data", folder, "--confusion", picture]
    assert cli(*evaluate, "--json")[1][0]["accuracy"] == keras_nin.evaluate(out, folder)["accuracy"]
    assert Image.open(picture).width > 300 and "exists" in cli(*evaluate)[2]
    assert "as green" in cli(*evaluate, "--overwrite")[1]


def test_explain_overwrites_nothing(cli, tmp_path):
    status, rows, _ = cli("explain", SAMPLE_IMAGE, "--sample", "--out", tmp_path, "--json")
    assert status == 0 and [row["out"] for row in rows] == [str(tmp_path / "cat.png"), str(tmp_path / "cat-2.png")]
    left, top, right, bottom = rows[0]["box"]
    assert rows[0]["label"] == "cat" and 0 <= left < right <= 1 and 0 <= top < bottom <= 1
    assert "exists" in cli("explain", "--sample", "--out", tmp_path)[2]
    assert "one of the pictures" in cli("explain", tmp_path / "cat.png", "--out", tmp_path, "--overwrite")[2]
    assert cli("explain", "--sample", "--all-classes", "--label", "dog", "--out", tmp_path / "all.png")[0] == 0
    assert Image.open(tmp_path / "all.png").width > 11 * 128


def test_export_prints_how_to_serve(cli, run, tmp_path):
    status, out, _ = cli("export", "--model", run, "--out", tmp_path / "colours")
    assert status == 0 and f"--model_base_path={tmp_path / 'colours'}\n" in out and "/v1/models/colours:predict" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict", "pass --sample"),
        ("predict absent.jpg", "absent.jpg: No such file"),
        ("predict --sample --top 0", "`top`"),
        ("predict --sample --model nin:svhn", "nin:cifar10"),
        ("predict --sample --model absent.keras", "no file absent.keras"),
        ("predict --sample --model junk.keras", "damaged"),
        ("explain --sample --label unicorn", "'airplane'"),
        ("evaluate --data ./absent", "no folder"),
        ("train --out run --epochs 0", "`epochs`"),
        ("train --out run --set cutoff=3", "cutout"),
        ("train --out run --data FOLDER --optimizer adamm", "`optimizer`"),
        ("train --out run --data FOLDER --recipe slow", "'fast', 'paper'"),
        ("train --out run --data FOLDER --model nin:cifar", "variants are"),
        ("train --out run --data FOLDER --option classes=3", "options are"),
        ("train --out run --data FOLDER --validation 500", "leaves none"),
        ("train --out run --data FOLDER --batch-size 15 --replicas 2", "multiple of the 2 replicas"),
        ("train --out junk.keras", "Choose a new or empty folder"),
        ("finetune --out FOLDER/run --data FOLDER", "taken for a class"),
        ("export --out run --int8", "litert and onnx"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, cause, cli, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "junk.keras").write_text("junk")
    status, out, errors = cli(*arguments.replace("FOLDER", str(folder)).split())
    assert (status, out, len(errors.splitlines())) == (1, "", 1) and cause in errors
    assert [path.name for path in tmp_path.iterdir()] == ["junk.keras"]
