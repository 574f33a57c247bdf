"""Each part imports only from those before it, and no files import each other in a circle."""

import ast
import graphlib

from conftest import ROOT

PARTS = ["keras_nin_weights", "keras_nin_lite"]
PARTS += [f"keras_nin.{x}" for x in ("layers", "preprocessing", "graph", "data", "models", "serving", "inference")]
PARTS += ["keras_nin.training", "keras_nin.transfer", "keras_nin.tuning", "keras_nin", "keras_nin_cli"]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("keras_nin*/**/*.py")
}


def imports(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                name if (name := f"{node.module}.{alias.name}") in FILES else node.module for alias in node.names
            )


def rank(module):
    return next(index for index, part in enumerate(PARTS) if f"{module}.".startswith(f"{part}."))


def test_parts_import_in_order():
    ours = [(module, name) for module in FILES for name in imports(module) if name.startswith("keras_nin")]
    assert len(ours) > 300 and [pair for pair in ours if rank(pair[1]) > rank(pair[0])] == []


def test_there_is_no_circle():
    graphlib.TopologicalSorter({module: set(imports(module)) & set(FILES) for module in FILES}).prepare()


def test_the_light_package_names_no_heavy_library():
    found = {name.partition(".")[0] for module in FILES if rank(module) == 1 for name in imports(module)}
    assert "numpy" in found and not found & {"keras", "tensorflow", "tensorflow_datasets", "jax"}


def test_the_build_lists_every_package():
    listed = (ROOT / "setup.cfg").read_text().split()
    assert [module for module, path in FILES.items() if path.stem == "__init__" and module not in listed] == []
