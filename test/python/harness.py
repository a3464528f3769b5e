"""Declares inputs, and runs one RF function on them in the compiler and in eager RETURNN."""

import contextlib
import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor, TensorDict
from returnn.util.basic import BehaviorVersion

import rf_mlir

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "test" / "cases"
TOOLS = ROOT / "build" / "bin"
#: The tests of the CUDA target use a GPU if there is one.
GPU = "cuda" if torch.cuda.is_available() else "cuda-emulator"

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5, torch.float64: 1e-12}


class Batch:
    """Dims with their lengths, and inputs with their values.

    A tested function takes the inputs as keywords and returns a tensor, or a list or dict of them.
    """

    def __init__(self, size=None, seed=0):
        self.rng = np.random.default_rng(seed)
        self.extern_data = TensorDict()
        self.values = {}
        self.lengths = {}
        if size is not None:
            self.batch = self.dynamic("batch", size, over=[], kind=Dim.Types.Batch)

    def dynamic(self, name, lengths, over=None, **properties):
        over = [self.batch] if over is None else over
        dim = Dim(Tensor(name, over, "int32"), name=name, **properties)
        self.lengths[id(dim)] = np.array(lengths, np.int32), over
        return dim

    def extent(self, dim):
        return dim.dimension if dim.is_static() else int(self.lengths[id(dim)][0].max(initial=0))

    def shape(self, dims):
        return [self.extent(dim) for dim in dims]

    def valid(self, dims):
        """Which positions of a tensor over `dims` are not padding."""
        grid = dict(zip(map(id, dims), np.indices(self.shape(dims), sparse=True), strict=True))
        mask = np.ones(self.shape(dims), bool)
        for dim in dims:
            lengths, over = self.lengths.get(id(dim), (None, []))
            if over and all(id(parent) in grid for parent in over):
                mask &= grid[id(dim)] < lengths[tuple(grid[id(parent)] for parent in over)]
        return mask

    def add(self, key, dims, values=None, dtype="float32", sparse_dim=None):
        """Adds an input, by default of random values, and gives them as float64 or integers."""
        shape = self.shape(dims)
        if values is None and sparse_dim is not None:
            values = self.rng.integers(self.extent(sparse_dim), size=shape)
        elif values is None and dtype in FLOATS:
            values = 2 * self.rng.standard_normal(shape)
        elif values is None:
            values = self.rng.integers(
                -9 * dtype.startswith("int"), 2 if dtype == "bool" else 10, shape
            )
        self.extern_data.data[key] = Tensor(key, dims, dtype, sparse_dim=sparse_dim)
        self.values[key] = torch.tensor(np.reshape(values, shape)).to(getattr(torch, dtype))
        return widen(self.values[key])

    def raw(self, padding="as given"):
        """The raw dict, with `padding` either "as given", "harmless" or "poisoned"."""
        raw = {}
        for key, template in self.extern_data.data.items():
            value = self.values[key].clone()
            if padding == "harmless":
                value[~torch.tensor(self.valid(template.dims))] = template.sparse_dim is None
            elif padding == "poisoned":
                poison = np.nan if value.is_floating_point() else 111
                value[~torch.tensor(self.valid(template.dims))] = poison
            raw[key] = value
            for axis, dim in enumerate(template.dims):
                if dim.is_dynamic():
                    raw[f"{key}:size{axis}"] = torch.tensor(self.lengths[id(dim)][0])
        return raw

    def numpy(self):
        return {key: value.numpy() for key, value in self.raw("poisoned").items()}

    def compile(self, function, target, **options):
        step = as_forward_step(function)
        return rf_mlir.compile(step, extern_data=self.extern_data, target=target, **options)

    def export(self, function, path, **options):
        rf_mlir.export(
            as_forward_step(function), extern_data=self.extern_data, path=path, **options
        )

    def run(self, function, target, padding="poisoned", **options):
        return self.compile(function, target, **options)(self.raw(padding))

    def eager(self, function, padding="harmless", model=None):
        """RETURNN's own results, with their padding set to 0."""
        self.extern_data.reset_content()
        inputs = self.extern_data.copy_template()
        inputs.assign_from_raw_tensor_dict_(self.raw(padding))
        rf.init_forward_step_run_ctx()
        # RETURNN would spend seconds in torch.compile on each rotary encoding.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            as_forward_step(function)(model=model, extern_data=inputs)
            outputs = rf.get_run_ctx().outputs.data
            masked = {key: out.copy_masked(False) for key, out in outputs.items()}
        return TensorDict(masked).as_raw_tensor_dict()

    def check(self, function, target, padding="poisoned", model=None):
        """Compares the compiler with eager RETURNN, which gets no junk unless it is `as given`."""
        actual = self.run(function, target, padding, model=model)
        expected = self.eager(function, "harmless" if padding == "poisoned" else padding, model)
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            if ":size" not in key:
                assert actual[key].dtype == value.dtype, key
            assert_close(actual[key], value, key)
        return actual

    def sequence(self, row):
        """The batch of one of these sequences, without padding."""
        alone = copy.copy(self)
        alone.lengths = {
            key: (lengths[row : row + 1] if over else lengths, over)
            for key, (lengths, over) in self.lengths.items()
        }
        alone.lengths[id(self.batch)] = np.array(1, np.int32), []
        alone.values = {}
        for key, template in self.extern_data.data.items():
            starts = (row if dim is self.batch else 0 for dim in template.dims)
            spans = zip(starts, alone.shape(template.dims), strict=True)
            alone.values[key] = self.values[key][tuple(slice(i, i + size) for i, size in spans)]
        return alone

    def check_alone(self, function, target, model=None, tolerance=None):
        """With junk in the padding, each sequence gets what it gets alone, here and in RETURNN.

        The results must have the batch as their first axis. RETURNN fails on empty sequences.
        """
        run = self.compile(function, target, model=model)
        together = run(self.raw("poisoned"))
        for row in range(self.extent(self.batch)):
            alone = self.sequence(row)
            references = [run(alone.raw())]
            if all(value.numel() for value in alone.values.values()):
                references.append(alone.eager(function, model=model))
            for reference in references:
                for key, value in reference.items():
                    if ":size" not in key:
                        expected = torch.zeros_like(together[key][row])
                        expected[tuple(map(slice, value.shape[1:]))] = value[0]
                        assert_close(together[key][row], expected, f"{key}[{row}]", tolerance)

    def randomize(self, model):
        """Gives the parameters values of which none is neutral."""
        for name, parameter in model.named_parameters():
            shape = self.shape(parameter.dims)
            values = self.rng.uniform(-1, 1, shape) / np.sqrt(max(shape, default=1))
            values += name.endswith(("scale", "gamma", "running_variance")) * 1.1
            parameter.raw_tensor.data = torch.tensor(values).to(parameter.raw_tensor.dtype)
        return model


