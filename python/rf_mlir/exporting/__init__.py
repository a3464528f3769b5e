"""The command `rf-export`. Only a real export loads RETURNN and PyTorch."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from .errors import ExportError
from .request import Request

_WITH_TRACEBACKS = 5


def main(arguments: Sequence[str] | None = None) -> int:
    """Gives the exit status."""
    request = Request(**vars(_parser().parse_intermixed_args(arguments)))
    try:
        request.check_paths()
        from .steps import export

        export(request)
    except (ExportError, OSError) as error:
        if request.verbosity >= _WITH_TRACEBACKS:
            traceback.print_exception(error)
        print(f"rf-export: error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:  # Those of the config have become an ExportError.
        print(f"rf-export: error: {error}; install rf-mlir[export]", file=sys.stderr)
        return 1
    return 0


class _ShowVersion(argparse.Action):
    """Loads the compiler only when it is asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from .. import _core

        print(parser.prog, _core.VERSION)
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rf-export",
        usage="%(prog)s CONFIG [CHECKPOINT] OUT.mlir [OPTIONS]",
        description="Exports the model of a RETURNN config for rf-translate.",
    )
    add = parser.add_argument
    add(
        "config",
        metavar="CONFIG",
        type=Path,
        help="defines get_model, forward_step, extern_data and model_outputs",
    )
    add(
        "checkpoint",
        metavar="CHECKPOINT",
        type=Path,
        nargs="?",
        help="a .pt or .safetensors file; without one, no weights are made or written",
    )
    add("out", metavar="OUT.mlir", type=Path, help="the weights go to OUT.safetensors")
    add(
        "--verbosity",
        metavar="N",
        type=int,
        choices=range(6),
        default=4,
        help="from 0, only errors, to 5, with tracebacks (default: 4)",
    )
    add("--device", default="cpu", help="the config's key device (default: cpu)")
    add(
        "--precision",
        choices=["f32", "bf16", "int8"],
        default="f32",
        help="of the matrix products and their weights (default: f32)",
    )
    for kind in ("input", "output"):
        add(
            f"--{kind}_names",
            metavar="A,B",
            type=lambda names: names.split(",") if names else None,
            help=f"fail unless these are the {kind}s",
        )
    add(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version",
    )
    return parser
