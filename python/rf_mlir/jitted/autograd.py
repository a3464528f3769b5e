"""Makes a call one node of PyTorch's graph.

Its program computes the outputs and pauses, with all else in its workspace, until `backward` brings
the seeds. There is a program for each set of outputs that get a seed, since a zero in place of a
missing one would cost time, and would give NaN where a derivative is infinite.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import torch
from torch.autograd import forward_ad

from .._core import Function, PausedCall, PositionalFunction, Source
from ..errors import UnsupportedError
from ..tracer.locations import current_location
from .attempt import Attempt

Compiler = Callable[[Source], Function]
#: From the inputs of a trace to its outputs.
Runner = Callable[[list[Any]], list[Any]]
#: The numbers of the outputs that get seeds.
Pattern = tuple[int, ...]


def refuse_other_derivatives() -> None:
    """Compiled code would drop their tangents, or could not read their tensors."""
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        raise UnsupportedError(
            f"{current_location()}: a jitted function is not supported under torch.func or "
            "forward-mode differentiation; use backward() or torch.autograd.grad"
        )


def compile_trace(attempt: Attempt, source: Source, compile_: Compiler) -> Runner:
    names, reached = attempt.input_names, {}
    if attempt.recorder.graph.is_differentiated:
        positions = {names[position]: position for position in attempt.requiring}
        found = source.find_sources()
        for tensor, number in sorted(attempt.results.exposed, key=itemgetter(1)):
            if not attempt.trained_constants.isdisjoint(found[number]):
                raise UnsupportedError(
                    f"{current_location()}: the result '{tensor.name}' depends on a raw tensor "
                    "that requires gradients, but would be compiled in; wrap it in a Tensor "
                    "outside the function, or detach it"
                )
            if sources := {positions[name] for name in found[number] if name in positions}:
                reached[number] = sources
    if reached:
        return Differentiable(attempt, source, reached, compile_)
    return PositionalFunction(compile_(source), names, list(attempt.recorder.graph.outputs))


class _Program:
    def __init__(
        self, function: Function, positional: PositionalFunction, sources: list[int]
    ) -> None:
        self.start, self.reread = positional.start, positional.reread
        self.release_memory = function.release_memory
        #: The positions of the inputs whose gradients it gives.
        self.sources = sources
        #: Whether a call has needed it, rather than only assumed it.
        self.was_needed = False


class Differentiable:
    def __init__(
        self, attempt: Attempt, source: Source, reached: dict[int, set[int]], compile_: Compiler
    ) -> None:
        """`reached` has, for each output with a gradient, the inputs that this goes on to."""
        self._source, self._reached, self._compile = source, reached, compile_
        self._inputs, self._outputs = attempt.input_names, list(attempt.recorder.graph.outputs)
        self._assigned = [self._inputs.index(name) for name in attempt.assignments]
        self._programs: dict[Pattern, _Program] = {}
        self._lock = threading.Lock()
        #: The outputs and the inputs of the node.
        self.outputs, self.sources = tuple(reached), self._sources_of(tuple(reached))
        #: The program that the last call turned out to need.
        self.expected: _Program | None = None
        if torch.is_grad_enabled():
            self.expected = self.program(_guess_pattern(attempt, self.outputs))
        else:  # A caller under `no_grad` seldom runs `backward`.
            self.forward_only = PositionalFunction(compile_(source), self._inputs, self._outputs)

    def _sources_of(self, pattern: Pattern) -> list[int]:
        return sorted(set().union(*(self._reached[number] for number in pattern)))

    def program(self, pattern: Pattern) -> _Program:
        with self._lock:
            if pattern not in self._programs:
                sources = self._sources_of(pattern)
                names = [self._inputs[position] for position in sources]
                function = self._compile(self._source.with_backward_pass(pattern, names))
                outputs = self._outputs + [f"{name}:gradient" for name in names]
                positional = PositionalFunction(function, self._inputs, outputs)
                self._programs[pattern] = _Program(function, positional, sources)
            return self._programs[pattern]

    def expect(self, program: _Program) -> None:
        """Has the next calls run `program`. A wrong guess keeps no workspace."""
        program.was_needed = True
        if self.expected and not self.expected.was_needed:
            self.expected.release_memory()
        self.expected = program

    def __call__(self, inputs: list[Any]) -> list[Any]:
        inputs = list(inputs)
        outputs: list[Any] = []
        with torch.enable_grad():  # They may be on only within the function.
            for position in self._assigned:  # The backward pass needs their earlier values.
                inputs[position] = torch.as_tensor(inputs[position]).clone()
            attached = _Node.apply(self, inputs, outputs, *map(inputs.__getitem__, self.sources))
        for number, output in zip(self.outputs, attached, strict=True):
            outputs[number] = output
        return outputs


def _guess_pattern(attempt: Attempt, outputs: Pattern) -> Pattern:
    """The losses that RETURNN's `total_loss` adds up, or else all."""
    losses = attempt.context.losses.values()
    # A scale that follows from the step is no plain number, and may be 0 only for a while.
    scaled = (loss for loss in losses if not isinstance(loss.scale, int | float) or loss.scale)
    trained = {id(loss.loss) for loss in scaled if not loss.as_error}
    numbers = {number for tensor, number in attempt.results.exposed if id(tensor) in trained}
    return tuple(number for number in outputs if number in numbers) or outputs


