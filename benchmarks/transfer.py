"""Default `finetune` beside what a user would do instead: an ImageNet ResNet-18 in PyTorch, for ten epochs.

python benchmarks/transfer.py FOLDER

Both are whole commands in float32, from the files to the test accuracy. The rival needs `pip install torch`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(title: str, *arguments: object) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    print(f"  {title:20} {json.loads(done.stdout)['accuracy']:.1%} in {seconds:.0f} s", flush=True)
    return seconds


if __name__ == "__main__":
    [data] = sys.argv[1:]
    with tempfile.TemporaryDirectory() as out:
        command = ["finetune", "--data", data, "--out", out, "--precision", "float32", "--json"]
        ours = measure("keras-nin finetune", "-m", "keras_nin_cli", *command)
    theirs = measure("ResNet-18", Path(__file__).with_name("resnet_rival.py"), data)
    print(f"  time ratio {ours / theirs:.2f}")
