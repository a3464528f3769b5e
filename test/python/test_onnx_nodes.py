"""The node tests in the `onnx` package, for the ops that RF shares with it, as RF programs."""

import importlib
import math

import numpy as np
import onnx
import pytest
import returnn.frontend as rf
from onnx.backend.test.case import node as node_cases
from returnn.tensor import Dim

from harness import FLOATS, INTEGERS, Batch


class Case:
    """A node whose data is an input with a dynamic first axis. Its methods are the ops."""

    def __init__(self, case):
        (node,), ((self.inputs, self.outputs),) = case.model.graph.node, case.data_sets
        self.name, self.op, self.batch = case.name, node.op_type, Batch()
        self.attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        self.get = self.attributes.get

    def find_obstacle(self):
        if self.inputs[0].dtype.name not in [*FLOATS, *INTEGERS, "bool"]:
            return f"there is no {self.inputs[0].dtype}"
        if self.op == "MaxPool" and len(self.outputs) > 1:
            return "RF's pooling gives no indices"
        return None

    def add(self, key, values, dims=None, **options):
        dims = dims or [Dim(size, name=f"{key}{i}") for i, size in enumerate(values.shape)]
        self.batch.add(key, dims, values, values.dtype.name, **options)
        return dims

    def build(self):
        """Gives a function from the inputs to each output and its dims."""
        x = self.inputs[0]
        self.dims = [Dim(size, name=f"x{i}") for i, size in enumerate(x.shape)]
        if x.ndim:
            self.dims[0] = self.batch.dynamic("first", len(x), over=[])
        self.add("x", x, self.dims)
        return getattr(self, OPS[self.op])()

    def without(self, *axes):
        return [dim for dim in self.dims if dim not in axes]

    def reduce(self):
        listed = self.inputs[1].tolist() if len(self.inputs) > 1 else self.get("axes", [])
        axes = [self.dims[i] for i in listed]
        axes = axes or ([] if self.get("noop_with_empty_axes") else self.dims)
        before, mode, after = REDUCTIONS[self.op]
        if self.inputs[0].dtype == bool:
            mode = {"max": "any", "min": "all"}[mode]
        return lambda x: [(after(rf.reduce(before(x), mode=mode, axis=axes)), self.without(*axes))]

    def find_extreme(self):
        axis, mode = self.dims[self.get("axis", 0)], self.op.lower()

        def step(x):
            if not self.get("select_last_index"):
                return [(rf.reduce(x, mode=mode, axis=axis), self.without(axis))]
            last = axis.get_size_tensor() - 1
            back = rf.reduce(
                rf.gather(x, indices=last - rf.range_over_dim(axis), axis=axis),
                mode=mode,
                axis=axis,
            )
            return [(last - back, self.without(axis))]

        return step

    def top_k(self):
        axis, sign = self.dims[self.get("axis", -1)], 1 if self.get("largest", 1) else -1

        def step(x):
            values, indices, k = rf.top_k(x * sign, axis=axis, k=int(self.inputs[1][0]))
            dims = [k if dim == axis else dim for dim in self.dims]
            return [(values * sign, dims), (indices, dims)]

        return step

    def softmax(self):
        function = rf.softmax if self.op == "Softmax" else rf.log_softmax
        return lambda x: [(function(x, axis=self.dims[self.get("axis", -1)]), self.dims)]

    def padded(self, x, sizes, value):
        """With ONNX's padding before each axis, and after it what the last window needs."""
        count = len(sizes)
        pads, steps = self.get("pads", [0] * 2 * count), self.get("strides", [1] * count)
        axes = []
        for i, (axis, rate) in enumerate(
            zip(self.dims[2:], self.get("dilations", [1] * count), strict=True)
        ):
            reach = (self.outputs[0].shape[2 + i] - 1) * steps[i] + (sizes[i] - 1) * rate + 1
            missing, before = max(reach - axis.dimension, 0), pads[i]
            if (mode := self.get("auto_pad", b"")).startswith(b"SAME"):
                before = (missing + (mode == b"SAME_LOWER")) // 2
            padding = [(before, max(missing - before, 0))]
            x, (axis,) = rf.pad(x, axes=[axis], padding=padding, value=value)
            axes.append(axis)
        return x, {
            "in_spatial_dims": axes,
            "strides": steps,
            "dilation_rate": self.get("dilations", 1),
            "padding": "valid",
        }

    def convolve(self):
        w = self.inputs[1]
        dims = [Dim(size, name=f"w{i}") for i, size in enumerate(w.shape)]
        dims[1] = self.dims[1]
        self.add("w", w, dims)

        def step(x, w):
            x, options = self.padded(x, self.inputs[1].shape[2:], 0)
            y, axes = rf.conv(
                x, in_dim=dims[1], out_dim=dims[0], filter=w, filter_size=dims[2:], **options
            )
            return [(y, [self.dims[0], dims[0], *axes])]

        return step

    def pool(self):
        sizes = self.get("kernel_shape", self.inputs[0].shape[2:])

        def slide(x, mode, padding):
            x, options = self.padded(x, sizes, padding)
            return rf.pool(x, mode=mode, pool_size=list(sizes), **options)

        def step(x):
            if "Max" in self.op:
                lowest = -math.inf if x.dtype in FLOATS else 0
                y, axes = slide(x, "max", lowest)
            else:
                y, axes = slide(x, "avg", 0)
                ones = rf.ones(x.dims, dtype=x.dtype)
                y /= slide(ones, "avg", self.get("count_include_pad", 0))[0]
            return [(y, [*self.dims[:2], *axes])]

        return step

    def matmul(self):
        a, b = self.inputs
        depth, outer = self.dims[-1], self.dims[:-2]
        own = [Dim(size, name=f"w{i}") for i, size in enumerate(b.shape)]
        own[-min(b.ndim, 2)] = depth
        # NumPy aligns the outer axes from the right, and repeats those of size 1.
        batches = []
        for i in range(-max(a.ndim, b.ndim), -2):
            left, right = (a.shape[i] if -i <= a.ndim else 0), (b.shape[i] if -i <= b.ndim else 0)
            if left == right:
                own[i] = self.dims[i]
            pair = [dims[i] for dims in (self.dims, own) if -i <= len(dims)]
            batches += dict.fromkeys(pair)
        self.add("w", b, own)
        dims = [*batches, *self.dims[len(outer) : -1], *own[-1:] * (b.ndim > 1)]
        return lambda x, w: [(rf.matmul(x, w, reduce=depth), dims)]

    def gather(self):
        indices, axis = self.inputs[1], self.get("axis", 0) % len(self.dims)
        dims = [Dim(size, name=f"i{i}") for i, size in enumerate(indices.shape)]
        result, along = [*self.dims[:axis], *dims, *self.dims[axis + 1 :]], self.dims[axis]
        if self.op == "GatherElements":
            dims = result = [dims[i] if i == axis else dim for i, dim in enumerate(self.dims)]
        self.add("i", indices % self.inputs[0].shape[axis], dims)
        return lambda x, i: [(rf.gather(x, indices=i, axis=along), result)]

    def cumsum(self):
        axis = self.dims[int(self.inputs[1])]

        def flipped(x):
            indices = axis.get_size_tensor() - 1 - rf.range_over_dim(axis)
            return rf.gather(x, indices=indices, axis=axis) if self.get("reverse") else x

        def step(x):
            sums = flipped(rf.cumsum(flipped(x), spatial_dim=axis))
            return [(sums - x * self.get("exclusive", 0), self.dims)]

        return step


