"""The paths of modules in the locations of ops."""

import re

import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

import rf_mlir
from harness import Batch

FEATURE = Dim(3, name="feature")


class Block(rf.Module):
    def __init__(self):
        self.norm = rf.RMSNorm(FEATURE)

    def __call__(self, x):
        return rf.tanh(self.norm(x))

    def other(self, x):
        return rf.cond(rf.reduce_sum(x, axis=x.dims) > 0, lambda: rf.sin(x), lambda: x)

    def wrong(self, x):
        return rf.reduce_any(x, axis=FEATURE)


class Model(rf.Module):
    def __init__(self):
        self.layers = rf.Sequential(Block(), Block())
        setattr(self, 'a "b"', Block())
        self.again = self.layers[1]

    def __call__(self, x):
        return rf.exp(getattr(self, 'a "b"').other(self.layers(x)))


def paths(text, op):
    """For each line with `op`, its module's path or None."""
    aliases = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.M))
    locations = [aliases[name] for name in re.findall(rf"\b{op} .*loc\((#loc\d*)\)$", text, re.M)]
    matches = [re.fullmatch(r'"(.*)"\((#loc\d*)\)', location) for location in locations]
    assert all(__file__ in aliases[match[2]] for match in matches if match)
    return [match and match[1] for match in matches]


@pytest.fixture
def batch():
    batch = Batch(2)
    batch.add("x", [batch.batch, FEATURE])
    return batch


def check(text, model):
    owners = [name.removesuffix(".scale") for name, _ in model.named_parameters()]
    assert paths(text, "rsqrt") == ["layers.0.norm", "again.norm"]
    assert set(paths(text, "rsqrt")) < set(owners)
    assert paths(text, "tanh") == ["layers.0", "again"]
    assert paths(text, "sin") == [r"a \22b\22"]
    assert paths(text, "exp") == [None]


def test_an_op_has_the_path_of_the_innermost_module(batch):
    model = Model()
    check(batch.compile(model, "interpreter", model=model).text, model)


def test_a_module_outside_the_model_has_no_path(batch):
    block, model = Block(), Model()
    text = batch.compile(block.other, "interpreter", model=model).text
    assert paths(text, "sin") == [None]


def test_jit_names_modules_from_the_outermost_one_that_it_reaches():
    model = Model()
    step = rf_mlir.jit(lambda part, x: model(x), target="interpreter")
    step(model.layers, rf.ones([FEATURE]))
    check(step.text, model)


def test_the_caller_of_a_jitted_function_gives_no_path():
    class Caller(rf.Module):
        def __call__(self, x):
            return step(model, x)

    model, step = rf.Module(), rf_mlir.jit(lambda model, x: rf.exp(x), target="interpreter")
    model.caller = Caller()
    model.caller(rf.ones([FEATURE]))
    assert paths(step.text, "exp") == [None]


def test_an_error_starts_with_the_file_and_line(batch):
    model, line = Model(), Block.wrong.__code__.co_firstlineno + 1
    with pytest.raises(rf_mlir.CompileError, match=rf"^{re.escape(__file__)}:{line}: "):
        batch.compile(model.again.wrong, "interpreter", model=model)
