"""The ways to run an rf program. Every execution test runs on all of `TARGETS`."""

import hashlib
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors

Arrays = dict[str, np.ndarray]
# Prepares a function of a file in a scratch folder, and gives the command that runs it.
Target = Callable[[Path, str, Path], list[str]]

ARCHS = ("sm_80", "sm_90")
NUMPY_DTYPES = {
    "i1": np.bool_,
    "ui8": np.uint8,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": np.float32,  # NumPy lacks it.
    "f32": np.float32,
    "f64": np.float64,
}


class RunError(Exception):
    """A program refused its input with this message."""


def call(*command: str | Path) -> str:
    """Gives the output of a tool that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        start = max(done.stderr.find("error:") - 200, 0)  # Remarks may come before it.
        message = done.stderr[start:][:3000]
        raise AssertionError(f"{words} ended with status {done.returncode}:\n{message}")
    return done.stdout


def interpreter(*passes: str) -> Target:
    """The interpreter, on what the given rf-opt passes leave."""

    def prepare(program: Path, entry: str, scratch: Path) -> list[str]:
        if passes:
            lowered = scratch / f"{program.stem}{''.join(passes)}.mlir"
            if not lowered.exists():
                call("rf-opt", program, *passes, "--mlir-print-debuginfo", "-o", lowered)
            program = lowered
        return ["rf-run", str(program), f"--entry={entry}"]

    return prepare


def compiled(*options: str) -> Target:
    """An executable from rf-translate with the given options."""

    def prepare(program: Path, entry: str, scratch: Path) -> list[str]:
        executable = scratch / "executable"
        call("rf-translate", program, f"--entry={entry}", "--emit=exe", *options, "-o", executable)
        return [str(executable)]

    return prepare


def assemble(program: Path, entry: str, scratch: Path, archs: Sequence[str] = ARCHS) -> None:
    """Has ptxas check the kernels for each GPU: it must resolve all symbols and spill nothing."""
    ptx, cubin = scratch / "kernels.ptx", scratch / "kernels.cubin"
    for arch in archs:
        options = f"--entry={entry}", "--target=cuda", f"--arch={arch}", "--emit=ptx"
        call("rf-translate", program, *options, "-o", ptx)
        assert ".extern .func" not in ptx.read_text(), f"{program} leaves a function unresolved"
        strict = "--warn-on-spills", "--warning-as-error"
        call("ptxas", f"--gpu-name={arch}", *strict, ptx, "-o", cubin)


def emulated(order: str) -> Target:
    """The GPU's kernels on the emulator, which runs threads `forward` or `reversed`."""

    def prepare(program: Path, entry: str, scratch: Path) -> list[str]:
        digest = hashlib.sha256(f"{entry} {program} {program.read_text()}".encode()).digest()
        if order == "forward" and "CUDA_HOME" in os.environ:
            assemble(program, entry, scratch, [ARCHS[(len(entry) + program.stat().st_size) % 2]])
        # Both orders run one executable.
        executable = scratch / f"emulated-{digest.hex()}"
        if not executable.exists():
            Path(*compiled("--target=cuda-emulator")(program, entry, scratch)).rename(executable)
        return ["env", f"RF_EMULATOR_ORDER={order}", str(executable)]

    return prepare


# The first is the reference.
TARGETS = {
    "interpreter": interpreter(),
    "core": interpreter("--rf-to-core"),
    "compiled": compiled(),
    "emulator": emulated("forward"),
    "reversed emulator": emulated("reversed"),
}


def _decode(entry: dict) -> np.ndarray:
    name = entry["dtype"].lower()
    if name == "bf16":
        flat = (np.frombuffer(entry["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        flat = np.frombuffer(
            entry["data"], NUMPY_DTYPES[{"bool": "i1", "u8": "ui8"}.get(name, name)]
        )
    return flat.reshape(entry["shape"])


def run(command: Sequence[str], inputs: Sequence[str | Path], scratch: Path) -> Arrays:
    """Gives the results of a prepared command, or raises a RunError."""
    path = scratch / "results.safetensors"
    done = subprocess.run(
        [*command, *inputs, "-o", path], capture_output=True, text=True, check=False
    )
    if done.returncode == 1 and done.stderr.startswith("error: "):
        raise RunError(done.stderr.strip())
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return {name: _decode(entry) for name, entry in safetensors.deserialize(path.read_bytes())}


def mismatch(actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float = 0) -> str | None:
    """Says how two arrays differ, if they do. Integers must be equal."""
    if actual.shape != expected.shape:
        return f"has the shape {actual.shape} instead of {expected.shape}"
    if actual.dtype.kind == "f":
        with np.errstate(all="ignore"):
            wide = actual.astype(np.float64), expected.astype(np.float64)
            same = np.isclose(*wide, rtol=rtol, atol=atol, equal_nan=True)
    else:
        same = actual == expected
    if np.all(same):
        return None
    first = tuple(np.argwhere(~np.asarray(same))[0].tolist())
    return f"is {actual[first]} instead of {expected[first]} at {list(first)}"
