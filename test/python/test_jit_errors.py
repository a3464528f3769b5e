"""Errors, threads and memory of jitted functions."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

import rf_mlir
from jit_harness import F, assert_close, interpreted, random
from rf_mlir import CompileError, CompilerWarning, InputError

pytestmark = pytest.mark.usefixtures("seeded_inference")

READS = [
    lambda x: x.raw_tensor.item(),
    lambda x: x.raw_tensor.numpy(),
    lambda x: x.raw_tensor.shape,
    lambda x: bool(x.raw_tensor),
    lambda x: x.raw_tensor[0],
    lambda x: ~x.raw_tensor,
    lambda x: x.raw_tensor @ torch.ones(3),
    lambda x: torch.ones(3) + x.raw_tensor,
    lambda x: torch.ones(3)[x.raw_tensor],
    lambda x: torch.cat([x.raw_tensor]),
    lambda x: torch.tensor(x.raw_tensor),
    lambda x: torch.as_tensor(x.raw_tensor),
    lambda x: torch.from_numpy(x.raw_tensor),
    lambda x: torch.zeros(x.raw_tensor),
    lambda x: torch.nn.ReLU()(x.raw_tensor),
    lambda x: np.ones(3) * x.raw_tensor,
    lambda x: np.sum(x.raw_tensor),
    lambda x: f"{x.raw_tensor:.2f}",
    lambda x: setattr(x.raw_tensor, "data", 0),
]


@pytest.mark.parametrize("read", READS)
def test_reading_a_raw_tensor_names_the_line_and_the_way_out(read):
    place = f"test_jit_errors.py:{read.__code__.co_firstlineno}"
    with pytest.raises(CompileError, match=rf"{place}: .*no values.*return the tensor"):
        interpreted(read)(random(F))


def test_errors_leave_no_state_behind():
    model, beam = rf.RunningMean([F], alpha=0.5, update_only_in_train=False), Dim(2, name="beam")
    x, log = random(beam, F), []
    raws = x.raw_tensor, model.mean.raw_tensor

    @rf_mlir.jit
    def function(x, index, fail):
        log.append(model(x))
        if fail:
            raise KeyError("mine")
        return rf.gather(x, indices=index, axis=beam)

    with pytest.raises(KeyError, match="mine"):
        function(x, rf.convert_to_tensor(0), True)
    with pytest.raises(InputError, match=r"index 2 .*out of range"):
        function(x, rf.convert_to_tensor(2), False)
    assert (x.raw_tensor is raws[0], model.mean.raw_tensor is raws[1]) == (True, True)
    assert (log, beam.dimension, model.mean.raw_tensor.any()) == ([], 2, False)
    assert torch.equal(function(x, rf.convert_to_tensor(1), False).raw_tensor, x.raw_tensor[1])
    assert_close(log[0], rf.reduce_mean(x, axis=beam) / 2)


def test_bad_uses_are_refused():
    with pytest.raises(TypeError, match="jit takes a function, not int"):
        rf_mlir.jit(3)
    with pytest.raises(ValueError, match="unknown target 'tpu'"):
        rf_mlir.jit(target="tpu")
    x, parameter = random(F), rf.Parameter([F])
    with pytest.raises(ValueError, match="needs an NVIDIA GPU"):
        rf_mlir.jit(rf.relu, precision="tf32")(x)
    with pytest.raises(CompileError, match="return its Tensor"):
        interpreted(lambda x: x.raw_tensor)(x)
    with pytest.raises(CompileError, match="sets the raw_tensor"):
        interpreted(lambda x: setattr(x, "raw_tensor", (x + 1).raw_tensor))(x)
    with pytest.raises(CompileError, match="use its assign"):
        interpreted(lambda x: setattr(parameter, "raw_tensor", x.raw_tensor))(x)
    with pytest.raises(InputError, match="\"time\" of 'x' has no lengths"):
        interpreted(rf.relu)(
            Tensor("x", [Dim(None, name="time")], "float32", raw_tensor=x.raw_tensor)
        )
    with pytest.raises(InputError, match="has a capacity"):
        interpreted(lambda dim: dim)(Dim(rf.convert_to_tensor(0), name="cache", capacity=4))


def test_threads_share_a_function_and_lose_no_assignment():
    model, count = rf.Linear(F, F), rf.Parameter([], initial=0.0)
    project, add = rf_mlir.jit(model), rf_mlir.jit(lambda: count.assign_add(1.0))
    inputs = [random(Dim(1 + i % 7, name="beam"), F) for i in range(100)]

    def work(x):
        with torch.no_grad():
            add()
            return project(x)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, inputs))
    for x, result in zip(inputs, results, strict=True):
        assert_close(result, model(x))
    assert (count.raw_tensor, project.compilations, add.compilations) == (100, 1, 1)


def test_nothing_outlives_its_owner():
    def programs():
        gc.collect()
        return sum(type(x).__name__ == "Variant" for x in gc.get_objects())

    jitted, before = interpreted(lambda model, x: model(x)), programs()
    model, references = rf.Linear(F, F), []
    for size in (2, 3):
        x = random(Dim(size, name="beam"), F)
        result = jitted(model, x)
        references += map(weakref.ref, (x.raw_tensor, x.dims[0], result.raw_tensor))
    del x, result
    assert programs() == before + 1
    assert [reference() for reference in references] == [None] * 6
    weight = weakref.ref(model.weight.raw_tensor)
    del model
    assert (programs(), weight()) == (before, None)

    scale = interpreted(lambda x, factor: x * factor)
    with pytest.warns(CompilerWarning, match="8 times, the last because 6 became 7"):
        for factor in range(40):
            scale(random(F), factor)
    assert programs() == before + 32
