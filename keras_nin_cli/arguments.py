"""The arguments of every command."""

import argparse
import json
from typing import NoReturn

from keras_nin_lite.checks import printable
from keras_nin_lite.version import __version__

MODEL = "family:checkpoint, a .keras file or a run folder"
ANY_MODEL = "family:checkpoint, a run folder, or a .keras, .tflite or .onnx file"
DATA = "a folder of class folders, a zip or tar of them, a CSV of files and labels, or a TFDS name"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")


def columns(arguments: argparse.Namespace) -> dict[str, str | None]:
    return {name: value for name, value in vars(arguments).items() if name.endswith("_column")}


def assignment(text: str) -> tuple[str, object]:
    """NAME=VALUE, where the value is JSON or else a word."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), {"True": True, "False": False, "None": None}.get(value, value)


def add_pictures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="PICTURE", help="picture files, or folders of them")
    parser.add_argument("--sample", action="store_true", help="use the sample photograph of a cat")


def add_assignments(parser: argparse.ArgumentParser, flag: str, summary: str) -> None:
    parser.add_argument(flag, type=assignment, action="append", default=[], metavar="NAME=VALUE", help=summary)


def add_data(parser: argparse.ArgumentParser, summary: str, default: str | None = None, required: bool = False) -> None:
    parser.add_argument("--data", default=default, required=required, help=summary)
    for role in ("file", "label", "split"):
        parser.add_argument(f"--{role}-column", metavar="HEADER", help=f"a CSV's {role} column, if it is not obvious")


def add_training(parser: argparse.ArgumentParser, data: str | None = None) -> None:
    add_data(parser, DATA + (f" (default {data})" if data else ""), data, required=not data)
    parser.add_argument("--out", required=True, help="the run folder; the same command again goes on from it")
    parser.add_argument("--recipe", help="fast, paper, or a JSON file such as a run's recipe.json")
    parser.add_argument("--epochs", type=int, help="the default depends on the size of the data")
    parser.add_argument("--batch-size", type=int, help="over all the replicas together")
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--weight-decay", type=float)
    parser.add_argument("--optimizer", help="muon, or the name of a Keras optimiser")
    parser.add_argument("--image-size", type=int, help="the side that pictures are scaled to")
    parser.add_argument("--validation", type=float, help="the share, or the number, of training images to hold out")
    parser.add_argument("--precision", help="auto, float32, mixed_bfloat16 or mixed_float16")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--replicas", type=int, help="devices to mirror over (default all GPUs); CPU ones if no GPU")
    add_assignments(parser, "--set", "any other field of the recipe, such as cutout=8")
    add_assignments(parser, "--option", "an architecture option, such as kernel_sizes=[3,3,3]")


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="keras-nin", description="Network in Network and its relatives: small image classifiers.")
    parser.add_argument("--version", action="version", version=f"keras-nin {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, model: str | None = None, kinds: str = MODEL) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--json", action="store_true", help="print one JSON object a line")
        if model:
            sub.add_argument("--model", default=model, help=f"{kinds} (default {model})")
        return sub

    command("list", "list the shipped checkpoints")

    sub = command("predict", "classify pictures", "nin:cifar10", ANY_MODEL)
    add_pictures(sub)
    sub.add_argument("--top", type=int, default=3, help="labels for each picture (default 3)")
    sub.add_argument("--csv", action="store_true", help="print a table for a spreadsheet")

    sub = command("explain", "draw where a model finds its evidence", "nin:cifar10", ANY_MODEL)
    add_pictures(sub)
    sub.add_argument("--out", default="explained", help="a folder, or a .png for one picture (default explained)")
    sub.add_argument("--label", help="the class to show (default the likeliest)")
    sub.add_argument("--all-classes", action="store_true", help="draw the paper's figure of every class's map")
    sub.add_argument("--overwrite", action="store_true", help="replace existing files")

    sub = command("evaluate", "measure accuracy on labelled data")
    sub.add_argument("--model", action="append", help=f"{ANY_MODEL} (default nin:cifar10); several make an ensemble")
    add_data(sub, f"{DATA} (default the checkpoint's own)")
    sub.add_argument("--split", help="test, validation or train (default the first that exists)")
    sub.add_argument("--views", default="one", choices=("one", "mirror", "ten_crop"), help="default one")
    sub.add_argument("--confusion", metavar="FILE.png", help="draw the confusion matrix")
    sub.add_argument("--overwrite", action="store_true", help="replace an existing file")

    sub = command("review", "find doubtful labels, copies and mistakes, and show them on a page")
    sub.add_argument("--model", required=True, help=ANY_MODEL)
    add_data(sub, DATA, required=True)
    sub.add_argument("--out", help="the page (default review.html, or none with --json)")
    sub.add_argument("--overwrite", action="store_true", help="replace an existing file")

    new = "family or family:variant for a new network, or a .keras file or a tagged checkpoint to train on"
    add_training(command("train", "train a network", "nin", new), "cifar10")

    sub = command("finetune", "adapt a checkpoint to your own pictures")
    sub.add_argument("--model", help=f"{MODEL}, or dinov2 (default fastnin:photos)")
    sub.add_argument("--minutes", type=float, help="train for about this long on this computer, in place of --epochs")
    sub.add_argument("--teacher", help="dinov2 learns your classes, and labels the --unlabelled pictures")
    sub.add_argument("--unlabelled", metavar="FOLDER", help="more pictures of the same classes, without labels")
    add_training(sub)
    sub.add_argument("--solver", default="lbfgs", choices=("lbfgs", "cg"), help="fits the new head (default lbfgs)")

    sub = command("pretrain", "make the network for photographs from unlabelled pictures and two teachers")
    sub.add_argument("--data", nargs="+", required=True, metavar="FOLDER", help="folders of pictures")
    sub.add_argument("--views", nargs="+", required=True, type=int, help="how many crops to take from each folder")
    sub.add_argument("--out", required=True, help="the run folder; the same command again goes on from it")
    add_assignments(sub, "--set", "a field of the recipe, such as epochs=4")

    sub = command("tune", "search kernel sizes and weight decay", "nin", "family or family:variant")
    add_training(sub)
    sub.add_argument("--trials", type=int, default=20, help="default 20")
    sub.add_argument("--search", default="bayesian", choices=("bayesian", "hyperband", "random"))
    sub.add_argument("--also", nargs="+", default=(), choices=("learning_rate", "dropout"), help="search these too")

    sub = command("export", "write a model for TF Serving, LiteRT or ONNX Runtime", "nin:cifar10")
    sub.add_argument("--out", required=True, help="the base folder of a SavedModel, or else the file")
    sub.add_argument("--format", choices=("savedmodel", "litert", "onnx"), help="the default follows --out's suffix")
    sub.add_argument("--int8", action="store_true", help="quantise, for LiteRT and ONNX")
    add_data(sub, "what --int8 calibrates on (default the checkpoint's own dataset)")
    sub.add_argument("--overwrite", action="store_true", help="replace an existing file")
    return parser
