"""Batches of a chosen size, with their values on a device and their lengths on the host."""

import math
from functools import cache
from typing import Any

import torch

from batches import Array, Raw, Sampler, Size, is_size, padded, valid_mask
from definition import Workload
from gpu.devices import Tensors


class _DeviceSampler(Sampler):
    """Draws floats on the device, as NumPy needs seconds for each gigabyte."""

    def __init__(
        self, profile: str, workload: Workload, seed: int, scale: int, device: str
    ) -> None:
        super().__init__(profile, workload.variant, seed, scale, workload.is_training)
        self.device = device

    def floats(self, key: str, *shape: Size) -> Raw:
        torch.manual_seed(self.rng.integers(2**63))
        stored = [padded(*shape)[axis] for axis in self.order(*shape)]
        return {key: torch.randn(stored, device=self.device)} | self.sizes(key, *shape)

    def beside_floats(self, values: Array) -> Any:
        return torch.as_tensor(values, device=self.device)


@cache
def _scale_for(workload: Workload, profile: str, size: int) -> int:
    def bytes_at(scale: int) -> int:
        raw = workload.sample(_DeviceSampler(profile, workload, 0, scale, "meta"))
        return sum(value.nbytes for value in raw.values())

    scale = 1
    while bytes_at(scale) < size and bytes_at(scale + 1) > bytes_at(scale):
        scale += 1 + scale // 8
    return scale


def draw(workload: Workload, profile: str, seed: int, size: int, device: str) -> Tensors:
    """A batch of at least `size` bytes with its padding, unless the profile is `tiny`.

    A model's activations are far larger than its inputs, so it keeps the benchmark's batch.
    """
    scale = 1 if workload.is_model else _scale_for(workload, profile, size)
    raw = workload.sample(_DeviceSampler(profile, workload, seed, scale, device))
    return {
        key: torch.as_tensor(value, device="cpu" if is_size(key) else device)
        for key, value in raw.items()
    }


def valid_bytes(raw: Tensors) -> int:
    """The bytes of the tensors without their padding."""
    return sum(
        round(math.prod(value.shape) * valid_mask(raw, key).mean()) * value.itemsize
        for key, value in raw.items()
        if not is_size(key)
    )
