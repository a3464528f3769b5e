"""A jitted function follows what it reads, wherever that is kept, or refuses the call."""

import argparse
import collections
import functools
import os
import random as python_random
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.config import Config, get_global_config, global_config_ctx
from returnn.tensor import Dim

from jit_harness import F, assert_close, check, interpreted, random
from rf_mlir import CompileError, UnsupportedError

pytestmark = pytest.mark.usefixtures("seeded_inference")

SCALE = OFFSET = UNRELATED = 1.0
settings = types.ModuleType("settings")
settings.scale = 1.0


class Base(rf.Module):
    scale, last = 1.0, None

    def __call__(self, x):
        return self.helper(x) * self.scale * self.factor * (1 + hasattr(self, "extra"))

    def helper(self, x):
        return x + self.offset()

    def report(self):
        return UNRELATED

    @property
    def factor(self):
        return SCALE * settings.scale

    @staticmethod
    def offset():
        return OFFSET


class Model(Base):
    pass


THIS = sys.modules[__name__]
CHANGES = {
    "class attribute": (Base, "scale", 2.0),
    "attribute that hides an inherited one": (Model, "scale", 2.0),
    "new attribute": (Base, "extra", 2.0),
    "method": (Base, "helper", lambda self, x: x - OFFSET),
    "global of a property": (THIS, "SCALE", 2.0),
    "global of a static method": (THIS, "OFFSET", 2.0),
    "attribute of a Python module": (settings, "scale", 2.0),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("is_nested", [False, True])
def test_classes_modules_and_the_globals_of_methods_are_followed(change, is_nested, monkeypatch):
    jitted, x = interpreted(rf.Sequential(Model()) if is_nested else Model()), random(F)
    for _ in range(2):
        check(jitted, x)
        with monkeypatch.context() as patch:
            patch.setattr(*CHANGES[change], raising=False)
            check(jitted, x)
    assert jitted.compilations == 2


def test_a_new_method_brings_its_own_names(monkeypatch):
    jitted, x = interpreted(Model()), random(F)
    check(jitted, x)
    monkeypatch.setattr(Base, "helper", lambda self, x: x + self.report())
    for value in (2.0, 3.0):
        monkeypatch.setattr(THIS, "UNRELATED", value)
        check(jitted, x)


def test_a_global_of_a_method_that_is_not_called_does_not_matter(monkeypatch):
    jitted = interpreted(lambda model, x: model.helper(x))
    for value in (2.0, 3.0):
        monkeypatch.setattr(THIS, "UNRELATED", value)
        check(jitted, Model(), random(F))
    assert jitted.compilations == 1


def test_a_computed_name_may_be_any(monkeypatch):
    model, x, prefix = Model(), random(F), "re"
    jitted = interpreted(lambda x: x * getattr(model, prefix + "port")())
    for value in (2.0, 3.0):
        monkeypatch.setattr(THIS, "UNRELATED", value)
        check(jitted, x)


def test_a_class_holds_inputs_and_takes_stores():
    class Shared:
        cache = total = None

    def add(beam):
        Shared.total = rf.reduce_sum(Shared.cache, axis=beam)

    jitted = interpreted(add)
    for size in (2, 3, 4, 5):
        beam = Dim(size, name="beam")
        Shared.cache = random(beam, F)
        jitted(beam)
        assert_close(Shared.total, rf.reduce_sum(Shared.cache, axis=beam))
    assert jitted.compilations == 2


def test_imports_the_config_and_the_environment_are_followed(monkeypatch):
    @interpreted
    def function(x):
        from jit_settings import scale

        options = get_global_config().typed_value("options")
        return x * scale * options["scale"] * float(os.environ.get("JIT_SCALE", "1"))

    module, options, x = types.ModuleType("jit_settings"), {"scale": 1.0}, random(F)
    module.scale = 1.0
    monkeypatch.setitem(sys.modules, "jit_settings", module)
    with global_config_ctx(Config({"options": options})):
        check(function, x)
        module.scale = 2.0
        check(function, x)
        options["scale"] = 3.0
        check(function, x)
        monkeypatch.setenv("JIT_SCALE", "5")
        check(function, x)
        check(function, x)
    with global_config_ctx(Config({"options": {"scale": 7.0}})):
        check(function, x)
    assert function.compilations == 5


class Options(dict):
    pass


@pytest.mark.parametrize(
    "make", [argparse.Namespace, Options, collections.UserDict, torch.nn.Identity, lambda: make_one]
)
def test_attributes_of_other_objects_are_followed(make):
    options, x = make(), random(F)
    jitted = interpreted(lambda x: x * options.scale)
    for options.scale in (1.0, 2.0):
        check(jitted, x)


def make_one():
    return 1


def test_bound_builtins_views_and_cached_functions_are_followed():
    table, x = {"scale": 1.0}, random(F)
    get, view = table.get, types.MappingProxyType(table)
    uncached = functools.lru_cache(maxsize=0)(lambda: table["scale"])
    functions = [lambda x: x * get("scale"), lambda x: x * view["scale"], lambda x: x * uncached()]
    for jitted in map(interpreted, functions):
        for table["scale"] in (1.0, 2.0):
            check(jitted, x)


def test_a_renamed_key_in_a_module_is_noticed():
    model, x = rf.Module(), random(F)
    model.options = {"scale": 2.0}
    jitted = interpreted(lambda x: x * model.options.get("scale", 1.0))
    check(jitted, x)
    model.options["other"] = model.options.pop("scale")
    check(jitted, x)


@pytest.mark.parametrize("is_torch", [False, True])
def test_a_large_raw_array_has_its_present_values(is_torch):
    values, dim = np.ones(20000, np.float32), Dim(20000, name="rows")
    table = torch.from_numpy(values) if is_torch else values
    jitted = interpreted(lambda: rf.reduce_max(rf.convert_to_tensor(table, dims=[dim]), axis=dim))
    for values[777] in (2, 3, 3):
        assert jitted().raw_tensor == values[777]
    assert jitted.compilations == 2


def test_a_pytorch_tensor_that_is_not_read_does_not_matter():
    holder = types.SimpleNamespace(other=torch.nn.Linear(2, 2), scale=2.0)
    jitted = interpreted(lambda x: x * holder.scale)
    for _ in range(2):
        holder.other.weight += 1
        check(jitted, random(F))
    assert jitted.compilations == 1


@pytest.mark.parametrize("counts", [np.zeros(1), torch.zeros(1)])
def test_writing_a_raw_array_is_refused(counts):
    def count(x):
        counts[0] += 1
        return x + 1

    with pytest.raises(CompileError, match="writes into a raw array"):
        interpreted(count)(random(F))


GENERATOR = np.random.default_rng(1)


@pytest.mark.parametrize(
    "draw",
    [
        python_random.random,
        np.random.rand,
        lambda: np.random.normal(size=1)[0],
        lambda: float(torch.empty(1).uniform_()),
        lambda: float(torch.rand(())),
        lambda: GENERATOR.random(),
    ],
)
def test_random_numbers_that_would_be_compiled_in_are_refused(draw):
    with pytest.raises(CompileError, match="the same in each call"):
        interpreted(lambda x: x * draw())(random(F))


def test_another_thread_may_draw_while_a_function_is_traced():
    def function(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(torch.randn, 3).result()
        return x + 1

    check(interpreted(function), random(F))


def test_iterators_and_closures_are_refused():
    x, scales = random(F), iter([1.0, 2.0])
    with pytest.raises(UnsupportedError, match="can reach a list_iterator"):
        interpreted(lambda x: x * next(scales))(x)
    with pytest.raises(UnsupportedError, match="can reach a generator"):
        interpreted(sum)(y for y in [x, x])
    for function in (lambda x: (x * i for i in (1, 2)), lambda x: lambda: x + 1):
        with pytest.raises(UnsupportedError, match="not supported as a result"):
            interpreted(function)(x)


def test_eager_code_of_another_thread_does_not_enter_a_trace():
    def function(x):
        with ThreadPoolExecutor(1) as pool:
            error = pool.submit(rf.ones, [F]).exception()
        assert "another thread" in str(error)
        return x + 1

    x = random(F)
    assert_close(interpreted(function)(x), x + 1)
