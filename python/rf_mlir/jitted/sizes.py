"""Makes static dims of a call run-time sizes for one trace, and finds those that cannot be."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from returnn.tensor import Dim, Tensor, single_step_dim
from returnn.tensor._dim_extra import _CacheDimMath

from ..tracer.axes import Axis
from ..tracer.graph import DimValue, TensorValue, Value
from ..tracer.isolation import DimStates, replaced
from ..tracer.locations import package_of
from ..tracer.recorder import Recorder
from .call import Call

# What tells the size of a dim, and what else has another answer for a static dim.
_SIZES = ("dimension", "size")
_QUERIES = (
    *("capacity", "dyn_size_ext", "is_static", "is_dynamic"),
    *("get_dim_value", "get_dim_value_tensor", "get_size_tensor_or_int"),
)
_TENSOR_QUERIES = ("shape", "batch_shape", "dim")

# These read sizes, but compute the same without them.
_GENERAL_MODULES = (
    *("rf_mlir.", "returnn.tensor."),
    *(f"returnn.frontend.{name}" for name in ("_cache", "dims", "nested", "rand", "run_ctx")),
)
_GENERAL_FUNCTIONS = ("dot_attention", "top_k")


class Sizes:
    def __init__(self, recorder: Recorder, call: Call, relaxed: set[int]) -> None:
        """`relaxed` has the places of the static dims that become run-time sizes."""
        self.recorder, self.call, self.relaxed = recorder, call, relaxed
        #: The relaxed dims whose sizes Python has asked for.
        self.read: set[int] = set()
        #: Those that have to be static only because they are empty.
        self.empty: set[int] = set()
        self._sizes = [dim.size for dim in call.given]

    def place_of(self, dim: Dim) -> int | None:
        places = self.call.places
        return places.get(id(dim), places.get(id(dim.get_same_base())))

    @contextmanager
    def watching(self, states: DimStates) -> Iterator[None]:
        states.prepare = self._prepare
        with ExitStack() as stack:
            # RETURNN's native module makes `dimension` read the slot directly.
            stack.enter_context(replaced(Dim, "dimension", vars(Dim)["size"]))
            for owner, names in ((Dim, _SIZES + _QUERIES), (Tensor, _TENSOR_QUERIES)):
                for name in names if self.relaxed else ():
                    stack.enter_context(replaced(owner, name, self._watch(owner, name)))
            yield

    def _prepare(self, dim: Dim) -> None:
        """Leaves a given dim only the properties that are in the key."""
        place, extra = self.place_of(dim), dim._extra
        if place in self.relaxed:
            dim.size = dim.capacity = None
            dim.dyn_size_ext = Tensor(f"{dim.name}:size", (), Tensor.size_dtype)
        elif place is not None and (lengths := self.call.lengths[place]) is not None:
            dim.dyn_size_ext = lengths.copy_template()
        if extra is None:
            return
        entries, extra.cache_dim_math = list(extra.cache_dim_math.items()), _CacheDimMath()
        if place is None:
            for (kind, operand), derived in entries:
                if isinstance(operand, int) or self.place_of(operand) is None:
                    extra.cache_dim_math[kind, operand] = derived
        elif self._sizes[place] is not None or self.call.lengths[place] is not None:
            extra.derived_from_op = extra.derived_from_tag = extra.copy_same_as = None

    def _watch(self, owner: type, name: str) -> object:
        original: Any = getattr(owner, name)
        get: Callable[..., object] = original if callable(original) else original.__get__

        def watched(subject: Any, *args: object, **kwargs: object) -> object:
            frame = sys._getframe(1)
            if not str(frame.f_globals.get("__name__")).startswith(_GENERAL_MODULES):
                for dim in _dims_of(subject, name):
                    self._note(dim, name, frame)
            return get(subject, *args, **kwargs)

        return watched if callable(original) else property(watched, original.__set__)

    def _note(self, dim: Dim, name: str, frame: FrameType) -> None:
        code = frame.f_code
        if name in Dim.__slots__ and name not in (*code.co_names, *code.co_consts):
            return  # The reader is RETURNN's native module, which has no frame.
        if package_of(frame) == "returnn":
            if name not in _SIZES or code.co_name in _GENERAL_FUNCTIONS:
                return
            if frame.f_globals["__name__"] == "returnn.frontend.attention":
                state, axis = frame.f_locals.get("state"), frame.f_locals.get("axis")
                if isinstance(state, dict) and state.get("accum_axis") is dim:
                    # For several frames on an empty cache, attention has a faster way.
                    if axis is not single_step_dim:
                        self.empty |= {p for p in self.sources(dim) if self._sizes[p] == 0}
                    return
        self.read |= self.sources(dim)

    def sources(self, dim: Dim) -> set[int]:
        """If a dim would be static in eager code, the relaxed dims that its size follows from."""
        places: set[int] = set()
        seen: set[Value] = set()
        pending: list[object] = [Axis(dim)]
        while pending:
            item = pending.pop()
            if isinstance(item, tuple):
                pending += item
            elif isinstance(item, Axis):
                if (place := self.place_of(item.dim)) in self.relaxed:
                    places.add(place)
                elif value := self.recorder.define(item):
                    pending.append(value)
            elif isinstance(item, DimValue | TensorValue) and item not in seen:
                seen.add(item)
                if item.op is None or (item.per if isinstance(item, DimValue) else item.axes):
                    return set()
                pending += item.op.arguments
        return places


def _dims_of(subject: Dim | Tensor, name: str) -> list[Dim]:
    if isinstance(subject, Dim):
        return [subject]
    if name == "dim":
        return [dim for dim in (subject.sparse_dim, subject.feature_dim) if dim is not None]
    return list(subject.dims)
