"""Compiles RETURNN frontend programs to native code.

Importing this package loads neither RETURNN nor the compiler: the first trace does.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ParamSpec, TypeVar, overload

from .errors import CompileError, CompilerWarning, DeviceError, InputError, UnsupportedError
from .library import Library, load
from .profiling import profile

if TYPE_CHECKING:
    from returnn.frontend import Module
    from returnn.tensor import TensorDict

    from ._core import Function
    from .jitted import JitFunction

__all__ = [
    "CompileError",
    "CompilerWarning",
    "DeviceError",
    "InputError",
    "Library",
    "UnsupportedError",
    "compile",
    "export",
    "jit",
    "load",
    "profile",
]

P = ParamSpec("P")
R = TypeVar("R")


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
    its dtype; "bf16", "int8" and on a GPU "tf32" round the operands of matrix products.
    """
    from .options import Options
    from .tracer import trace

    options = Options(target, threads, precision)
    return options.compile(trace(forward_step, model, extern_data), target)


@overload
def jit(
    function: Callable[P, R],
    /,
    *,
    target: str | None = None,
    threads: int | None = None,
    precision: str = "f32",
) -> JitFunction[P, R]: ...
@overload
def jit(
    *, target: str | None = None, threads: int | None = None, precision: str = "f32"
) -> Callable[[Callable[P, R]], JitFunction[P, R]]: ...
def jit(
    function: Callable[..., object] | None = None,
    /,
    *,
    target: str | None = None,
    threads: int | None = None,
    precision: str = "f32",
) -> object:
    """Makes a function of RF tensors, dims, modules and nested state run as compiled code.

    The first call compiles, for every batch size and length. Each call reads and writes the live
    parameters. The options are those of `compile`, but the target follows the tensors' device by
    default. Without `function`, the result is a decorator.
    """
    from .jitted import JitFunction
    from .options import Options

    options = Options(target, threads, precision)
    if function is None:
        return functools.partial(JitFunction, options=options)
    return JitFunction(function, options)


def export(
    forward_step: Callable[..., object] | Mapping[str, Callable[..., object]],
    *,
    model: Module | None = None,
    extern_data: TensorDict | Mapping[str, TensorDict],
    path: str | os.PathLike[str],
    precision: str = "f32",
) -> None:
    """Writes `forward_step(model=, extern_data=)` in the rf dialect to `path`, as in "m.mlir".

    If the program has weights, their present values go to "m.safetensors". After an error, both
    files are as they were. A dict of steps gives an entry point for each key; `extern_data` then
    serves them all, or is a dict with the same keys. The program records its `precision`, and the
    weights are stored in that.
    """
    from .options import check_precision, with_precision
    from .tracer.entries import entries_of, trace_entries
    from .tracer.recording import parse

    path = os.fspath(path)
    check_precision(precision)
    source = parse(trace_entries(entries_of(forward_step, extern_data), model))
    with_precision(source, precision, shrinks=True).save(path)
