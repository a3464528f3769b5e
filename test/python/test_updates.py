"""Weights that a result updates, in a program written by hand."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import rf_mlir
from rf_mlir import _core

ROOT = Path(__file__).parents[2]
TALLY = ROOT / "test/Tools/Inputs/tally.mlir"
WEIGHTS = {
    "total": np.array(100, np.float32),
    "table": np.float32([1, 2, 4]),
    "left": np.float32([1, 1, 1]),
    "right": np.float32([2, 2, 2]),
}


def load(source, target):
    if target == "interpreter":
        return source.interpret()
    return source.compile(_core.Target[target.upper().replace("-", "_")], 1)


@pytest.fixture
def source():
    return _core.Source(TALLY.read_text(), WEIGHTS)


def add(run, index):
    return run({"index": np.array(index, np.int32)})


def test_updates_last_and_are_no_outputs(source, target):
    run = load(source, target)
    results = [add(run, index) for index in [0, 2, 1]]
    assert list(results[0]) == ["total", "seen"]
    assert [result["total"] for result in results] == [101, 105, 107]
    assert [result["seen"][0] for result in results] == [1, 2, 1]


def test_each_function_starts_from_the_given_weights(source, target):
    assert [add(load(source, target), 2)["total"] for _ in range(2)] == [104, 104]
    assert WEIGHTS["total"] == 100


def test_writing_to_an_output_leaves_the_weight(source, target):
    run = load(source, target)
    add(run, 0)["total"][...] = 0
    assert add(run, 0)["total"] == 102


def test_failed_call_updates_nothing(source, target):
    run = load(source, target)
    for total, seen in [(101, 1), (102, 2)]:
        with pytest.raises(rf_mlir.InputError, match="index 3 from input 'index' is out of range"):
            add(run, 3)
        result = add(run, 0)
        assert (result["total"], result["seen"][0]) == (total, seen)


def test_concurrent_callers_lose_no_update(source, target):
    run = load(source, target)
    with ThreadPoolExecutor(4) as pool:
        totals = [int(result["total"]) for result in pool.map(add, [run] * 200, [0] * 200)]
    assert sorted(totals) == list(range(101, 301))


def test_output_that_numpy_lacks_updates_nothing(target):
    text = """
        !X = !rf.tensor<[], bf16>
        func.func @main(%w: !X {rf.name = "w", rf.weight}, %x: !X {rf.name = "x"})
            -> (!X {rf.name = "w", rf.weight}, !X) {
          return %x, %w : !X, !X
        }"""
    run = load(_core.Source(text, {"w": np.float32(1)}), target)
    with pytest.raises(rf_mlir.InputError, match="output 'output' is bfloat16"):
        run({"x": np.float32(2)})
    assert [run({"x": torch.tensor(x)})["output"].item() for x in [3.0, 4.0]] == [1, 3]
