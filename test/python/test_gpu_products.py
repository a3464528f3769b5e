"""cuBLASLt and the tiled kernels against float64."""

import re

import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

from harness import GPU, TOOLS, Batch, assert_close, call

RESIDUAL, BIAS, RELU = 1, 2, 4


def lowered(batch, function, tmp_path, model=None):
    """The epilogue of each GEMM, and the number of kernels that they need around them."""
    batch.export(function, tmp_path / "m.mlir", model=model)
    text = call(TOOLS / "rf-opt", tmp_path / "m.mlir", "--rf-to-linalg=for-gpu").stdout
    epilogues = re.findall(r"call @rf_gemm_f\d+\(.*, %c(\d)(?:_\d+)?\) :", text)
    callers = [function for function in text.split("func.func") if "call @rf_gemm" in function]
    return sorted(map(int, epilogues)), "".join(callers).count("scf.forall (")


def check(batch, function, monkeypatch, model=None, tolerance=1e-4):
    run = batch.compile(function, GPU, model=model)
    expected = batch.run(function, "interpreter", model=model)
    for order in ("forward", "reversed"):
        monkeypatch.setenv("RF_EMULATOR_ORDER", order)
        actual = run(batch.raw("poisoned"))
        for key, value in expected.items():
            assert_close(actual[key], value, key, tolerance if value.is_floating_point() else 0)
    return run


DENSE = Batch(5)
F, G, H = Dim(12, name="in"), Dim(7, name="out"), Dim(3, name="heads")
for _name, _dims in {"x": [F], "r": [G]}.items():
    DENSE.add(_name, [DENSE.batch, *_dims])
for _name, _dims in {"w": [F, G], "v": [G, F], "c": [G]}.items():
    DENSE.add(_name, _dims)


def dot(x, w):
    return rf.matmul(x, w, reduce=F)


def in_float64(*tensors):
    return [rf.cast(tensor, "float64") for tensor in tensors]


@pytest.mark.parametrize(
    ("function", "epilogue", "kernels"),
    [
        (lambda x, w, **_: dot(x, w), 0, 0),
        (lambda x, v, **_: dot(x, v), 0, 0),
        (lambda x, w, c, **_: rf.relu(dot(x, w) + c), BIAS | RELU, 0),
        (lambda x, v, c, r, **_: r + (dot(x, v) + c), BIAS | RESIDUAL, 0),
        (lambda x, w, c, r, **_: rf.relu(dot(x, w) + r + c), BIAS | RESIDUAL | RELU, 0),
        (lambda x, w, r, **_: rf.relu(dot(x, w)) + r, 0, 1),
        (lambda x, w, c, **_: dot(x, w) + c + c, 0, 1),
        (lambda x, w, c, **_: rf.gelu(dot(x, w) + c), 0, 1),
        (lambda x, w, c, **_: [y := dot(x, w) + c, rf.tanh(y)], BIAS, 1),
        (lambda x, w, **_: dot(x, w).copy_transpose([G, DENSE.batch]), 0, 1),
        (lambda x, w, **_: dot(x, rf.tanh(w)), 0, 1),
        (lambda x, w, **_: dot(*in_float64(x, w)), 0, 1),
    ],
)
def test_what_a_call_takes_over(function, epilogue, kernels, tmp_path, monkeypatch):
    check(DENSE, function, monkeypatch)
    assert lowered(DENSE, function, tmp_path) == ([epilogue], kernels)


def frames(lengths, features, order=(0, 1, 2)):
    batch = Batch(len(lengths))
    time = batch.dynamic("time", lengths)
    dims = [batch.batch, time, features]
    batch.add("x", [dims[axis] for axis in order])
    return batch, time


@pytest.mark.parametrize("lengths", [[5, 0, 1, 3], [0, 0], []])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
def test_only_the_ends_of_a_chain_are_packed_and_unpacked(lengths, order, tmp_path, monkeypatch):
    batch, _ = frames(lengths, F, order)
    model = batch.randomize(rf.ModuleList(*(rf.Linear(F, F) for _ in range(4))))

    def chain(x):
        hidden = model[0](x)
        return model[3](hidden + model[2](rf.relu(model[1](hidden))))

    check(batch, chain, monkeypatch, model)
    # The third kernel clears the padding of the result.
    assert lowered(batch, chain, tmp_path, model) == ([0, BIAS, BIAS | RESIDUAL, BIAS | RELU], 3)


def test_the_weights_around_heads_are_read_in_place(tmp_path, monkeypatch):
    batch, time = frames([5, 2], F)
    model = rf.SelfAttention(F, F, key_dim_total=F, value_dim_total=F, num_heads=2)
    batch.randomize(model)

    def attend(x):
        return model(x, axis=time)

    check(batch, attend, monkeypatch, model)
    # Packing, unpacking and the result's padding.
    assert lowered(batch, attend, tmp_path, model) == ([0, BIAS], 3)


