"""The STFT, and what takes its complex result apart."""

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ...errors import CompileError
from ..axes import Axes, Axis, axes_of, find_axes, without
from ..graph import COMPLEX_PARTS, REAL_DTYPES, ComplexValue, TensorValue
from ..recorder import recorder
from . import elementwise, gradients
from .moves import new_axes, unmasked_along

_COMPLEX_DTYPES = {real: dtype for dtype, real in REAL_DTYPES.items()}


def _complex(real: TensorValue, imag: TensorValue, axes: Axes, feature_dim: Dim | None) -> Tensor:
    if real.dtype not in _COMPLEX_DTYPES or imag.dtype != real.dtype:
        raise CompileError(
            f"a complex tensor needs two parts of float32 or of float64, "
            f"not {real.dtype} and {imag.dtype}"
        )
    value = ComplexValue(real.axes, _COMPLEX_DTYPES[real.dtype], parts=(real, imag))
    return recorder().tensor("complex", value, axes=axes, feature_dim=feature_dim)


def _parts(x: Tensor) -> list[Tensor]:
    if not isinstance(getattr(x.raw_tensor, "value", None), ComplexValue):
        raise CompileError(f"expected a complex tensor, not one of {x.dtype}")
    r, values, parts = recorder(), x.raw_tensor.value.parts, []
    if isinstance(values, TensorValue):
        along = (Axis(COMPLEX_PARTS),)
        values = [r.gather(values, [r.constant(i, "int32")], along, "in_bounds") for i in (0, 1)]
    for value in values:
        part = x.copy_template(dtype=value.dtype)
        part.raw_tensor = x.raw_tensor.with_value(value)
        parts.append(part)
    return parts


def stft(
    x: Tensor,
    *,
    in_spatial_dim: Dim,
    frame_step: int,
    frame_length: int,
    fft_length: int,
    window_use_frame_length: bool = True,
    align_window_left: bool = True,
    window_enforce_even: bool = True,
    out_spatial_dim: Dim,
    out_dim: Dim,
) -> Tensor:
    r, axes = recorder(), axes_of(x.dims)
    source, along = r.value_of(x), find_axes(axes, in_spatial_dim)
    if source.dtype in ("float16", "bfloat16"):
        source = r.cast(source, "float32")
    kept = without(axes, along)
    into, bins = new_axes([out_spatial_dim, out_dim], kept)
    length = frame_length - frame_length % 2 * window_enforce_even
    offset = 0 if align_window_left else (fft_length - length) // 2
    syntax = (
        f"rf.stft {{0}} along {{1}} into {{2:bound}} bins {{3}} step {frame_step}"
        f" fft_length {fft_length} window_length {length} window_offset {offset}"
        f" {unmasked_along(along)} : {{0:type}} -> {{result}}"
    )
    real, imag = (TensorValue((*kept, into, bins), source.dtype) for _ in range(2))
    r.record(syntax, [source, along, (into,), (bins,)], [real, imag])
    return _complex(real, imag, (*kept, bins, into), out_dim)


def activation(tensor: Tensor, func: str) -> Tensor:
    """Any activation. Of a complex tensor, only the absolute value can be taken."""
    if func != "abs" or not tensor.dtype.startswith("complex"):
        return elementwise.activation(tensor, func)
    real, imag = _parts(tensor)
    r, power = recorder(), real * real + imag * imag
    # As in PyTorch, the gradient at 0 is 0.
    value = gradients.only_where(r.value_of(power > 0), r.value_of(power))
    marked = r.tensor("power", value, axes=axes_of(power.dims), feature_dim=power.feature_dim)
    return rf.sqrt(marked)


def make_complex(real: Tensor, imag: Tensor) -> Tensor:
    r, axes = recorder(), axes_of(real.dims)
    value = r.value_of(imag)
    if extra := without(value.axes, axes):
        raise CompileError(f'only the imaginary part has the dim "{extra[0].dim.name}"')
    value = r.expand(value, without(axes, value.axes))
    return _complex(r.value_of(real), value, axes, real.feature_dim)


def real_as_complex(x: Tensor, *, pair_dim: Dim) -> Tensor:
    if pair_dim.dimension != 2:
        raise CompileError(f'the pair_dim "{pair_dim.name}" must have 2 positions')
    return make_complex(*rf.unstack(x, axis=pair_dim))


def complex_as_real(x: Tensor, *, out_dim: Dim | None = None) -> tuple[Tensor, Dim]:
    pairs, out_dim = rf.stack(_parts(x), out_dim=out_dim or Dim(2, name="real_imag"))
    return pairs.copy_transpose([*x.dims, out_dim]), out_dim


def as_output(x: Tensor) -> Tensor:
    """The form in which a program returns a tensor."""
    return complex_as_real(x, out_dim=COMPLEX_PARTS)[0] if x.dtype in REAL_DTYPES else x
