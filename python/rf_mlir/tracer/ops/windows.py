"""Convolution, pooling and windows.

These replace RETURNN's functions above the backend, which mask and pad in steps of their own.
"""

import importlib
from collections.abc import Sequence
from typing import Any

import returnn.frontend as rf
from returnn.frontend import array_
from returnn.tensor import Dim, Tensor
from returnn.util.basic import BehaviorVersion

from ...errors import CompileError, UnsupportedError
from ..axes import Axes, Axis, as_dims, axes_of, find_axes, substitute, without
from ..isolation import clone
from ..recorder import recorder
from .creation import value_as
from .moves import new_axes, pad, unmasked_along
from .reductions import check_mode

# The function `rf.conv` hides the module of that name.
_conv_module = importlib.import_module("returnn.frontend.conv")
_returnns_window = clone(array_.window)

Ints = int | Sequence[int] | None


def _uses_mask(use_mask: bool | None, function: str) -> bool:
    if use_mask is not None:
        return use_mask
    return rf.use_mask_default(
        default=True, default_false_for_behavior_version_up_to=22, func_name=function
    )


def _per_dim(name: str, entries: Any, count: int) -> list[int]:
    listed = entries if isinstance(entries, Sequence) else [entries] * count
    numbers = [entry.dimension if isinstance(entry, Dim) else entry for entry in listed]
    if len(numbers) != count or not all(hasattr(number, "__index__") for number in numbers):
        raise CompileError(f"{name} needs one integer for each of {count} dims, not {entries!r}")
    return [int(number) for number in numbers]


