"""Compares an engine's results with the reference, at the valid positions."""

import numpy as np

from batches import Array, Raw

#: The bound on |actual - expected| / (1 + |expected|) for floats.
TOLERANCE = 1e-3


def valid_mask(raw: Raw, key: str) -> Array:
    """Which elements of `raw[key]` are not padding. Lengths must vary over the batch only."""
    shape = raw[key].shape
    names = {axis: f"{key}:size{axis}" for axis in range(len(shape))}
    sizes = {axis: raw[name] for axis, name in names.items() if name in raw}
    grid = np.indices(shape, sparse=True)
    mask = np.ones(shape, dtype=bool)
    for axis, lengths in sizes.items():
        if lengths.ndim:
            (batch_axis,) = (other for other, size in sizes.items() if not size.ndim)
            mask &= grid[axis] < lengths[grid[batch_axis]]
    return mask


def largest_error(actual: Raw, expected: Raw) -> float:
    """Raises a ValueError if the results do not agree."""
    worst = 0.0
    for key, want in expected.items():
        if ":size" in key and not want.ndim:
            continue  # Engines with a static batch do not return its size.
        got = actual.get(key)
        if got is None or got.shape != want.shape:
            shape = getattr(got, "shape", None)
            raise ValueError(f"wrong result: {key} has the shape {shape}, not {want.shape}")
        differs = valid_mask(expected, key) & (got != want)  # Equal infinities agree.
        with np.errstate(invalid="ignore"):
            errors = np.abs(got[differs] - want[differs]) / (1 + np.abs(want[differs]))
        error = float(np.max(errors, initial=0.0))
        if not error <= (TOLERANCE if want.dtype.kind == "f" else 0):
            raise ValueError(f"wrong result: {key} is off by {error:.3g}")
        worst = max(worst, error)
    return worst
