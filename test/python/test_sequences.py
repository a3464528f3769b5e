"""LSTM, CTC and the edit distance.

RETURNN's native ops take a minute to build, so their references here try all possibilities.
"""

import functools
import itertools

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, single_step_dim

import rf_mlir
from harness import Batch, assert_close, remarks_on

F, H, V = Dim(5, name="feature"), Dim(19, name="hidden"), Dim(3, name="class")


def run_lstm(layer, time, batch_dims):
    def function(x, h=None, c=None):
        state = layer.default_initial_state(batch_dims=batch_dims)
        y, state = layer(x, state=state if h is None else rf.LstmState(h=h, c=c), spatial_dim=time)
        return [y, state.h, state.c]

    return function


@pytest.mark.parametrize(("in_dim", "with_bias"), [(F, True), (H, False)], ids=["plain", "square"])
def test_lstm(target, in_dim, with_bias):
    batch = Batch(3)
    time = batch.dynamic("time", [4, 9, 1])
    batch.add("x", [batch.batch, time, in_dim])
    batch.add("h", [batch.batch, H])
    batch.add("c", [H, batch.batch])
    layer = batch.randomize(rf.LSTM(in_dim, H, with_bias=with_bias))
    batch.check(run_lstm(layer, time, [batch.batch]), target, model=layer)


@pytest.mark.parametrize("shape", ["", "t", "s", "b", "tkb", "bsk"])
def test_lstm_with_other_dims(target, shape):
    batch = Batch(2)
    lengths, over = ([3, 5], None) if "b" in shape else (4, [])
    dims = {"b": batch.batch, "k": Dim(3, name="beam"), "s": Dim(4, name="static time")}
    dims["t"] = batch.dynamic("time", lengths, over)
    batch.add("x", [*(dims[letter] for letter in shape), F])
    time = next((dims[letter] for letter in shape if letter in "st"), single_step_dim)
    layer = batch.randomize(rf.LSTM(F, H))
    others = [dims[letter] for letter in shape if letter in "bk"]
    batch.check(run_lstm(layer, time, others), target, model=layer)


def test_lstm_in_both_directions_with_empty_sequences(target):
    batch = Batch(4)
    time = batch.dynamic("time", [6, 0, 1, 3])
    batch.add("x", [batch.batch, time, F])
    layers = batch.randomize(rf.ModuleList(rf.LSTM(F, H), rf.LSTM(F, H)))

    def function(x):
        forward, h, _ = run_lstm(layers[0], time, [batch.batch])(x)
        backward, _, c = run_lstm(layers[1], time, [batch.batch])(rf.reverse_sequence(x, axis=time))
        both = forward + rf.reverse_sequence(backward, axis=time)
        return [both.copy_transpose([batch.batch, time, H]), h, c]

    batch.check_alone(function, target, model=layers)


def test_the_padding_of_an_lstm_is_zero(target):
    batch = Batch(2)
    time = batch.dynamic("time", [2, 5])
    batch.add("x", [batch.batch, time, F])
    layer = batch.randomize(rf.LSTM(F, H))

    def function(x):
        y, _, _ = run_lstm(layer, time, [batch.batch])(x)
        return rf.reduce_mean(y, axis=time, use_mask=False)

    with remarks_on(__file__, target):
        batch.check(function, target, model=layer)


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_lstm_in_other_dtypes(target, dtype):
    batch = Batch(2)
    time = batch.dynamic("time", [2, 5])
    batch.add("x", [batch.batch, time, F], dtype=dtype)
    with rf.set_default_float_dtype_ctx(dtype):
        layer = batch.randomize(rf.LSTM(F, H))
        batch.check(run_lstm(layer, time, [batch.batch]), target, model=layer)


def ctc_arguments(logits, targets, time, positions, blank):
    logits.feature_dim = V
    dims = {"input_spatial_dim": time, "targets_spatial_dim": positions}
    return {"logits": logits, "targets": targets, "blank_index": blank, **dims}


@pytest.mark.parametrize("is_normalized", [False, True])
def test_ctc_loss_of_several_hypotheses(target, is_normalized):
    batch, beam = Batch(3), Dim(2, name="beam")
    time = batch.dynamic("time", [40, 3, 17])
    positions = batch.dynamic("targets", [[18, 2], [0, 5], [1, 6]], [batch.batch, beam])
    batch.add("x", [batch.batch, time, V])
    batch.add("y", [batch.batch, beam, positions], dtype="int64", sparse_dim=Dim(2, name="label"))

    def function(x, y):
        arguments = ctc_arguments(x, y, time, positions, blank=2)
        loss = rf.ctc_loss(**arguments, logits_normalized=is_normalized)
        return loss.copy_transpose([batch.batch, beam])

    assert batch.check(function, target)["output"][1, 1] == 0


