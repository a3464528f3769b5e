"""The f32 functions stay within a few units in the last place, over all magnitudes."""
# RUN: %python %s %t

import sys
from pathlib import Path

import numpy as np

from targets import call, run

PROGRAM = """
#N = #rf.dim<"n">
!X = !rf.tensor<[#N], f32>
func.func @main(%x: !X, %y: !X, %n: !rf.dim<#N>) -> !X {{
  %0 = {op} -> !X
  return %0 : !X
}}
"""

# The reference, and the most units in the last place.
ACTIVATIONS = {
    "exp": (np.exp, 1.5),
    "exp_nonpositive": (np.exp, 7),
    "expm1": (np.expm1, 6),
    "log": (np.log, 2),
    "log1p": (np.log1p, 4),
    "tanh": (np.tanh, 6),
    "log_sigmoid": (lambda x: -np.logaddexp(0, -x), 8),
    "sin": (np.sin, 4),
}


def compute(op, x, y, scratch):
    (scratch / "main.mlir").write_text(PROGRAM.format(op=op))
    call("rf-translate", scratch / "main.mlir", "-o", scratch / "main")
    np.savez(scratch / "in.npz", arg0=x, arg1=y)
    return run([str(scratch / "main")], [scratch / "in.npz"], scratch)["output"]


def check(name, x, actual, exact, most):
    rounded = exact.astype(np.float32)
    units = np.abs(actual - exact) / np.spacing(np.abs(rounded))
    is_same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    units = np.where(is_same, 0, np.nan_to_num(units, nan=np.inf))
    worst = units.argmax()
    assert units[worst] <= most, f"{name}({x[worst]}) is {actual[worst]}: {units[worst]} units off"


def main(scratch):
    scratch.mkdir(exist_ok=True)
    # Every 4099th float, denormals and NaNs among them.
    floats = np.arange(0, 2**32, 4099, dtype=np.uint32).view(np.float32)
    floats = np.concatenate([floats, np.float32([np.inf, -np.inf, -0.0, 1, -1])])
    for kind, (reference, most) in ACTIVATIONS.items():
        x = -np.abs(floats) if kind == "exp_nonpositive" else floats
        actual = compute(f"rf.activation {kind} %x : !X", x, x, scratch)
        check(kind, x, actual, reference(x.astype(np.float64)), most)

    random = np.random.default_rng(0)
    for y in [
        random.permutation(floats),
        floats / np.float32(random.uniform(-1e6, 1e6, floats.size)),
    ]:
        actual = compute("rf.combine mod %x, %y : !X, !X", floats, y, scratch)
        check("mod", floats, actual, np.mod(floats, y).astype(np.float64), 0)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(Path(sys.argv[1]))
