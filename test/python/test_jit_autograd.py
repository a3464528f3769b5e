"""Jitted functions in PyTorch's graph, against the eager ones that they wrap."""

import copy
import gc
import threading
import weakref

import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import rf_mlir
from jit_harness import F, interpreted, random
from rf_mlir import UnsupportedError

B = Dim(3, name="batch")


@pytest.fixture(autouse=True)
def seeded():
    rf.set_random_seed(0)
    yield
    rf.init_forward_step_run_ctx()


def leaf(*dims):
    x = random(*dims)
    x.raw_tensor.requires_grad_()
    return x


def sequences(lengths, width):
    time = Dim(rf.convert_to_tensor(torch.tensor(lengths, dtype=torch.int32), dims=[B]), name="t")
    x = Tensor("x", [B, time, F], "float32", feature_dim=F)
    x.raw_tensor = torch.randn(3, width, 3, requires_grad=True)
    return x, time


def raws(*items):
    """The raw tensors of tensors and of the parameters of modules."""
    parts = (item.parameters() if isinstance(item, rf.Module) else [item] for item in items)
    return [tensor.raw_tensor for part in parts for tensor in part]


def gradients(loss, *items, **options):
    return torch.autograd.grad(loss, raws(*items), allow_unused=True, **options)


def check(jitted, loss_of, *items):
    """`loss_of` computes a raw loss with the function that it is given."""
    losses = loss_of(jitted), loss_of(jitted.function)
    assert_close(*losses)
    assert_close(*(gradients(loss, *items) for loss in losses))


def test_between_eager_ops(target):
    model = rf.Linear(F, F)

    def function(x, time):
        y = rf.tanh(model(x))
        return y, rf.reduce_mean(y * y, axis=time)

    def loss_of(f):
        y, mean = f(x * 2, time)
        return (rf.reduce_sum(rf.sin(y), axis=y.dims) * 3).raw_tensor + mean.raw_tensor.sum()

    jitted = rf_mlir.jit(function, target=target)
    for lengths in ([4, 1, 2], [2, 5, 5]):
        x, time = sequences(lengths, max(lengths))
        check(jitted, loss_of, x, model)
    assert jitted.compilations == 1

    # An input may be wider than its sequences, and neither its padding nor a seed's counts.
    x, time = sequences([2, 0, 1], 4)
    is_valid = torch.arange(4)[:, None] < torch.tensor([2, 0, 1])[:, None, None]
    x.raw_tensor.detach().masked_fill_(~is_valid, torch.nan)
    y, mean = raws(*jitted(x, time))
    seeds = torch.where(is_valid[:, :2], 1.0, torch.nan).expand_as(y), torch.zeros_like(mean)
    (actual,) = gradients([y, mean], x, grad_outputs=seeds)
    weight, bias = raws(model)
    expected = (1 - torch.tanh(x.raw_tensor @ weight + bias) ** 2) @ weight.T
    assert_close(actual, expected.masked_fill(~is_valid, 0))


def test_calls_may_wait_together_and_end_on_other_threads(target):
    model, start = rf.Linear(F, F), random(B, F)
    jitted = rf_mlir.jit(lambda x: rf.tanh(model(x)), target=target)

    def loss_of(f):
        return f(f(f(start))).raw_tensor.sum() + f(start).raw_tensor[0, 1]

    expected = gradients(loss_of(jitted.function), model)
    for count in (1, 2):
        thread = threading.Thread(target=loss_of(jitted).backward)
        thread.start()
        thread.join()
        assert_close([raw.grad / count for raw in raws(model)], list(expected))
    assert jitted.compilations == 2  # The first `x` needs no gradient.


