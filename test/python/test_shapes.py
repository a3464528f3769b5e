"""Ops that move elements, and cumsum."""

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

import rf_mlir
from harness import Batch, assert_close, behavior_version, remarks_on

BATCH = Batch(3)
B, T, S = BATCH.batch, BATCH.dynamic("time", [6, 2, 3]), BATCH.dynamic("other", [1, 4, 0])
F, TWO, THREE = Dim(6, name="feature"), Dim(2, name="two"), Dim(3, name="three")
BATCH.add("x", [B, T, F])
BATCH.add("y", [B, S, F])
BATCH.add("n", [B, T], dtype="int32")
BATCH.add("row", [B, F])


def pad(x, axes, padding, **options):
    return rf.pad(x, axes=axes, padding=padding, **options)[0]


def window(x, size, **options):
    return rf.window(x, spatial_dim=T, window_dim=Dim(size, name="window"), **options)[0]


def merged_and_split(x):
    merged, dim = rf.merge_dims(x, dims=[T, F])
    return [merged, rf.split_dims(merged * 2, axis=dim, dims=[T, F])]


def two_steps(y, row):
    once, dim = rf.cum_concat_step(row, prev_accum=y, axis=S)
    return rf.cum_concat_step(-row, prev_accum=once, axis=dim)[0]


