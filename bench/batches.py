"""Seeded batches of unequal lengths, in several layouts.

Within one profile the padded shapes do not depend on the seed; the lengths and the values do.
Padding holds finite junk (for indices, junk within range), so a missing mask changes the result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Raw = dict[str, Array]
#: A static size, the lengths of a ragged axis, or the batch: "B" beside lengths, else a 0-d array.
Size = int | str | Array

#: About 40% padding, about 8% padding, one sequence, and two short ones.
PROFILES = ("mixed", "bucketed", "single", "tiny")
VARIANTS = ("plain", "time_major", "feature_major", "odd")
#: In training, the key of the gradient that arrives at the output, and how those of results end.
SEED, GRADIENT = "seed", ".gradient"


def is_size(key: str) -> bool:
    """Whether a key of a raw dict is that of a size or of lengths, as "data:size1" is."""
    return ":size" in key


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


def vary_size(size: int, variant: str) -> int:
    """The sizes of the workloads are even, so the odd variant fills no vector."""
    return size - 3 if variant == "odd" else size


def axis_order(is_ragged: Sequence[bool], variant: str) -> list[int]:
    """How a variant stores the axes of a batch-major tensor."""
    order = list(range(len(is_ragged)))
    if any(is_ragged):
        time = is_ragged.index(True)
        if variant == "time_major":
            order.insert(0, order.pop(time))
        elif variant == "feature_major":
            order.insert(time, order.pop())
    return order


class Sampler:
    """`scale` multiplies the number of sequences, or the length of the single one."""

    def __init__(self, profile: str, variant: str, seed: int, scale: int, training: bool) -> None:
        if profile not in PROFILES:
            raise ValueError(f"unknown profile {profile!r}; the known ones are {PROFILES}")
        self.profile, self.variant, self.scale = profile, variant, scale
        self.is_training = training
        self.rng = np.random.default_rng(seed)

    def size(self, nominal: int) -> int:
        return vary_size(nominal, self.variant)

    def lengths(self, batch: int, longest: int) -> Array:
        """Stratified, so that small batches keep the profile's share of padding."""
        if self.profile == "single":
            batch, longest = 1, self.size(longest * self.scale)
        elif self.profile == "tiny":
            batch, longest = 2, max(self.size(longest) // 25, 8)
        else:
            batch, longest = self.size(batch * self.scale), self.size(longest)
        low = 0.85 if self.profile == "bucketed" else 0.2
        quantiles = (np.arange(batch) + self.rng.uniform(0.1, 0.9, batch)) / batch
        quantiles[-1] = 1.0
        lengths = np.rint(longest * (low + (1 - low) * quantiles))
        return self.rng.permutation(lengths).astype(np.int32)

    def floats(self, key: str, *shape: Size) -> Raw:
        return self.entry(key, self.rng.standard_normal(padded(*shape), dtype=np.float32), *shape)

    def seed(self, *shape: Size) -> Raw:
        """Only in training. Its padding is zero, as after a masked loss: the peers read it."""
        if not self.is_training:
            return {}
        raw = self.floats(SEED, *shape)
        raw[SEED] *= self.beside_floats(valid_mask(raw, SEED))
        return raw

    def beside_floats(self, values: Array) -> Any:
        """The values as an array of the kind that `floats` gives."""
        return values

    def labels(self, key: str, count: int, *shape: Size) -> Raw:
        """Indices below `count`."""
        return self.entry(
            key, self.rng.integers(count, size=padded(*shape), dtype=np.int32), *shape
        )

    def entry(self, key: str, values: Array, *shape: Size) -> Raw:
        """Batch-major values in the variant's layout, with their sizes."""
        stored = np.ascontiguousarray(values.transpose(self.order(*shape)))
        return {key: stored} | self.sizes(key, *shape)

    def order(self, *shape: Size) -> list[int]:
        return axis_order([np.ndim(size) > 0 for size in shape], self.variant)

    def sizes(self, key: str, *shape: Size) -> Raw:
        raw = {}
        for position, axis in enumerate(self.order(*shape)):
            size = shape[axis]
            if not isinstance(size, int):
                is_batch = isinstance(size, str)
                raw[f"{key}:size{position}"] = np.array(
                    padded(*shape)[axis] if is_batch else size, np.int32
                )
        return raw


def padded(*shape: Size) -> list[int]:
    batch = next((len(size) for size in shape if isinstance(size, np.ndarray) and size.ndim), 0)
    return [batch if isinstance(size, str) else int(np.max(size)) for size in shape]
