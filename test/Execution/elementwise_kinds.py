"""Every kind of combine, compare and activation agrees with NumPy in every element type."""
# RUN: %python %s

import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from targets import NUMPY_DTYPES, TARGETS, mismatch, run

erfc = np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elu(x, scale=1.0):
    return np.where(x > 0, x, scale * np.expm1(x))


def split_mix(seed, skipped):
    bits = seed.astype(np.uint64) + (skipped.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        bits = (bits ^ (bits >> shift)) * factor
    return bits


# By the op, and by what a kind takes: anything, no bool, only floats, or only i64. Integers enter
# the fractional kinds as float32.
KINDS = {
    ("combine", "any"): {
        "add": np.add,
        "mul": np.multiply,
        "maximum": np.maximum,
        "minimum": np.minimum,
        "logical_and": np.logical_and,
        "logical_or": np.logical_or,
    },
    ("combine", "number"): {
        "sub": np.subtract,
        "floordiv": np.floor_divide,
        "mod": np.mod,
        "pow": np.power,
        "squared_difference": lambda x, y: np.square(x - y),
    },
    ("combine", "fractional"): {"truediv": np.divide},
    ("combine", "float"): {"logaddexp": np.logaddexp},
    ("combine", "i64"): {"hash": split_mix},
    ("compare", "any"): {
        name: getattr(np, name)
        for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    },
    ("activation", "any"): {
        "logical_not": np.logical_not,
        "is_finite": np.isfinite,
        "is_infinite": np.isinf,
        "is_neg_infinite": np.isneginf,
    },
    ("activation", "number"): {
        **{name: getattr(np, name) for name in ["square", "abs", "ceil", "floor", "round"]},
        "relu": lambda x: np.maximum(x, 0),
        "neg": np.negative,
    },
    ("activation", "fractional"): {
        **{
            name: getattr(np, name)
            for name in ["exp", "expm1", "log", "log1p", "sqrt", "tanh", "sin", "cos", "reciprocal"]
        },
        "exp_nonpositive": np.exp,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": sigmoid,
        "log_sigmoid": lambda x: -np.logaddexp(-x, 0),
        "elu": elu,
        "selu": lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
        "silu": lambda x: x * sigmoid(x),
        "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    },
}
RELATIVE_ERROR = {"f16": 2**-10, "bf16": 2**-7, "f32": 2e-6, "f64": 1e-13}
# gelu adds 1 to erf, as PyTorch's does, which cancels for negative arguments.
GELU_ERROR = {"f64": 1e-15}


def samples(dtype: str) -> np.ndarray:
    """Values that the type holds exactly."""
    if dtype == "i1":
        return np.array([False, True])
    if dtype in RELATIVE_ERROR:
        positive = [2.0**-14, 0.375, 0.5, 1, 1.5, 2, 2.5, 7, 30, 100, np.inf]
        return np.array([0, np.nan, *positive, *(-x for x in positive)], NUMPY_DTYPES[dtype])
    limits = np.iinfo(NUMPY_DTYPES[dtype])
    values = [limits.min, -7, -2, -1, 0, 1, 2, 3, 7, 100, limits.max]
    return np.array([x for x in values if x >= limits.min], NUMPY_DTYPES[dtype])


def cases(dtype: str) -> Iterator[tuple[str, str, str, np.ndarray, np.ndarray]]:
    """Gives op, kind, result type, expected values, and where those are specified."""
    is_float = dtype in RELATIVE_ERROR
    for (op, takes), kinds in KINDS.items():
        if not {"number": dtype != "i1", "float": is_float, "i64": dtype == "i64"}.get(takes, True):
            continue
        x, result = samples(dtype), dtype
        if takes == "fractional" and not is_float:
            x, result = x.astype(np.float32), "f32"
        if result in RELATIVE_ERROR:
            x = x.astype(np.float64)
        for kind, function in kinds.items():
            specified = x <= 0 if kind == "exp_nonpositive" else np.array(True)
            operands = [x] if op == "activation" else [x[:, None], x]
            if kind == "pow" and not is_float:  # NumPy refuses negative exponents.
                specified, operands[1] = x >= 0, np.maximum(x, 0)
            expected = function(*operands)
            own = "i1" if expected.dtype == bool else result
            yield op, kind, own, expected.astype(NUMPY_DTYPES[own]), specified


def write_program(dtype: str, all_cases: list) -> str:
    x, y = f"!rf.tensor<[#X], {dtype}>", f"!rf.tensor<[#Y], {dtype}>"
    lines, types = [], []
    for op, kind, result, _, _ in all_cases:
        is_unary = op == "activation"
        types.append(f"!rf.tensor<[{'#X' if is_unary else '#X, #Y'}], {result}>")
        operands = f"%x : {x}" if is_unary else f"%x, %y : {x}, {y}"
        if kind in ("floordiv", "mod"):  # Like NumPy, gives 0 for a zero divisor.
            operands = operands.replace(" :", " unchecked :")
        lines.append(f"%{kind} = rf.{op} {kind} {operands} -> {types[-1]}")
    return "\n".join(
        [
            '#X = #rf.dim<"x">',
            '#Y = #rf.dim<"y">',
            f"func.func @main(%x: {x}, %y: {y}, %dx: !rf.dim<#X>, %dy: !rf.dim<#Y>)",
            f"-> ({', '.join(types)}) {{",
            *lines,
            f"return {', '.join('%' + case[1] for case in all_cases)} : {', '.join(types)}",
            "}",
        ]
    )


def find_faults(dtype: str, scratch: Path) -> Iterator[str]:
    all_cases = list(cases(dtype))
    program, inputs = scratch / f"{dtype}.mlir", scratch / "inputs.npz"
    program.write_text(write_program(dtype, all_cases))
    np.savez(inputs, arg0=samples(dtype), arg1=samples(dtype))
    for target, prepare in TARGETS.items():
        results = run(prepare(program, "main", scratch), [inputs], scratch)
        for i, (_, kind, result, expected, specified) in enumerate(all_cases):
            actual = np.where(specified, results[f"output{i}"], expected)
            atol = float(np.finfo(expected.dtype).tiny) if result in RELATIVE_ERROR else 0
            if kind == "gelu":
                atol = GELU_ERROR.get(result, 1e-6)
            if fault := mismatch(actual, expected, RELATIVE_ERROR.get(result, 0), atol):
                yield f"{kind} of {dtype}, {target}: {fault}"


def assert_no_kind_is_left_out() -> None:
    for op in {op for op, _ in KINDS}:
        text = f"rf.{op} unknown"
        error = subprocess.run("rf-opt", input=text, capture_output=True, text=True, check=False)
        known = re.search("the known ones are (.*)", error.stderr)[1].split(", ")
        assert set(known) == {kind for key in KINDS if key[0] == op for kind in KINDS[key]}


if __name__ == "__main__":
    assert_no_kind_is_left_out()
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        faults = [fault for dtype in NUMPY_DTYPES for fault in find_faults(dtype, Path(folder))]
    sys.exit("\n".join(faults) or None)
