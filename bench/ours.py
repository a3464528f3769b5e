"""The ways to run compiled code: from Python, as an executable, and as a C library."""

import ctypes
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rf_mlir
from batches import Array, Raw
from engine import THREADS, Engine, time_calls
from workloads import Workload

TRANSLATE = Path(__file__).resolve().parents[1] / "build" / "bin" / "rf-translate"


def from_python(workload: Workload) -> Engine:
    """`rf_mlir.compile`, called with NumPy arrays. The compile time includes the trace."""
    extern_data, model, step = workload.build()
    start = time.perf_counter()
    function = rf_mlir.compile(step, model=model, extern_data=extern_data, threads=THREADS)
    return Engine(function, None, time.perf_counter() - start, lambda: function.workspace_bytes)


def from_torch(workload: Workload) -> Engine:
    """The same, called with PyTorch tensors."""
    import torch

    torch.set_num_threads(THREADS)
    function = from_python(workload).run

    def tensors(raw: Raw) -> dict[str, Any]:
        return {key: torch.from_numpy(value) for key, value in raw.items()}

    def timer(raw_in: Raw, seconds: float) -> list[float]:
        inputs = tensors(raw_in)
        return time_calls(lambda: function(inputs), seconds)

    return Engine(lambda raw: {k: np.asarray(v) for k, v in function(tensors(raw)).items()}, timer)


def _call(*command: str | Path) -> str:
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}: {done.stderr}")
    return done.stderr


def _translate(workload: Workload, emit: str) -> tuple[Path, float]:
    """The artifact, in the working folder, and the time to make it."""
    folder = Path.cwd()
    extern_data, model, step = workload.build()
    start = time.perf_counter()
    rf_mlir.export(step, model=model, extern_data=extern_data, path=folder / "program.mlir")
    _call(TRANSLATE, folder / "program.mlir", f"--emit={emit}", "-o", folder / "program")
    return folder / "program", time.perf_counter() - start


def executable(workload: Workload) -> Engine:
    """`--emit=exe`, which times itself, without its start and its files."""
    program, compile_seconds = _translate(workload, "exe")
    inputs, outputs = program.with_name("in.npz"), program.with_name("out.npz")
    command = program, inputs, "-o", outputs, "--threads", str(THREADS)

    def run(raw_in: Raw) -> Raw:
        np.savez(inputs, allow_pickle=False, **raw_in)
        _call(*command)
        return dict(np.load(outputs))

    def median(calls: int) -> float:
        return float(re.findall(r"(\S+) ms", _call(*command, "--time", str(calls)))[0])

    def timer(raw_in: Raw, seconds: float) -> list[float]:
        np.savez(inputs, allow_pickle=False, **raw_in)
        return [median(round(1e3 * seconds / median(5)) + 1)]

    return Engine(run, timer, compile_seconds)


class _CArray(ctypes.Structure):
    """`rf_array` of rf_model.h."""

    _fields_ = (
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


def library(workload: Workload) -> Engine:
    """`--emit=shared`, of which `rf_run` is timed."""
    path, compile_seconds = _translate(workload, "shared")
    c = ctypes.CDLL(str(path))
    c.rf_create_context.restype, c.rf_last_error.restype = ctypes.c_void_p, ctypes.c_char_p
    context = ctypes.c_void_p(c.rf_create_context(None, THREADS))
    # The C interface does not list the outputs.
    extern_data, model, step = workload.build()
    reference = rf_mlir.compile(step, model=model, extern_data=extern_data, target="interpreter")
    output_keys = list(reference(workload.inputs("tiny")))

    def checked(function: Callable[..., int], *arguments: object) -> None:
        if function(context, *arguments) != 0:
            raise RuntimeError(c.rf_last_error().decode())

    def set_inputs(raw_in: Raw) -> None:
        for key, value in raw_in.items():
            shape = (ctypes.c_int64 * value.ndim)(*value.shape)
            array = _CArray(value.dtype.name.encode(), value.ndim, shape, value.ctypes.data)
            checked(c.rf_set_input, key.encode(), ctypes.byref(array))

    def get_output(key: str) -> Array:
        array = _CArray()
        checked(c.rf_get_output, key.encode(), ctypes.byref(array))
        result = np.empty(array.shape[: array.rank], array.dtype.decode())
        ctypes.memmove(result.ctypes.data, array.data, result.nbytes)
        return result

    def run(raw_in: Raw) -> Raw:
        set_inputs(raw_in)
        checked(c.rf_run)
        return {key: get_output(key) for key in output_keys}

    def timer(raw_in: Raw, seconds: float) -> list[float]:
        set_inputs(raw_in)
        return time_calls(lambda: checked(c.rf_run), seconds)

    return Engine(run, timer, compile_seconds)


OURS: dict[str, Callable[[Workload], Engine]] = {
    "rf_mlir": from_python,
    "rf_mlir_torch": from_torch,
    "executable": executable,
    "library": library,
}
