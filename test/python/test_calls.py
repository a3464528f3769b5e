"""Calls of a compiled function: what goes in, what comes out, and what is refused."""

import gc
import resource
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

import rf_mlir
from harness import FLOATS, INTEGERS, Batch, assert_close

FEATURES = 33


@pytest.fixture(scope="module", params=["interpreter", "cpu"])
def center(request):
    """Subtracts each sequence's mean."""
    batch = Batch(1)
    time = batch.dynamic("time", [1])
    batch.add("x", [batch.batch, time, Dim(FEATURES, name="feature")])
    return batch.compile(lambda x: x - rf.reduce_mean(x, axis=time), request.param)


def inputs(lengths=(4, 1, 3), width=None, seed=0):
    """A raw dict for `center`, and the right output."""
    shape = len(lengths), width or max(lengths, default=0), FEATURES
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)
    expected = np.zeros((len(lengths), max(lengths, default=0), FEATURES))
    for b, length in enumerate(lengths):
        x[b, length:] = np.nan
        expected[b, :length] = x[b, :length] - x[b, :length].sum(0) / max(length, 1)
    return {"x": x, "x:size1": np.array(lengths, np.int32)}, expected


@pytest.mark.parametrize("lengths", [(4, 1, 3), (700,), (0, 0), (), tuple(range(40))])
def test_one_compilation_serves_every_shape(center, lengths):
    raw, expected = inputs(lengths)
    results = center(raw)
    assert list(results) == ["output", "output:size0", "output:size1"]
    assert all(type(value) is np.ndarray for value in results.values())
    assert_close(results["output"], expected)
    assert results["output:size0"] == len(lengths)
    assert results["output:size1"].tolist() == list(lengths)


def test_an_input_may_be_wider_than_its_longest_sequence(center):
    raw, expected = inputs(width=9)
    assert_close(center(raw)["output"], expected)


@pytest.mark.parametrize("lengths", [(4, 1, 3), ()])
def test_torch_in_torch_out(center, lengths):
    raw, expected = inputs(lengths)
    x = torch.nn.Parameter(torch.from_numpy(raw["x"]))
    results = center({"x": x, "x:size1": list(lengths), "x:size0": len(lengths)})
    assert all(type(value) is torch.Tensor for value in results.values())
    assert not results["output"].requires_grad
    assert_close(results["output"], expected)


