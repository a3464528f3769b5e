"""Gives a model's parameters the values of a checkpoint."""

from dataclasses import dataclass, field

import returnn.frontend as rf
import torch
from returnn.torch.frontend.bridge import rf_module_to_pt_module

from .checkpoints import Checkpoint
from .errors import ExportError, listed


@dataclass
class _Slot:
    """One raw tensor of the model, which has several names if it is tied."""

    raw: torch.Tensor
    names: list[str] = field(default_factory=list)
    parameters: list[rf.Parameter] = field(default_factory=list)

    def names_in(self, checkpoint: Checkpoint) -> list[str]:
        return [name for name in self.names if name in checkpoint.tensors]

    @property
    def is_optional(self) -> bool:
        return any(parameter.non_critical_for_restore for parameter in self.parameters)


def left_out(model: rf.Module, checkpoint: Checkpoint) -> list[rf.Parameter]:
    """The parameters that keep their initial values."""
    slots = (s for s in _slots(model) if s.is_optional and not s.names_in(checkpoint))
    return [parameter for slot in slots for parameter in slot.parameters]


def restore(model: rf.Module, checkpoint: Checkpoint) -> None:
    """Converts each value to its parameter's dtype. A deferred parameter needs no copy."""
    slots = _slots(model)
    _check(slots, checkpoint)
    for slot in slots:
        for name in slot.names_in(checkpoint)[:1]:
            value = checkpoint.tensors[name].detach().to(slot.raw.dtype)
            if slot.raw.is_meta:
                raw = torch.nn.Parameter(value, slot.raw.requires_grad)
                for parameter in slot.parameters:
                    parameter.raw_tensor = raw
            else:
                slot.raw.detach().copy_(value)


def _slots(model: rf.Module) -> list[_Slot]:
    """With the names under which RETURNN's engine saves them."""
    slots: dict[int, _Slot] = {}
    for name, raw in rf_module_to_pt_module(model).state_dict(keep_vars=True).items():
        slots.setdefault(id(raw), _Slot(raw)).names.append(name)
    for parameter in model.parameters():
        if slot := slots.get(id(parameter.raw_tensor)):
            slot.parameters.append(parameter)
    return list(slots.values())


def _check(slots: list[_Slot], checkpoint: Checkpoint) -> None:
    known = {name for slot in slots for name in slot.names}
    missing = [s.names[0] for s in slots if not s.is_optional and not s.names_in(checkpoint)]
    groups = {
        "missing": list(map(repr, missing)),
        "unexpected": [repr(name) for name in checkpoint.tensors if name not in known],
        "mismatched": [text for slot in slots if (text := _mismatch(slot, checkpoint))],
    }
    if lines := [f"\n  {title}: {listed(items)}" for title, items in groups.items() if items]:
        raise ExportError(
            f"the checkpoint {checkpoint.path} does not fit the model{''.join(lines)}"
        )


def _mismatch(slot: _Slot, checkpoint: Checkpoint) -> str | None:
    names = slot.names_in(checkpoint)
    for name in names:
        value, first = checkpoint.tensors[name], checkpoint.tensors[names[0]]
        if value.shape != slot.raw.shape:
            return f"{name!r} has the shape {list(value.shape)} instead of {list(slot.raw.shape)}"
        if not torch.can_cast(value.dtype, slot.raw.dtype):
            return f"{name!r} has the dtype {value.dtype} instead of {slot.raw.dtype}"
        if not value.is_set_to(first) and not torch.equal(value, first):
            return f"{name!r} differs from {names[0]!r}, to which the model ties it"
    return None
