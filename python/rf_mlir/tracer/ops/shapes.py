"""Ops that add, drop or reorder axes."""

from collections.abc import Iterable, Sequence

from returnn.tensor import Dim, Tensor

from ...errors import UnsupportedError
from ..axes import Axis, axes_of
from ..raw import Traced
from ..recorder import recorder
from .indexing import gather

Size = int | Traced


def expand_dim(source: Tensor, dim: Dim) -> Tensor:
    """A dynamic dim goes after the last dynamic one, and a static dim before the feature dim."""
    r, axes = recorder(), list(axes_of(source.dims))
    dynamic = [position + 1 for position, other in enumerate(source.dims) if other.is_dynamic()]
    position = source.feature_dim_axis if dim.is_static() else max(dynamic, default=None)
    axes.insert(len(axes) if position is None else position, Axis(dim))
    return r.tensor(
        "expand_dim",
        r.expand(r.value_of(source), (Axis(dim),)),
        axes=tuple(axes),
        sparse_dim=source.sparse_dim,
        feature_dim=source.feature_dim,
    )


def squeeze(source: Tensor, axis: Dim) -> Tensor:
    return gather(source, indices=0, axis=axis)


def get_shape_tuple_raw(raw_tensor: Traced) -> tuple[Size, ...]:
    def size_of(entry: Axis | Size) -> Size:
        if not isinstance(entry, Axis):
            return entry
        return entry.dim.dimension if entry.dim.is_static() else recorder().extent(entry.dim)

    return tuple(size_of(entry) for entry in raw_tensor.layout)


def get_new_dim_raw(raw_tensor: Traced, axis: int, *, name: str) -> Dim:
    entry = raw_tensor.layout[axis]
    if isinstance(entry, Traced):
        return Dim(Tensor(name, (), entry.value.dtype, raw_tensor=entry))
    return entry.dim if isinstance(entry, Axis) else Dim(entry, name=name)


def _view(raw: Traced, layout: Iterable[Axis | Size]) -> Traced:
    return Traced(raw.graph, recorder().alias(raw.value), tuple(layout))


def transpose_raw(raw_tensor: Traced, perm: Sequence[int]) -> Traced:
    return _view(raw_tensor, (raw_tensor.layout[position] for position in perm))


def expand_dims_raw(raw_tensor: Traced, axis: int) -> Traced:
    layout = list(raw_tensor.layout)
    layout.insert(axis % (len(layout) + 1), 1)
    return _view(raw_tensor, layout)


def expand_raw(raw_tensor: Traced, axis: int, dim: Size) -> Traced:
    layout = list(raw_tensor.layout)
    entry, layout[axis] = layout[axis], dim
    return _without_axis(_view(raw_tensor, layout), entry)


def reshape_raw(raw_tensor: Traced, shape: Sequence[Size]) -> Traced:
    """Adds and drops axes of size 1, which is what RETURNN's `Tensor` methods reshape for."""

    def is_same(a: Size, b: Size) -> bool:
        return a is b or (isinstance(a, int) and isinstance(b, int) and a == b)

    old = list(zip(raw_tensor.layout, get_shape_tuple_raw(raw_tensor), strict=True))
    new, layout = list(shape), list[Axis | Size]()
    while old or new:
        if old and new and is_same(old[0][1], new[0]):
            layout.append(old.pop(0)[0])
            new.pop(0)
        elif new and is_same(new[0], 1):
            layout.append(new.pop(0))
        elif old and is_same(old[0][1], 1):
            raw_tensor = _without_axis(raw_tensor, old.pop(0)[0])
        else:
            raise UnsupportedError("the op 'reshape' is not supported")
    return _view(raw_tensor, layout)


def _without_axis(raw: Traced, entry: Axis | Size) -> Traced:
    """Drops an entry of size 1 from the value, and leaves the layout to the caller."""
    if not isinstance(entry, Axis):
        return raw
    r = recorder()
    value = r.gather(raw.value, [r.constant(0, "int32")], (entry,), "checked")
    return raw.with_value(value)
