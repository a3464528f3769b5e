"""The gradients of LSTM, CTC, scans, loops and branches, against PyTorch's."""

import numpy as np
import returnn.frontend as rf
import torch
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, single_step_dim

import rf_mlir
from harness import Batch, assert_close

F, H, V = Dim(3, name="feature"), Dim(48, name="hidden"), Dim(7, name="classes")


def check(batch, function, target, model=None):
    """Compares the gradients of a sum over the results, for the float inputs and the parameters."""
    inputs = batch.extern_data.copy_template()
    inputs.assign_from_raw_tensor_dict_(batch.raw("harmless"))
    floats = [x for x in inputs.data.values() if x.dtype.startswith("float")]
    sources = [
        x.raw_tensor.requires_grad_() for x in [*floats, *(model or rf.Module()).parameters()]
    ]
    gradients = []
    for f in rf_mlir.jit(function, target=target), function:
        loss = sum(rf.reduce_sum(rf.sin(y), axis=y.dims).raw_tensor for y in f(**inputs.data))
        gradients.append(torch.autograd.grad(loss, sources))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    return gradients[0]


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

    check(batch, function, target, layer)


def test_ctc_loss(target):
    """One sequence is too short for its targets, and one has none."""
    batch = Batch(4)
    time, positions = batch.dynamic("time", [30, 3, 17, 5]), batch.dynamic("targets", [9, 5, 6, 0])
    batch.add("x", [batch.batch, time, V])
    batch.extern_data["x"].feature_dim = V
    batch.add("y", [batch.batch, positions], dtype="int32", sparse_dim=Dim(6, name="labels"))

    def function(x, y):
        dims = {"input_spatial_dim": time, "targets_spatial_dim": positions}
        return [rf.ctc_loss(logits=x, targets=y, blank_index=6, **dims)]

    (gradient,) = check(batch, function, target)
    assert not gradient[1].any()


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

    check(batch, function, target, model)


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

    check(batch, function, target, layer)
