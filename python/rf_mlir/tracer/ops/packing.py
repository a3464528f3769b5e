"""RETURNN's packed storage. The compiler chooses the storage itself, so only the dims matter."""

from collections.abc import Sequence

import returnn.frontend as rf
from returnn.frontend._packed_backend import _auto_pack_dims
from returnn.tensor import Dim, Tensor

from ...errors import CompileError


def pack(
    source: Tensor,
    *,
    dims: Sequence[Dim] | None = None,
    out_dim: Dim | None = None,
    gap: int = 0,
    align: int = 1,
    total_bound: int | None = None,
) -> Tensor:
    """The same values, with the packed dims first."""
    dims = list(_auto_pack_dims(source) if dims is None else dims)
    if not dims:
        raise CompileError(f"{source} has no dynamic dims to pack")
    if out_dim is not None and out_dim.is_dynamic() and out_dim.dyn_size is None:
        count = rf.convert_to_tensor(rf.num_elements_of_shape(dims))
        out_dim.dyn_size_ext = rf.cast(count, Tensor.size_dtype)
    return source.copy_transpose(dims + source.remaining_dims(dims), allow_int=False)


def regap(source: Tensor, gap: int, **layout: object) -> Tensor:
    return source.copy()


def pack_import(
    inner_flat: Tensor,
    *,
    batch_dim: Dim,
    spatial_dim: Dim,
    packed_dim: Dim,
    feature_dim: Dim | None = None,
) -> Tensor:
    dims = [batch_dim, spatial_dim]
    result = pack(rf.pad_packed(inner_flat, in_dim=packed_dim, dims=dims), dims=dims)
    result.feature_dim = inner_flat.feature_dim or feature_dim
    return result


def flat_content(source: Tensor, *, out_dim: Dim | None = None) -> tuple[Tensor, Dim]:
    """`pack` has put the packed dims first, and they reach as far as the dynamic ones do."""
    count = max(map(source.dims.index, _auto_pack_dims(source)), default=0) + 1
    return rf.pack_padded(source, dims=source.dims[:count], out_dim=out_dim)
