"""`review` beside `predict` as whole commands, and how many labels that were changed at random it finds.

python benchmarks/review.py MODEL FOLDER [CHANGED.json]

The last is a list of the files whose labels were changed before MODEL was trained on FOLDER.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from command_line import measure

model, data, *changed = (str(Path(argument).resolve()) for argument in sys.argv[1:])
cli = ("-m", "keras_nin_cli")
measure("the first use, which converts the model", *cli, "predict", "--model", model, "--sample")
measure("predict", *cli, "predict", "--model", model, data)
with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "review.html")
    measure("review", *cli, "review", "--model", model, "--data", data, "--out", page)
    print(f"  the page has {page.stat().st_size / 1e6:.1f} MB")
for path in changed:
    wrong = set(json.loads(Path(path).read_bytes()))
    lines = subprocess.check_output([sys.executable, *cli, "review", "--model", model, "--data", data, "--json"])
    suspects = [x["file"] for x in map(json.loads, lines.splitlines()) if x["finding"] == "label"]
    found = wrong.intersection(suspects[: 2 * len(wrong)])
    print(f"  {len(found)} of {len(wrong)} changed labels are among the first suspects, of {len(suspects)} in all")
