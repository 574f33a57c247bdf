"""Whole commands: wall time and peak memory, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

SAMPLE = Path(__file__).resolve().parent.parent / "keras_nin_lite/pictures/cat.jpg"
# What a user would write with stock Keras, on the same network.
STOCK = """
import sys, keras
from peers import stock_nin
pictures = keras.utils.image_dataset_from_directory(sys.argv[1], labels=None, image_size=(32, 32), shuffle=False)
stock_nin().predict(pictures, verbose=0)
"""


def measure(title: str, *arguments: object) -> None:
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=Path(__file__).parent)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    print(f"  {title:52} {time.perf_counter() - start:7.2f} s {usage.ru_maxrss / 1024:7.0f} MB", flush=True)


def pictures(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """Copies of one photograph, with grain so that a large one is as big as a camera's."""
    (folder / "cat").mkdir(parents=True)
    photo = np.asarray(Image.open(SAMPLE).resize(size), "int16")
    grain = np.random.default_rng(0).integers(-10, 10, (*photo.shape[:2], 1), "int16")
    Image.fromarray((photo + grain).clip(0, 255).astype("uint8")).save(folder / "cat/0.jpg", quality=90)
    for index in range(1, count):
        (folder / f"cat/{index}.jpg").hardlink_to(folder / "cat/0.jpg")
    return folder


def saved(folder: str) -> Path:
    """A model's file, and an empty cache for its conversion."""
    os.environ["KERAS_NIN_CACHE"] = str(Path(folder, "cache"))
    path = Path(folder, "model.keras")
    code = "import sys, keras_nin; keras_nin.NIN().save(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, path], check=True, capture_output=True)
    return path


def commands() -> None:
    cli = ("-m", "keras_nin_cli")
    print("\nCommands")
    measure("--help", *cli, "--help")
    measure("import keras", "-c", "import keras")
    measure("list", *cli, "list")
    measure("predict --sample", *cli, "predict", "--sample")
    with tempfile.TemporaryDirectory() as root:
        few = pictures(Path(root, "few"), 1000, (64, 64))
        measure("predict, 1,000 small files", *cli, "predict", few)
        measure("evaluate, 1,000 small files", *cli, "evaluate", "--data", few)
        measure("predict --sample, a .keras file's first use", *cli, "predict", "--sample", "--model", saved(root))
        measure("the same again", *cli, "predict", "--sample", "--model", Path(root, "model.keras"))
        measure("explain --sample", *cli, "explain", "--sample", "--out", Path(root, "explained"))
        for title, count, size in (("10,000 small files", 10_000, (64, 64)), ("200 of 12 MP", 200, (4000, 3000))):
            folder = pictures(Path(root, title), count, size)
            measure(f"stock Keras, {title}", "-c", STOCK, folder)
            for model in ("nin", "fastnin"):
                measure(f"predict --model {model}, {title}", *cli, "predict", "--model", model, folder)