def test_what_has_no_gradient():
    used, unused, stopped = (rf.Linear(F, F) for _ in range(3))

    def function(x):
        y, _ = used(x), unused(x)
        best = rf.reduce_argmax(y, axis=F)
        return y + rf.stop_gradient(stopped(x)), best, rf.cast(best, "float32"), x * 2

    jitted, x = interpreted(function), random(B, F)
    assert [raw.requires_grad for raw in raws(*jitted(x))] == [True, False, False, False]
    check(jitted, lambda f: f(x)[0].raw_tensor.square().sum(), used, unused, stopped)
    for constant in (lambda: rf.reduce_argmax(used(x), axis=F), lambda: rf.stop_gradient(used(x))):
        jitted = interpreted(constant)
        assert not jitted().raw_tensor.requires_grad
        assert "rf.pause" not in jitted.text


def test_an_output_without_a_seed_adds_no_nan():
    x, y = leaf(F), leaf(F)
    jitted = interpreted(lambda: (x * x, rf.sqrt(x - x) + y))
    for _ in range(2):
        check(jitted, lambda f: f()[0].raw_tensor.sum(), x, y)
        assert jitted.compilations == 2
    assert "answered [0]" in jitted.text


def test_marked_losses():
    model, (x, time) = rf.Linear(F, F), sequences([4, 1, 2], 4)

    def train_step():
        y, mark = model(x), rf.get_run_ctx().mark_as_loss
        mark(rf.reduce_logsumexp(y, axis=F), "frames", use_normalized_loss=True)
        mark(rf.reduce_sum(y * y, axis=[time, F]), "sequences", scale=0.5)
        mark(rf.sqrt(y - y), "error", as_error=True)
        mark(rf.sqrt(y * 0), "off", scale=0.0)

    def loss_of(f):
        rf.init_train_step_run_ctx(train_flag=True, step=0, epoch=1)
        f()
        losses = rf.get_run_ctx().losses.values()
        reports.append([(x.get_summed_loss().raw_tensor, x.as_error) for x in losses])
        return rf.get_run_ctx().total_loss().raw_tensor

    jitted, reports = interpreted(train_step), []
    check(jitted, loss_of, model, x)
    assert_close(*reports)
    assert jitted.compilations == 1


def test_a_repeated_forward_pass_draws_the_same_numbers():
    x = leaf(Dim(40, name="many"))
    jitted = interpreted(lambda: [rf.dropout(x, 0.5, on_forward=True), x * 3])
    dropped, tripled = raws(*jitted())
    factors = (dropped != 0) * 2.0
    assert 0 < factors.mean() < 2
    assert_close(gradients(dropped.sum(), x, retain_graph=True), (factors,))
    assert_close(gradients((dropped + tripled).sum(), x), (factors + 3,))
    with pytest.raises(RuntimeError, match="a second time"):
        gradients(dropped.sum(), x)


def test_changes_between_the_passes():
    x = leaf(B, F)
    jitted = rf_mlir.jit(lambda x: rf.exp(x))
    expected = (3 * x.raw_tensor.detach().exp(),)

    y = jitted(x).raw_tensor  # The backward pass would read this.
    assert_close(gradients(y.mul_(3).sum(), x), expected)

    y, memory = jitted(x).raw_tensor, x.raw_tensor.data
    x.raw_tensor.data = memory.clone()
    memory.fill_(torch.nan)
    assert_close(gradients(3 * y.sum(), x), expected)

    y = jitted(x).raw_tensor
    x.raw_tensor.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_statistics_are_written_once_per_call():
    norm, xs = rf.BatchNorm(F, use_mask=True), [leaf(B, F), leaf(B, F)]
    norm.scale = rf.Parameter([F], auxiliary=True)
    norm.scale.initial = 1.0
    twin = copy.deepcopy(norm)

    def function(model, x):
        y = model(x) * (model.scale + 1)
        model.scale.assign_add(rf.reduce_mean(x, axis=B))
        return rf.sin(y), y * y

    jitted, found = interpreted(function), []
    for f, model in ((jitted, norm), (function, twin)):
        with rf.get_run_ctx().train_flag_ctx(True):
            loss = sum(f(model, x)[0].raw_tensor.sum() for x in xs)
        found.append((gradients(loss, model.gamma, *xs), raws(model)))
    assert_close(*found, atol=1e-4, rtol=1e-4)


