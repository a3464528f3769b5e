"""The gradients of random programs agree with finite differences.

Usage: random_derivatives.py FOLDER FIRST_SEED END_SEED. FOLDER keeps the programs that fail. Those
of odd seeds compute in f32, and the others in f64. Each runs on the interpreter and one other.
"""
# RUN: %python %s %t 0 8

import shutil
import sys
from pathlib import Path

from finite_differences import GradientCheck
from random_gradients import RandomGradients
from targets import TARGETS, RunError

IN_TURN = ["compiled", "core", "reversed emulator"]


def check(seed: int, folder: Path) -> list[str] | None:
    """Gives the faults, or None if the program has no gradient to check."""
    program = RandomGradients(seed, "f32" if seed % 2 else "f64")
    gradients = GradientCheck(program.text, folder, jointly=True)
    if not gradients.groups:
        return None
    try:
        case = gradients.differences(program.inputs)
    except RunError:
        return None
    names = ["interpreter", IN_TURN[seed % len(IN_TURN)]]
    return list(gradients.faults([case], {name: TARGETS[name] for name in names}))


def main(root: Path, seeds: range) -> None:
    failures = agreements = 0
    for seed in seeds:
        folder = root / str(seed)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            faults = check(seed, folder)
        except AssertionError as crash:
            faults = [str(crash)]
        agreements += faults == []
        if faults:
            failures += 1
            print(*(f"seed {seed}: {fault}" for fault in faults), sep="\n", flush=True)
        else:
            shutil.rmtree(folder)
    print(f"{len(seeds)} programs: {failures} failed, {agreements} agreed")
    sys.exit(failures > 0 or agreements < len(seeds) // 2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3])))
