"""Checks of arguments, whose errors state the rule and then what was received."""

import importlib
import numbers
from collections.abc import Collection, Sequence
from types import ModuleType


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise ValueError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number, at least {least}. Received: {name}={value!r}")


def check_rate(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise ValueError(f"`{name}` must be at least 0 and below 1. Received: {name}={value!r}")


def checked_names(class_names: Sequence[str], classes: int) -> list[str]:
    names = [str(name) for name in class_names]
    if isinstance(class_names, str) or len(names) != classes:
        raise ValueError(f"`class_names` must be a list of {classes} names, one a class. Received: {class_names!r}")
    return names


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}. Install keras_nin with its [{extra}] extra.") from None


def printable(text: object) -> str:
    """File and class names come from users, and must not move the cursor or break a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def spreadsheet_cell(value: object) -> object:
    """A spreadsheet would run a text that begins like a formula, so that gets an apostrophe."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
