"""Runs a command, and turns a user's mistake into one line."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from keras_nin_cli.arguments import make_parser
from keras_nin_cli.output import complain
from keras_nin_cli.quiet import import_keras_nin

LIGHT_COMMANDS = ("list", "predict", "explain", "evaluate", "review")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = make_parser().parse_args(argv, argparse.Namespace(argv=list(argv)))
    try:
        with warnings.catch_warnings():
            # These are advice to programmers.
            warnings.filterwarnings("ignore", module=r"(keras|tensorflow|PIL|matplotlib|ai_edge_litert)")
            return _run(arguments)
    except BrokenPipeError:  # As in `keras-nin predict ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except (ValueError, OSError, ArithmeticError, ImportError) as error:
        complain(" ".join(str(error).split()))
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command in LIGHT_COMMANDS:
        from keras_nin_cli import light_commands

        return int(getattr(light_commands, f"run_{arguments.command}")(arguments) or 0)
    import_keras_nin()
    from keras_nin_cli import keras_commands

    return int(getattr(keras_commands, f"run_{arguments.command}")(arguments) or 0)
