"""What a loop carries or a branch returns: the type that all versions of a nested state share.

The versions are the initial state and what each try of the body made of it, or the results of both
branches. A dim that differs between them is carried, and is named by its first place in the state.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import tree
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

from .. import _core
from ..errors import CompileError, UnsupportedError
from .axes import Axis, axes_of, substitute
from .graph import DimValue, TensorValue, Value
from .ops import arrays
from .recorder import Recorder, recorder

#: A dim that is the same in all versions, or the place of one that is not.
Ref: TypeAlias = Dim | int


class Version:
    """A nested state as a list of tensors, dims and constants."""

    def __init__(self, state: Any) -> None:
        self.state = state
        self.leaves: list[Any] = []
        self.names: list[str] = []
        for path, item in tree.flatten_with_path(state):
            parts = arrays.parts_of(item) if isinstance(item, TensorArray) else [item]
            self.leaves += parts
            self.names += ["".join(f"[{key!r}]" for key in path)] * len(parts)
        self.per = {
            place: [axis.dim for axis in recorder().lengths_vary_over(leaf)]
            for place, leaf in enumerate(self.leaves)
            if isinstance(leaf, Dim)
        }

    def dim(self, ref: Ref) -> Dim:
        return self.leaves[ref] if isinstance(ref, int) else ref

    def rebuild(self, leaves: Sequence[Any]) -> Any:
        """The same structure with other leaves."""
        items, rest = tree.flatten(self.state), iter(leaves)
        dims = [item for item in items if isinstance(item, Dim)]
        rebuilt = [
            arrays.from_parts(item, rest, dims) if isinstance(item, TensorArray) else next(rest)
            for item in items
        ]
        return tree.unflatten_as(self.state, rebuilt)


@dataclass
class _TensorType:
    dims: list[Ref]
    sparse_dim: Ref | None
    dtype: str


class StateType:
    """`subject` and `roles` name the state, its first version and its others in errors."""

    def __init__(self, versions: Sequence[Version], subject: str, roles: tuple[str, str]) -> None:
        self._versions, self._subject, self._roles = versions, subject, roles
        columns = list(zip(*(version.leaves for version in versions), strict=False))
        for place, column in enumerate(columns):
            self._check_kinds(place, column)
        #: For each place of a dim that changes, the first place with the same versions.
        self.places: dict[int, int] = {}
        firsts: dict[tuple[Dim, ...], int] = {}
        for place, column in enumerate(columns):
            if isinstance(column[0], Dim) and any(dim != column[0] for dim in column):
                self.places[place] = firsts.setdefault(column, place)
        self._carried = list(firsts.values())
        #: What each carried dim varies over, with those dims first.
        self.dims: dict[int, list[Ref]] = {}
        for place in self._carried:
            self._add_dim(place, ())
        self.tensors = {
            place: self._tensor_type(place, column)
            for place, column in enumerate(columns)
            if isinstance(column[0], Tensor)
        }

    def is_same(self, other: StateType) -> bool:
        return (self.places, self.dims, self.tensors) == (other.places, other.dims, other.tensors)

    def values_of(self, version: Version) -> list[Value | Axis]:
        """What a version passes on."""
        r = recorder()
        values = [_dim_value(version.leaves[place]) for place in self.dims]
        for place, tensor in self.tensors.items():
            values.append(r.cast(r.value_of(version.leaves[place]), tensor.dtype))
        return values

    def instantiate(self, like: Version) -> tuple[list[Value], Any]:
        """New values for what is passed on, and the state of them, with the marks of `like`."""
        r, leaves = recorder(), list(like.leaves)
        values: list[Value] = []

        def resolve(ref: Ref) -> Dim:
            return leaves[ref] if isinstance(ref, int) else ref

        for place, per in self.dims.items():
            old = self._versions[0].leaves[place]
            leaves[place] = Dim(None, name=old.name, kind=None if old.is_batch_dim() else old.kind)
            axis, parents = Axis(leaves[place]), axes_of(list(map(resolve, per)))
            values.append(r.add_dim(DimValue(axis, parents, region=r.scopes.current)))
        for place, first in self.places.items():
            leaves[place] = leaves[first]
        for place, tensor in self.tensors.items():
            old, refs = like.leaves[place], tensor.dims
            if len(old.dims_set) == len(refs):
                refs = [next(ref for ref in refs if like.dim(ref) == dim) for dim in old.dims]
            dims, feature = list(map(resolve, refs)), old.feature_dim_axis
            value = TensorValue(axes_of(dims), tensor.dtype, region=r.scopes.current)
            values.append(value)
            leaves[place] = r.tensor(
                old.name,
                value,
                sparse_dim=None if tensor.sparse_dim is None else resolve(tensor.sparse_dim),
                feature_dim=None if feature is None else dims[feature],
            )
        return values, like.rebuild(leaves)

    def _mismatch(self, place: int, first: str, other: str, advice: str = "") -> CompileError:
        name, roles = self._subject + self._versions[0].names[place], self._roles
        return CompileError(f"{name} {first} {roles[0]}, but {other} {roles[1]}{advice}")

    def _check_kinds(self, place: int, column: Sequence[Any]) -> None:
        first = column[0]
        kind = next((kind for kind in (Tensor, Dim) if isinstance(first, kind)), None)
        for leaf in column[1:]:
            if kind:
                agrees = isinstance(leaf, kind)
            else:
                agrees = leaf is first or (type(leaf) is type(first) and (leaf == first) is True)
            if not agrees:
                advice = "" if kind else "; only tensors, dims and TensorArrays can change"
                raise self._mismatch(place, f"is {first!r}", f"{leaf!r}", advice)

    def _candidates(self, version: Version, dim: Dim) -> Iterator[Ref]:
        """What a dim of one version may stand for."""
        yield from (place for place in self._carried if version.leaves[place] == dim)
        yield dim

    def _add_dim(self, place: int, pending: tuple[int, ...]) -> None:
        if place in self.dims:
            return

        def support(ref: Ref) -> int:
            return sum(version.dim(ref) in version.per[place] for version in self._versions)

        per: list[Ref] = []
        for version in self._versions:
            for parent in version.per[place]:
                if parent not in map(version.dim, per):
                    refs = self._candidates(version, parent)
                    per.append(max((r for r in refs if r not in (place, *pending)), key=support))
        for ref in per:
            if isinstance(ref, int):
                self._add_dim(ref, (place, *pending))
            elif (value := recorder().define(Axis(ref))) and not recorder().scopes.sees(value):
                name = self._subject + self._versions[0].names[place]
                raise CompileError(
                    f'the lengths of {name} vary over the dim "{ref.name}" of the body; '
                    f"put that Dim into {self._subject} too"
                )
        self.dims[place] = per

    def _tensor_type(self, place: int, column: Sequence[Tensor]) -> _TensorType:
        def find(dim: Dim, choices: Sequence[Sequence[Dim | None]]) -> Ref:
            def support(ref: Ref) -> int:
                return sum(v.dim(ref) in c for v, c in zip(self._versions, choices, strict=True))

            return max(self._candidates(self._versions[0], dim), key=support)

        first = column[0]
        dims = [find(dim, [tensor.dims for tensor in column]) for dim in first.dims]
        sparse = first.sparse_dim and find(first.sparse_dim, [[t.sparse_dim] for t in column])
        dtype = first.dtype
        for version, tensor in zip(self._versions, column, strict=True):
            if len(tensor.dims) != len(dims) or tensor.dims_set != set(map(version.dim, dims)):
                advice = f"; a Dim that changes must be in {self._subject} too"
                advice *= len(tensor.dims) == len(dims)
                shapes = f"has the dims {_names(first.dims)}", _names(tensor.dims)
                raise self._mismatch(place, *shapes, advice)
            if tensor.sparse_dim != (None if sparse is None else version.dim(sparse)):
                marks = f"has the sparse_dim {_name(first.sparse_dim)}", _name(tensor.sparse_dim)
                raise self._mismatch(place, *marks)
            if tensor.dtype != dtype:
                operands = [(dtype, True), (tensor.dtype, True)]
                dtype, _ = _core.elementwise_dtypes("combine", "add", operands)
        return _TensorType(dims, sparse, dtype)


def _dim_value(dim: Dim) -> Value | Axis:
    if dim.is_dynamic():
        return Axis(dim)
    value = DimValue(Axis(dim), ())
    recorder().record("rf.static_dim : {result}", [], [value])
    return value


def detach(r: Recorder, value: DimValue, values: list[Value]) -> None:
    """Gives a carried dim a tag of its own, after the program has declared it equal to another.

    `values` are the arguments or the results that it is one of. Their tensors are then relabeled.
    """
    public, private = value.axis, Axis(Dim(None, name=value.axis.dim.name))
    r.graph.dims.remove(value)
    value.axis = private
    r.add_dim(value)
    for place, old in enumerate(values):
        if isinstance(old, DimValue) and public in old.per:
            raise UnsupportedError(
                f'declare_same_as on the carried dim "{public.dim.name}", over which the lengths '
                f'of "{old.axis.dim.name}" vary, is not supported'
            )
        if isinstance(old, TensorValue) and any(axis.dim is public.dim for axis in old.axes):
            axes = substitute(old.axes, (public,), (private,))
            values[place] = new = TensorValue(axes, old.dtype, op=old.op, region=old.region)
            syntax = "rf.gather {0} at {1} along {2} unchecked : {0:type}, {1:type} -> {result}"
            r.record(syntax, [new, r.iota(public), (private,)], [old])


def _name(dim: Dim | None) -> str:
    return f'"{dim.name}"' if dim else "None"


def _names(dims: Sequence[Dim]) -> str:
    return f"[{', '.join(map(_name, dims))}]"
