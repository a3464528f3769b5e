"""Training in bf16, by `precision` and by `torch.autocast`."""

import pytest
import returnn.frontend as rf
import torch
from returnn.frontend.encoder.conformer import ConformerEncoderLayer
from returnn.tensor import Dim

import rf_mlir
from harness import GPU
from jit_harness import check, interpreted, random
from rf_mlir import CompileError, UnsupportedError

FRAMES, FEATURES = Dim(4, name="frames"), Dim(32, name="features")


def gradients_of(function, model, *arguments):
    parameters = [p.raw_tensor for p in model.parameters() if p.raw_tensor.requires_grad]
    loss = function(*arguments).raw_tensor
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, parameters)])


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_gradients_are_as_close_as_those_of_pytorch(target):
    rf.set_random_seed(0)
    batch = Dim(3, name="batch")
    time = Dim(rf.convert_to_tensor(torch.tensor([21, 3, 8]).int(), dims=[batch]), name="time")
    model = ConformerEncoderLayer(FEATURES, ff_dim=Dim(48, name="ff"), num_heads=2)
    x, seed = random(batch, time, FEATURES), random(batch, time, FEATURES)

    def loss(x, seed, time):
        return rf.reduce_sum(model(x, spatial_dim=time) * seed, axis=x.dims)

    exact = gradients_of(loss, model, x, seed, time)
    theirs = gradients_of(torch.autocast("cpu")(loss), model, x, seed, time)
    ours = gradients_of(
        torch.autocast("cpu")(rf_mlir.jit(loss, target=target)), model, x, seed, time
    )
    assert 1e-4 * exact.norm() < (ours - exact).norm() < (theirs - exact).norm()


def test_each_state_has_its_own_code():
    model, x = rf.Linear(FEATURES, FEATURES), random(FRAMES, FEATURES)
    jitted, expected = interpreted(model), interpreted(model, precision="bf16")(x).raw_tensor
    assert not torch.equal(expected, model(x).raw_tensor)
    for _ in range(2):
        with torch.autocast("cpu"):
            assert torch.equal(jitted(x).raw_tensor, expected)
            with torch.autocast("cpu", enabled=False):
                check(jitted, x)
    assert jitted.compilations == 2


def test_an_input_in_bfloat16_meets_weights_in_float32():
    model, x = rf.Linear(FEATURES, FEATURES), rf.cast(random(FRAMES, FEATURES), "bfloat16")
    with torch.autocast("cpu"):
        actual, expected = interpreted(model)(x), model(x)
    assert actual.dtype == "float32"
    torch.testing.assert_close(actual.raw_tensor, expected.raw_tensor.float(), rtol=0.02, atol=0.02)


def test_what_cannot_be_followed_is_refused():
    model, x = rf.Linear(FEATURES, FEATURES), random(FRAMES, FEATURES)
    for outer in (False, True):
        inner = torch.autocast("cpu", enabled=not outer)
        with torch.autocast("cpu", enabled=outer):
            check(interpreted(inner(lambda x: x * 2)), x)
            with pytest.raises(UnsupportedError, match="autocast changes within it"):
                interpreted(inner(lambda x: model(x)))(x)
    with torch.autocast("cpu", torch.float16), pytest.raises(UnsupportedError, match="torch_amp"):
        interpreted(model)(x)


def test_int8_has_no_gradients():
    model, x = rf.Linear(FEATURES, FEATURES), random(FRAMES, FEATURES)
    jitted = rf_mlir.jit(model, precision="int8")
    with pytest.raises(CompileError, match="'int8' has no gradients"):
        jitted(x)
    with torch.no_grad():
        torch.testing.assert_close(jitted(x).raw_tensor, model(x).raw_tensor, rtol=0, atol=0.05)