class _Sliding:
    """How a window moves along some dims."""

    def __init__(
        self, dims: Sequence[Dim], sizes: Any, strides: Ints, dilations: Ints, padding: Any
    ) -> None:
        self.dims, count = list(dims), len(dims)
        self.sizes = _per_dim("the size", sizes, count)
        self.strides = _per_dim("strides", strides or 1, count)
        self.dilations = _per_dim("dilation_rate", dilations or 1, count)
        self.padding = padding.lower() if isinstance(padding, str) else padding
        #: The zeros on both sides that RETURNN adds in a step of its own.
        self.margins: list[tuple[int, int]] = []
        is_strided = any(stride != 1 for stride in self.strides)
        if padding == "same" and is_strided and _conv_module._should_use_consistent_same_padding():
            spans = [(size - 1) * d for size, d in zip(self.sizes, self.dilations, strict=True)]
            if all(size % 2 for size in self.sizes):
                self.padding = [span // 2 for span in spans]
            else:
                self.padding, self.margins = 0, [(span // 2, span - span // 2) for span in spans]

    def padded_dims(self) -> list[Dim]:
        pairs = zip(self.dims, self.margins, strict=False)
        return [left + dim + right for dim, (left, right) in pairs] or self.dims

    def out_dims(self) -> list[Dim]:
        return rf.make_conv_out_spatial_dims(
            self.padded_dims(),
            filter_size=self.sizes,
            padding=self.padding,
            strides=self.strides,
            dilation_rate=self.dilations,
        )

    def __str__(self) -> str:
        if self.padding == "same":
            padding = "same"
        else:
            lefts = [left for left, _ in self.margins]
            amounts = lefts or (0 if self.padding == "valid" else self.padding)
            padding = f"padding {_per_dim('padding', amounts, len(self.dims))}"
        return f"strides {self.strides} dilations {self.dilations} {padding}"


def _convolve(
    source: Tensor,
    filter: Tensor,
    bias: Tensor | None,
    *,
    channels: tuple[Dim, Dim],
    taps: Sequence[Dim],
    out_dims: Sequence[Dim],
    sliding: _Sliding,
    use_mask: bool,
    transposed: bool = False,
) -> tuple[Tensor, Sequence[Dim]]:
    """`channels` are those of the source and of the result."""
    source, filter = map(recorder().prepare_factor, (source, filter))
    r, axes, filter_axes = recorder(), axes_of(source.dims), axes_of(filter.dims)
    (in_channels,), along = find_axes(axes, channels[0]), find_axes(axes, sliding.dims)
    tap_axes = find_axes(filter_axes, taps)
    # Of two equal dims, the one of higher priority holds the input channels.
    rest = sorted(without(filter_axes, tap_axes), key=lambda a: (a.dim == channels[1], -a.twin))
    if len(rest) != 2 or rest[1].dim != channels[1]:
        raise CompileError(
            f'the filter {filter} needs the dim "{channels[1].name}", '
            "the input channels and the dims of filter_size"
        )
    kept, out_channels = without(axes, (in_channels, *along)), rest[1:]
    into = new_axes(as_dims(out_dims), kept)
    syntax = (
        f"rf.conv {'transposed' * transposed} {{0}}, {{1}} along {{2}} into {{3:bound}} taps {{4}}"
        f" channels {{5}} {sliding} {unmasked_along(along, use_mask)}"
        " : {0:type}, {1:type} -> {result}"
    )
    arguments = r.value_of(source), r.value_of(filter), along, into, tap_axes
    value = r.emit(
        syntax,
        *arguments,
        (in_channels, rest[0]),
        axes=(*kept, *into, *out_channels),
        dtype=source.dtype,
    )
    result = r.tensor("conv", value, axes=(*kept, *out_channels, *into), feature_dim=channels[1])
    return result if bias is None else result + bias, out_dims


def conv(
    source: Tensor,
    *,
    in_dim: Dim,
    out_dim: Dim,
    in_spatial_dims: Sequence[Dim],
    out_spatial_dims: Sequence[Dim] | None = None,
    filter: Tensor,
    filter_size: Sequence[Dim],
    padding: Any,
    strides: Ints = None,
    dilation_rate: Ints = None,
    groups: int | None = None,
    bias: Tensor | None = None,
    use_mask: bool | None = None,
) -> tuple[Tensor, Sequence[Dim]]:
    sliding = _Sliding(as_dims(in_spatial_dims), filter_size, strides, dilation_rate, padding)
    if (in_dim // groups if groups and groups > 1 else in_dim) not in filter.dims:
        raise CompileError(
            f'the filter {filter} lacks the dim "{in_dim.name}" divided by groups={groups or 1}'
        )
    return _convolve(
        source,
        filter,
        bias,
        channels=(in_dim, out_dim),
        taps=filter_size,
        out_dims=out_spatial_dims or sliding.out_dims(),
        sliding=sliding,
        use_mask=_uses_mask(use_mask, "conv"),
    )


def transposed_conv(
    source: Tensor,
    *,
    in_dim: Dim,
    out_dim: Dim,
    in_spatial_dims: Sequence[Dim],
    out_spatial_dims: Sequence[Dim] | None = None,
    filter: Tensor,
    filter_size: Sequence[Dim],
    padding: str,
    remove_padding: Ints = 0,
    output_padding: Ints = None,
    strides: Ints = None,
    bias: Tensor | None = None,
    use_mask: bool | None = None,
) -> tuple[Tensor, Sequence[Dim]]:
    if padding != "valid":
        raise UnsupportedError(
            f"a transposed convolution with padding={padding!r} is not supported"
        )
    if not out_spatial_dims:
        if remove_padding:
            raise CompileError("remove_padding needs out_spatial_dims")
        out_spatial_dims = rf.make_transposed_conv_out_spatial_dims(
            in_spatial_dims,
            filter_size=filter_size,
            padding=padding,
            output_padding=output_padding,
            strides=strides,
        )
    return _convolve(
        source,
        filter,
        bias,
        channels=(in_dim, out_dim),
        taps=filter_size,
        out_dims=out_spatial_dims,
        sliding=_Sliding(as_dims(in_spatial_dims), filter_size, strides or filter_size, 1, padding),
        use_mask=_uses_mask(use_mask, "transposed_conv"),
        transposed=True,
    )


def pool(
    source: Tensor,
    *,
    nd: int | None = None,
    mode: str,
    pool_size: Ints,
    padding: Any = "valid",
    dilation_rate: Ints = 1,
    strides: Ints = None,
    in_spatial_dims: Dim | Sequence[Dim],
    out_spatial_dims: Dim | Sequence[Dim] | None = None,
    use_mask: bool | None = None,
) -> tuple[Tensor, Sequence[Dim]]:
    check_mode(mode, ("avg", "max"))
    dims, use_mask = as_dims(in_spatial_dims), _uses_mask(use_mask, "pool")
    if nd not in (None, len(dims)):
        raise CompileError(f"nd is {nd}, but there are {len(dims)} in_spatial_dims")
    sliding = _Sliding(dims, pool_size, strides or pool_size, dilation_rate, padding)
    out_dims = list(as_dims(out_spatial_dims or sliding.out_dims()))
    if mode == "avg" and sliding.margins:  # These zeros count, unlike those of `padding`.
        padded = sliding.padded_dims()
        source = pad(
            source,
            axes=dims,
            padding=sliding.margins,
            out_dims=padded,
            handle_dynamic_dims=use_mask,
        )
        sliding.dims, sliding.margins = padded, []

    r, axes = recorder(), axes_of(source.dims)
    value, along = r.value_of(source), find_axes(axes, sliding.dims)
    kept = without(axes, along)
    into = new_axes(out_dims, kept)
    syntax = (
        f"rf.pool {mode} {{0}} along {{1}} into {{2:bound}} sizes {sliding.sizes} {sliding}"
        f" {unmasked_along(along, use_mask)} : {{0:type}} -> {{result}}"
    )
    stored = substitute(value.axes, along, into)
    pooled = r.emit(syntax, value, along, into, axes=stored, dtype=value.dtype)
    result = r.tensor("pool", pooled, axes=kept + into, feature_dim=source.feature_dim)
    if use_mask and mode == "max":  # For a later op that reads padding.
        result = result.copy_masked(0, dims=out_dims)
    return result, out_dims


def window(
    source: Tensor,
    *,
    spatial_dim: Dim,
    window_dim: Dim,
    window_right: Dim | int | None = None,
    window_left: Dim | int | None = None,
    padding: str = "same",
    pad_value: Any = None,
    stride: Tensor | int = 1,
    out_spatial_dim: Dim | None = None,
    use_mask: bool | None = None,
) -> tuple[Tensor, Dim]:
    size: int = window_dim.get_dim_value_tensor()
    left, right = (
        entry.get_dim_value_tensor() if isinstance(entry, Dim) else entry
        for entry in (window_left, window_right)
    )
    if any(isinstance(entry, Tensor) for entry in (size, left, right, stride)):
        return _returnns_window(
            source,
            spatial_dim=spatial_dim,
            window_dim=window_dim,
            window_right=window_right,
            window_left=window_left,
            padding=padding,
            pad_value=pad_value,
            stride=stride,
            out_spatial_dim=out_spatial_dim,
            use_mask=use_mask,
        )
    if padding not in ("same", "valid"):
        raise CompileError(f"unknown padding {padding!r}; the known ones are same, valid")
    is_same = padding == "same"
    if left is None:
        left = size - 1 - (size // 2 if right is None else right)
    out_dim = spatial_dim if is_same else spatial_dim - window_dim + 1
    out_dim = out_spatial_dim or (out_dim.ceildiv_right(stride) if stride > 1 else out_dim)
    if _uses_mask(use_mask, "window"):
        source = source.copy_masked(0, dims=[spatial_dim])

    r, axes = recorder(), axes_of(source.dims)
    value, along = r.value_of(source), find_axes(axes, spatial_dim)
    into, taps = new_axes([out_dim, window_dim], without(axes, along))
    fill = [value_as(pad_value, source.dtype)] if is_same and pad_value is not None else []
    # From this version on, `rf.pad` continues each sequence at its own end.
    keyword = unmasked_along(along, is_same and BehaviorVersion.get() >= 21)
    syntax = (
        f"rf.window {{0}} along {{1}} into {{2:bound}} taps {{3}} strides [{stride}] dilations [1]"
        f" padding [{left * is_same}] {'fill {4}' * len(fill)} {keyword}"
        f" : {{0:type}} {', {4:type}' * len(fill)} -> {{result}}"
    )

    def replaced(axes: Axes, *new: Axis) -> Axes:
        return tuple(entry for axis in axes for entry in (new if axis in along else [axis]))

    stored = replaced(value.axes, into, taps)
    windows = r.emit(syntax, value, along, (into,), (taps,), *fill, axes=stored, dtype=value.dtype)
    order = replaced(axes, into, taps) if stride > 1 else replaced(axes, taps, into)
    marks = {"sparse_dim": source.sparse_dim, "feature_dim": source.feature_dim}
    return r.tensor("window", windows, axes=order, **marks), out_dim