@contextlib.contextmanager
def behavior_version(version):
    state = BehaviorVersion._get_state()
    BehaviorVersion._reset((version, 16))
    try:
        yield
    finally:
        BehaviorVersion._reset(state)


@contextlib.contextmanager
def remarks_on(file, target):
    """The compiler must remark on lines of `file`, and on no others. The interpreter never does."""
    if target == "interpreter":
        yield
        return
    with pytest.warns(rf_mlir.CompilerWarning, match="padding") as caught:
        yield
    assert {w.filename for w in caught if w.category is rf_mlir.CompilerWarning} == {file}


def as_forward_step(function):
    def forward_step(*, model, extern_data):
        results = function(**extern_data.data)
        if isinstance(results, Tensor):
            results = {"output": results}
        named = results.items() if isinstance(results, dict) else enumerate(results)
        for name, result in named:
            rf.get_run_ctx().mark_as_output(result, str(name), dims=result.dims)

    return forward_step


def widen(values):
    values = torch.as_tensor(values)
    return (values.double() if values.is_floating_point() else values).numpy()


def assert_close(actual, expected, name="", tolerance=None):
    """Floats agree within the precision of `actual`, and all else exactly."""
    if tolerance is None:
        tolerance = TOLERANCES.get(torch.as_tensor(actual).dtype, 0)
    actual, expected = (
        widen(actual),
        widen(np.array(expected) if isinstance(expected, list) else expected),
    )
    assert actual.shape == expected.shape, name
    if tolerance:
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def call(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def call_python(*arguments, **variables):
    """Runs a fresh interpreter that finds this checkout's package."""
    path = os.pathsep.join(filter(None, [str(ROOT / "python"), os.getenv("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | variables
    return call(sys.executable, *arguments, env=environment)
