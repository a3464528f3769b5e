"""What a trace replaces in RETURNN, above the backend.

Traced step by step, these functions would read padding on purpose, lose precision, or give wrong
results at the edges: `0 - x` as `x`, or NaN for the logsumexp of a bucket that holds +inf.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FunctionType
from typing import Any

import returnn.frontend as rf
from returnn.frontend import array_, attention, math_, nested
from returnn.frontend._cache import Cache
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

from .axes import Axis, axes_of
from .isolation import clone, redirected, replaced
from .ops import (
    arrays,
    control,
    elementwise,
    indexing,
    moves,
    packing,
    parameters,
    products,
    randomness,
    reductions,
    scan,
    selection,
    windows,
)
from .raw import Traced
from .recorder import recorder

# Before behavior version 25, padding counts in these means and in fills. Such programs get
# RETURNN's own steps.
_OLD_SCATTERS = {
    **dict.fromkeys(["sum", "max", "min"], clone(array_.scatter)),
    "mean": clone(array_.scatter_mean),
    "logmeanexp": clone(array_.scatter_logmeanexp),
}


def _scatter(
    source: Tensor,
    *,
    indices: Tensor,
    indices_dim: Dim | Sequence[Dim],
    mode: str = "sum",
    fill_value: Any = None,
    out_dim: Dim | Sequence[Dim] | None = None,
    use_mask: bool | None = None,
) -> Tensor:
    arguments = {
        "indices": indices,
        "indices_dim": indices_dim,
        "fill_value": fill_value,
        "out_dim": out_dim,
    }
    is_ragged = any(dim.need_masking() for dim in source.dims + indices.dims)
    if is_ragged and use_mask is not False and not array_._should_use_scatter_fixed_fill_value():
        if mode in ("mean", "logmeanexp"):
            return _OLD_SCATTERS[mode](source, **arguments)
        if mode in _OLD_SCATTERS and fill_value is not None:
            return _OLD_SCATTERS[mode](source, mode=mode, use_mask=use_mask, **arguments)
    if use_mask is None:
        use_mask = mode in ("logsumexp", "logmeanexp", "argmax") or rf.use_mask_default(
            default=True, default_false_for_behavior_version_up_to=22, func_name="scatter"
        )
    return indexing.scatter(source, mode=mode, use_mask=use_mask, **arguments)


def _scatter_argmax(source: Tensor, *, invalid_idx: Any = None, **arguments: Any) -> Tensor:
    return _scatter(source, mode="argmax", fill_value=invalid_idx, **arguments)


_gather_leaf = clone(nested._gather)


def _gather_nested_leaf(
    leaf: Any, *, indices: Tensor, dim_map: dict[Dim, Dim] | None = None
) -> Any:
    has_beam = isinstance(leaf, Tensor) and indices.sparse_dim in leaf.dims
    if has_beam and dim_map and indices.sparse_dim in indices.dims and dim_map.keys() & leaf.dims:
        return indexing.gather_histories(leaf, indices, dim_map)
    return _gather_leaf(leaf, indices=indices, dim_map=dim_map)


_initial_state = clone(rf.CausalSelfAttention.default_initial_state)


def _growing_initial_state(
    self: rf.CausalSelfAttention, *, batch_dims: Sequence[Dim], capacity: int | None = None
) -> rf.State:
    """With a capacity, RETURNN would write each step into the padding of the ones before."""
    return _initial_state(self, batch_dims=batch_dims)


def _complete_dyn_size(dim: Dim, **arguments: object) -> None:
    """Only notes the derivation. Reading `dyn_size_ext` gives the sizes."""
    recorder().define(Axis(dim))


def _get_dim_value_tensor(dim: Dim) -> Tensor | int:
    if dim.is_static():
        return dim.dimension
    return Tensor(f"{dim.name}:extent", (), "int32", raw_tensor=recorder().extent(dim))


def _get_mask(
    dim: Dim, *, dim_order: Sequence[Dim] | None = None, device: object = None, like: object = None
) -> Tensor:
    """The form `iota < lengths`, which the compiler folds away."""
    r = recorder()
    positions, sizes = r.tensor("range", r.iota(Axis(dim))), r.tensor("sizes", r.sizes(dim))
    mask = elementwise.compare(positions, "less", sizes, dim_order=dim_order or (*sizes.dims, dim))
    # As in RETURNN, asking again gives the same object.
    key = r.scopes.numbers[-1], sizes.raw_tensor.value, *map(id, mask.dims)
    return r.masks.setdefault(key, mask)


_cache_get, _cache_set = Cache.get, Cache.set


def _get_cached(cache: Cache, key: object, default: object = None) -> object:
    """An entry lasts as long as the body that made it."""
    for number in recorder().scopes.numbers:
        if (entry := _cache_get(cache, (key, number))) is not None:
            return entry
    return default


def _set_cached(cache: Cache, key: object, value: object) -> None:
    _cache_set(cache, (key, recorder().scopes.numbers[-1]), value)


_unstack = TensorArray.unstack


def _unstack_traced(tensor: Tensor, *, axis: Dim) -> TensorArray:
    """A tensor from outside the program would give an array that no traced index can read."""
    r, traced = recorder(), tensor.copy_template()
    traced.raw_tensor = r.raw(r.value_of(tensor)).with_layout(axes_of(tensor.dims))
    return _unstack(traced, axis=axis)


_get_item = TensorArray.__getitem__


def _get_item_traced(array: TensorArray, index: Tensor | int) -> Tensor:
    """An array from outside the program has a backend that needs the value of the index."""
    if isinstance(index, Tensor):
        return arrays.get_item(array._backend_tensor_array, index)
    return _get_item(array, index)


def _stack_traced(array: TensorArray, *, axis: Dim) -> Tensor:
    raw = array._backend_tensor_array
    return arrays.stack(raw, axis=axis, tensor_template=array.tensor_template)


_tensor_bool = Tensor.__bool__


def _refuse_branch(tensor: Tensor) -> bool:
    """Before behavior version 22, RETURNN takes every tensor as true."""
    raw = tensor.raw_tensor
    return bool(raw) if isinstance(raw, Traced) else _tensor_bool(tensor)


@contextmanager
def replaced_functions() -> Iterator[None]:
    functions: list[tuple[FunctionType, Callable[..., object]]] = [
        (rf.scatter, _scatter),
        (rf.scatter_mean, partial(_scatter, mode="mean")),
        (rf.scatter_logsumexp, partial(_scatter, mode="logsumexp")),
        (rf.scatter_logmeanexp, partial(_scatter, mode="logmeanexp")),
        (rf.scatter_argmax, _scatter_argmax),
        (rf.masked_select, selection.masked_select),
        (rf.masked_scatter, selection.masked_scatter),
        (rf.random, randomness.random_in_trace),
        (rf.random_choice_with_replacement, randomness.random_choice_with_replacement),
        (rf.moments, reductions.moments),
        (rf.num_elements_of_shape, reductions.num_elements_of_shape),
        (rf.masked_fraction_of_shape, reductions.masked_fraction_of_shape),
        (rf.pack, packing.pack),
        (rf.pack_import, packing.pack_import),
        (rf.packed_regap, packing.regap),
        (rf.packed_flat_content, packing.flat_content),
        (rf.while_loop, control.while_loop),
        (rf.scan, scan.scan),
        (rf.conv, windows.conv),
        (rf.transposed_conv, windows.transposed_conv),
        (rf.pool, windows.pool),
        (rf.window, windows.window),
        (rf.replace_dim_v2, moves.replace_dim_v2),
        (rf.CausalSelfAttention.default_initial_state, _growing_initial_state),
        (nested._gather, _gather_nested_leaf),
        (attention._infer_att_dims, products.keep_query_dims),
        (attention._make_indices, products.relative_positions),
        (attention._rel_pos_enc_shift, products.relative_shift),
    ]
    attributes = [
        (Dim, "complete_dyn_size", _complete_dyn_size),
        (Dim, "get_dim_value_tensor", _get_dim_value_tensor),
        (Dim, "get_mask", _get_mask),
        (Tensor, "__bool__", _refuse_branch),
        (TensorArray, "unstack", staticmethod(_unstack_traced)),
        (TensorArray, "__getitem__", _get_item_traced),
        (TensorArray, "stack", _stack_traced),
        (Cache, "get", _get_cached),
        (Cache, "set", _set_cached),
        # A parameter outside the model has its own backend, which would assign once, right now.
        (rf.Parameter, "assign", parameters.assign),
        (rf.Parameter, "assign_add", parameters.assign_add),
        (rf.Parameter, "assign_key", parameters.assign_key),
    ]
    with ExitStack() as stack:
        stack.enter_context(randomness.private_step_seeds())
        for function, replacement in functions:
            stack.enter_context(redirected(function, replacement))
        for owner, name, value in attributes:
            stack.enter_context(replaced(owner, name, value))
        for name in ("combine", "compare"):
            function, replacement = getattr(math_, name), getattr(elementwise, name)
            if isinstance(function, FunctionType):
                stack.enter_context(redirected(function, replacement))
            else:  # RETURNN's native module has taken its place.
                stack.enter_context(replaced(math_, name, replacement))
                stack.enter_context(replaced(rf, name, replacement))
        yield