LAYOUTS = {
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[:, ::-1].copy()[:, ::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "float64": lambda x: x.astype(np.float64),
    "lists": np.ndarray.tolist,
    "transposed tensor": lambda x: torch.from_numpy(np.asfortranarray(x)),
    "sliced tensor": lambda x: torch.from_numpy(np.concatenate([x, x]))[len(x) :],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(center, layout):
    raw, expected = inputs()
    assert_close(center(raw | {"x": LAYOUTS[layout](raw["x"])})["output"], expected)


def test_any_mapping_with_any_other_keys(center):
    raw, expected = inputs()
    raw |= {"x:size0": np.int64(3), "x:size2": FEATURES, "seq_tag": ["a", "b", "c"], 7: None}
    assert_close(center(MappingProxyType(raw))["output"], expected)


def test_inputs_are_not_written_and_results_stay_valid(center):
    batches = [inputs((600, 300), seed=seed) for seed in range(6)]
    before = batches[0][0]["x"].copy()
    batches[0][0]["x"].flags.writeable = False
    results = [center(raw)["output"] for raw, _ in batches]
    results[1][:] = 7
    for index in (0, 2, 3, 4, 5):
        assert_close(results[index], batches[index][1])
    np.testing.assert_array_equal(batches[0][0]["x"], before)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_a_contiguous_input_is_not_copied(wrap):
    batch = Batch(1)
    time = batch.dynamic("time", [1])
    batch.add("x", [batch.batch, time])
    run = batch.compile(lambda x: x + 1, "cpu")
    untouched = np.zeros((1, 2**28), np.float32)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert run({"x": wrap(untouched), "x:size1": [2]})["output"].tolist() == [[1, 1]]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kib < 2**16


def test_padding_is_zero_in_reused_memory(center):
    center(inputs((600, 600))[0])["output"][:] = np.nan
    raw, expected = inputs((600, 2))
    assert_close(center(raw)["output"], expected)


def test_results_outlive_their_function(target):
    batch = Batch()
    x = batch.add("x", [Dim(50_000)])
    results = [batch.compile(lambda x: -x, target)(raw) for raw in (batch.raw(), batch.numpy())]
    gc.collect()
    for result in results:
        assert_close(result["output"], -x)


def test_calls_leak_no_python_objects(center):
    raw, _ = inputs()
    tensors = {key: torch.from_numpy(value) for key, value in raw.items()}
    tracemalloc.start()
    for _ in range(1000):
        center(raw), center(tensors)
    growth, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert growth < 10_000


def test_concurrent_callers(center):
    batches = [inputs((200 + 30 * seed, seed), seed=seed) for seed in range(8)] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(center, [raw for raw, _ in batches]))
    for result, (_, expected) in zip(results, batches, strict=True):
        assert_close(result["output"], expected)


def test_every_dtype_goes_in_and_out(target):
    batch = Batch()
    for dtype in ["bool", *INTEGERS, *FLOATS]:
        batch.add(dtype, [Dim(5)], dtype=dtype)
    run, raw = batch.compile(lambda **inputs: inputs, target), batch.raw()
    for key, result in run(raw).items():
        assert result.dtype == raw[key].dtype
        assert torch.equal(result, raw[key])

    arrays = {
        key: value.float().numpy() if key == "bfloat16" else value.numpy()
        for key, value in raw.items()
    }
    with pytest.raises(
        rf_mlir.InputError, match="output 'bfloat16' is bfloat16, which NumPy lacks"
    ):
        run(arrays)
    run = batch.compile(lambda bfloat16, **inputs: inputs, target)
    for key, result in run(arrays).items():
        assert result.dtype == key
        assert np.array_equal(result, arrays[key])


BAD_INPUTS = [
    ({"x": ...}, "input 'x' is missing"),
    ({"x:size1": ...}, "input 'x:size1' is missing"),
    ({"x": np.zeros((3, 4))}, r"input 'x' has the shape \[3, 4\], but should be float32"),
    ({"x": np.zeros((3, 4, 2))}, "input 'x' .* \"feature\", whose size is 33"),
    ({"x:size1": [4, 1, 5]}, "input 'x' .* whose largest length is 5"),
    ({"x:size1": [4, -1, 3]}, "input 'x:size1' gives \"time\" the length -1"),
    ({"x:size1": [4.0, 1.0, 3.0]}, "input 'x:size1' holds float64"),
    ({"x:size0": 2}, "input 'x:size1' has the shape"),
    ({"x": None}, "input 'x' has the unsupported dtype"),
    ({"x": "text"}, "input 'x' has the unsupported dtype"),
    ({"x": [[1.0], [1.0, 2.0]]}, "input 'x' cannot be read as an array"),
    ({"x": np.zeros((3, 4, 33), complex)}, "input 'x' has the unsupported dtype complex128"),
    ({"x": np.zeros((3, 4, 33), "M8[s]")}, "input 'x' cannot be read as an array"),
    ({"x": torch.zeros(3, 4, 33, dtype=torch.complex64)}, "unsupported dtype torch.complex64"),
    ({"x": torch.zeros(3, 4, 33, device="meta")}, "input 'x' .*meta"),
    ({"x": torch.zeros(3, 4, 33).to_sparse()}, "input 'x' cannot be read as an array"),
]


@pytest.mark.parametrize(("change", "pattern"), BAD_INPUTS, ids=[p for _, p in BAD_INPUTS])
def test_bad_input(center, change, pattern):
    raw, expected = inputs()
    with pytest.raises(rf_mlir.InputError, match=pattern):
        center({key: value for key, value in (raw | change).items() if value is not ...})
    assert_close(center(raw)["output"], expected)


def test_the_argument_is_a_dict(center):
    with pytest.raises(TypeError, match="must be a dict of arrays, not ndarray"):
        center(np.zeros(3))


def test_text_and_workspace():
    batch = Batch(2)
    time, buckets = batch.dynamic("time", [900, 500]), Dim(7, name="buckets")
    batch.add("x", [batch.batch, time, Dim(64)])
    batch.add("labels", [batch.batch, time], dtype="int32", sparse_dim=buckets)
    run = batch.compile(lambda x, labels: rf.scatter(x, indices=labels, indices_dim=time), "cpu")
    assert "rf.scatter sum" in run.text
    assert run.workspace_bytes == 0
    run(batch.raw())
    assert 0 < run.workspace_bytes < batch.values["x"].nbytes / 10


def test_a_view_that_stands_for_its_negation_is_read_with_its_sign():
    batch = Batch(2)
    batch.add("x", [batch.batch])
    negated = torch.complex(torch.zeros(2), torch.tensor([1.0, 2.0])).conj().imag
    assert batch.compile(lambda x: x + 0, "cpu")({"x": negated})["output"].tolist() == [-1, -2]
