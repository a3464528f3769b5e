"""Random programs give the same results after each pass and on every target.

Usage: random_programs.py FOLDER FIRST_SEED END_SEED. FOLDER keeps the programs that fail. Those of
negative seeds have loops.
"""
# RUN: %python %s %t 0 16

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from random_loops import RandomLoops
from random_program import RandomProgram
from targets import TARGETS, Arrays, RunError, Target, compiled, interpreter, mismatch, run

PASSES = [
    "canonicalize-dims",
    "normalize-loops",
    "append-in-place",
    "expand-derived-dims",
    "expand-views",
    "insert-checks",
]
VARIANTS = {name: interpreter(f"--rf-{name}") for name in PASSES}
VARIANTS["resolve-padding"] = interpreter(
    "--rf-normalize-loops", "--rf-expand-views", "--rf-resolve-padding"
)
# Narrower vectors than the host's, if it has AVX-512.
if "avx512f" in Path("/proc/cpuinfo").read_text():
    VARIANTS["avx2"] = compiled("--cpu=avx2")


def outcome(target: Target, folder: Path) -> Arrays | RunError:
    weights = [f"--weights={path}" for path in folder.glob("weights.safetensors")]
    try:
        return run(
            target(folder / "main.mlir", "main", folder), [folder / "in.npz", *weights], folder
        )
    except RunError as error:
        return error


def differences(actual, expected, tolerances: dict[str, float]) -> Iterator[str]:
    if isinstance(actual, RunError) or isinstance(expected, RunError):
        if type(actual) is not type(expected):
            yield str(actual) if isinstance(actual, RunError) else f"misses the {expected}"
        return
    for key, values in expected.items():
        tolerance = tolerances.get(key, 0)
        scale = np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=4)
        if fault := mismatch(actual[key], values, tolerance, tolerance * scale):
            yield f"{key} {fault}"


def check(seed: int, folder: Path) -> tuple[list[str], bool]:
    """Gives the faults, and whether the program ran without a run-time error."""
    program = (RandomLoops if seed < 0 else RandomProgram)(seed % 2**32)
    (folder / "main.mlir").write_text(program.text)
    np.savez(folder / "in.npz", **program.inputs)
    if program.weights:
        save_file(program.weights, folder / "weights.safetensors")
    (_, reference), *others = TARGETS.items()
    expected = outcome(reference, folder)
    for name, target in [*VARIANTS.items(), *others]:
        try:
            faults = list(differences(outcome(target, folder), expected, program.tolerances))
        except AssertionError as crash:
            if "that changes lengths keeps no padding" in str(crash):
                return [], False
            faults = [str(crash)]
        if faults:
            return [f"seed {seed}, {name}: {fault}" for fault in faults], False
    return [], not isinstance(expected, RunError)


def main(root: Path, seeds: range) -> None:
    failures = completed = 0
    for seed in seeds:
        folder = root / str(seed)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        faults, has_results = check(seed, folder)
        completed += has_results
        if faults:
            failures += 1
            print(*faults, sep="\n", flush=True)
        else:
            shutil.rmtree(folder)
    print(f"{len(seeds)} programs: {failures} failed, {completed} gave equal results")
    # Agreeing on errors alone would prove little.
    sys.exit(failures > 0 or completed < len(seeds) * 2 // 3)


if __name__ == "__main__":
    main(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3])))