@pytest.mark.parametrize("depth", [0, 1, 9])
def test_dense_batches_are_one_call(depth, tmp_path, monkeypatch):
    batch = Batch(2)
    inner = batch.dynamic("inner", depth, over=[])
    batch.add("x", [batch.batch, H, F, inner])
    batch.add("y", [batch.batch, H, inner, G])

    def product(x, y):
        return rf.matmul(x, y, reduce=inner)

    check(batch, product, monkeypatch)
    # The kernel writes zeros if there is nothing to sum.
    assert lowered(batch, product, tmp_path) == ([0], 1)


def test_groups_of_a_convolution_are_one_call(tmp_path, monkeypatch):
    batch, time = frames([6, 1, 4], F)
    model = batch.randomize(rf.Conv1d(F, Dim(18), filter_size=3, padding="same", groups=3))

    def convolve(x):
        return model(x, in_spatial_dim=time)[0]

    check(batch, convolve, monkeypatch, model)
    assert lowered(batch, convolve, tmp_path, model)[0] == [0]


def test_a_pooled_convolution(monkeypatch):
    batch, bands = Batch(3), Dim(6, name="bands")
    time = batch.dynamic("time", [5, 0, 2])
    batch.add("x", [batch.batch, time, bands, H])
    model = batch.randomize(rf.Conv2d(H, G, filter_size=(3, 3), padding="same"))

    def convolve(x):
        y, dims = model(x, in_spatial_dims=[time, bands])
        return rf.max_pool(rf.relu(y), pool_size=(1, 2), in_spatial_dims=dims)[0]

    check(batch, convolve, monkeypatch, model)


@pytest.mark.parametrize("is_ragged", [True, False])
def test_windows_take_turns_in_bounded_memory(is_ragged):
    batch, channels = Batch(3), Dim(64, name="channels")
    time = batch.dynamic("time", [700, 0, 450]) if is_ragged else batch.dynamic("time", 400, [])
    batch.add("x", [batch.batch, time, channels])
    model = batch.randomize(rf.Conv1d(channels, G, filter_size=33, padding="same"))

    def convolve(x):
        return model(x, in_spatial_dim=time)[0]

    run = batch.compile(convolve, GPU, model=model)
    expected = batch.eager(convolve, model=model)["output"]
    assert_close(run(batch.raw("poisoned"))["output"], expected, tolerance=1e-4)
    # All windows have 9 MiB, and the emulator's device stages 4.
    assert run.workspace_bytes < 5 * 2**20


def test_tf32_only_when_asked():
    def product(x, w, **_):
        return [dot(x, w), dot(*in_float64(x, w))]

    exact = DENSE.values["x"].double() @ DENSE.values["w"].double()
    # The third would get the second's code from a cache that ignored the precision.
    for options, low, high in [
        ({}, 0, 1e-5),
        ({"precision": "tf32"}, 1e-4, 2e-2),
        ({"precision": "f32"}, 0, 1e-5),
    ]:
        results = DENSE.run(product, GPU, **options)
        assert low <= (results["0"] - exact).abs().max() < high
        assert_close(results["1"], exact)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_sequences_are_generated(dtype, tmp_path, monkeypatch):
    batch, features = Batch(3), Dim(37, name="features")
    time, source = batch.dynamic("time", [70, 0, 5]), batch.dynamic("source", [67, 3, 0])
    batch.add("x", [batch.batch, time, features], dtype=dtype)
    batch.add("y", [batch.batch, source, features], dtype=dtype)
    batch.add("z", [batch.batch, time, G], dtype=dtype)

    def products(x, y, z):
        return [rf.matmul(x, y, reduce=features), rf.matmul(z, x, reduce=time, use_mask=True)]

    check(batch, products, monkeypatch)
    assert lowered(batch, products, tmp_path)[0] == []


@pytest.mark.parametrize(
    ("kind", "size", "dtype"),
    [
        (rf.SelfAttention, 6, "float32"),
        (rf.SelfAttention, 256, "float32"),
        (rf.RelPosSelfAttention, 64, "float32"),
        (rf.RelPosSelfAttention, 256, "float32"),
        (rf.RotaryPosCausalSelfAttention, 64, "float32"),
        (rf.CausalSelfAttention, 256, "float64"),
    ],
)
def test_attention_keeps_its_tiles_in_shared_memory(kind, size, dtype, tmp_path, monkeypatch):
    batch, total = Batch(3), Dim(size, name="total")
    time = batch.dynamic("time", [70 if size < 256 else 35, 0, 3])
    batch.add("x", [batch.batch, time, F], dtype=dtype)
    with rf.set_default_float_dtype_ctx(dtype):
        model = batch.randomize(kind(F, F, key_dim_total=total, value_dim_total=total, num_heads=1))

    def attend(x):
        result = model(x, axis=time)
        return result[0] if isinstance(result, tuple) else result

    check(batch, attend, monkeypatch, model)
    batch.export(attend, tmp_path / "m.mlir", model=model)
    passes = "--rf-to-linalg=for-gpu", "--rf-cuda-map-to-threads"
    text = call(TOOLS / "rf-opt", tmp_path / "m.mlir", *passes).stdout
    shared = re.findall(r"call @rf_launch\(.*, %c0(?:_\d+)?, %c(\d+)(?:_\d+)?, \S+\) :", text)
    assert 8192 < max(map(int, shared)) <= 99 * 1024
