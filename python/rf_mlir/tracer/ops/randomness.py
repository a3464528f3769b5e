"""Random numbers. The key of each draw is a weight that counts the draws."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import returnn.frontend as rf
from returnn.frontend import rand
from returnn.tensor import Dim, Tensor

from ...errors import CompileError, UnsupportedError
from ..axes import as_dims, axes_of
from ..graph import MAIN, TensorValue
from ..isolation import clone, replaced
from ..literals import is_float, number_literal
from ..numbers import RunTimeNumber
from ..recorder import recorder
from . import parameters
from .creation import as_operand, value_as
from .elementwise import combine_values
from .reductions import check_mode
from .selection import search_sorted

STATE_NAME = "random:state"


class _TracedState(bytes):
    """What `get_random_state` gives: the key at that point of the program."""

    key: TensorValue


def _first_key(seed: object) -> int:
    """Far apart for different seeds, so that counting from one does not reach another."""
    digest = hashlib.blake2b(repr(seed).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _state() -> TensorValue:
    r = recorder()
    if r.random_state is None:
        # This is all that RETURNN keeps of the argument of `rf.set_random_seed`.
        seed, name = rand._step_rnd_seed, STATE_NAME
        if r.graph.name != MAIN:  # Each entry point draws numbers of its own.
            seed, name = (seed, r.graph.name), f"{STATE_NAME}:{r.graph.name}"
        r.random_state = r.weight(name, np.array(_first_key(seed), np.int64), (), "int64").value
    return r.random_state


def _key() -> TensorValue:
    return recorder().graph.assignments.get(_state(), _state())


def _set_key(key: TensorValue) -> None:
    recorder().graph.assignments[_state()] = key


def set_random_seed(seed: int) -> None:
    _set_key(recorder().constant(_first_key(int(seed)), "int64"))


def get_random_state() -> dict[str, bytes]:
    state = _TracedState()
    state.key = _key()
    return {STATE_NAME: state}


def set_random_state(state: dict[str, bytes]) -> None:
    """The state of another backend serves as a seed."""
    r, traced = recorder(), state.get(STATE_NAME)
    if isinstance(traced, _TracedState):
        _set_key(traced.key)
    else:
        _set_key(r.constant(_first_key(sorted(state.items())), "int64"))


@contextmanager
def private_step_seeds() -> Iterator[None]:
    """`static` draws get the seeds that they have at the start of any step of RETURNN."""
    seed = rand._step_rnd_seed
    with (
        replaced(rand, "_step_rnd_seed", seed),
        replaced(rand, "_step_rnd", np.random.RandomState(seed)),
    ):
        yield


def _take_key(seed: Any, *, static: bool) -> TensorValue:
    r = recorder()
    if static and isinstance(seed, RunTimeNumber):
        return seed.map(_first_key).wide
    if static:
        return r.constant(_first_key(np.asarray(seed).tolist()), "int64")
    if seed is not None:
        raise CompileError("a random draw takes a seed only with static=True")
    key = _key()
    _set_key(combine_values("add", key, r.constant(1, "int64")))
    return key


def _deviations(limit: Any, mean: Any, stddev: Any, default: float) -> float:
    """A limit of a truncated normal distribution, in standard deviations from the mean."""
    if limit is None:
        return default
    limit, mean, stddev = map(as_operand, (limit, mean, stddev))
    if any(isinstance(number, Tensor) for number in (limit, mean, stddev)):
        raise UnsupportedError("a truncated normal distribution with limits takes only numbers")
    if stddev <= 0:
        raise CompileError(f"a truncated normal distribution cannot have the stddev {stddev}")
    return (limit - mean) / stddev


def random(
    *,
    dims: Sequence[Dim],
    dtype: str,
    distribution: str,
    sparse_dim: Dim | None = None,
    feature_dim: Dim | None = None,
    mean: Any = None,
    stddev: Any = None,
    minval: Any = None,
    maxval: Any = None,
    seed: Any = None,
    explicit_state: Tensor | None = None,
    static: bool | None = None,
    out: Tensor | None = None,
    **ignored: object,
) -> Tensor:
    """As PyTorch's backend does, this ignores `bound` and `algorithm`."""
    check_mode(distribution, ("uniform", "normal", "truncated_normal"))
    if explicit_state is not None:
        raise UnsupportedError("a random draw with explicit_state is not supported")
    r, within, is_uniform = recorder(), "", distribution == "uniform"
    foreign = (mean, stddev) if is_uniform else (minval, maxval)
    if distribution != "truncated_normal" and any(value is not None for value in foreign):
        names = "mean or stddev" if is_uniform else "minval or maxval"
        raise CompileError(f"a {distribution} distribution has no {names}")
    if is_uniform and maxval is None and not is_float(dtype):
        raise CompileError("random integers need a maxval")
    first, second = (minval, maxval) if is_uniform else (mean, stddev)
    first, second = (
        as_operand(0 if first is None else first),
        as_operand(1 if second is None else second),
    )
    if not isinstance(second, Tensor) and not (is_uniform and isinstance(first, Tensor)):
        least = first + (not is_float(dtype)) if is_uniform else 0
        if not second >= least:
            raise CompileError(
                f"a {distribution} distribution cannot have the parameters {first} and {second}"
            )
    if distribution == "truncated_normal":
        limits = _deviations(minval, first, second, -2), _deviations(maxval, first, second, 2)
        within = f"within [{', '.join(number_literal(x, 'float64') for x in limits)}]"

    wide = dtype if is_float(dtype) else "int64"
    axes = axes_of(as_dims(dims))
    syntax = (
        f"rf.random {'uniform' if is_uniform else 'normal'}({{0}}, {{1}}) {within} key {{2}}"
        " over {3:bound} : {0:type}, {1:type}, {2:type} -> {result}"
    )
    operands = value_as(first, wide), value_as(second, wide), _take_key(seed, static=bool(static))
    value = r.alias(r.emit(syntax, *operands, axes, axes=axes, dtype=dtype), is_constant=True)
    result = r.tensor(
        f"random_{distribution}", value, sparse_dim=sparse_dim, feature_dim=feature_dim
    )
    if out is None:
        return result
    if isinstance(out, rf.Parameter):
        parameters.assign(out, result)
    else:
        out.raw_tensor = rf.cast(result, out.dtype).copy_transpose(out.dims).raw_tensor
    return out


