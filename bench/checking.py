"""Compares an engine's results with the reference, at the valid positions."""

from types import ModuleType

import numpy as np

from batches import GRADIENT, Array, Raw, is_size, valid_mask

#: The bound on |actual - expected| / (1 + |expected|) for floats.
TOLERANCE = 1e-3
#: The bound on the norm of actual - expected over that of expected, for a gradient.
GRADIENT_TOLERANCE = 2e-3
#: The same for any float result in bf16 or int8.
NARROW_TOLERANCE = 0.15


def _norm(values: Array) -> float:
    return float((values * values).sum()) ** 0.5


def _gradient_errors(actual: Raw, expected: Raw, xp: ModuleType) -> dict[str, float]:
    """By norms, as gradients have any scale, and rounding can move an input across a kink."""
    norms = {}
    for key, want in expected.items():
        if key.endswith(GRADIENT):
            valid = xp.asarray(valid_mask(expected, key), device=want.device)
            norms[key] = [_norm(xp.where(valid, x, 0)) for x in (actual[key] - want, want)]
    # A gradient that is zero but for rounding, as of a bias before a norm, has no scale of its own.
    least = 1e-3 * max((norm for _, norm in norms.values()), default=0)
    return {key: off and off / (least + norm) for key, (off, norm) in norms.items()}


def check_finite(raw: Raw) -> None:
    """All that can be asked of random results."""
    for key, value in raw.items():
        if (valid_mask(raw, key) & ~np.isfinite(value)).any():
            raise ValueError(f"wrong result: {key} is not finite")


def largest_norm_error(actual: Raw, expected: Raw) -> float:
    """The same as `largest_error` for a lower precision, in which only norms agree."""
    floats = {k for k, v in expected.items() if v.dtype.kind == "f"}
    largest_error(actual, {k: v for k, v in expected.items() if is_size(k)})
    errors = _gradient_errors(actual, expected, np)
    for key in floats - errors.keys():
        valid, want = valid_mask(expected, key), expected[key]
        off, norm = (_norm(np.where(valid, x, 0)) for x in (actual[key] - want, want))
        errors[key] = off and off / norm
    for key, error in errors.items():
        if not error <= NARROW_TOLERANCE:
            raise ValueError(f"wrong result: {key} is off by {error:.3g} of its norm")
    return max(errors.values(), default=0.0)


def largest_error(actual: Raw, expected: Raw, xp: ModuleType = np) -> float:
    """Raises a ValueError if the results do not agree. `xp` is their module, NumPy or PyTorch."""
    worst = 0.0
    for key, want in expected.items():
        if is_size(key) and not want.ndim:
            continue  # Engines with a static batch do not return its size.
        got = actual.get(key)
        if got is None or got.shape != want.shape:
            shape = getattr(got, "shape", None)
            raise ValueError(f"wrong result: {key} has the shape {shape}, not {want.shape}")
        if key.endswith(GRADIENT):
            continue
        valid = xp.asarray(valid_mask(expected, key), device=want.device)
        differs = valid & (got != want)  # Equal infinities agree.
        if not differs.any():
            continue
        with np.errstate(invalid="ignore"):
            error = float(xp.where(differs, abs(got - want) / (1 + abs(want)), 0).max())
        if not error <= (TOLERANCE if "float" in str(want.dtype) else 0):
            raise ValueError(f"wrong result: {key} is off by {error:.3g}")
        worst = max(worst, error)
    for key, error in _gradient_errors(actual, expected, xp).items():
        if not error <= GRADIENT_TOLERANCE:
            raise ValueError(f"wrong result: {key} is off by {error:.3g} of its norm")
        worst = max(worst, error)
    return worst
