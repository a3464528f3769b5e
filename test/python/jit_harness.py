"""Compares jitted functions with the eager ones that they wrap."""

import functools

import returnn.frontend as rf
import torch
from returnn.tensor import Dim

import rf_mlir

F = Dim(3, name="feature")
interpreted = functools.partial(rf_mlir.jit, target="interpreter")


def random(*dims):
    return rf.convert_to_tensor(torch.randn([int(d.get_dim_value()) for d in dims]), dims=dims)


def assert_close(actual, expected):
    assert actual.dims_set == expected.dims_set
    assert isinstance(actual.raw_tensor, torch.Tensor)
    values = actual.copy_transpose(expected.dims).raw_tensor
    torch.testing.assert_close(values, expected.copy_masked(0).raw_tensor)


def check(jitted, *args, **kwargs):
    assert_close(jitted(*args, **kwargs), jitted.function(*args, **kwargs))
