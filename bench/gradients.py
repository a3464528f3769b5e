"""Adds the backward pass to a program: in the program itself, in PyTorch's autograd, or in JAX.

What is differentiated is the sum of the result "output", times the input "seed" if there is one.
A model gets the gradients of its parameters, and an op those of its float inputs.
"""

from collections.abc import Callable, Mapping
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Tensor, TensorDict

from batches import GRADIENT, SEED, is_size

#: From raw tensors of the selected backend to such tensors.
RawStep = Callable[[dict[str, Any]], dict[str, Any]]


def trained_parameters(model: rf.Module) -> dict[str, rf.Parameter]:
    return {name: p for name, p in model.named_parameters() if not p.auxiliary}


def _trained_inputs(model: rf.Module, template: TensorDict) -> list[str]:
    if trained_parameters(model):
        return []
    return [key for key, value in template.data.items() if value.dtype == "float32" and key != SEED]


def _as_results(gradients: Mapping[str, Any], raw_in: Mapping[str, Any]) -> dict[str, Any]:
    """The gradient of an input has that input's sizes."""
    results = {name + GRADIENT: value for name, value in gradients.items()}
    for key in filter(is_size, raw_in):
        name, axis = key.split(":")
        if name in gradients:
            results[f"{name}{GRADIENT}:{axis}"] = raw_in[key]
    return results


def in_program(forward_step: Callable[..., None]) -> Callable[..., None]:
    """Marks the results of `rf.gradient` as further outputs."""
    import torch

    def train_step(*, model: rf.Module, extern_data: TensorDict) -> None:
        inputs = {key: extern_data[key] for key in _trained_inputs(model, extern_data)}
        for source in inputs.values():
            rf.set_requires_gradient(source)
        forward_step(model=model, extern_data=extern_data)
        context = rf.get_run_ctx()
        loss: Tensor = context.outputs["output"]
        if SEED in extern_data:
            loss = rf.reduce_sum(loss * extern_data[SEED], axis=loss.dims)
        for name, source in (inputs | trained_parameters(model)).items():
            context.mark_as_output(rf.gradient(loss, source), name + GRADIENT, dims=source.dims)

    # The trace follows PyTorch's mode, which the engines turn off.
    with_gradients: Callable[..., None] = torch.enable_grad()(train_step)
    return with_gradients


def in_autograd(step: RawStep, template: TensorDict, model: rf.Module) -> RawStep:
    import torch

    keys = _trained_inputs(model, template)
    parameters = {name: p.raw_tensor for name, p in trained_parameters(model).items()}

    def train_step(raw_in: dict[str, Any]) -> dict[str, Any]:
        inputs = {key: raw_in[key].detach().requires_grad_() for key in keys}
        sources = inputs | parameters
        with torch.enable_grad():
            raw_out = step(raw_in | inputs)
        values = torch.autograd.grad(raw_out["output"], list(sources.values()), raw_in.get(SEED))
        gradients = dict(zip(sources, values, strict=True))
        return {key: value.detach() for key, value in raw_out.items()} | _as_results(
            gradients, raw_in
        )

    return train_step


def in_jax(step: RawStep, template: TensorDict, model: rf.Module) -> RawStep:
    """Must run under `jax.jit`, with the parameters set to its arguments."""
    import jax

    keys, parameters = _trained_inputs(model, template), trained_parameters(model)

    def train_step(raw_in: dict[str, Any]) -> dict[str, Any]:
        def forward(sources: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            for name, parameter in parameters.items():
                parameter.raw_tensor = sources[name]
            raw_out = step(raw_in | {key: sources[key] for key in keys})
            return raw_out["output"], raw_out

        sources = {key: raw_in[key] for key in keys}
        sources |= {name: parameter.raw_tensor for name, parameter in parameters.items()}
        output, backward, raw_out = jax.vjp(forward, sources, has_aux=True)
        (gradients,) = backward(raw_in.get(SEED, jax.numpy.ones_like(output)))
        return dict(raw_out) | _as_results(gradients, raw_in)

    return train_step
