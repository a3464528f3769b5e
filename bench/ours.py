"""The ways to run compiled code: from Python, as an executable, and as a C library."""

import dataclasses
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rf_mlir
from batches import Raw
from c_api import Library
from definition import Workload
from engine import THREADS, Engine, time_calls
from peers import run_eagerly, run_with_steps, use_torch

TRANSLATE = Path(__file__).resolve().parents[1] / "build" / "bin" / "rf-translate"


def from_python(workload: Workload) -> Engine:
    """`rf_mlir.compile`, called with NumPy arrays. The compile time includes the trace."""
    extern_data, model, step = workload.build_for_compiler()
    start = time.perf_counter()
    function = rf_mlir.compile(
        step, model=model, extern_data=extern_data, threads=THREADS, precision=workload.precision
    )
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


def jitted_steps(workload: Workload) -> Engine:
    """`rf_mlir.jit` in eager RETURNN: on a forward pass in autograd, or on the step of a search."""
    use_torch()
    jit = rf_mlir.jit(precision=workload.precision)
    if not workload.is_training:
        return Engine(run_with_steps(workload, jit))
    run, tiny = run_eagerly(workload, jit), workload.inputs("tiny")
    start = time.perf_counter()
    run(tiny)
    return Engine(run, None, time.perf_counter() - start)


def in_f32(workload: Workload) -> Engine:
    """What a lower precision is compared with."""
    create = jitted_steps if workload.is_training else from_python
    return create(dataclasses.replace(workload, precision="f32"))


def _call(*command: str | Path) -> str:
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}: {done.stderr}")
    return done.stderr


def translate(program: Path, artifact: Path, *options: str) -> None:
    _call(TRANSLATE, program, *options, "-o", artifact)


def _compile(workload: Workload, emit: str) -> tuple[Path, float]:
    """The artifact, in the working folder, and the time to make it."""
    program, artifact = Path.cwd() / "program.mlir", Path.cwd() / "program"
    start = time.perf_counter()
    workload.export(program)
    translate(program, artifact, f"--emit={emit}")
    return artifact, time.perf_counter() - start


def executable(workload: Workload) -> Engine:
    """`--emit=exe`, which times itself, without its start and its files."""
    program, compile_seconds = _compile(workload, "exe")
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


def library(workload: Workload) -> Engine:
    """`--emit=shared`, of which `rf_run` is timed."""
    path, compile_seconds = _compile(workload, "shared")
    c = Library(path, THREADS, path.with_suffix(".safetensors"))
    # The C interface does not list the outputs.
    use_torch()
    output_keys = list(run_eagerly(workload)(workload.inputs("tiny")))

    def run(raw_in: Raw) -> Raw:
        c.set_inputs(raw_in)
        c.run()
        return {key: c.output(key).to_numpy() for key in output_keys}

    def timer(raw_in: Raw, seconds: float) -> list[float]:
        c.set_inputs(raw_in)
        return time_calls(c.run, seconds)

    return Engine(run, timer, compile_seconds)


OURS: dict[str, Callable[[Workload], Engine]] = {
    "rf_mlir": from_python,
    "rf_mlir_torch": from_torch,
    "rf_mlir_jit": jitted_steps,
    "executable": executable,
    "library": library,
    "rf_mlir_f32": in_f32,
}
