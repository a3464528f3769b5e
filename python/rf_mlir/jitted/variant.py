"""One compilation of a jitted function: which calls it serves, and how it runs them."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from operator import attrgetter, call
from typing import Any

import torch

from ..errors import InputError
from .attempt import Attempt
from .autograd import Runner
from .call import Call, requiring_gradients, target_for
from .constants import bytes_of
from .derivations import Derived, Evaluation, Expression, Given, uses
from .holders import fill
from .results import Run

_raw_of = attrgetter("_raw_tensor")


class Variant:
    def __init__(self, attempt: Attempt, run: Runner, on_death: Callable[[object], None]) -> None:
        """`on_death` is called once a parameter of the program no longer exists."""
        first, plan = attempt.call, attempt.plan
        self._tensors, self._dims = list(attempt.tensors.values()), list(attempt.dims.values())
        self._parameters = [weakref.ref(p, on_death) for p in attempt.parameters.values()]
        names, self._draws, self._run = attempt.input_names, bool(attempt.random_keys), run
        self._assignments = {names.index(name): i for name, i in attempt.assignments.items()}
        self._steps = attempt.results.steps
        self._returned, self._marked, self._writes = (
            attempt.returned,
            attempt.marked,
            attempt.writes,
        )

        # What the trace assumed beyond the key.
        self.sizes = {place: first.given[place].size for place in plan.static}
        self.tape, self.arrays = attempt.context.tape, attempt.arrays
        self.target, self.requiring = target_for(attempt.raws), attempt.requiring
        self._tracks_gradients, self.trainability = attempt.tracks_gradients, attempt.trainability
        evaluation, classes = Evaluation(first.given), attempt.arithmetic.classes
        self._classes = [item for item in classes.items() if uses(item[0], Given)]
        self._aliases: list[tuple[Expression, Expression]] = list(plan.aliases.items())
        self._hidden = {id(dim): dim for dim in attempt.hidden}
        for expression in classes:
            if not uses(expression, Given):
                dim = evaluation.evaluate(expression)
                if dim in first.given:
                    self._aliases.append((expression, Given(first.given.index(dim))))
                elif id(dim) not in first.fixed:
                    self._hidden[id(dim)] = dim
        # Batch dims are equal by their kind, and the key has that.
        self._hidden = {key: dim for key, dim in self._hidden.items() if dim not in first.given}
        if not any(isinstance(expression, Derived) for expression, _ in self._classes):
            self._classes = []

    @property
    def assigns(self) -> bool:
        return bool(self._assignments or self.trainability.flags)

    def is_alive(self) -> bool:
        return all(parameter() is not None for parameter in self._parameters)

    def inputs(self, current: Call) -> list[Any]:
        tensors = [*map(current.tensors.__getitem__, self._tensors), *map(call, self._parameters)]
        inputs = list(map(_raw_of, tensors))
        for place in self._dims:
            lengths = current.lengths[place]
            inputs.append(current.given[place].size if lengths is None else lengths._raw_tensor)
        return inputs + self.tape.inputs(current.context)

    def match(self, current: Call) -> Run | None:
        """The start of a run, if this code is right for a call with its key."""
        given = current.given
        for place, size in self.sizes.items():
            if given[place].size != size:
                return None
        if not self.tape.holds(current.context):
            return None
        for position, content in self.arrays.items():
            if bytes_of(current.arrays[position]) != content:
                return None
        if not self._hidden.keys().isdisjoint(current.places):
            return None
        run = Run(current)
        # The dims that the trace held apart must be apart, and the reverse.
        classes: dict[object, object] = {}
        for expression, traced in self._classes:
            if classes.setdefault(run.evaluate(expression), traced) != traced:
                return None
        if any(run.evaluate(first) != run.evaluate(second) for first, second in self._aliases):
            return None
        return run

    def fits_gradients(self, inputs: list[Any]) -> bool:
        requiring = requiring_gradients(inputs, self._tracks_gradients, self.trainability.flags)
        return requiring == self.requiring and self.trainability.holds(inputs)

    def draw_keys(self) -> list[Any]:
        """The last of the inputs."""
        return [torch.randint(2**62, (), device="cpu")] if self._draws else []

    def compute(self, run: Run, inputs: list[Any]) -> None:
        """Touches nothing of RETURNN's, so it may run while another thread traces."""
        with self.trainability.applied(inputs):
            run.outputs = self._run(inputs)

    def finish(self, run: Run, inputs: list[Any]) -> Any:
        """Does to the caller's objects what the function did, and gives its result."""
        for step in self._steps:
            run.values.append(step(run))
        current, (outputs, losses) = run.call, self._marked(run)
        marked = (current.context.outputs.data, outputs), (current.context.losses, losses)
        for known, new in marked:
            if repeated := new and known.keys() & new.keys():
                raise InputError(f"the run context already has '{min(repeated)}'")
        returned = self._returned(run)
        if self._writes:
            holders = current.writable()
            for position, values in [(p, build(run)) for p, build in self._writes.items()]:
                fill(holders[position], values)
        for known, new in marked:
            known.update(new)
        for position, number in self._assignments.items():
            torch.as_tensor(inputs[position]).detach().copy_(run.outputs[number].detach())
        return returned
