"""Parameters as weights, and the state that a trace leaves behind."""

import contextlib
import gc

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.frontend import _backend, math_
from returnn.tensor import Dim, Tensor

import rf_mlir
from harness import Batch, assert_close, call_python


def embedding_model():
    batch = Batch(3)
    time, vocab, hidden = (
        batch.dynamic("time", [5, 0, 2]),
        Dim(9, name="vocab"),
        Dim(6, name="hidden"),
    )
    batch.add("labels", [batch.batch, time], dtype="int32", sparse_dim=vocab)
    model = rf.Module()
    model.embed, model.norm, model.rms = (
        rf.Embedding(vocab, hidden),
        rf.LayerNorm(hidden),
        rf.RMSNorm(hidden),
    )
    model.unused = rf.Linear(hidden, hidden)
    for parameter in model.parameters():
        values = batch.rng.standard_normal(batch.shape(parameter.dims), np.float32)
        parameter.raw_tensor.data = torch.from_numpy(values)

    def function(labels):
        return rf.dropout(model.rms(model.norm(model.embed(labels))), 0.5) * (2 * model.norm.scale)

    return batch, time, model, function


def test_modules_with_parameters(target):
    batch, _, model, function = embedding_model()
    batch.check(function, target, model=model)


def test_a_parameter_with_the_name_of_an_input(target):
    batch, model = Batch(2), rf.Module()
    batch.add("prior", [batch.batch])
    model.prior = rf.Parameter([])
    model.prior.initial = 3.0
    batch.check(lambda prior: prior * model.prior, target, model=model)


def test_the_weights_are_those_of_the_compilation(target):
    batch, _, model, function = embedding_model()
    run, expected = batch.compile(function, target, model=model), batch.eager(function)
    model.norm.scale.raw_tensor.data.zero_()
    assert_close(run(batch.raw())["output"], expected["output"])
    assert 'rf.name = "norm.scale", rf.weight' in run.text
    assert "unused" not in run.text


def test_tensors_from_outside_the_model(target):
    batch, feature = Batch(), Dim(4, name="feature")
    batch.add("x", [feature])
    offset = rf.convert_to_tensor(torch.arange(4.0), dims=[feature])
    order = rf.convert_to_tensor(torch.tensor([3, 1, 0, 2]), dims=[feature], sparse_dim=feature)

    def function(x):
        mixed = [offset - x, rf.where(offset > 1, x, offset), rf.gather(x, indices=order)]
        return [*mixed, offset, x * torch.tensor(2.0)]

    batch.check(function, target)


@pytest.mark.parametrize("size", [3, 300])
def test_an_array_is_read_when_it_is_used(size, target):
    buffer, dim = np.zeros(size, np.float32), Dim(size)

    def function():
        for value in (1, 2):
            buffer[:] = value
            yield rf.convert_to_tensor(buffer, dims=[dim])

    results = Batch().run(function, target)
    assert [results[key].tolist() for key in "01"] == [[1] * size, [2] * size]


def test_a_chain_longer_than_pythons_stack():
    batch = Batch()
    batch.add("x", [], 0)

    def function(x):
        for _ in range(3000):
            x += 1
        return x

    assert batch.run(function, "interpreter")["output"] == 3000


def snapshot(objects):
    """The objects that can be reached from the fields of RETURNN's objects, in a fixed order."""
    found, seen = list(objects), set()
    for item in found:
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            found += item.values()
        elif isinstance(item, list | tuple):
            found += item
        elif isinstance(item, rf.Module) or type(item).__module__.startswith("returnn"):
            slots = [
                name for base in type(item).__mro__ for name in vars(base).get("__slots__", ())
            ]
            found += [getattr(item, name) for name in slots if name != "__weakref__"]
            found += getattr(item, "__dict__", {}).values()
    return found


@pytest.mark.parametrize("fails", [False, True])
def test_a_trace_leaves_everything_as_it_was(fails):
    batch, time, model, function = embedding_model()
    longer, open_dim = time + 1, Dim(None, name="open")
    expected = batch.eager(lambda labels: [function(labels), rf.ones([batch.batch, longer])])
    assert longer.dyn_size_ext.raw_tensor.tolist() == [6, 1, 3]

    def meddle(labels):
        model.last_output = function(labels)
        model.norm.eps = 1.0
        model.norm.scale.assign_add(1.0)
        open_dim.declare_same_as(time * 2)
        masks = [rf.sequence_mask([batch.batch, dim]) for dim in (time, longer, open_dim)]
        return rf.cast(labels, "complex64") if fails else masks

    def state():
        functions = rf.scatter, rf.moments, rf.combine, rf.conv, rf.num_elements_of_shape
        namespaces = [dict(vars(owner)) for owner in (rf, math_, Dim, Tensor, rf.Parameter)]
        return [
            *snapshot([model, batch.extern_data, longer, open_dim, rf.get_run_ctx()]),
            *(value for namespace in namespaces for value in namespace.values()),
            *(getattr(f, name, None) for f in functions for name in ("__code__", "__kwdefaults__")),
            type(_backend.global_backend),
            gc.isenabled(),
        ]

    before = state()
    with pytest.raises(rf_mlir.UnsupportedError) if fails else contextlib.nullcontext():
        batch.compile(meddle, "interpreter", model=model)
    assert [id(item) for item in state()] == [id(item) for item in before]
    assert_close(batch.eager(function)["output"], expected["0"])


WITHOUT_TORCH = """
import sys
import rf_mlir
assert not {"numpy", "returnn", "rf_mlir._core"} & sys.modules.keys()

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

if sys.argv[1] == "numpy":
    rf.select_backend("numpy")
time = Dim(Tensor("time", [batch_dim], "int32"))
extern_data = TensorDict([Tensor("data", [batch_dim, time], "int32")])

def forward_step(*, model, extern_data):
    x = extern_data["data"]
    total = rf.reduce_sum((0 - x) * 0.5 + 1**x, axis=time)
    rf.get_run_ctx().mark_as_default_output(total)

backend = rf.get_selected_backend()
run = rf_mlir.compile(forward_step, model=rf.Module(), extern_data=extern_data, target=sys.argv[2])
print(run({"data": np.array([[1, 2], [7, 99]]), "data:size1": np.array([2, 1])})["output"].tolist())
assert rf.get_selected_backend() == backend
try:
    rf_mlir.compile(lambda extern_data, **_: bool(extern_data["data"]), extern_data=extern_data)
except rf_mlir.CompileError as error:
    print(error)
assert "torch" not in sys.modules
"""


@pytest.mark.parametrize("backend", ["none", "numpy"])
def test_without_torch_and_returnns_native_module(backend, target):
    results, error = call_python("-c", WITHOUT_TORCH, backend, target).stdout.splitlines()
    assert results == "[0.5, -2.5]"
    assert "cannot read it or branch on it" in error
