"""`rf.scan` and `TensorArray` against eager RETURNN."""

import re
import warnings

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

import rf_mlir
from harness import TOOLS, Batch, behavior_version, call, remarks_on
from test_loops import check_counts, feature, frames, repeat, zero


@pytest.mark.parametrize("lengths", [(4, 1, 6), (0, 3), (0, 0)])
def test_scan_over_a_dim(lengths, target):
    b, time = frames(lengths)
    b.add("labels", [b.batch, time], dtype="int32", sparse_dim=feature)

    def function(x, labels):
        def body(xs, state):
            total = rf.tanh(state[0] + xs["x"])
            return (rf.gather(total, indices=xs["label"]), None), (total, state[1] + 1)

        (y, _), (total, _), _ = rf.scan(
            spatial_dim=time,
            xs={"x": x, "label": labels},
            ys=(Tensor("y", [b.batch], "float32"), None),
            initial=(rf.zeros([b.batch, feature]), zero()),
            body=body,
        )
        return y.copy_transpose([b.batch, time]), total

    b.check_alone(function, target)


@pytest.mark.parametrize("cond_before_body", [True, False])
@pytest.mark.parametrize("max_seq_len", [None, 2])
def test_scan_until_a_condition_fails(cond_before_body, max_seq_len, target):
    b = Batch(4)
    b.add("x", [b.batch], [1, 30, 4, 0.3])

    def function(x):
        y, state, _ = rf.scan(
            cond=lambda _, state: state < 20,
            cond_dims=[b.batch],
            cond_before_body=cond_before_body,
            max_seq_len=max_seq_len,
            body=lambda _, state: (state + x, state * 2),
            initial=x,
            ys=Tensor("y", [b.batch], "float32"),
        )
        return y, state

    b.check(function, target)


def test_scan_gives_arrays_without_padding(target):
    b, time = frames()

    def function(x):
        array, _, _ = rf.scan(
            spatial_dim=time,
            xs=x,
            ys=Tensor("y", [b.batch, feature], "float32"),
            initial=rf.zeros([b.batch, feature]),
            body=lambda frame, total: (total + frame,) * 2,
            return_tensor_arrays=True,
        )
        return array[-1], array[1]

    with remarks_on(__file__, target):
        b.check(function, target, "as given")


@pytest.mark.parametrize("case", ["growing state", "mixed sequences", "unstack"])
def test_padding_is_read_where_returnn_shows_it(case, target):
    b, time = frames()

    def function(x):
        x = rf.where(time.get_mask(), x, 7.0)
        if case == "unstack":
            array = TensorArray.unstack(x, axis=time)
            return repeat(6, lambda i, y: y * 0.5 + array[i], rf.zeros([b.batch, feature]))

        def body(frame, state):
            if case == "mixed sequences":
                frame = frame - rf.reduce_mean(frame, axis=b.batch)
            return frame, rf.cum_concat_step(frame, prev_accum=state[0], axis=state[1])

        empty, template = Dim(0, name="history"), Tensor("y", [b.batch, feature], "float32")
        initial = rf.zeros([b.batch, empty, feature]), empty
        y, state, _ = rf.scan(spatial_dim=time, xs=x, ys=template, initial=initial, body=body)
        return y if case == "mixed sequences" else rf.reduce_sum(state[0], axis=state[1])

    with warnings.catch_warnings(action="ignore", category=rf_mlir.CompilerWarning):
        b.check(function, target)


def test_arrays_outside_loops(target):
    b, time = frames((4, 3))
    three = Dim(3, name="three")

    def function(x):
        unstacked = TensorArray.unstack(x, axis=time)
        array = TensorArray(unstacked.tensor_template)
        for index in (2, -1, zero() - 3):
            array = array.push_back(unstacked[index])
        longer = unstacked.push_back(array[0] * 2)
        return array.stack(axis=three), longer[4], longer[-2]

    with remarks_on(__file__, target):
        b.check(function, target, "as given")


def test_an_array_is_filled_in_nested_loops_and_read_backwards(target):
    b, time = frames()

    def function(x, n):
        mean = rf.reduce_mean(x, axis=time)

        def push(j, array):
            element = mean * rf.cast(j + 1, "float32")
            return rf.cond(j != 1, lambda: array.push_back(element), lambda: array)

        array = repeat(n, lambda i, a: repeat(3, push, a), TensorArray(mean.copy_template()))
        total = repeat(2 * n, lambda i, y: y * 0.5 + array[-1 - i], mean)
        steps = Dim(2 * n, name="steps")
        return total, array.stack(axis=steps)

    check_counts(b, function, target, (2, 0))


