"""A faulty program gets a message with its line and the cause."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor, TensorDict

import rf_mlir
from harness import Batch

BATCH = Batch(2)
B, T, F = BATCH.batch, BATCH.dynamic("time", [3, 1]), Dim(4, name="feature")
G = Dim(3, name="other")
BATCH.add("x", [B, T, F])
BATCH.add("n", [B, T], dtype="int32")


def row():
    return rf.ones([F])


# Each function is on one line, which the message must name.
FAULTS = [
    (lambda x, n: rf.combine(x, "hypot", x), "unknown kind 'hypot'; .* add, sub, .*logaddexp"),
    (lambda x, n: rf.combine_bc(x, "hypot", 1), "unknown kind 'hypot'; the known ones are add"),
    (lambda x, n: rf.compare(x, "~", x), "unknown kind '~'; the known ones are equal"),
    (lambda x, n: rf.reduce(x, mode="median", axis=T), "unknown mode 'median'; .* all, any"),
    (lambda x, n: rf.scatter(x, indices=n, indices_dim=T, mode="any"), "unknown mode .* sum, max"),
    (lambda x, n: rf.scatter(x, indices=n, indices_dim=T), "needs an out_dim"),
    (lambda x, n: rf.scatter(x, indices=n, indices_dim=T, out_dim=F), 'into "feature"'),
    (lambda x, n: rf.scatter_logsumexp(n, indices=n, indices_dim=T, out_dim=F), "needs floats"),
    (lambda x, n: rf.reduce_sum(n, axis=F), 'over "feature": .* dims \\["batch", "time"\\]'),
    (lambda x, n: rf.reduce_sum(rf.ones([B, T + 1]), axis=T), "did you mean it"),
    (lambda x, n: rf.reduce_sum(n, axis=F).copy_transpose([B]), 'cannot reduce over "feature"'),
    (lambda x, n: (rf.softmax(row(), axis=T), x)[1], 'cannot normalize over "time"'),
    (lambda x, n: rf.reduce_sum(x, axis=[T, T]), 'lists "time" twice'),
    (lambda x, n: rf.reduce_sum(x, axis=1), "expected a Dim, not 1"),
    (lambda x, n: rf.reduce_sum(rf.ones([F, F]), axis=F), "higher match_priority"),
    (lambda x, n: rf.reduce_mean(n, axis=T), "mean needs floats, not int32"),
    (lambda x, n: rf.log_add_exp(n, n), "logaddexp needs floats, not int32"),
    (lambda x, n: rf.where(x, x, 0), "needs a bool condition"),
    (lambda x, n: rf.where(n > 0, row(), 0), "pass allow_broadcast_all_sources=True"),
    (lambda x, n: rf.where(n > 0, n, -np.inf), "-inf does not fit into int32"),
    (lambda x, n: rf.expand_dim(x, T), 'cannot add "time"'),
    (lambda x, n: rf.gather(x, indices=x, axis=F), "needs integers as its indices"),
    (lambda x, n: rf.gather(x, indices=4, axis=F), 'index 4 is out of range for "feature"'),
    (lambda x, n: rf.gather(n, indices=n, axis=F), 'cannot gather along "feature"'),
    (lambda x, n: rf.ones([F - 8]), r"its size -4 is outside \[0, 2\^31\)"),
    (lambda x, n: rf.ones([Dim(None, name="open")]), 'dim "open" has no lengths'),
    (lambda x, n: rf.convert_to_tensor([1.0], dims=[T]), 'cannot have the dynamic dim "time"'),
    (lambda x, n: rf.convert_to_tensor([1.0], dims=[F]), r"shape \(1,\) has dims of \(4,\)"),
    (lambda x, n: x + Tensor("empty", [F], "float32"), "is a template"),
    (lambda x, n: x + "1", "expected a Tensor or a number, not str"),
    (lambda x, n: x if x > 0 else n, "has no values"),
    (lambda x, n: x * float(x.raw_tensor), "has no values"),
    (lambda x, n: x * int(T.get_dim_value()), "has no values"),
    (lambda x, n: x.raw_tensor.sum(), "cannot use raw_tensor.sum"),
    (lambda x, n: np.asarray(x.raw_tensor), "has no values"),
    (lambda x, n: torch.relu(x.raw_tensor), "has no values"),
    (lambda x, n: rf.squeeze(x, F), "AssertionError in RETURNN: squeeze"),
    (lambda x, n: rf.matmul(n, n, reduce=F), 'over "feature"'),
    (lambda x, n: rf.matmul(x, n, reduce=T), "one type, not float32 and int32"),
    (lambda x, n: rf.split(x, axis=F, out_dims=[G, G]), 'parts have 6 positions, but "feature"'),
    (lambda x, n: rf.split_dims(x, axis=F, dims=[G, Dim(2)]), "6"),
    (lambda x, n: rf.replace_dim(x, in_dim=F, out_dim=G), '4 positions, but "other" has 3'),
    (lambda x, n: rf.slice(x, axis=F, start=2, size=G), "from 2 to 4 is out of range"),
    (lambda x, n: rf.slice(x, axis=T, size=F), 'would have the dim "feature" twice'),
    (lambda x, n: rf.pad(x, axes=[T], padding=[(1, 1)], mode="edge"), "unknown mode 'edge'"),
    (lambda x, n: rf.window(x, spatial_dim=T, window_dim=G, padding="full"), "unknown padding"),
    (lambda x, n: rf.max_pool(x, pool_size=(2, 2), in_spatial_dims=T), "each of 1 dims"),
    (lambda x, n: rf.pool(x, mode="min", pool_size=2, in_spatial_dims=T), "unknown mode 'min'"),
    (lambda x, n: rf.max_pool(n, pool_size=2, in_spatial_dims=F), 'along "feature"'),
    (lambda x, n: rf.complex_as_real(x), "expected a complex tensor"),
    (lambda x, n: rf.make_complex(x, n), "not float32 and int32"),
    (lambda x, n: rf.real_as_complex(x, pair_dim=F), "must have 2 positions"),
]
UNSUPPORTED = [
    (lambda x, n: rf.make_complex(x, x) * 2, "the dtype complex64 is not supported"),
    (lambda x, n: rf.cast(rf.make_complex(x, x), "float32"), "dtype complex64 is not supported"),
    (lambda x, n: rf.slice(x, axis=T, step=T.get_dim_value_tensor()), "a tensor as the step"),
    (lambda x, n: rf.cast(x, "complex64"), "the dtype complex64 is not supported"),
]


def compile_and_catch(function, error_type, pattern):
    with pytest.raises(error_type, match=pattern) as caught:
        BATCH.compile(function, "interpreter")
    assert str(caught.value).startswith(f"{__file__}:{function.__code__.co_firstlineno}: ")


@pytest.mark.parametrize(("function", "pattern"), FAULTS, ids=[pattern for _, pattern in FAULTS])
def test_fault(function, pattern):
    compile_and_catch(function, rf_mlir.CompileError, pattern)


@pytest.mark.parametrize(("function", "pattern"), UNSUPPORTED, ids=[p for _, p in UNSUPPORTED])
def test_unsupported(function, pattern):
    compile_and_catch(function, rf_mlir.UnsupportedError, pattern)


def test_the_users_own_exceptions_pass():
    with pytest.raises(ZeroDivisionError):
        BATCH.compile(lambda x, **_: x * (1 / 0), "interpreter")


def test_a_program_needs_an_output():
    with pytest.raises(rf_mlir.CompileError, match=r"no call of .*mark_as_output"):
        BATCH.compile(lambda **_: [], "interpreter")


def test_a_tensor_does_not_outlive_its_trace():
    kept = []
    BATCH.compile(lambda x, **_: kept.append(x) or x, "interpreter")
    with pytest.raises(rf_mlir.CompileError, match="from a trace that has ended"):
        kept[0] + 1
    with pytest.raises(rf_mlir.CompileError, match="from an earlier trace"):
        BATCH.compile(lambda x, **_: x + kept[0], "interpreter")


def test_traces_do_not_nest():
    with pytest.raises(rf_mlir.CompileError, match="cannot start another trace"):
        BATCH.compile(lambda **_: BATCH.compile(lambda x, **_: x, "interpreter"), "interpreter")


def test_an_input_dim_must_say_what_it_varies_over():
    extern_data = TensorDict([Tensor("data", [Dim(None, name="open")], "float32")])
    with pytest.raises(rf_mlir.CompileError, match="dim \"open\" of the input 'data'"):
        rf_mlir.compile(print, extern_data=extern_data)


@pytest.mark.parametrize(
    ("options", "error_type", "pattern"),
    [
        ({"target": "tpu"}, ValueError, "unknown target 'tpu'; the known ones are cpu"),
        ({"precision": "f8"}, ValueError, "unknown precision 'f8'"),
        ({"precision": "tf32"}, ValueError, "'tf32' needs an NVIDIA GPU, but the target is 'cpu'"),
        ({"threads": 0}, ValueError, "threads must be an integer from 1"),
        ({"threads": 1.5}, ValueError, "threads must be an integer from 1"),
        ({"model": torch.nn.Identity()}, TypeError, "must be an rf.Module, not Identity"),
        ({"extern_data": {}}, TypeError, "must be a TensorDict, not dict"),
    ],
)
def test_bad_options(options, error_type, pattern):
    with pytest.raises(error_type, match=pattern):
        rf_mlir.compile(print, **{"extern_data": BATCH.extern_data} | options)
