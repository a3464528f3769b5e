"""What a jitted function takes and gives, and when it compiles."""

import collections
import copy
import dataclasses
import pickle
import weakref

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.config import Config, global_config_ctx
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor, TensorDict

import rf_mlir
from harness import Batch
from jit_harness import F, assert_close, check, interpreted, random
from rf_mlir import InputError

pytestmark = pytest.mark.usefixtures("seeded_inference")

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True, slots=True)
class Box:
    content: object


def test_containers_go_in_and_come_out(target):
    @rf_mlir.jit(target=target, threads=1)
    def function(data, state, *, box):
        total = data["x"] + state.inner[0].first * box.content
        named = collections.OrderedDict(total=total, dims=set(total.dims))
        return TensorDict({"y": total}), rf.State(pair=Pair(-total, "text")), Box(named), state

    for size in (2, 5):
        beam = Dim(size, name="beam")
        x, y = random(beam, F), random(F)
        state = rf.State(inner=[Pair(y, None)])
        data, new, box, same = function(TensorDict({"x": x}), state, box=Box(2.0))
        assert_close(data["y"], x + y * 2)
        assert_close(new.pair.first, -(x + y * 2))
        assert (type(new), new.pair.second, same is state) == (rf.State, "text", True)
        assert list(box.content) == ["total", "dims"]
        assert box.content["dims"] == {beam, F}
        assert data["y"].dims[0] is beam
    assert function.compilations == 1


def test_tensors_that_pass_through_are_not_copied():
    x = random(F)
    tags = Tensor("tags", [F], "string", raw_tensor=np.array(["a", "b", "c"]))
    same, renamed, same_tags = interpreted(lambda x, tags: (x, x.copy("y"), tags))(x, tags)
    assert (same is x, renamed.raw_tensor is x.raw_tensor, same_tags is tags) == (True,) * 3


def test_numpy_arguments_give_pytorch_results():
    x = Tensor("x", [F], "float32", raw_tensor=np.float32([1, 2, 3]))
    assert torch.equal(rf_mlir.jit(rf.square)(x).raw_tensor, torch.tensor([1.0, 4, 9]))


def test_a_tensor_of_the_old_kind_keeps_its_time_axis():
    x = Tensor("x", dim_tags=[Dim(2, name="time"), F], time_dim_axis=0, feature_dim_axis=1)
    x.raw_tensor = torch.ones(2, 3)
    result = interpreted(lambda x: x.copy_transpose(x.dims[::-1]))(x)
    assert (result.time_dim_axis, result.feature_dim, result.raw_tensor.shape) == (1, F, (3, 2))


def test_python_values_are_part_of_the_key():
    scale = interpreted(lambda x, factor: x * factor)
    x = rf.convert_to_tensor(torch.tensor([1, 2, 3]), dims=[F])
    for factor in (2, 2.0, 3, 2, 2.0):
        check(scale, x, factor)
    assert scale.compilations == 3


def test_closures_are_read_in_each_call():
    function = interpreted(lambda x: rf.reduce_sum(x * weights, axis=beam) * settings["scale"])
    for size, scale in [(2, 1.0), (4, 1.0), (3, 2.0)]:
        beam, settings = Dim(size, name="beam"), {"scale": scale}
        weights = random(beam)
        check(function, random(beam, F))
    assert function.compilations == 2


def test_a_raw_array_is_a_constant_with_its_present_values():
    table = np.float32([1, 2, 3])
    function = interpreted(lambda x: x * rf.convert_to_tensor(table, dims=[F]))
    x = random(F)
    for _ in range(2):
        torch.testing.assert_close(function(x).raw_tensor, x.raw_tensor * torch.tensor(table))
        table += 1


def test_stores_into_arguments_and_modules_happen_in_each_call():
    class Tracker(rf.Module):
        last = None

        @interpreted
        def __call__(self, x, collected):
            collected["double"] = self.last = x * 2

    tracker = Tracker()
    for _ in range(4):
        x, collected = random(F), {}
        tracker(x, collected)
        assert_close(collected["double"], x * 2)
        assert_close(tracker.last, x * 2)
    assert Tracker.__call__.compilations == 2