CASES = {
    "split_dims": lambda x, **_: rf.split_dims(x, axis=F, dims=[TWO, THREE]),
    "merge_static": lambda x, **_: rf.merge_dims(
        rf.split_dims(x, axis=F, dims=[TWO, THREE]), dims=[THREE, TWO]
    )[0],
    "merge_ragged_outer": lambda x, **_: merged_and_split(x),
    "merge_batch_and_static": lambda row, **_: rf.merge_dims(row, dims=[B, F])[0],
    "merge_nothing": lambda n, **_: rf.merge_dims(n, dims=[])[0],
    "reshape": lambda x, **_: rf.reshape(x, [T, F], [T * TWO, THREE]),
    "split": lambda x, **_: rf.split(x, axis=F, out_dims=[TWO, Dim(1), THREE]),
    "gating": lambda x, **_: rf.gating(x, axis=F)[0],
    "slice_static": lambda x, **_: [
        rf.slice(x, axis=F, **options)[0]
        for options in (
            {"start": 1, "end": 4},
            {"start": -3, "size": 2},
            {"end": -1},
            {"size": TWO},
        )
    ],
    "slice_ragged": lambda x, **_: [
        rf.slice(x, axis=T, **options)[0]
        for options in ({"start": 1}, {"end": -3}, {"start": 2, "end": -1}, {"size": T // 2})
    ],
    "slice_per_sequence": lambda x, **_: rf.slice(x, axis=T, start=T.get_size_tensor() // 2)[0],
    "slice_at_a_tensor": lambda x, **_: [
        rf.slice(x, axis=F, start=B.get_dim_value_tensor() - less, size=TWO)[0] for less in (0, 7)
    ],
    "pad": lambda x, **_: [
        pad(x, [T], [amounts], value=7.0) for amounts in [(2, 0), (0, 1), (1, 2)]
    ],
    "pad_two_axes": lambda x, **_: pad(x, [F, T], [(1, 0), (1, 2)]),
    "pad_integers": lambda n, **_: pad(n, [T], [(TWO, THREE)], value=-1),
    "pad_by_a_ragged_dim": lambda n, **_: pad(n, [T], [(0, T)], value=5),
    "pad_with_a_tensor": lambda x, row, **_: pad(x, [T], [(0, 2)], value=row),
    "pad_modes": lambda row, **_: [
        pad(row, [F], [(2, 3)], mode=mode) for mode in ("replicate", "reflect", "circular")
    ],
    "cum_concat_step": lambda y, row, **_: two_steps(y, row),
    "concat_static": lambda x, **_: rf.concat((x, F), (-x, F))[0],
    "concat_broadcast": lambda x, row, **_: rf.concat((x, F), (row, F), allow_broadcast=True)[0],
    "concat_promotes": lambda x, **_: rf.concat((rf.cast(x, "float16"), F), (x, F))[0],
    "concat_ragged_last": lambda x, **_: rf.concat((rf.ones([B, TWO, F]), TWO), (x, T))[0],
    "concat_ragged": lambda x, y, **_: rf.concat((x, T), (y, S), (x, T))[0],
    "stack": lambda x, **_: rf.stack([x, -x, x.copy_transpose([F, T, B])])[0],
    "unstack": lambda x, **_: rf.unstack(x, axis=F)[1::3],
    "shift": lambda n, **_: [
        shift(n, axis=T, pad_value=9, amount=amount)
        for shift in (rf.shift_left, rf.shift_right)
        for amount in (1, 3)
    ],
    "reverse": lambda x, **_: [rf.reverse_sequence(x, axis=dim) for dim in (T, F)],
    "replace_dim": lambda x, **_: [
        rf.replace_dim(x, in_dim=T, out_dim=Dim(None, name="copy"))[0],
        rf.replace_dim(x, in_dim=F, out_dim=TWO * THREE)[0],
    ],
    "replace_dim_v2": lambda x, **_: [
        rf.replace_dim_v2(x, in_dim=dim, out_dim=new)
        for dim, new in [(F, TWO), (F, F + 1), (T, T - 1), (T, T + 2)]
    ],
    "window": lambda x, **_: [window(x, 3), window(x, 4, pad_value=5.0)],
    "window_off_center": lambda x, **_: [window(x, 3, window_left=2), window(x, 4, window_right=3)],
    "window_valid": lambda x, **_: window(x, 2, padding="valid"),
    "window_strided": lambda x, **_: [
        window(x, 3, stride=2),
        window(x, 2, stride=3, padding="valid"),
    ],
    "window_stride_as_a_tensor": lambda x, **_: window(x, 3, stride=B.get_dim_value_tensor()),
    "cumsum": lambda x, n, **_: [
        rf.cumsum(tensor, spatial_dim=dim) for tensor, dim in [(x, T), (x, F), (n, T)]
    ],
    "repeat": lambda x, n, **_: rf.repeat(x, in_spatial_dim=T, repeats=n % 3)[0],
}
# The version, and a function that reads padding there.
READERS = {
    "merge_ragged_inner": (30, lambda x, **_: rf.merge_dims(x, dims=[F, T])[0]),
    "merge_batch_and_time": (30, lambda x, **_: rf.merge_dims(x, dims=[B, T])[0]),
    "split_time": (30, lambda x, **_: rf.split_dims(x, axis=T, dims=[T.ceildiv_right(2), TWO])),
    "slice_of_a_fixed_size": (30, lambda x, **_: rf.slice(x * 2, axis=T, size=4)[0]),
    "concat": (30, lambda x, y, **_: rf.concat((x, T), (y, S), handle_dynamic_dims=False)[0]),
    "flip": (30, lambda x, **_: rf.reverse_sequence(x, axis=T, handle_dynamic_dims=False)),
    "dense": (30, lambda x, **_: rf.replace_dim(x, in_dim=T, out_dim=Dim(6))[0]),
    "shifted": (30, lambda x, **_: sum_all(rf.shift_right(x, axis=T, pad_value=0.0))),
    "cumsum": (30, lambda x, **_: sum_all(rf.cumsum(x, spatial_dim=T))),
    "pad": (20, lambda x, **_: pad(x + 1, [T], [(1, 2)], value=7.0)),
    "window": (20, lambda x, **_: window(x, 3, pad_value=7.0)),
}


def sum_all(x):
    return rf.reduce_sum(x, axis=T, use_mask=False)


@pytest.mark.parametrize("name", CASES)
def test_op(name, target):
    BATCH.check(CASES[name], target)


@pytest.mark.parametrize("name", READERS)
def test_reading_padding_gives_returnns_numbers_and_a_remark(name, target):
    version, function = READERS[name]
    with behavior_version(version), remarks_on(__file__, target):
        BATCH.check(function, target, padding="as given")


def test_options_that_returnns_torch_backend_lacks(target):
    def function(x, n, **_):
        modes = ("replicate", "reflect", "circular")
        chunks = [T.ceildiv_right(4), Dim(4)]
        return {mode: pad(n, [T], [(1, 2)], mode=mode) for mode in modes} | {
            "step": rf.slice(n, axis=T, start=1, step=2)[0],
            "end": rf.slice(n, axis=T, start=-2)[0],
            "left": pad(n, [T], [(S, 0)], value=9),
            "chunks": rf.split_dims(n, axis=T, dims=chunks, pad_to_multiples=True, pad_value=9),
        }

    results = BATCH.run(function, target)
    for row, (length, left) in enumerate([(6, 1), (2, 4), (3, 0)]):
        n = BATCH.values["n"][row, :length].numpy()
        modes = {"replicate": "edge", "reflect": "reflect", "circular": "wrap"}
        expected = {key: np.pad(n, (1, 2), mode) for key, mode in modes.items()} | {
            "step": n[1::2],
            "end": n[-2:],
            "left": np.pad(n, (left, 0), constant_values=9),
            "chunks": np.pad(n, (0, -length % 4), constant_values=9).reshape(-1, 4),
        }
        for key, values in expected.items():
            assert_close(results[key][row, : len(values)], values, key)
            assert not results[key][row, len(values) :].any()


@pytest.mark.parametrize(
    ("new", "option", "change"), [(T + 1, "allow_expand", "longer"), (S, "allow_shrink", "shorter")]
)
def test_replace_dim_v2_refuses_a_change(new, option, change):
    def function(x, **_):
        return rf.replace_dim_v2(x, in_dim=T, out_dim=new, **{option: False})

    with pytest.raises(rf_mlir.InputError, match=f'is {change} than "time"'):
        BATCH.run(function, "interpreter")


def test_a_split_that_would_drop_frames_fails():
    def function(x, **_):
        return rf.split_dims(x, axis=T, dims=[T // 4, Dim(4, name="four")])

    with pytest.raises(rf_mlir.InputError, match=r'test_shapes.py:\d+: cannot reshape \["time"\]'):
        BATCH.run(function, "cpu")
