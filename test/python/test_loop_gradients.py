"""The gradients of LSTM, CTC, scans, loops and branches, against PyTorch's."""

import numpy as np
import returnn.frontend as rf
import torch
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, single_step_dim

from harness import Batch, assert_close

F, H, V = Dim(3, name="feature"), Dim(48, name="hidden"), Dim(7, name="classes")


def gradients(function, model=None):
    """Those of a sum over the results, with respect to the float inputs and the parameters."""

    def differentiate(**inputs):
        sources = [x for x in inputs.values() if x.dtype.startswith("float")]
        sources += model.parameters() if model else []
        with torch.enable_grad():
            for x in sources:
                rf.set_requires_gradient(x)
            loss = sum(rf.reduce_sum(rf.sin(y), axis=y.dims) for y in function(**inputs))
            return [rf.stop_gradient(rf.gradient(loss, x)) for x in sources]

    return differentiate


def sequences(*lengths):
    batch = Batch(len(lengths))
    time = batch.dynamic("time", lengths)
    batch.add("x", [batch.batch, time, F])
    return batch, time


def test_lstm(target):
    batch, time = sequences(4, 9, 1)
    batch.add("h", [batch.batch, H])
    batch.add("c", [batch.batch, H])
    layer = batch.randomize(rf.LSTM(F, H))

    def function(x, h, c):
        y, state = layer(x, state=rf.LstmState(h=h, c=c), spatial_dim=time)
        return y, state.c

    batch.check(gradients(function, layer), target, model=layer)


def test_ctc_loss(target):
    """One sequence is too short for its targets, and one has none."""
    batch = Batch(4)
    time, positions = batch.dynamic("time", [30, 3, 17, 5]), batch.dynamic("targets", [9, 5, 6, 0])
    batch.add("x", [batch.batch, time, V])
    batch.add("y", [batch.batch, positions], dtype="int32", sparse_dim=Dim(6, name="labels"))

    def function(x, y):
        x.feature_dim = V
        dims = {"input_spatial_dim": time, "targets_spatial_dim": positions}
        return [rf.ctc_loss(logits=x, targets=y, blank_index=6, **dims)]

    actual = batch.run(gradients(function), target)["0"]
    assert_close(actual, batch.eager(gradients(function))["0"], tolerance=1e-4)
    assert not actual[1].any()


def test_ctc_loss_with_impossible_classes(target):
    batch = Batch(1)
    time, positions = batch.dynamic("time", [3]), batch.dynamic("targets", [1])
    logits = np.full((1, 3, 7), -np.inf)
    logits[0, :, 6], logits[0, 1, 2] = 0, np.log(3)
    batch.add("x", [batch.batch, time, V], logits)
    batch.add("y", [batch.batch, positions], [2], "int32", sparse_dim=V)

    def function(x, y):
        x.feature_dim = V
        rf.set_requires_gradient(x)
        dims = {"input_spatial_dim": time, "targets_spatial_dim": positions}
        losses = (
            rf.ctc_loss(logits=x, targets=y, blank_index=6, max_approx=is_best, **dims)
            for is_best in (False, True)
        )
        return [rf.gradient(rf.reduce_sum(loss, axis=loss.dims), x) for loss in losses]

    expected = np.zeros_like(logits)
    expected[0, 1, [2, 6]] = -0.25, 0.25
    results = batch.run(function, target)
    assert_close(results["0"], expected)
    assert_close(results["1"], expected)


def test_scan_with_attention(target):
    batch, time = sequences(5, 2, 3)
    source = batch.dynamic("source", [2, 6, 4])
    batch.add("memory", [batch.batch, source, H])
    model = batch.randomize(rf.ModuleList(rf.LSTM(F, H), rf.Linear(H, H)))

    def function(x, memory):
        def body(frame, state):
            y, state = model[0](frame, state=state, spatial_dim=single_step_dim)
            y = rf.dot_attention(model[1](y), memory, memory, key_dim=H, axis=source)
            return y, rf.LstmState(h=y, c=state.c)

        initial = model[0].default_initial_state(batch_dims=[batch.batch])
        y, state, _ = rf.scan(spatial_dim=time, xs=x, initial=initial, ys=initial.h, body=body)
        return y, state.c

    batch.check(gradients(function, model), target, model=model)


def test_a_loop_with_a_cache_an_array_and_a_branch(target):
    batch, time = sequences(4, 4)
    sizes = {"key_dim_total": H, "value_dim_total": H, "num_heads": 2, "att_dropout": 0}
    layer = batch.randomize(rf.CausalSelfAttention(F, F, **sizes))

    def function(x):
        def body(carried):
            step, y, state, array = carried
            frame = rf.cond(step % 2 == 0, lambda: rf.gather(x, indices=step, axis=time), lambda: y)
            y, state = layer(rf.tanh(frame + y), axis=single_step_dim, state=state)
            return step + 1, y, state, array.push_back(y)

        y = rf.zeros([batch.batch, F], feature_dim=F)
        state = layer.default_initial_state(batch_dims=[batch.batch])
        initial = rf.constant(0, dims=[]), y, state, TensorArray(y)
        *_, array = rf.while_loop(lambda s: s[0] < time.get_dim_value_tensor(), body, initial)
        return [array.stack(axis=time)]

    batch.check(gradients(function, layer), target, model=layer)
