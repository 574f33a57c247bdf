"""Turn a finished `keras-nin train` run into a shipped checkpoint, and regenerate the table in the docs.

python tools/publish_checkpoint.py [EARLIER_RUN ...] RUN

Name the earlier runs if this one went on from their weights.
"""

import dataclasses
import hashlib
import re
import shlex
import sys
from pathlib import Path

import numpy as np

import keras_nin
from keras_nin.models.inspection import blueprint_of, class_names_of, count_macs, named_weights, weights_digest
from keras_nin.training.run_folder import read_json, write_json
from keras_nin.zoo.checkpoints import Checkpoint, list_weights
from keras_nin_cli import make_parser

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/models.md"
TABLE = re.compile(r"(?<=<!-- checkpoints -->\n).*?(?=<!-- end -->)", re.DOTALL)
# Test error in %: the paper's best, and the best weights that could be downloaded (osmr/imgclsmob).
PUBLISHED = {
    "nin:cifar10": ("8.81", "7.43"),
    "nin:cifar100": ("35.68", "28.39"),
    "nin:mnist": ("0.47", "none"),
    "min:cifar10": ("6.7", ""),
    "min:mnist": ("0.24", ""),
    "maxoutnet:mnist": ("0.45", ""),
}


def table() -> str:
    lines = [
        "| Checkpoint | Test error % | Paper | Best published weights | ECE % | Parameters | MMAC | PFLOP |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for x in list_weights():
        errors = (f"**{100 * (1 - x.test_accuracy):.2f}**", *PUBLISHED.get(x.id, ("", "")))
        costs = (f"{x.parameters:,}", f"{x.macs / 1e6:.0f}", f"{x.training_flops / 1e15:.2f}")
        lines.append(f"| `{x.id}` | {' | '.join((*errors, f'{100 * x.calibration_error:.1f}', *costs))} |")
    return "\n".join(lines) + "\n"


def publish(runs: list[Path]) -> Checkpoint:
    run = runs[-1]
    commands = [(stage / "command.txt").read_text().strip() for stage in runs]
    model = keras_nin.load_model(run)
    blueprint = blueprint_of(model)
    recipe = read_json(run / "recipe.json")
    result = read_json(run / "result.json")
    dataset = make_parser().parse_args(shlex.split(commands[-1])[1:]).data
    # The recorded figures are those of the weights as they are stored.
    model.set_weights([weight.astype("float16") for weight in model.get_weights()])
    report = keras_nin.evaluate(model, dataset, "test")
    path = ROOT / f"weights/{blueprint['family']}-{blueprint['variant']}.npz"
    np.savez_compressed(path, allow_pickle=False, **{k: v.astype("float16") for k, v in named_weights(model).items()})
    earlier = read_json(path.with_suffix(".json"))["digests"] if path.with_suffix(".json").exists() else []
    record = Checkpoint(
        **blueprint,
        name=blueprint["variant"],
        input_shape=list(model.input_shape[1:]),
        class_names=class_names_of(model) or [],
        sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
        digests=list(dict.fromkeys([*earlier, weights_digest(model)])),
        parameters=model.count_params(),
        macs=count_macs(model),
        dataset=dataset,
        test_accuracy=report["accuracy"],
        calibration_error=round(report["calibration_error"], 4),
        command=" && ".join(commands),
        recipe=recipe,
        seed=recipe["seed"],
        temperature=result["temperature"],
        training_flops=sum(read_json(stage / "result.json")["training_flops"] for stage in runs),
        hardware=result["hardware"],
    )
    write_json(path.with_suffix(".json"), dataclasses.asdict(record))
    PAGE.write_text(TABLE.sub(table(), PAGE.read_text()))
    return record


if __name__ == "__main__":
    published = publish([Path(run) for run in sys.argv[1:]])
    print(f"{published.id}: test error {1 - published.test_accuracy:.2%}, ECE {published.calibration_error:.2%}")
