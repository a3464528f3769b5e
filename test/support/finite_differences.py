"""Checks the gradients of a function on every target against central differences.

The differences come from the interpreter, on the function itself in `f64`. Each takes two runs, as
it moves all float inputs at once in a random direction; a wrong element shows in all but a
vanishing share of the directions. So one function with many results is cheap:

    check_gradients(text, [inputs, other_inputs])

Seeds are random, NaN in their padding, and 0 where a result is not finite. An input should have NaN
in its padding, unless an unmasked op reads that.
"""

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from gradient_text import Forward, Value, with_floats
from targets import NUMPY_DTYPES, TARGETS, Arrays, RunError, Target, interpreter, mismatch, run

STEP = 1e-6
DIRECTIONS = 2
TOLERANCES = {"bf16": 6e-2, "f16": 1e-2, "f32": 2e-4, "f64": 1e-6}


def run_on(command: Sequence[str], forward: Forward, inputs: Arrays, folder: Path) -> Arrays:
    weights = {x.key: np.array(inputs[x.key], order="C") for x in forward.arguments if x.is_weight}
    np.savez(folder / "in.npz", **{key: inputs[key] for key in inputs if key not in weights})
    save_file(weights, folder / "weights.safetensors")
    options = [f"--weights={folder / 'weights.safetensors'}"] * bool(weights)
    return run(command, [folder / "in.npz", *options], folder)


class Differences:
    """The slopes of a function's results at one set of inputs, and seeds for them."""

    def __init__(self, forward: Forward, inputs: Mapping, folder: Path) -> None:
        self.forward, self.folder, self.random = forward, folder, np.random.default_rng(0)
        self.inputs = {key: np.asarray(values) for key, values in inputs.items()}
        for x in forward.sources:
            self.inputs[x.key] = self.inputs[x.key].astype(NUMPY_DTYPES[x.dtype])
        self.values = self.evaluate({})
        self.directions = [
            {x.key: self.draw(x, 0) for x in forward.sources} for _ in range(DIRECTIONS)
        ]
        self.is_smooth = {y.key: np.isfinite(self.values[y.key]) for y in forward.outputs}
        self.slopes = [self.slopes_along(direction) for direction in self.directions]
        self.seeds = {}
        for y in forward.outputs:
            seed = np.where(self.is_smooth[y.key], self.draw(y, np.nan), 0)
            self.seeds[f"seed_{y.key}"] = seed.astype(NUMPY_DTYPES[y.dtype])

    def draw(self, tensor: Value, padding: float) -> np.ndarray:
        is_valid = self.values[f"valid_{tensor.key}"]
        return np.where(is_valid, self.random.normal(size=is_valid.shape), padding)

    def evaluate(self, steps: Arrays) -> Arrays:
        inputs = dict(self.inputs)
        for x in self.forward.sources:
            inputs[x.key] = moved = inputs[x.key].astype(np.float64)
            if x.key in steps:  # An input may be wider than its extents.
                moved[(*map(slice, steps[x.key].shape), ...)] += steps[x.key]
        command = interpreter()(self.folder / "forward.mlir", "main", self.folder)
        return run_on(command, self.forward, inputs, self.folder)

    def slopes_along(self, direction: Arrays) -> Arrays:
        """Also notes the results that have a kink or a jump on the way."""
        ahead, behind = (
            self.evaluate({key: step * d for key, d in direction.items()}) for step in (STEP, -STEP)
        )
        slopes = {}
        for key, is_smooth in self.is_smooth.items():
            here = self.values[key]
            if not here.shape == ahead[key].shape == behind[key].shape:
                raise RunError("the lengths of a result jump at these inputs")
            with np.errstate(invalid="ignore"):
                slope = (ahead[key] - behind[key]) / (2 * STEP)
                bend = np.abs(ahead[key] - 2 * here + behind[key]) / STEP
                is_straight = bend <= 1e-3 * (0.1 + np.abs(slope)) + 1e-8 * np.abs(here)
            self.is_smooth[key] = is_smooth & is_straight & np.isfinite(slope)
            slopes[key] = np.where(self.is_smooth[key], slope, 0)
        return slopes

    def has_kink(self, output: Value) -> bool:
        return bool((np.isfinite(self.values[output.key]) & ~self.is_smooth[output.key]).any())

    def disagreement(
        self, outputs: Sequence[Value], gradients: Arrays, tolerance: float, alone: str = ""
    ) -> str | None:
        """Compares the slope of the weighted sum of the outputs, perhaps along one source alone."""
        trials = list(zip(self.directions, self.slopes, strict=True))
        if alone:
            direction = {alone: self.directions[0][alone]}
            trials, gradients = (
                [(direction, self.slopes_along(direction))],
                {alone: gradients[alone]},
            )
        seeds = {y.key: np.nan_to_num(self.seeds[f"seed_{y.key}"].astype(float)) for y in outputs}
        size = sum(np.linalg.norm(self.values[key][self.is_smooth[key]]) for key in seeds)
        for direction, slopes in trials:
            actual, expected = (
                np.concatenate([(factors[key] * others[key]).ravel() for key in factors])
                for factors, others in [(gradients, direction), (seeds, slopes)]
            )
            scale = np.linalg.norm(actual) + np.linalg.norm(expected) + 1e-2 * (1 + size)
            if not abs(actual.sum() - expected.sum()) <= tolerance * scale < np.inf:
                return f"gives the slope {actual.sum():.9g} instead of {expected.sum():.9g}"
        return None

    def faults(
        self, outputs: Sequence[Value], gradients: Arrays, tolerance: float
    ) -> Iterator[str]:
        for key, gradient in gradients.items():
            is_valid = self.values[f"valid_{key}"]
            if gradient.shape != is_valid.shape or gradient[~is_valid].any():
                yield f"the gradient of {key} has the wrong shape, or more than 0 in its padding"
                return
        if overall := self.disagreement(outputs, gradients, tolerance):
            each = {key: self.disagreement(outputs, gradients, tolerance, key) for key in gradients}
            blamed = [f"the gradient of {key} {fault}" for key, fault in each.items() if fault]
            yield from blamed or [f"the gradient {overall}"]