#: What comes before the reduction, its mode, and what comes after it.
REDUCTIONS = {
    f"Reduce{name}": (rf.identity, name.lower(), rf.identity)
    for name in ("Sum", "Mean", "Max", "Min", "LogSumExp")
} | {
    "ReduceSumSquare": (rf.square, "sum", rf.identity),
    "ReduceL1": (rf.abs, "sum", rf.identity),
    "ReduceL2": (rf.square, "sum", rf.sqrt),
    "ReduceLogSum": (rf.identity, "sum", rf.log),
}
#: The method of `Case` for each op.
OPS = {
    op: method
    for method, ops in {
        "reduce": REDUCTIONS,
        "find_extreme": ["ArgMax", "ArgMin"],
        "top_k": ["TopK"],
        "softmax": ["Softmax", "LogSoftmax"],
        "convolve": ["Conv"],
        "pool": ["MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"],
        "matmul": ["MatMul"],
        "gather": ["Gather", "GatherElements"],
        "cumsum": ["CumSum"],
    }.items()
    for op in ops
}


def collect(op):
    """Importing an op's module makes its cases. `collect_testcases` would import all modules."""
    irregular = {"ReduceLogSum": "reduce_log_sum", "ReduceLogSumExp": "reduce_log_sum_exp"}
    importlib.import_module(f"{node_cases.__name__}.{irregular.get(op, op.lower())}")
    return [
        Case(case)
        for case in node_cases._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [op] and "expanded" not in case.name
    ]


@pytest.mark.parametrize("op", OPS)
def test_the_cases_of(op):
    cases = [case for case in collect(op) if not case.find_obstacle()]
    assert cases
    for case in cases:
        step = case.build()

        def function(step=step, **inputs):
            return [tensor.copy_transpose(dims) for tensor, dims in step(**inputs)]

        results = case.batch.run(function, "cpu", "as given")
        for number, expected in enumerate(case.outputs):
            actual = results[str(number)].numpy()
            assert actual.squeeze().shape == expected.squeeze().shape, case.name
            np.testing.assert_allclose(
                actual.squeeze(), expected.squeeze(), rtol=1e-3, atol=1e-6, err_msg=case.name
            )
