"""What only a real GPU shows: PyTorch's tensors, streams and autograd threads, and cuBLASLt."""

import threading

import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

import rf_mlir
from checking import largest_error
from harness import Batch, assert_close
from peers import eager_step
from training import TRAINING, training_name

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

F, G = Dim(64, name="in"), Dim(48, name="out")
BATCH = Batch(4)
T = BATCH.dynamic("time", [300, 0, 1, 77])
BATCH.add("x", [BATCH.batch, T, F])
BATCH.add("w", [F, G])


def layer(x, w):
    return rf.softmax(rf.matmul(x, w, reduce=F) / 16, axis=T)


def on_gpu(raw):
    return {key: value if ":size" in key else value.cuda() for key, value in raw.items()}


def test_results_stay_on_the_device_and_outlast_later_calls():
    run, raw = BATCH.compile(layer, "cuda"), on_gpu(BATCH.raw("poisoned"))
    first = run(raw)
    run(raw | {"w": -raw["w"]})
    assert first["output"].is_cuda and first["output:size1"].is_cpu
    assert_close(first["output"].cpu(), BATCH.eager(layer)["output"])


def test_inputs_of_any_layout_dtype_and_place():
    run, raw = BATCH.compile(layer, "cuda"), on_gpu(BATCH.raw("poisoned"))
    x, expected = raw["x"], BATCH.eager(layer)["output"]
    for change in [
        {"x": x.mT.contiguous().mT},
        {"x": torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)},
        {"x": torch.cat([x, x], 1)},
        {"x": x.double()},
        {"x:size1": raw["x:size1"].cuda()},
        {"w": raw["w"].cpu()},
    ]:
        assert_close(run(raw | change)["output"].cpu(), expected)


def test_calls_follow_the_current_stream_of_their_thread():
    run, raw = BATCH.compile(layer, "cuda"), on_gpu(BATCH.raw("poisoned"))
    results = {}

    def work(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(10):
                x = torch.zeros_like(raw["x"])
                torch.cuda._sleep(1_000_000)
                results[number] = run(raw | {"x": x.copy_(raw["x"])})["output"].cpu()

    torch.cuda.synchronize()
    threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(3):
        assert_close(results[number], BATCH.eager(layer)["output"])


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_graph_capture_is_refused():
    run, raw = BATCH.compile(layer, "cuda"), on_gpu(BATCH.raw())
    with (
        pytest.raises(rf_mlir.DeviceError, match="cannot be captured"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        run(raw)
    assert_close(run(raw)["output"].cpu(), BATCH.eager(layer)["output"])


@pytest.mark.parametrize("rows", [1, 5, 1000])
def test_a_relu_after_a_product_keeps_nan(rows):
    batch = Batch(rows)
    batch.add("x", [batch.batch, F])
    batch.add("w", [F, G])
    batch.values["x"][0, 0] = torch.nan
    result = batch.run(lambda x, w: rf.relu(rf.matmul(x, w, reduce=F)), "cuda")["output"]
    assert result[0].isnan().all() and not result[1:].isnan().any()


@pytest.mark.parametrize("name", ["cross_entropy", "transformer_lm", "conformer_ctc_3"])
def test_jit_trains_on_the_device(name, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    workload = TRAINING[training_name(name)]
    with rf.set_default_device_ctx("cuda:0"), torch.compiler.set_stance("force_eager"):
        jitted, eager = eager_step(workload, rf_mlir.jit), eager_step(workload)
        for profile in ("tiny", "mixed"):
            raw = on_gpu({k: torch.as_tensor(v) for k, v in workload.inputs(profile).items()})
            results = jitted(raw)
            assert all(value.is_cuda for key, value in results.items() if ":size" not in key)
            assert largest_error(results, eager(raw), torch) < 2e-3