def test_flags_may_change_between_calls():
    model, x = rf.Linear(F, F), random(B, F)
    jitted = interpreted(model)
    for _ in range(2):
        with torch.no_grad():
            assert not jitted(x).raw_tensor.requires_grad
        for model.weight.trainable in (True, False):
            model.weight.raw_tensor.grad = None
            check(jitted, lambda f: f(x).raw_tensor.sin().sum(), model.bias)
            jitted(x).raw_tensor.sum().backward()
            assert (model.weight.raw_tensor.grad is not None) == model.weight.trainable
    assert jitted.compilations == 3


def test_the_function_may_freeze_parameters():
    model, x = rf.Linear(F, F), random(B, F)

    def function(model):
        epoch = rf.get_run_ctx().epoch
        for parameter in model.parameters():
            parameter.trainable = False
        model.weight.trainable = epoch > 2
        if epoch != 3:
            rf.set_requires_gradient(model.bias)
        return rf.sin(model(x))

    jitted, twin = interpreted(function), rf.Linear(F, F)
    for parameter, other in zip(model.parameters(), twin.parameters(), strict=True):
        other.assign(parameter)
    for epoch in range(1, 6):
        rf.init_train_step_run_ctx(epoch=epoch)
        found = []
        for f, layer in ((jitted, model), (function, twin)):
            f(layer).raw_tensor.sum().backward()
            flags = [(p.trainable, p.raw_tensor.requires_grad) for p in layer.parameters()]
            found.append((flags, [raw.grad for raw in raws(layer)]))
        assert_close(*found)
    assert jitted.compilations == 3


def test_the_function_sees_which_parameters_are_trainable():
    model = rf.Linear(F, F)
    count = interpreted(lambda: sum(p.trainable is not False for p in model.parameters()))
    assert count() == 2
    model.bias.trainable = False
    assert count() == 1


def test_a_call_that_fails_unfreezes_nothing():
    model, x = rf.Linear(F, F), random(B, F)

    @interpreted
    def late():
        y = model(x)
        model.bias.trainable = True
        return y

    @interpreted
    def failing():
        model.bias.trainable = True
        rf.assert_(rf.reduce_sum(x * x, axis=x.dims) < 0, "negative")
        return model(x)

    late()
    model.bias.trainable = False
    with pytest.raises(UnsupportedError, match=r"autograd.py:\d+: unfreezing .* after its use"):
        late()
    with pytest.raises(rf_mlir.InputError, match="negative"):
        failing()
    assert not model.bias.trainable and not model.bias.raw_tensor.requires_grad


def test_the_function_may_turn_gradients_on():
    model, x, other = rf.Linear(F, F), leaf(B, F), Dim(3, name="other")

    def function():
        fixed = rf.sin(x)
        with torch.enable_grad():
            y = model(fixed) * x
        return rf.replace_dim(y, in_dim=F, out_dim=other)[0], y * 2

    def loss_of(f):
        with torch.no_grad():
            y, constant = raws(*f())
        assert not constant.requires_grad
        return y.sin().sum()

    jitted = interpreted(function)
    loss_of(jitted)
    assert "rf.pause" not in jitted.text
    for _ in range(2):
        check(jitted, loss_of, model, x)
    assert jitted.compilations == 2
    with torch.inference_mode():
        assert not jitted()[0].raw_tensor.requires_grad


def test_complex_tensors():
    z = Tensor("z", [F], "complex64", raw_tensor=torch.randn(3, dtype=torch.complex64))
    z.raw_tensor.requires_grad_()
    check(interpreted(lambda: rf.abs(z)), lambda f: f().raw_tensor.sin().sum(), z)


def test_seeds_that_are_not_in_memory():
    x, rows = leaf(B, F), torch.tensor([2, 0, 2])
    jitted, embed = interpreted(lambda: rf.exp(x)), torch.nn.functional.embedding
    check(jitted, lambda f: f().raw_tensor.sgn().sum(), x)
    (actual,) = gradients(embed(rows, jitted().raw_tensor, sparse=True).sum(), x)
    assert_close(actual, x.raw_tensor.exp() * torch.tensor([[1], [0], [2]]))


