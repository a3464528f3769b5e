"""One call of a jitted function: what it can reach, and the key of the code that serves it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import returnn.frontend as rf
import torch
from returnn.config import Config, get_global_config
from returnn.tensor import Dim, Tensor
from returnn.util.basic import BehaviorVersion

from .._core import label_dims
from ..errors import InputError
from .autocast import autocast_state
from .namespaces import Namespaces
from .walk import Modules, Same, Walk

# RETURNN's engine passes one such argument, under a new name in each step.
_RANDOM_ARGUMENT = "__fwd_compat_random_arg"
_SETTINGS = frozenset({type(None), bool, int, float, str})
_KIND_QUERIES = frozenset({"kind", "is_spatial_dim", "is_feature_dim"})
_MAX_SEARCHES = 64


def target_for(inputs: list[Any]) -> str:
    is_in_use = torch.cuda.is_initialized()
    return "cuda" if is_in_use and any(getattr(x, "is_cuda", False) for x in inputs) else "cpu"


class Call(Walk):
    def __init__(
        self,
        function: Callable[..., object],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        modules: Modules,
        searches: dict[int, Namespaces],
    ) -> None:
        """`searches` has the earlier ones, by a hash of the key up to them."""
        super().__init__(modules)
        self.function, self.args, self.kwargs = function, args, kwargs
        self.context = context = rf.get_run_ctx()
        #: The dims that may differ between the calls of one variant.
        self.given: list[Dim] = []
        #: For each of those, the tensor of its lengths if it has one.
        self.lengths: list[Tensor | None] = []
        #: By id, the position in `given` of each dim and of its base.
        self.places: dict[int, int] = {}
        self._firsts: dict[Dim, int] = {}

        named = {name: v for name, v in kwargs.items() if not name.startswith(_RANDOM_ARGUMENT)}
        counters = [x if isinstance(x, Tensor) else None for x in (context.step, context.epoch)]
        flags, config = context._train_flags_stack[-1], get_global_config(raise_exception=False)
        self.visit((args, named, function, flags, *counters, context.expected_outputs))
        modes = context.stage, torch.is_grad_enabled(), autocast_state()
        self.key.append((*modes, _global_settings(config)))
        #: The entry of `searches` that this call relies on, if it made no search itself.
        self.search: int | None = None
        found = self._visit_namespaces(searches, config)
        #: Those that the user's code mentions.
        self.names = found.names
        self.key += found.part, label_dims(self.dims, self.fixed, self._describe)
        # A cache gets a kind when it first grows, which alone should cost no compilation.
        if not self.names.isdisjoint(_KIND_QUERIES):
            self.key += [dim.kind for dim in self.given]

    def _visit_namespaces(
        self, searches: dict[int, Namespaces], config: Config | None
    ) -> Namespaces:
        index = hash(tuple(self.key))
        if (found := searches.get(index)) and found.is_current(config):
            found.visit(self)
            self.search = index
            return found
        if len(searches) >= _MAX_SEARCHES:
            del searches[next(iter(searches))]
        searches[index] = Namespaces(self, config)
        return searches[index]

    def _describe(self, dim: Dim) -> Hashable:
        """Adds a dim to `given` and to the key, unless it is there or cannot vary."""
        place = self.places.get(id(dim))
        if place is not None and self.given[place] is dim:
            return ~place
        base, extra = dim, dim._extra
        if extra is not None:
            base = dim.get_same_base() if extra.same_as else dim
            if dim.size is not None and (fixed := self._find_fixed(base)):
                return Same(fixed), extra.match_priority
        lengths, shape = None, "static"
        if dim.size is None:
            lengths, shape = self._find_lengths(dim, base)
        place = len(self.given)
        self.given.append(dim)
        self.lengths.append(lengths)
        self.places[id(dim)] = place
        self.places.setdefault(id(base), place)
        marks = extra and (extra.match_priority, dim.is_batch_dim())
        self.key.append((self._firsts.setdefault(dim, place), shape, marks or (0, False)))
        return ~place

    def _find_fixed(self, base: Dim) -> Dim | None:
        extra = base._extra
        if id(base) in self.fixed or (extra and (extra.special or extra.vocab)):
            return base
        if extra and extra.auto_generated:
            return next((dim for dim in self.fixed.values() if dim == base), None)
        return None

    def _find_lengths(self, dim: Dim, base: Dim) -> tuple[Tensor | None, Any]:
        if not _has_lengths(dim):
            dim.complete_dyn_size()
        lengths = (dim if _has_lengths(dim) else base).dyn_size_ext
        if lengths is None or lengths._raw_tensor is None:
            return None, is_scalar(dim)
        if dim.capacity is not None and not lengths._dims:
            raise InputError(
                f'the dim "{dim.name}" has a capacity, which jit does not take; '
                "make the state without one, so that it grows"
            )
        per = [id(d) if id(d) in self.fixed else self._describe(d) for d in lengths._dims]
        return lengths, (lengths.dtype, *per)


def _has_lengths(dim: Dim) -> bool:
    return dim.dyn_size_ext is not None and dim.dyn_size_ext._raw_tensor is not None


def is_scalar(dim: Dim) -> bool:
    """Whether a dynamic dim has one size, which the width of an axis tells."""
    return dim.is_batch_dim() if dim.dyn_size_ext is None else not dim.dyn_size_ext.dims


def requiring_gradients(
    inputs: Sequence[Any], tracks_gradients: bool, flags: dict[int, bool]
) -> list[int]:
    """The positions of those inputs whose gradients PyTorch may ask for, once `flags` are set."""
    if not tracks_gradients or torch.is_inference_mode_enabled():
        return []
    return [i for i, x in enumerate(inputs) if flags.get(i, getattr(x, "requires_grad", False))]


def _global_settings(config: Config | None) -> Hashable:
    """What RETURNN's functions consult besides their arguments."""
    settings = BehaviorVersion.get_if_set(), rf.get_default_float_dtype(), rf.get_amp_policy()
    if config is None:
        return settings
    typed = [item for item in config.typed_dict.items() if type(item[1]) in _SETTINGS]
    return *settings, repr(config.dict), *typed
