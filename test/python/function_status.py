"""Runs the probes of RF's functions on each target. As a script, prints docs/functions.md."""

import functools
import importlib
import itertools
import operator
import re
import textwrap
import warnings
from types import SimpleNamespace

import numpy as np
import returnn.frontend as rf
import torch
import tree
from returnn.frontend import math_
from returnn.tensor import Dim, Tensor

import rf_mlir
from harness import assert_close
from probes import BATCH, PROBES

TARGETS = {"cpu": "CPU", "cuda-emulator": "CUDA, on the emulator"}
INTRODUCTION = """\
# RF functions

`./dev docs` writes this page by compiling and running one small call of each function and module
of `returnn.frontend`, from `test/python/probes.py`. The CUDA column is from the
[emulator](cuda.md): it says nothing about a run on a GPU. [python.md](python.md) lists the
arguments that are not supported.

| Status | Meaning |
|---|---|
| yes | The results are those of RETURNN on PyTorch. |
| random | The results have RETURNN's dims and dtypes, but other random numbers. |
| no | Compiling raises an `UnsupportedError`. |
"""
# What builds or inspects modules, or holds settings.
COMPUTES_NOTHING = re.compile(
    r"""(get|set|reset|select|init|build|is|register|remove|use|walk)_.* | .*_(default|ctx)
    | .*(State|Func|List|Base) | Module | Parameter | AmpPolicy | RunCtx | Loss | TensorLayout
    | dim_match_priority_when_needed | static_traceable_generation | weight_(dropout|noise)""",
    re.VERBOSE,
)
# RETURNN builds native code for these. test_sequences.py has their references, and the
# interpreter stands in here.
NATIVE = {"ctc_best_path", "edit_distance"}


def public_functions():
    """For each name below `rf`, the module that defines it."""
    homes = {}
    for prefix, owner in [("", rf), ("audio.", rf.audio), ("nested.", rf.nested)]:
        for name in getattr(owner, "__all__", None) or dir(owner):
            value = getattr(owner, name)
            # RETURNN's native module takes the place of some functions.
            home = "math" if name in math_.__all__ else str(getattr(value, "__module__", None))
            is_public = callable(value) and not name.startswith("_")
            if is_public and home.startswith(("math", "returnn.frontend.")):
                homes[prefix + name] = home.removeprefix("returnn.frontend.").strip("_")
    return homes


def _as_tensor(result):
    return rf.cast(result.get_size_tensor(), "int32") if isinstance(result, Dim) else result


@functools.cache
def _instance(name):
    return PROBES[name][1](getattr(rf, name))


def _as_program(names):
    """One function that makes all the calls, and its model."""
    modules = {name: _instance(name) for name in names if PROBES[name][1]}

    def function(**inputs):
        outputs = {}
        for name in names:
            callee = modules[name] if name in modules else operator.attrgetter(name)(rf)
            results = tree.flatten(PROBES[name][0](callee, SimpleNamespace(**inputs)))
            tensors = [x for x in map(_as_tensor, results) if isinstance(x, Tensor)]
            assert tensors, f"the probe of {name} gives no tensor"
            outputs |= {f"{name}/{i}": tensor for i, tensor in enumerate(tensors)}
        return outputs

    return function, rf.ModuleList(modules)


def _run(names, target):
    """The results of the probes that the target supports."""
    function, model = _as_program(names)
    try:
        with warnings.catch_warnings(action="ignore", category=rf_mlir.CompilerWarning):
            return BATCH.run(function, target, model=model)
    except rf_mlir.UnsupportedError:
        if len(names) == 1:
            return {}
        return _run(names[: len(names) // 2], target) | _run(names[len(names) // 2 :], target)


def _status(name, results):
    """For each target. A wrong result is no status, but an error."""
    function, _ = _as_program([name])
    results = {
        target: {key: value for key, value in outputs.items() if key.startswith(f"{name}/")}
        for target, outputs in results.items()
    }
    if not any(results.values()):
        return ["no"] * len(results)
    random_state = torch.get_rng_state()
    expected = BATCH.run(function, "interpreter") if name in NATIVE else BATCH.eager(function)
    is_random = not torch.equal(random_state, torch.get_rng_state())
    for target, outputs in results.items():
        for key, value in expected.items() if outputs else ():
            place = f"{key} on {target}"
            assert ":size" in key or outputs[key].dtype == value.dtype, place
            assert outputs[key].shape == np.shape(value), place
            if not is_random:
                assert_close(outputs[key], value, place)
    supported = "random" if is_random else "yes"
    return [supported if outputs else "no" for outputs in results.values()]


def _table(names):
    results = {target: _run(names, target) for target in TARGETS}
    rows = [
        ["Name", *TARGETS.values()],
        *([f"`{name}`", *_status(name, results)] for name in names),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def page():
    homes = public_functions()
    others = sorted(homes.keys() - PROBES.keys(), key=str.lower)
    missing = [name for name in others if not COMPUTES_NOTHING.fullmatch(name)]
    assert not missing, f"{missing} have no probe"

    sections = [INTRODUCTION]
    ordered = sorted(PROBES, key=lambda name: (homes[name], name.lower()))
    for title, names in itertools.groupby(ordered, homes.get):
        sections.append(f"## {title}\n\n{_table(list(names))}\n")
    listed = textwrap.fill(", ".join(f"`{name}`" for name in others), 100)
    sections.append(
        f"## Not run\n\nThese build or inspect modules, or hold settings.\n\n{listed}\n"
    )
    return "\n".join(sections)


if __name__ == "__main__":
    importlib.import_module("conftest")
    print(page(), end="")
