"""Matrix products, and the parts of attention that RETURNN builds by reading padding."""

from collections.abc import Sequence

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, single_step_dim

from ..axes import Axis, as_dims, axes_of, find_axes, substitute, without
from ..recorder import recorder
from . import reductions
from .elementwise import combine_values


def matmul(a: Tensor, b: Tensor, *, reduce: Dim | Sequence[Dim], use_mask: bool = True) -> Tensor:
    """Without `use_mask`, RETURNN only promises zeros in the padding, so the sum is the same."""
    a, b = map(recorder().prepare_factor, (a, b))
    dims = as_dims(reduce)
    only_a = [dim for dim in dims if dim in a.dims and dim not in b.dims]
    only_b = [dim for dim in dims if dim in b.dims and dim not in a.dims]
    a = rf.cast(reductions.reduce(a, mode="sum", axis=only_a), a.dtype)
    b = rf.cast(reductions.reduce(b, mode="sum", axis=only_b), b.dtype)
    shared = [dim for dim in dims if dim not in only_a + only_b]

    r, left, right = recorder(), axes_of(a.dims), axes_of(b.dims)
    over_left, over_right = find_axes(left, shared), find_axes(right, shared)
    # The weight of a square Linear has the dim twice. The other operand takes its name for it.
    over = tuple(
        max(pair, key=lambda axis: axis.twin) for pair in zip(over_left, over_right, strict=True)
    )

    first = r.value_of(a, substitute(left, over_left, over))
    second = r.value_of(b, substitute(right, over_right, over))
    syntax = "rf.matmul {0}, {1} over {2} : {0:type}, {1:type} -> {result}"
    stored = without(first.axes + without(second.axes, first.axes), over)
    result = r.emit(syntax, first, second, over, axes=stored, dtype=a.dtype)
    left, right = without(left, over_left), without(right, over_right)
    common = tuple(axis for axis in left if axis in right)
    return r.tensor("matmul", result, axes=common + without(left + right, common))


def keep_query_dims(
    query: Tensor, keys: Tensor, values: Tensor, *, qk_feat_dim: Dim, kv_spatial_dim: Dim
) -> tuple[Tensor, None, None, tuple[bool, None]]:
    """RETURNN would merge the query's own dims into one, padding included, for fused kernels."""
    return query, None, None, (False, None)


def relative_positions(
    query_spatial_dim: Dim,
    key_value_spatial_dim: Dim,
    query_offset: Tensor | int | None = None,
    device: str | None = None,
) -> tuple[Tensor, Dim]:
    """Each distance from a query to a key, in rising order, and the dim of these."""
    query, key = query_spatial_dim, key_value_spatial_dim
    if query == single_step_dim:
        return rf.range_over_dim(key) - (key.get_size_tensor_or_int() - 1), key
    extent = query.get_dim_value_tensor()
    before = max(extent - 1, 0) if isinstance(extent, int) else rf.maximum(extent - 1, 0)
    name = f"2*{query.name}-1" if query == key else f"{query.name}+{key.name}-1"
    distance = Dim(before + key.get_dim_value_tensor(), name=name)
    positions = rf.range_over_dim(distance) - before
    if isinstance(query_offset, Tensor) or query_offset:
        positions -= query_offset
    return positions, distance


def relative_shift(x: Tensor, axis: Dim, pos_emb_spatial_dim: Dim, hist_dim: Dim) -> Tensor:
    """For query i and key j, the entry of `x` for the distance j - i."""
    if pos_emb_spatial_dim == hist_dim:
        return x
    r = recorder()
    distance = combine_values("sub", r.iota(Axis(hist_dim), "int64"), r.iota(Axis(axis), "int64"))
    index = combine_values("add", distance, r.extent_value(axis, "int64"))
    index = combine_values("sub", index, r.constant(1, "int64"))
    along = find_axes(axes_of(x.dims), pos_emb_spatial_dim)
    return r.tensor("shift", r.gather(r.value_of(x), [index], along, "unchecked"))
