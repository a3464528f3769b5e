"""The files of each format version still give their results. Never edit those in v1.

NAME.results.npz has the keys ENTRY/OUTPUT. Those of encoder.mlir are from RETURNN on PyTorch, and
those of ops.mlir from the interpreter of the release that wrote it.
"""
# RUN: %python %s

import tempfile
from pathlib import Path

import numpy as np

from targets import TARGETS, call, mismatch, run


def check(program: Path, scratch: Path) -> None:
    expected = np.load(program.with_suffix(".results.npz"))
    inputs = [program.with_suffix(".inputs.npz"), "--weights", program.with_suffix(".safetensors")]
    entries = {key.partition("/")[0] for key in expected}
    assert len(entries) == call("rf-opt", program).count("func.func")
    # Every op is compiled by other tests.
    names = ["interpreter"] if program.stem == "ops" else ["interpreter", "compiled"]
    for entry in entries:
        for name in names:
            results = run(TARGETS[name](program, entry, scratch), inputs, scratch)
            for key in (key for key in expected if key.startswith(f"{entry}/")):
                fault = mismatch(results[key.partition("/")[2]], expected[key], 1e-4, 1e-5)
                assert not fault, f"{program}: {key} {fault}"


if __name__ == "__main__":
    programs = list(Path(__file__).parent.glob("v*/*.mlir"))
    assert programs
    with tempfile.TemporaryDirectory() as folder:
        for program in programs:
            check(program, Path(folder))
