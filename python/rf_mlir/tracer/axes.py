"""Axes: dims, told apart where one labels a tensor twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from returnn.tensor import Dim

from ..errors import CompileError


@dataclass(frozen=True)
class Axis:
    """A dim, and how many equal dims of lower `match_priority` its tensor has.

    Not hashable, since `declare_same_as` changes the hash of a dim.
    """

    dim: Dim
    twin: int = 0

    __hash__ = None  # type: ignore[assignment]


Axes = tuple[Axis, ...]


def as_dims(dims: Dim | Iterable[Dim]) -> tuple[Dim, ...]:
    """The dims of an argument that takes one or several."""
    listed = tuple(dims) if isinstance(dims, Iterable) and not isinstance(dims, str) else (dims,)
    for dim in listed:
        if not isinstance(dim, Dim):
            raise CompileError(f"expected a Dim, not {dim!r}")
    return listed


def axes_of(dims: Sequence[Dim]) -> Axes:
    if len(set(dims)) == len(dims):
        return tuple(map(Axis, dims))
    ranks = [(dim.match_priority, -position) for position, dim in enumerate(dims)]
    ranked = list(zip(dims, ranks, strict=True))
    return tuple(
        Axis(dim, sum(lower < rank and other == dim for other, lower in ranked))
        for dim, rank in ranked
    )


def without(axes: Iterable[Axis], removed: Sequence[Axis]) -> Axes:
    return tuple(axis for axis in axes if axis not in removed)


def substitute(axes: Axes, old: Axes, new: Axes) -> Axes:
    """Each axis of `new` takes the place of the one at its position in `old`."""
    if len(old) != len(new):
        raise CompileError(f"expected {len(old)} new dims, not {len(new)}")
    return tuple(new[old.index(axis)] if axis in old else axis for axis in axes)


def find_axes(axes: Axes, dims: Dim | Iterable[Dim]) -> Axes:
    """The axes that `dims` name. One that is missing is left for the op's verifier to report."""
    found: list[Axis] = []
    for dim in as_dims(dims):
        matches = [axis for axis in without(axes, found) if axis.dim == dim]
        matches.sort(key=lambda axis: -axis.twin)
        if len(matches) > 1 and matches[0].dim.match_priority == matches[1].dim.match_priority:
            raise CompileError(f'two axes are "{dim.name}"; give one a higher match_priority')
        found.append(matches[0] if matches else Axis(dim))
    return tuple(found)


def broadcast(shapes: Sequence[Sequence[Dim]]) -> Axes:
    """The axes of an elementwise result: in the order of an operand that has all, if one does."""
    longest = max(shapes, key=len)
    distinct = set(longest)
    if all(len(distinct.intersection(dims)) == len(dims) for dims in shapes):
        return axes_of(longest)
    united: list[Dim] = []
    for dims in shapes:
        for dim in dims:
            if united.count(dim) < dims.count(dim):
                united = [other for other in united if other != dim]
                united += [other for other in dims if other == dim]
    return axes_of(longest if len(longest) == len(united) else united)


def align(dims: Sequence[Dim], result: Axes) -> Axes:
    """Which axes of an elementwise result an operand runs along."""

    def place(axis: Axis) -> Axis:
        twins = [other for other in result if other.dim == axis.dim]
        if len(twins) == 1 or dims.count(axis.dim) > 1:
            return axis
        return max(twins, key=lambda other: (other.dim is axis.dim, other.twin))

    axes = axes_of(dims)
    return tuple(map(place, axes)) if any(axis.twin for axis in result) else axes