def test_marks_that_the_function_sets_are_set_in_each_call():
    @interpreted
    def mark(x, labels):
        x.feature_dim = labels.sparse_dim = F
        return x

    for _ in range(2):
        x, labels = random(F), rf.zeros([F], dtype="int32")
        assert (mark(x, labels).feature_dim, labels.sparse_dim) == (F, F)
    assert mark.compilations == 1


def test_results_share_objects_within_a_call_and_not_between_calls():
    @interpreted
    def function(x):
        shared = [x + 1]
        return shared, shared, np.zeros(1), torch.zeros(1)

    for _ in range(2):
        first, second, array, tensor = function(random(F))
        assert (first is second, array[0], tensor[0]) == (True, 0, 0)
        array[0] = tensor[0] = 1


def test_a_function_needs_no_tensors(target):
    assert rf_mlir.jit(lambda n: n + 1, target=target)(2) == 3


# Parameters


def _step(model):
    model.weight.raw_tensor.grad = torch.ones(3, 3)
    torch.optim.SGD([model.weight.raw_tensor], lr=1).step()


def _load(model):
    from returnn.torch.frontend.bridge import rf_module_to_pt_module

    rf_module_to_pt_module(model).load_state_dict({"weight": torch.eye(3), "bias": torch.ones(3)})


CHANGES = [
    _step,
    _load,
    lambda model: model.bias.assign(random(F)),
    lambda model: model.weight.raw_tensor.data.copy_(torch.randn(3, 3)),
    lambda model: model.weight.raw_tensor.detach().numpy().fill(2),
    lambda model: setattr(model.weight.raw_tensor, "data", torch.randn(3, 3).T),
    lambda model: setattr(model.weight, "raw_tensor", torch.nn.Parameter(torch.randn(3, 3))),
]


@pytest.mark.parametrize("way", ["argument", "method", "closure", "hidden"])
def test_parameters_have_their_present_values(way):
    model, x = rf.Linear(F, F), random(F)
    hidden = weakref.ref(model)  # A walk does not follow it.
    function, arguments = {
        "argument": (lambda model, x: model(x), [model, x]),
        "method": (model.__call__, [x]),
        "closure": (lambda x: model(x), [x]),
        "hidden": (lambda x: rf.matmul(x, hidden().weight * 2, reduce=F), [x]),
    }[way]
    jitted = rf_mlir.jit(function)
    for change in CHANGES:
        check(jitted, *arguments)
        change(model)
    check(jitted, *arguments)
    assert jitted.compilations == 1
    assert "rf.weight" not in jitted.text


def test_a_changed_module_is_compiled_again():
    model, x = rf.Sequential(rf.Linear(F, F), rf.LayerNorm(F)), random(F)
    jitted = interpreted(model)
    check(jitted, x)
    model[1].eps = 1.0
    check(jitted, x)
    model[0].bias = rf.Parameter([F], initial=random(F))
    check(jitted, x)
    hook = model[0].register_forward_hook(lambda module, args, kwargs, result: result + 1)
    check(jitted, x)
    hook.remove()
    for name in ("weight", "bias"):
        rf.register_parametrization(model[0], name, rf.square)
        check(jitted, x)
    assert jitted.compilations == 6


def test_assignments_write_the_live_parameters(target):
    norm, batch = rf.BatchNorm(F, use_mask=True), Dim(5, name="batch")
    twin = copy.deepcopy(norm)
    jitted, storage = rf_mlir.jit(norm, target=target), norm.running_mean.raw_tensor
    for is_training in (True, False, True, False):
        x = random(batch, F)
        with rf.get_run_ctx().train_flag_ctx(is_training):
            assert_close(jitted(x), twin(x))
        torch.testing.assert_close(storage, twin.running_mean.raw_tensor)
    assert storage.abs().min() > 0
    assert jitted.compilations == 2


# Global state


