"""Keeps the LiteRT conversions of `.keras` files. Whatever goes wrong here only means converting again."""

import contextlib
import hashlib
import os
from pathlib import Path

from keras_nin_lite.files import atomic
from keras_nin_lite.version import __version__

MOST_BYTES = 500_000_000
SUFFIX = ".conversion"


def cache_key(model_file: Path) -> str:
    """A digest of the weights and the architecture, and of the release that converts them."""
    with model_file.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(__version__.encode())).hexdigest()


def _folder() -> Path:
    import platformdirs

    return Path(os.environ.get("KERAS_NIN_CACHE") or platformdirs.user_cache_dir("keras_nin"))


def _seal(key: str, content: bytes) -> bytes:
    """Ties an entry to its key, so that neither damage nor a renamed entry passes."""
    return hashlib.sha256(key.encode() + content).digest()


def read_cached(key: str) -> bytes | None:
    try:
        entry = (_folder() / f"{key}{SUFFIX}").read_bytes()
    except OSError:
        return None
    content = entry[32:]
    return content if entry[:32] == _seal(key, content) else None


def write_cached(key: str, content: bytes) -> None:
    folder = _folder()
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)  # The models are their owner's alone.
        with atomic(folder / f"{key}{SUFFIX}") as partial:
            partial.write_bytes(_seal(key, content) + content)
        total = 0
        for entry in sorted(folder.glob(f"*{SUFFIX}"), key=os.path.getmtime, reverse=True):
            total += entry.stat().st_size
            if total > MOST_BYTES:
                entry.unlink()