_returnn_random = clone(rand.random)


def random_in_trace(dims: Sequence[Dim], *, like: Any = None, **arguments: Any) -> Tensor:
    """`rf.random`. With `like` from outside the program, RETURNN would draw once, right now."""
    if isinstance(like, Tensor) and not (arguments.get("dtype") or arguments.get("sparse_dim")):
        arguments["dtype"] = like.dtype
    return _returnn_random(dims, **arguments)


def random_choice_with_replacement(dims: Sequence[Dim], *, probs: Tensor, axis: Dim) -> Tensor:
    """Looks a uniform number up in the running sum of `probs`, which need not end at 1."""
    r, dtype = recorder(), "float64" if probs.dtype == "float64" else "float32"
    probs = r.tensor("probs", value_as(probs, dtype), axes=axes_of(probs.dims))
    sums = rf.cumsum(probs, spatial_dim=axis)
    total = rf.reduce_max(sums, axis=axis)
    is_right = (rf.reduce_min(probs, axis=axis) >= 0) & (total > 0) & rf.is_finite(total)
    message = "the probabilities of a random choice must be finite, not negative and not all 0"
    r.require(r.value_of(rf.reduce_all(is_right, axis=is_right.dims)), message)
    draws = random(dims=dims, dtype=dtype, distribution="uniform", maxval=total)
    choices = search_sorted(sums, draws, axis=axis, side="right", out_dtype="int64")
    return choices.copy_transpose(dims)
