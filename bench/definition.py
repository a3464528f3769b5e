"""What a workload is, and the pieces to define one."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict
from returnn.util.basic import BehaviorVersion

import gradients
from batches import SEED, Array, Raw, Sampler, axis_order, vary_size

BEHAVIOR_VERSION = 30

Program = tuple[TensorDict, rf.Module, Callable[..., None]]
#: Takes a function, and gives one that does the same.
Wrap = Callable[[Any], Any]


class Builder:
    """Makes fresh dims and templates, in the sizes and the layout of a variant."""

    def __init__(self, variant: str, wrap_step: Wrap, is_training: bool) -> None:
        self.variant, self.is_training = variant, is_training
        #: For the step of a search, which an engine may compile on its own.
        self.wrap_step = wrap_step
        self.batch = Dim(Tensor("batch", (), dtype="int32"), name="batch", kind=Dim.Types.Batch)
        self.extern_data = TensorDict()
        self.model = rf.Module()

    def ragged(self, name: str) -> Dim:
        return Dim(Tensor(name, [self.batch], dtype="int32"), name=name)

    def static(self, name: str, size: int) -> Dim:
        return Dim(vary_size(size, self.variant), name=name)

    def input(self, key: str, *dims: Dim, sparse_dim: Dim | None = None) -> None:
        dtype = "float32" if sparse_dim is None else "int32"
        self.extern_data.data[key] = Tensor(key, self._stored(dims), dtype, sparse_dim=sparse_dim)

    def seed(self, *dims: Dim) -> None:
        """Gives the dims of an output that is no loss."""
        if self.is_training:
            self.input(SEED, *dims)

    def output(self, tensor: Tensor, *dims: Dim, name: str = "output") -> None:
        rf.get_run_ctx().mark_as_output(tensor, name, dims=self._stored(dims))

    def _stored(self, dims: tuple[Dim, ...]) -> list[Dim]:
        is_ragged = [bool(dim.is_dynamic_seq_length()) for dim in dims]
        return [dims[axis] for axis in axis_order(is_ragged, self.variant)]


Step = Callable[[TensorDict], None]


@dataclass(frozen=True)
class Workload:
    name: str
    define: Callable[[Builder], Step]
    sample: Callable[[Sampler], Raw]
    variant: str = "plain"
    #: Only for a model: the multiply-adds of its products, from the lengths of the input "data".
    multiply_adds: Callable[[Array], int] | None = None
    #: Only if memory bounds it: the bytes of the weights, times the steps that each read them all.
    streamed_bytes: Callable[[], int] | None = None
    #: The part of `multiply_adds` in which one operand depends on no parameter.
    constant_multiply_adds: Callable[[Array], int] = lambda lengths: 0
    has_gradients: bool = True
    #: Whether the results include gradients; gradients.py says which.
    is_training: bool = False
    #: Only in training. Each engine then has other results.
    has_dropout: bool = False
    #: For the engines that have it. Eager RETURNN, the reference, stays in f32.
    precision: str = "f32"

    @property
    def is_model(self) -> bool:
        """Whether it has weights, which need an RF backend to be selected."""
        return self.multiply_adds is not None

    def build(self, wrap_step: Wrap = lambda step: step) -> Program:
        """Gives `(extern_data, model, forward_step)`, with fresh dims and no backward pass."""
        BehaviorVersion.set_min_behavior_version(BEHAVIOR_VERSION)
        builder = Builder(self.variant, wrap_step, self.is_training)
        step = self.define(builder)

        def forward_step(*, model: rf.Module, extern_data: TensorDict) -> None:
            step(extern_data)

        def train_step(*, model: rf.Module, extern_data: TensorDict) -> None:
            flag = rf.get_run_ctx().train_flag_ctx
            with flag(True), flag(self.has_dropout, func=rf.dropout):
                step(extern_data)

        return builder.extern_data, builder.model, train_step if self.is_training else forward_step

    def build_for_compiler(self) -> Program:
        if self.is_model:
            rf.select_backend_torch()
        extern_data, model, step = self.build()
        return extern_data, model, gradients.in_program(step) if self.is_training else step

    def export(self, path: Path) -> None:
        import rf_mlir  # The GPU bundle uses the rest of this file, and has no compiler.

        extern_data, model, step = self.build_for_compiler()
        rf_mlir.export(
            step, model=model, extern_data=extern_data, path=path, precision=self.precision
        )

    def valid_flops(self, raw_in: Raw) -> int | None:
        if not self.multiply_adds:
            return None
        lengths = raw_in["data:size1"].astype(np.int64)
        count = self.multiply_adds(lengths)
        if self.is_training:  # The gradient of each operand takes the same work again.
            count = 3 * count - self.constant_multiply_adds(lengths)
        return 2 * int(count)

    def inputs(self, profile: str, seed: int = 0, scale: int = 1) -> Raw:
        """One batch, keyed like `TensorDict.as_raw_tensor_dict()`."""
        return self.sample(Sampler(profile, self.variant, seed, scale, self.is_training))


def sample_frames(s: Sampler, *, batch: int, longest: int, features: int) -> Raw:
    return s.floats("data", "B", s.lengths(batch, longest), s.size(features))


def sample_seeded_frames(s: Sampler, *, batch: int, longest: int, features: int) -> Raw:
    """For a workload whose output has the dims of its input."""
    shape = "B", s.lengths(batch, longest), s.size(features)
    return s.floats("data", *shape) | s.seed(*shape)


def draw_weights(model: rf.Module) -> None:
    """Stands in for a checkpoint, with the same numbers on every backend and in every process.

    No bias is zero and no scale is one, so none can be dropped unnoticed.
    """
    for name, parameter in model.named_parameters():
        shape = [dim.dimension for dim in parameter.dims]
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        value = 2 * rng.random(shape, dtype=np.float32) - 1
        if name.endswith(("scale", "gamma", "running_variance")):
            value = 1 + 0.2 * value
        elif len(shape) < 2:
            value *= 0.1
        else:
            fan_in = math.prod(shape[1:]) if name.endswith("filter") else min(shape)
            value *= math.sqrt(1.5 / fan_in)
        parameter.assign(rf.convert_to_tensor(value, dims=parameter.dims))