def alignments(log_probs, targets, blank, label_loop):
    """The score of each."""
    scores = {}
    for path in itertools.product(range(V.dimension), repeat=len(log_probs)):
        merged = [label for label, _ in itertools.groupby(path)] if label_loop else path
        if [label for label in merged if label != blank] == list(targets):
            scores[path] = log_probs[range(len(path)), path].sum()
    return scores


@pytest.mark.parametrize("label_loop", [True, False])
def test_ctc_against_all_alignments(target, label_loop):
    frames, counts = zip(*itertools.product([0, 1, 2, 3, 6], range(4)), strict=True)
    batch = Batch(len(frames))
    time, positions = batch.dynamic("time", frames), batch.dynamic("targets", counts)
    logits = batch.add("x", [batch.batch, time, V])
    labels = 2 * batch.rng.integers(2, size=(len(frames), 3))
    batch.add("y", [batch.batch, positions], labels, "int32", sparse_dim=V)

    def function(x, y):
        arguments = ctc_arguments(x, y, time, positions, blank=-2) | {"label_loop": label_loop}
        return {
            "sum": rf.ctc_loss(**arguments, use_native_op=True),
            "max": rf.ctc_loss(**arguments, max_approx=True),
            "path": rf.ctc_best_path(**arguments),
        }

    results = batch.run(function, target)
    for row, (length, count) in enumerate(zip(frames, counts, strict=True)):
        log_probs = torch.tensor(logits[row, :length]).log_softmax(-1).numpy()
        scores = alignments(log_probs, labels[row, :count], 1, label_loop)
        best = max(scores, key=scores.get, default=(1,) * length)
        assert_close(results["sum"][row], -np.logaddexp.reduce([-np.inf, *scores.values()]))
        assert_close(results["max"][row], -log_probs[range(length), best].sum())
        assert results["path"][:length, row].tolist() == list(best)


def test_ctc_needs_to_know_the_classes():
    batch = Batch(1)
    time = batch.dynamic("time", [2])
    batch.add("x", [batch.batch, V, time])
    batch.add("y", [batch.batch, time], dtype="int32", sparse_dim=V)

    def function(x, y):
        arguments = ctc_arguments(x, y, time, time, blank=0)
        x.feature_dim = None
        return rf.ctc_loss(**arguments)

    with pytest.raises(rf_mlir.CompileError, match="feature_dim marks the classes"):
        batch.compile(function, "interpreter")


@functools.cache
def edits(a, b):
    if not a or not b:
        return len(a + b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def test_edit_distance(target):
    batch, beam, fixed = Batch(4), Dim(2, name="beam"), Dim(6, name="fixed")
    lengths, counts = [0, 1, 35, 9], [[0, 3], [1, 0], [20, 41], [9, 2]]
    time = batch.dynamic("time", lengths)
    positions = batch.dynamic("positions", counts, [batch.batch, beam])
    a = batch.add("a", [time, batch.batch], dtype="int64", sparse_dim=V)
    b = batch.add("b", [batch.batch, beam, positions], dtype="int32", sparse_dim=V)
    c = batch.add("c", [fixed], dtype="uint8", sparse_dim=V)

    def function(a, b, c):
        return [rf.edit_distance(a, time, b, positions), rf.edit_distance(c, fixed, a, time)]

    results = batch.run(function, target)
    for row, length in enumerate(lengths):
        reference = tuple(a[:length, row])
        hypotheses = [tuple(b[row, i, :count]) for i, count in enumerate(counts[row])]
        assert results["0"][row].tolist() == [edits(reference, other) for other in hypotheses]
        assert results["1"][row] == edits(tuple(c), reference)


@pytest.mark.parametrize("size", [0, 2])
def test_static_lengths_and_an_empty_batch(target, size):
    batch, time, positions = Batch(size), Dim(4, name="time"), Dim(2, name="targets")
    logits = batch.add("x", [batch.batch, time, V], dtype="float16")
    labels = batch.add("y", [positions], [1, 1], "int32", sparse_dim=V)

    def function(x, y):
        arguments = ctc_arguments(x, y, time, positions, blank=0) | {"logits_normalized": True}
        path = rf.ctc_best_path(**arguments)
        return [rf.ctc_loss(**arguments), rf.edit_distance(path, time, y, positions)]

    results = batch.run(function, target)
    assert results["0"].shape == results["1"].shape == (size,)
    for row in range(size):
        scores = alignments(logits[row], labels, 0, label_loop=True)
        assert_close(results["0"][row], -np.logaddexp.reduce(list(scores.values())))
        assert results["1"][row] == edits(max(scores, key=scores.get), (1, 1))
