"""Loads a RETURNN config, and finds its model and its entry points."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import returnn.frontend as rf
import torch
from returnn.config import Config, global_config_ctx
from returnn.log import log
from returnn.tensor import TensorDict
from returnn.util.basic import BackendEngine, BehaviorVersion, get_fwd_compat_kwargs

from ..tracer.entries import Step
from ..tracer.graph import MAIN
from .errors import ExportError
from .request import Request

_ENTRY_KEYS = ("forward_step", "extern_data", "model_outputs")
# That of RETURNN's ONNX export.
_SEED = 42


@dataclass
class EntryPoint:
    forward_step: Step
    extern_data: TensorDict
    model_outputs: TensorDict


@contextmanager
def loaded_config(request: Request) -> Iterator[Config]:
    """Makes it RETURNN's global config, with its behavior version and the PyTorch backend."""
    config = Config()
    overrides = {
        "task": "rf-export",
        "device": request.device,
        "log": None,
        "log_verbosity": request.verbosity,
    }
    with global_config_ctx(config):
        log.initialize(verbosity=[request.verbosity])
        config.update(overrides)  # The config may read them, and may set them.
        config.load_file(str(request.config))
        config.update(overrides)
        BehaviorVersion.set(config.int("behavior_version", None))
        if (backend := config.value("backend", "torch")) != "torch":
            raise ExportError(f"the config's backend must be 'torch', not {backend!r}")
        config.set("backend", backend)
        BackendEngine.select_engine(config=config)
        yield config


def entry_points(config: Config) -> dict[str, EntryPoint]:
    """What an entry point leaves out comes from the config's own keys."""
    entries = config.typed_value("entry_points", {MAIN: {}})
    is_valid = isinstance(entries, Mapping) and all(
        isinstance(keys, Mapping) and keys.keys() <= {*_ENTRY_KEYS} for keys in entries.values()
    )
    if not is_valid:
        raise ExportError(f"entry_points must map names to dicts with the keys {_ENTRY_KEYS}")
    result = {}
    for name, keys in entries.items():
        user = f" for the entry point {name!r}" * config.has("entry_points")
        step, *templates = (keys.get(key) or _require(config, key, user) for key in _ENTRY_KEYS)
        result[name] = EntryPoint(step, *map(_as_templates, templates))
    return result


def get_model(config: Config, epoch: int, step: int) -> rf.Module:
    rf.init_forward_step_run_ctx(epoch=epoch, step=step)
    rf.set_random_seed(_SEED)
    function = _require(config, "get_model")
    model = function(epoch=epoch, step=step, device="cpu", **get_fwd_compat_kwargs())
    if isinstance(model, torch.nn.Module):
        raise ExportError(
            f"get_model gives the torch.nn.Module {type(model).__name__}, but only RF code can be "
            "traced; write the model as an rf.Module"
        )
    if not isinstance(model, rf.Module):
        raise ExportError(f"get_model must give an rf.Module, not {type(model).__name__}")
    return model


def _require(config: Config, key: str, user: str = "") -> Any:
    if (value := config.typed_value(key)) is None:
        raise ExportError(f"the config {config.files[0]} does not define {key}{user}")
    return value


def _as_templates(value: object) -> TensorDict:
    templates = TensorDict()
    templates.update(value, auto_convert=True)
    return templates