def test_a_raw_tensor_that_requires_gradients_is_an_error():
    x, raw = leaf(F), torch.randn(3)
    jitted = interpreted(lambda: x * rf.convert_to_tensor(raw, dims=[F]))
    check(jitted, lambda f: f().raw_tensor.sum(), x)
    raw.requires_grad_()
    with pytest.raises(UnsupportedError, match=r"autograd.py:\d+: .* wrap it in a Tensor"):
        jitted()
    stopped = interpreted(lambda: x * rf.stop_gradient(rf.convert_to_tensor(raw, dims=[F])))
    check(stopped, lambda f: f().raw_tensor.sum(), x)


def test_through_loops_and_branches():
    first, second, carried, x = leaf(F), leaf(F), leaf(F), random(F)

    def function(flag):
        def body(state):
            return state[0] + 1, rf.tanh(state[1] + state[2]), state[2] * carried, state[3] * 2

        start = rf.zeros([], dtype="int32"), x, x + 1, x + 2
        _, y, _, constant = rf.while_loop(lambda state: state[0] < 3, body, start)
        return rf.cond(flag, lambda: y * first, lambda: y + second), constant

    jitted = interpreted(function)
    for flag, used in ((True, first), (False, second)):
        flag = rf.convert_to_tensor(flag)
        assert not jitted(flag)[1].raw_tensor.requires_grad
        check(jitted, lambda f, flag=flag: f(flag)[0].raw_tensor.sum(), used, carried)


def test_under_a_checkpoint():
    model, x = rf.Linear(F, F), leaf(B, F)

    def loss_of(f):
        return checkpoint(lambda: f(x).raw_tensor.sin(), use_reentrant=False).sum()

    check(interpreted(model), loss_of, model, x)


def test_a_second_derivative_is_an_error():
    x = leaf(F)
    loss = interpreted(lambda: x * x)().raw_tensor.sum()
    with pytest.raises(UnsupportedError, match="create_graph=True"):
        gradients(loss, x, create_graph=True)
    assert_close(gradients(loss, x), (2 * x.raw_tensor,))


def test_other_kinds_of_derivatives_are_errors():
    def call(raw):
        return interpreted(rf.exp)(Tensor("x", [], "float32", raw_tensor=raw)).raw_tensor

    with pytest.raises(UnsupportedError, match=r"under torch\.func"):
        torch.func.grad(call)(torch.ones(()))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(UnsupportedError, match="forward"):
        call(torch.ones(()))


def test_training_reuses_its_memory():
    wide = Dim(256, name="wide")
    model, x = rf.Linear(wide, wide, with_bias=False), random(B, wide)
    jitted, weight, addresses = rf_mlir.jit(lambda: rf.tanh(model(x))), raws(model)[0], []
    weight.register_hook(lambda gradient: addresses.append(gradient.data_ptr()))
    for _ in range(3):
        loss = jitted().raw_tensor.sum()  # The last one lives until here.
        weight.grad = None
        loss.backward()
        addresses.append(weight.grad.data_ptr())
    assert len(addresses) == 6
    assert len(set(addresses)) == 1


@pytest.mark.parametrize("runs_backward", [False, True])
def test_a_graph_lets_go_of_its_inputs(runs_backward):
    x = leaf(F)
    jitted = interpreted(rf.exp)
    jitted(x)
    hidden = x * 2
    y, alive = jitted(hidden).raw_tensor, weakref.ref(hidden.raw_tensor)
    gc.collect()
    del hidden
    assert alive() is not None
    if runs_backward:
        y.sum().backward()
    else:
        del y
    assert alive() is None


def test_a_graph_outlives_its_function():
    x = leaf(F)
    y = rf_mlir.jit(lambda: x * x)().raw_tensor
    gc.collect()
    assert_close(gradients(y.sum(), x), (2 * x.raw_tensor,))
