"""Functions that compile themselves when they are called."""

from __future__ import annotations

import functools
import sys
import warnings
import weakref
from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar

from .._core import Function, Source
from ..errors import CompilerWarning
from ..options import Options
from ..tracer.locations import current_location
from ..tracer.recorder import Recorder
from ..tracer.recording import lock
from .attempt import Attempt
from .autograd import Runner, compile_trace, refuse_other_derivatives
from .call import Call, target_for
from .namespaces import Namespaces
from .planning import History, compile_call
from .results import Run
from .variant import Variant
from .walk import Modules, Part, Wrapper

P = ParamSpec("P")
R = TypeVar("R")
Key = tuple[Hashable, ...]

_MAX_VARIANTS = 32
_WARN_AT_COMPILATIONS = 8


class JitFunction(Wrapper, Generic[P, R]):
    """What `rf_mlir.jit` gives."""

    def __init__(self, function: Callable[P, R], options: Options) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.function, self.options = function, options
        #: How often it has been compiled, and its latest program in the rf dialect.
        self.compilations, self.text = 0, ""
        self._traces, self._modules = 0, Modules()
        self._searches: dict[int, Namespaces] = {}
        self._variants: dict[Key, tuple[History, list[Variant]]] = {}
        # The variants with their keys, from the least to the most recently used.
        self._recent: dict[Variant, Key] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator, this has taken the name under which pickle would look for the function.
        name = getattr(self, "__qualname__", "")
        module = sys.modules.get(self.__module__)
        found: object = module
        for part in name.split("."):
            found = getattr(found, part, None)
        is_importable = getattr(module, "__spec__", None) or self.__module__ == "__main__"
        if found is self and is_importable:
            return name
        return JitFunction, (self.function, self.options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        # A trace changes RETURNN's classes and the lent objects, so only kernels run beside it.
        with lock:
            if Recorder.active:
                return self.function(*args, **kwargs)
            refuse_other_derivatives()
            variant, run, inputs = self._start(args, kwargs)
            inputs += variant.draw_keys()
            if variant.assigns:
                variant.compute(run, inputs)
                return variant.finish(run, inputs)
        variant.compute(run, inputs)
        with lock:
            return variant.finish(run, inputs)

    def _start(self, args: Any, kwargs: Any) -> tuple[Variant, Run, list[Any]]:
        call = Call(self.function, args, kwargs, self._modules, self._searches)
        key = tuple(call.key)
        if found := self._find(call, key):
            return found
        if call.search is None:
            return self._compile(call, key)
        # What has changed may be a method, which mentions other names.
        del self._searches[call.search]
        return self._start(args, kwargs)

    def _find(self, call: Call, key: Key) -> tuple[Variant, Run, list[Any]] | None:
        entry = self._variants.get(key)
        for variant in entry[1] if entry else ():
            if run := variant.match(call):
                inputs = variant.inputs(call)
                is_on_target = self.options.target or variant.target == target_for(inputs)
                if is_on_target and variant.fits_gradients(inputs):
                    self._recent[variant] = self._recent.pop(variant)
                    return variant, run, inputs
        return None

    def _compile(self, call: Call, key: Key) -> tuple[Variant, Run, list[Any]]:
        # A variant must not keep this object alive.
        owner, options = weakref.ref(self), self.options

        def compile_(attempt: Attempt, source: Source) -> Runner:
            device = target_for(attempt.raws)
            adapted = attempt.autocast.adapt(options)

            def compile_program(program: Source) -> Function:
                function = adapted.compile(program, options.target or device)
                if jitted := owner():
                    jitted.compilations, jitted.text = jitted.compilations + 1, function.text
                return function

            return compile_trace(attempt, source, compile_program)

        entry = self._variants.get(key) or (History([dim.size for dim in call.given]), [])
        attempt, runner = compile_call(call, entry[0], compile_)

        def on_death(_: object) -> None:
            if jitted := owner():
                jitted._drop_dead()

        variant = Variant(attempt, runner, on_death)
        self._traces += 1
        previous = next(reversed(self._recent.items()), None)
        self._variants[key] = entry
        entry[1].append(variant)
        entry[1].sort(key=lambda other: -len(other.sizes))
        self._recent[variant] = key
        if len(self._recent) > _MAX_VARIANTS:
            self._drop(next(iter(self._recent)))
        if previous and self._traces == _WARN_AT_COMPILATIONS:
            self._warn(_describe_change(*previous, variant, key, call))
        return variant, Run(call), variant.inputs(call)

    def _drop(self, variant: Variant) -> None:
        if (key := self._recent.pop(variant, None)) is not None:
            history, variants = self._variants.pop(key)
            if others := [other for other in variants if other is not variant]:
                self._variants[key] = history, others

    def _drop_dead(self) -> None:
        with lock:
            for variant in [variant for variant in list(self._recent) if not variant.is_alive()]:
                self._drop(variant)

    def _warn(self, reason: str) -> None:
        name, location = getattr(self, "__name__", "a function"), current_location()
        message = f"jit has compiled {name} {self.compilations} times, the last because {reason}"
        warnings.warn_explicit(message, CompilerWarning, location.file, location.line)


def _describe_change(old: Variant, old_key: Key, new: Variant, key: Key, call: Call) -> str:
    if old_key != key:
        before: Any = Part(old_key)
        after: Any = Part(key)
        while isinstance(before, Part) and isinstance(after, Part):
            pairs = zip(before.tokens, after.tokens, strict=False)
            before, after = next((a, b) for a, b in pairs if a != b)
        return (
            f"{before!r:.80} became {after!r:.80} in an argument or in what the function refers "
            "to; pass numbers that change as tensors"
        )
    for place, size in new.sizes.items():
        if old.sizes.get(place) != size:
            return (
                f'it needs the size of "{call.given[place].name}" as a Python number; '
                "get_size_tensor() serves all sizes"
            )
    if old.requiring != new.requiring or not old.trainability.has_same_attributes():
        return "other tensors or parameters require gradients"
    if old.arrays != new.arrays:
        return "the values of a raw array changed; wrap it in a Tensor to make it an input"
    if not old.tape.holds(call.context):
        return (
            "Python needs the value of a number that follows from the step, the epoch or the "
            "seed; RF's functions take such numbers as they come"
        )
    return "the relations of its dims or the device changed"