class GradientCheck:
    """Each float result has an `rf.gradient` of its own, or all share one after an `rf.pause`."""

    def __init__(self, text: str, folder: Path, jointly: bool = False) -> None:
        (folder / "main.mlir").write_text(text)
        self.folder, self.forward = folder, Forward(folder / "main.mlir")
        outputs = [y for y in self.forward.outputs if self.forward.sources_of([y])]
        self.groups = [outputs] if jointly and outputs else [[y] for y in outputs]
        self.returned = outputs if jointly else []
        reference = self.forward.with_masks()
        if any(x.dtype != "f64" for x in self.forward.sources):
            reference = with_floats(reference, "f64")
        (folder / "forward.mlir").write_text(reference)
        (folder / "main.mlir").write_text(self.forward.with_gradients(self.groups, self.returned))

    def differences(self, inputs: Mapping) -> Differences:
        return Differences(self.forward, inputs, self.folder)

    def tolerance(self, group: Sequence[Value]) -> float:
        dtypes = re.findall(r"\], (b?f\d+)", self.forward.history(group))
        return max(TOLERANCES[dtype] for dtype in dtypes)

    def compare(
        self, case: Differences, results: Arrays, reference: Arrays | None
    ) -> Iterator[str]:
        """The first target meets the differences, and the others its results as `reference`."""
        for number, group in enumerate(self.groups):
            keys = {x.key: f"gradient{number}_{x.key}" for x in self.forward.sources_of(group)}
            tolerance, faults = self.tolerance(group), []
            if reference is None:
                gradients = {key: results[name].astype(float) for key, name in keys.items()}
                faults += case.faults(group, gradients, tolerance)
            else:
                for key in [*keys.values(), *(y.key for y in self.returned)]:
                    scale = np.abs(reference[key][np.isfinite(reference[key])]).max(initial=1)
                    if fault := mismatch(
                        results[key], reference[key], tolerance, tolerance * scale
                    ):
                        faults.append(f"{key} {fault}")
            place = f": {self.forward.definition(group[0])[:400]}" if len(group) == 1 else ""
            yield from (fault + place for fault in faults)

    def faults(self, cases: Sequence[Differences], targets: Mapping[str, Target]) -> Iterator[str]:
        references: dict[int, Arrays] = {}
        for target, prepare in targets.items():
            command = prepare(self.folder / "main.mlir", "main", self.folder)
            for number, case in enumerate(cases, 1):
                try:
                    results = run_on(command, self.forward, case.inputs | case.seeds, self.folder)
                    faults = list(self.compare(case, results, references.get(number)))
                    references.setdefault(number, results)
                except RunError as error:
                    faults = [str(error)]
                yield from (f"{target}, case {number}: {fault}" for fault in faults)


def gradient_faults(
    text: str,
    input_sets: Sequence[Mapping],
    jointly: bool = False,
    targets: Mapping[str, Target] = TARGETS,
) -> list[str]:
    """`text` has one function. The keys of its inputs are their `rf.name`, or `arg0` and so on."""
    with tempfile.TemporaryDirectory() as folder:
        check = GradientCheck(text, Path(folder), jointly)
        assert check.groups, "no float result depends on a float argument"
        cases = [check.differences(inputs) for inputs in input_sets]
        for y in check.forward.outputs:
            statement = check.forward.definition(y)
            assert not any(case.has_kink(y) for case in cases), f"a kink at the inputs: {statement}"
            is_seeded = any(np.nan_to_num(case.seeds[f"seed_{y.key}"]).any() for case in cases)
            assert is_seeded, f"no finite result: {statement}"
        return list(check.faults(cases, targets))


def check_gradients(text: str, input_sets: Sequence[Mapping], jointly: bool = False) -> None:
    """Ends the process, with the faults as its message."""
    sys.exit("\n".join(gradient_faults(text, input_sets, jointly)) or None)
