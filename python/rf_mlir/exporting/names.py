"""Checks the inputs and outputs of a step under the names that RETURNN's ONNX export gives them."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict

from .errors import ExportError


class CheckedStep:
    """A forward step that notes its names, as only a trace knows which dims have lengths."""

    def __init__(self, step: Callable[..., object], model_outputs: TensorDict) -> None:
        self._step = step
        self.declared = _keys(model_outputs.data, with_repeats=True)
        self.inputs: list[str] = []
        self.outputs: list[str] = []

    def __call__(self, *, model: rf.Module, extern_data: TensorDict) -> None:
        inputs = dict(extern_data.data)
        self._step(model=model, extern_data=extern_data)
        self.inputs = _keys(inputs, with_repeats=False)
        self.outputs = _keys(rf.get_run_ctx().outputs.data, with_repeats=True)


def _keys(tensors: Mapping[str, Tensor], *, with_repeats: bool) -> list[str]:
    """Scalar sizes have no key, since a shape tells them."""
    keys, seen = [], set[Dim]()
    for key, tensor in tensors.items():
        keys.append(key)
        for axis, dim in enumerate(tensor.dims):
            if dim.dyn_size_ext is not None and dim.dyn_size_ext.dims and dim not in seen:
                keys.append(f"{key}:size{axis}")
            if not with_repeats:
                seen.add(dim)
    return keys


def check_names(
    steps: Mapping[str, CheckedStep], inputs: Sequence[str] | None, outputs: Sequence[str] | None
) -> None:
    """The lists are those of the command line, and cover all steps."""
    for name, step in steps.items():
        if missing := [key for key in step.declared if key not in step.outputs]:
            raise ExportError(
                f"model_outputs has {missing}, but {name!r} gives only {step.outputs}"
            )
    actual = _union(step.inputs for step in steps.values())
    if inputs is not None and set(inputs) != set(actual):
        raise ExportError(f"--input_names has {inputs}, but the inputs are {actual}")
    # Lengths for which model_outputs has no template may be left out.
    declared = _union(step.declared for step in steps.values())
    actual = _union(step.outputs for step in steps.values())
    if outputs is not None and not set(declared) <= set(outputs) <= set(actual):
        raise ExportError(f"--output_names has {outputs}, but the outputs are {actual}")


def _union(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(key for keys in lists for key in keys))
