"""Assertions of the program, and reductions across workers."""

import pytest
import returnn.frontend as rf
import torch

import rf_mlir
from harness import Batch


def batch_of(values):
    batch = Batch(2)
    batch.add("x", [batch.batch, batch.dynamic("time", [2, 1])], values)
    return batch


def checked(x, stop=True):
    rf.assert_(x > 0, 'a "value" is {not} positive', stop=stop)
    return x * 2


MESSAGE = f'{__file__}:{checked.__code__.co_firstlineno + 1}: a "value" is {{not}} positive'


def test_an_assertion_ends_the_call_but_ignores_padding(target):
    good, bad = batch_of([[1, 2], [3, -4]]), batch_of([[1, -2], [3, 4]])
    run = good.compile(checked, target)
    with pytest.raises(rf_mlir.InputError) as caught:
        run(bad.raw())
    assert str(caught.value) == MESSAGE
    assert run(good.raw())["output"].tolist() == [[2, 4], [6, 0]]


def test_an_assertion_that_does_not_stop_warns(target, capfd):
    good, bad = batch_of([[1, 2], [3, -4]]), batch_of([[1, -2], [3, 4]])
    run = good.compile(lambda x: checked(x, stop=False), target)
    run(good.raw())
    assert capfd.readouterr().err == ""
    assert run(bad.raw())["output"].tolist() == [[2, -4], [6, 0]]
    assert capfd.readouterr().err == f"warning: {MESSAGE}\n"


def across_workers(x):
    return [
        rf.reduce_sum(x, axis=x.dims, distributed=True),
        rf.num_elements_of_shape(x.dims, distributed=True),
        rf.num_elements_of_shape([], distributed=True),
        *rf.moments(x, x.dims, distributed=True),
    ]


def test_one_process_is_all_workers(target):
    batch_of(None).check(across_workers, target)


def test_several_processes_are_refused(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    with pytest.raises(rf_mlir.UnsupportedError, match="with more than one process"):
        batch_of(None).compile(across_workers, "interpreter")