def test_the_settings_of_returnn_are_part_of_the_key():
    jitted = interpreted(lambda: rf.ones([F]))
    assert jitted().dtype == "float32"
    with rf.set_default_float_dtype_ctx("float64"):
        assert jitted().dtype == "float64"

    batch = Dim(2, name="batch")
    time = Dim(rf.convert_to_tensor(torch.tensor([3, 1]), dims=[batch]), name="time")
    x = rf.ones([batch, time])
    total = interpreted(lambda x: x * rf.use_mask_default(default=True))
    for use_mask in (True, False):
        with global_config_ctx(Config({"rf_use_mask": use_mask})):
            assert total(x).raw_tensor.sum() == 4 * use_mask


def test_the_run_context_gets_outputs_and_losses_and_gives_the_step(monkeypatch):
    @interpreted
    def step(x):
        context = rf.get_run_ctx()
        if context.stage == "train_step":
            context.mark_as_loss(x * context.epoch, "loss", scale=2)
        else:
            context.mark_as_output(x + 1, "output")

    x = random(F)
    for number, epoch in [(0, 1), (1, 1), (2, 3)]:
        context = rf.RunCtx(stage="train_step", step=number, epoch=epoch)
        monkeypatch.setattr(rf.run_ctx, "_run_ctx", context)
        step(x)
        assert_close(context.total_loss(), rf.reduce_sum(x, axis=F) * 2 * epoch)
    assert step.compilations == 1
    rf.init_forward_step_run_ctx()
    step(x)
    assert_close(rf.get_run_ctx().outputs["output"], x + 1)
    with pytest.raises(InputError, match="already has 'output'"):
        step(x)


def test_random_numbers_differ_between_calls_and_follow_the_seed():
    def draw():
        return rf.random_normal([F]), rf.random_normal([F], static=True)

    first, second = rf_mlir.jit(draw), rf_mlir.jit(draw)
    runs = []
    for seed in (1, 1, 2):
        rf.set_random_seed(seed)
        runs.append([[tuple(x.raw_tensor.tolist()) for x in f()] for f in (first, first, second)])
    assert runs[0] == runs[1]
    changing, static = zip(*runs[0], *runs[2], strict=True)
    assert (len(set(changing)), len(set(static))) == (6, 2)


def test_loops_run_within_a_jitted_function(target):
    model, count = rf.Linear(F, F), rf.Parameter([], initial=0.0)

    def body(state):
        i, x, array = state
        count.assign_add(1.0)
        return i + 1, rf.tanh(model(x)), array.push_back(x)

    @rf_mlir.jit(target=target)
    def repeat(x, steps):
        initial = rf.convert_to_tensor(0), x, TensorArray(x.copy_template())
        return rf.while_loop(lambda state: state[0] < steps, body, initial)[1:]

    for size, steps in [(2, 3), (4, 1)]:
        arguments = model(random(Dim(size, name="beam"), F)), rf.convert_to_tensor(steps)
        (x, array), (expected, expected_array) = repeat(*arguments), repeat.function(*arguments)
        assert_close(x, expected)
        axis = Dim(steps, name="steps")
        assert_close(array.stack(axis=axis), expected_array.stack(axis=axis))
    assert (repeat.compilations, count.raw_tensor) == (1, 8)


def test_an_eager_tensor_array_can_be_indexed_and_stacked():
    time = Dim(3, name="time")
    x = random(time, F)
    array = TensorArray.unstack(x, axis=time)
    jitted = interpreted(lambda array, i: array[i] + array[0] * array.stack(axis=time))
    for i in range(3):
        check(jitted, array, rf.convert_to_tensor(i))
    assert jitted.compilations == 1


def test_a_jitted_function_within_a_trace_is_traced():
    inner = rf_mlir.jit(lambda x: x + 1)
    check(interpreted(lambda x: x * 2), random(F))
    x, batch = random(F), Batch(2)
    assert_close(interpreted(lambda x: inner(x) * 2)(x), (x + 1) * 2)
    values = batch.add("x", [batch.batch])
    np.testing.assert_allclose(batch.run(inner, "interpreter")["output"], values + 1, rtol=1e-6)
    assert inner.compilations == 0


@rf_mlir.jit
def decorated(x):
    return x + 1


def test_jitted_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    check(pickle.loads(pickle.dumps(interpreted(rf.relu))), random(F))
