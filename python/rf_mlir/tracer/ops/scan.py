"""`rf.scan`, in a form that shows the compiler which sequences have ended."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import returnn.frontend as rf
import tree
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

from ...errors import CompileError
from ..axes import Axes, axes_of, find_axes, without
from ..carried import Version
from ..graph import IfUsed, Op, TensorValue, Value
from ..recorder import recorder
from .control import while_loop

Body = Callable[[Any, Any], tuple[Any, Any]]


def scan(
    *,
    spatial_dim: Dim | None = None,
    cond_dims: Sequence[Dim] | None = None,
    cond_before_body: bool = True,
    initial: Any = None,
    xs: Any = None,
    ys: Any = None,
    cond: Callable[[Any, Any], Tensor] | None = None,
    body: Body,
    max_seq_len: int | Tensor | None = None,
    return_tensor_arrays: bool = False,
) -> tuple[Any, Any, Dim]:
    # The elements of an array have no padding: past a sequence's end they are what the body gives.
    outputs = _Outputs(ys, have_padding=not return_tensor_arrays)
    if spatial_dim is not None and spatial_dim.is_dim_known():
        if cond is not None or max_seq_len is not None:
            raise CompileError(
                f'a scan over "{spatial_dim.name}", whose lengths are known, '
                "takes no cond and no max_seq_len"
            )
        arrays, state = _scan_over(spatial_dim, body, initial, xs, outputs)
    else:
        if cond is None or cond_dims is None or xs is not None:
            raise CompileError("a scan of unknown length needs cond and cond_dims, and takes no xs")
        active = cond(None, initial) if cond_before_body else rf.constant(True, dims=cond_dims)
        if not isinstance(active, Tensor) or active.dims_set != set(cond_dims):
            raise CompileError(f"cond must give a tensor over cond_dims, not {active!r}")
        arrays, state, lengths = _scan_while(cond, active, max_seq_len, body, initial, outputs)
        spatial_dim = spatial_dim or Dim(None, name="scan_dim")
        spatial_dim.dyn_size_ext = lengths
    if not return_tensor_arrays:
        arrays = outputs.stack(arrays, spatial_dim)
    return arrays, state, spatial_dim


def _map(function: Callable[..., Any], *structures: Any) -> Any:
    return tree.map_structure(
        lambda x, *more: None if x is None else function(x, *more), *structures
    )


class _Outputs:
    def __init__(self, templates: Any, *, have_padding: bool) -> None:
        self.initial, self.have_padding = _map(TensorArray, templates), have_padding
        self.stacked: list[Value] = []

    def push(self, arrays: Any, elements: Any, active: Tensor) -> Any:
        def push_one(array: TensorArray, element: Tensor) -> TensorArray:
            if self.have_padding and active.dims and active.dims_set <= element.dims_set:
                element = self._masked_unless_read(element, active)
            return array.push_back(element)

        try:
            tree.assert_same_structure(arrays, elements)
        except (TypeError, ValueError):
            raise CompileError("the body's outputs do not have the form of ys") from None
        return _map(push_one, arrays, elements)

    def stack(self, arrays: Any, dim: Dim) -> Any:
        tensors = _map(lambda array: array.stack(axis=dim), arrays)
        self.stacked += (recorder().value_of(y) for y in tree.flatten(tensors) if y is not None)
        return tensors

    def _masked_unless_read(self, element: Tensor, active: Tensor) -> Tensor:
        """In RETURNN, the padding of an output holds what the body gives."""
        r = recorder()
        whole, masked = r.value_of(element), r.value_of(rf.where(active, element, 0))
        choice = IfUsed(whole, masked, padded=self.stacked)
        syntax = "rf.transpose {0} : {0:type} -> {result}"
        value = r.emit(syntax, choice, whole, masked, axes=masked.axes, dtype=masked.dtype)
        return _like(element, value, axes_of(element.dims))


def _like(x: Tensor, value: TensorValue, axes: Axes) -> Tensor:
    marks = {"sparse_dim": x.sparse_dim, "feature_dim": x.feature_dim}
    return recorder().tensor(x.name, value, axes=axes, **marks)


def _masked(new: Any, old: Any, active: Tensor) -> Any:
    """What the body passes on unchanged stays so, and the loop need not carry it."""

    def choose(masked: Any, after: Any, before: Any) -> Any:
        is_kept = (
            after is before and isinstance(after, Tensor) and masked.dims_set == after.dims_set
        )
        return after if is_kept else masked

    state = rf.nested.mask_nested(new, mask=active, mask_value=old, allow_dim_extension=False)
    return _map(choose, state, new, old)


def _index(dims: Sequence[Dim] = ()) -> Tensor:
    return rf.zeros(dims, dtype=rf.get_default_array_index_dtype())


def _frame(x: Tensor, step: Tensor, dim: Dim, bounds: IfUsed) -> Tensor:
    r, axes = recorder(), axes_of(x.dims)
    source, along = r.value_of(x), find_axes(axes, dim)
    syntax = "rf.gather {0} at {1} along {2} {3} : {0:type}, {1:type} -> {result}"
    stored = without(source.axes, along)
    value = r.emit(syntax, source, r.value_of(step), along, bounds, axes=stored, dtype=x.dtype)
    return _like(x, value, without(axes, along))


def _mixes_sequences(op: Op, batch: Axes) -> bool:
    def has_batch(value: object) -> bool:
        return isinstance(value, TensorValue) and not without(batch, value.axes)

    results = [] if op.bodies else [v for v in op.results if isinstance(v, TensorValue)]
    return any(map(has_batch, op.arguments)) and not all(map(has_batch, results))


def _scan_over(dim: Dim, body: Body, initial: Any, xs: Any, outputs: _Outputs) -> tuple[Any, Any]:
    """A sequence that has ended repeats its last frame, which can cause no error that is new.

    Only where RETURNN's results show the padding of `xs` does the body get that.
    """
    r, is_exposed = recorder(), list[bool]()
    batch = r.lengths_vary_over(dim)
    bounds = IfUsed("unmasked" if batch else "clip", "clip", padded=outputs.stacked)

    def advance(carried: tuple[Tensor, Any, Any]) -> tuple[Tensor, Any, Any]:
        step, arrays, old = carried
        start, entered = len(r.graph.ops), tree.flatten(old)
        elements, new = body(_map(lambda x: _frame(x, step, dim, bounds), xs), old)
        if any(_mixes_sequences(op, batch) for op in r.graph.ops[start:]):
            bounds.otherwise = bounds.then
        active = step < dim.get_size_tensor()
        state = _masked(new, old, active) if batch else new
        # A body that assigns into `old` leaves no earlier value to keep.
        leaves = zip(*map(tree.flatten, (state, new, old)), entered, strict=True)
        is_exposed[:] = [
            isinstance(leaf, Tensor)
            and active.dims_set <= leaf.dims_set
            and (kept is not before or leaf is unmasked is not before)
            for leaf, unmasked, kept, before in leaves
        ]
        return step + 1, outputs.push(arrays, elements, active), state

    _, arrays, state = while_loop(
        lambda carried: carried[0] < dim.get_dim_value_tensor(),
        advance,
        (_index(), outputs.initial, initial),
    )
    exposed = list(itertools.compress(tree.flatten(state), is_exposed))
    if not outputs.have_padding:
        exposed += [leaf for leaf in Version(arrays).leaves if isinstance(leaf, Tensor)]
    bounds.values += map(r.value_of, exposed)
    return arrays, state


def _scan_while(
    cond: Callable[[Any, Any], Tensor],
    first: Tensor,
    limit: int | Tensor | None,
    body: Body,
    initial: Any,
    outputs: _Outputs,
) -> tuple[Any, Any, Tensor]:
    """As in RETURNN, a sequence keeps the last state for which `cond` holds."""

    def goes_on(carried: tuple[Any, ...]) -> Tensor:
        step, _, active, _, _ = carried
        result = rf.reduce_any(active, axis=active.dims)
        return result if limit is None else rf.logical_and(result, step < limit)

    def advance(carried: tuple[Any, ...]) -> tuple[Any, ...]:
        step, lengths, active, arrays, old = carried

        def if_active(new: Any, before: Any) -> Any:
            is_masked = isinstance(new, Tensor) and new is not before
            is_masked = is_masked and new.dims_set == before.dims_set
            is_masked = is_masked and active.dims and active.dims_set <= new.dims_set
            return rf.where(active, new, before) if is_masked else new

        elements, new = body(None, old)
        remains = rf.where(active, cond(None, new), False)
        # The second mask changes nothing, but is known before the body runs.
        state = _map(if_active, _masked(new, old, remains), old)
        lengths += rf.cast(active, lengths.dtype)
        return step + 1, lengths, remains, outputs.push(arrays, elements, active), state

    start = _index(), _index(first.dims), first, outputs.initial, initial
    _, lengths, _, arrays, state = while_loop(goes_on, advance, start)
    return arrays, state, lengths
