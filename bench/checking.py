"""Compares an engine's results with the reference, at the valid positions."""

from types import ModuleType

import numpy as np

from batches import Array, Raw, is_size

#: The bound on |actual - expected| / (1 + |expected|) for floats.
TOLERANCE = 1e-3


def valid_mask(raw: Raw, key: str) -> Array:
    """Which elements of `raw[key]` are not padding, in a shape that broadcasts to its own.

    Lengths must be on the host and vary over the batch only.
    """
    shape = raw[key].shape
    names = {axis: f"{key}:size{axis}" for axis in range(len(shape))}
    sizes = {axis: np.asarray(raw[name]) for axis, name in names.items() if name in raw}
    grid = np.indices(shape, sparse=True)
    mask = np.ones((), dtype=bool)
    for axis, lengths in sizes.items():
        if lengths.ndim:
            (batch_axis,) = (other for other, size in sizes.items() if not size.ndim)
            mask = mask & (grid[axis] < lengths[grid[batch_axis]])
    return mask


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
        valid = xp.asarray(valid_mask(expected, key), device=want.device)
        differs = valid & (got != want)  # Equal infinities agree.
        if not differs.any():
            continue
        with np.errstate(invalid="ignore"):
            error = float(xp.where(differs, abs(got - want) / (1 + abs(want)), 0).max())
        if not error <= (TOLERANCE if "float" in str(want.dtype) else 0):
            raise ValueError(f"wrong result: {key} is off by {error:.3g}")
        worst = max(worst, error)
    return worst