@pytest.mark.parametrize("sizes", ["static", "computed"])
def test_the_elements_of_an_array_have_a_changing_beam(sizes, target):
    b, time = frames()

    def function(x):
        mean = rf.reduce_mean(x, axis=time)
        mean = rf.reduce_sum(mean, axis=feature)

        def body(i, state):
            scores, beam, array = state
            wider = Dim(4 if sizes == "static" else 4 - rf.abs(i - 1), name="beam")
            factors = rf.range_over_dim(wider, dtype="float32") + 1
            scores = rf.combine_bc(rf.reduce_mean(scores, axis=beam), "*", factors)
            return scores, wider, array.push_back(scores)

        def add(i, total):
            element = array[i]
            (beam,) = element.remaining_dims(b.batch)
            return total * 0.5 + rf.reduce_mean(element, axis=beam)

        one = Dim(1, name="beam")
        start = rf.expand_dim(mean, one)
        scores, beam, array = repeat(4, body, (start, one, TensorArray(start.copy_template())))
        return rf.reduce_sum(array[-1] * scores, axis=beam), repeat(4, add, mean)

    b.check(function, target)


def test_scan_over_a_static_dim_and_constants(target):
    b, time = frames()
    table = rf.convert_to_tensor(np.array([2, 3, 5], np.float32), dims=[feature])

    def function(x):
        factors = TensorArray.unstack(table, axis=feature)

        def body(xs, state):
            return xs[0] * factors[state] + xs[1], state + 1

        template = Tensor("y", [b.batch, time], "float32")
        return rf.scan(spatial_dim=feature, xs=(x, table), ys=template, initial=zero(), body=body)[
            0
        ]

    b.check(function, target)


def test_an_index_past_an_arrays_end_is_an_error(target):
    b, _ = frames()

    def function(x):
        return repeat(2, lambda i, a: a.push_back(i), TensorArray(zero().copy_template()))[2]

    with pytest.raises(rf_mlir.InputError, match=r"test_scans.py:\d+.*index 2"):
        b.run(function, target)


def accumulate(x, time):
    """The outputs of a scan, which go on changing in the padding."""
    zeros = rf.zeros(x.remaining_dims(time))
    y, _, _ = rf.scan(
        spatial_dim=time,
        xs=x,
        ys=zeros.copy_template(),
        initial=zeros,
        body=lambda frame, total: (frame + total + 1, frame + total),
    )
    return y


@pytest.mark.parametrize("case", ["slice", "old pooling", "two scans", "unknown length"])
def test_the_padding_of_outputs_is_that_of_returnn(case, target):
    b, time = frames()

    def function(x):
        if case == "slice":
            y, dim = rf.slice(accumulate(x, time), axis=time, size=Dim(3))
            return rf.reduce_sum(y, axis=dim)
        if case == "old pooling":
            y = accumulate(x, time)
            y, dim = rf.max_pool1d(y, pool_size=3, strides=1, padding="same", in_spatial_dim=time)
            return rf.reduce_sum(y, axis=dim)
        if case == "two scans":
            y, dim = accumulate(accumulate(x, time), time), time
        else:
            y, _, dim = rf.scan(
                cond=lambda _, count: count < time.get_size_tensor(),
                cond_dims=[b.batch],
                initial=rf.zeros([b.batch], dtype="int32"),
                ys=Tensor("y", [b.batch], "int32"),
                body=lambda _, count: (count + 1, count + 1),
            )
        return rf.reduce_sum(y, axis=dim, use_mask=False)

    with behavior_version(22), remarks_on(__file__, target):
        b.check(function, target, "as given")


def test_a_shift_of_the_outputs_reads_no_padding():
    b, time = frames()

    def function(x):
        y = rf.shift_right(accumulate(x, time), axis=time, pad_value=0.0)
        return y.copy_transpose([b.batch, time, feature])

    with warnings.catch_warnings(action="error", category=rf_mlir.CompilerWarning):
        b.check(function, "cpu")


def test_a_state_that_is_changed_in_place_is_not_masked(target):
    b, time = frames()

    def body(frame, state):
        state.total += frame
        return None, state

    def function(x):
        initial = rf.State(total=rf.zeros([b.batch, feature]))
        return rf.scan(spatial_dim=time, xs=x, initial=initial, body=body)[1].total

    with remarks_on(__file__, target):
        b.check(function, target, "as given")


@pytest.mark.parametrize("has_length", [True, False])
def test_a_state_that_is_only_passed_on_is_not_carried(has_length, tmp_path):
    b, time = frames()

    def body(_, state):
        count, x = state
        return None, (count + 1 + rf.abs(rf.gather(x, indices=0, axis=time)), x)

    def function(x):
        if has_length:
            options = {"spatial_dim": time, "xs": x}
        else:
            options = {
                "cond": lambda _, state: rf.reduce_min(state[0], axis=feature) < 3,
                "cond_dims": [b.batch],
            }
        return rf.scan(initial=(rf.zeros([b.batch, feature]), x), body=body, **options)[1]

    with warnings.catch_warnings(action="error", category=rf_mlir.CompilerWarning):
        b.check(function, "cpu")
    b.export(function, tmp_path / "scan.mlir")
    text = call(TOOLS / "rf-opt", "--rf-normalize-loops", tmp_path / "scan.mlir").stdout
    (arguments,) = re.findall(r"\^bb0\(.*", text)
    assert arguments.count("f32") == 1
