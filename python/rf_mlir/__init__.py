"""Compiles RETURNN frontend programs to native code.

Importing this package loads neither RETURNN nor the compiler: the first trace does.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from .errors import CompileError, CompilerWarning, DeviceError, InputError, UnsupportedError

if TYPE_CHECKING:
    from returnn.frontend import Module
    from returnn.tensor import TensorDict

    from ._core import Function

__all__ = [
    "CompileError",
    "CompilerWarning",
    "DeviceError",
    "InputError",
    "UnsupportedError",
    "compile",
    "export",
]

_TARGETS = ("cpu", "cuda", "cuda-emulator", "interpreter")
_PRECISIONS = ("f32", "tf32")


def compile(
    forward_step: Callable[..., object],
    *,
    model: Module | None = None,
    extern_data: TensorDict,
    target: str = "cpu",
    threads: int | None = None,
    precision: str = "f32",
) -> Function:
    """Compiles `forward_step(model=, extern_data=)` to a function from raw dict to raw dict.

    One compilation serves every batch size and length, with the parameters' present values.
    `target` is "cpu" or "cuda"; "cuda-emulator" and "interpreter" are slow, and for tests. Without
    `threads`, a call uses OMP_NUM_THREADS or all cores. With the `precision` "f32", every op keeps
    its dtype; "tf32" lets a GPU round the operands of matrix products.
    """
    from ._core import MAX_THREADS, Precision, Target
    from .tracer import trace

    _check_choice("target", target, _TARGETS)
    _check_choice("precision", precision, _PRECISIONS)
    if precision == "tf32" and not target.startswith("cuda"):
        raise ValueError(f"the precision 'tf32' needs an NVIDIA GPU, but the target is {target!r}")
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise ValueError(f"threads must be an integer from 1 to {MAX_THREADS}, not {threads!r}")
    source = trace(forward_step, model, extern_data)
    if target == "interpreter":
        return source.interpret()
    device = Target[target.upper().replace("-", "_")]
    return source.compile(device, threads or 0, Precision[precision.upper()])


def export(
    forward_step: Callable[..., object],
    *,
    model: Module | None = None,
    extern_data: TensorDict,
    path: str | os.PathLike[str],
) -> None:
    """Writes `forward_step(model=, extern_data=)` in the rf dialect to `path`, as in "m.mlir".

    If the program has weights, their present values go to "m.safetensors". After an error, both
    files are as they were.
    """
    from .tracer import trace

    path = os.fspath(path)
    trace(forward_step, model, extern_data).save(path)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}; the known ones are {', '.join(choices)}")
