"""How class names are written on a picture, in whatever script they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_nin_lite.checks import printable


@dataclass(frozen=True)
class Captions:
    """A `text` for each name that `font` can draw. A name that no font has becomes a number, which `key` explains."""

    font: Path
    texts: list[str]
    key: dict[str, str]


def captions_for(names: Sequence[str]) -> Captions:
    import matplotlib  # Its font has the accents that Pillow's lacks. Slow to import, and prediction does not need it.

    texts = [printable(name) for name in names]
    needed = set("".join(texts) + "#0123456789%")
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    missing = _missing(font, needed)
    for candidate in system_fonts() if missing else ():
        lacking = _missing(candidate, needed)
        if len(lacking) < len(missing) and not any(char.isascii() for char in lacking):
            font = candidate
            missing = lacking
        if not missing:
            break
    texts = [f"#{number}" if missing & set(text) else text for number, text in enumerate(texts, 1)]
    key = {text: name for text, name in zip(texts, names, strict=True) if text != printable(name)}
    return Captions(font, texts, key)


def system_fonts() -> list[Path]:
    """Regular weights first. A "last resort" font claims every character, and draws each as a box."""
    from matplotlib import font_manager

    fonts = [Path(font) for font in font_manager.findSystemFonts() if "lastresort" not in font.lower()]
    return sorted(fonts, key=lambda font: ("regular" not in font.name.lower(), font))


def _missing(font: Path, needed: set[str]) -> set[str]:
    from matplotlib.ft2font import FT2Font

    try:
        face = FT2Font(str(font))
    except (OSError, RuntimeError):
        return needed
    return {char for char in needed if not face.scalable or not face.get_char_index(ord(char))}