class _Forward:
    """A forward pass that waits for its seeds."""

    def __init__(self, program: _Program, paused: PausedCall, outputs: list[Any]) -> None:
        self.program, self.paused = program, paused
        # These count the writes to the outputs, which themselves would keep their own node alive.
        self._reread = [outputs[number].detach() for number in program.reread]

    def serves(self, program: _Program) -> bool:
        is_intact = not any(output._version for output in self._reread)
        return program is self.program and is_intact and self.paused.can_resume()


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, function: Differentiable, inputs: list[Any], outputs: list[Any], *_: torch.Tensor
    ) -> tuple[Any, ...]:
        """Puts all outputs into `outputs`, and gives those with gradients."""
        ctx.function, ctx.waiting, ctx.is_first = function, None, True
        if program := function.expected:
            outputs[:], paused = program.start(inputs)
            ctx.waiting = _Forward(program, paused, outputs)
        else:
            outputs[:] = function.forward_only(inputs)
        ctx.others = {i: x for i, x in enumerate(inputs) if not isinstance(x, torch.Tensor)}
        ctx.save_for_backward(*(None if i in ctx.others else x for i, x in enumerate(inputs)))
        ctx.set_materialize_grads(False)
        return tuple(map(outputs.__getitem__, function.outputs))

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[Any, ...]:
        if torch.is_grad_enabled():
            raise UnsupportedError(
                "create_graph=True is not supported through a jitted function, as its gradients "
                "have no gradients"
            )
        function, inputs = ctx.function, list(ctx.saved_tensors)
        for position, value in ctx.others.items():
            inputs[position] = value
        given = {n: s for n, s in zip(function.outputs, seeds, strict=True) if s is not None}
        # The node may live on in the caller's loss, but its workspace serves the next call.
        waiting, is_first, gradients = ctx.waiting, ctx.is_first, {}
        ctx.waiting, ctx.is_first = None, False
        if given:
            program = function.program(tuple(given))
            paused = waiting.paused if waiting and waiting.serves(program) else None
            del waiting
            if is_first:
                function.expect(program)
            paused = paused or program.start(inputs)[1]
            results = paused.resume(list(map(_in_memory, given.values())))
            gradients = dict(zip(program.sources, results, strict=True))
        return None, None, None, *(_fit(gradients.get(i), inputs[i]) for i in function.sources)


def _in_memory(seed: torch.Tensor) -> torch.Tensor:
    """PyTorch has tensors that store only some of their elements, or none."""
    if seed._is_zerotensor():
        return torch.zeros(seed.shape, dtype=seed.dtype, device=seed.device)
    return seed if seed.layout is torch.strided else seed.to_dense()


def _fit(gradient: torch.Tensor | None, source: torch.Tensor) -> torch.Tensor | None:
    """A source may be wider than its longest sequence, or be on the CPU while others are not."""
    if gradient is None or (gradient.shape == source.shape and gradient.is_cpu == source.is_cpu):
        return gradient
    wide = source.new_zeros(source.shape)
    wide[tuple(map(slice, gradient.shape))] = gradient
    return wide
