"""The engines that run an ONNX file."""

import sys
from functools import partial
from pathlib import Path

from batches import Raw
from engine import THREADS, Run
from peer_cache import cached_onnx


def _quantize(source: Path, target: str, has_vnni: bool) -> None:
    """Only the matmuls; convolutions stay in float32."""
    from onnxruntime.quantization import quantize_dynamic

    # Without VNNI, its sums of pairs saturate unless the weights have 7 bits.
    options = {"per_channel": True, "reduce_range": not has_vnni}
    quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], **options)


def in_onnxruntime(path: Path, precision: str) -> Run:
    import onnxruntime

    if precision == "int8":
        has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
        path = cached_onnx(f"int8 {has_vnni} {path}", partial(_quantize, path, has_vnni=has_vnni))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = [node.name for node in session.get_inputs()]
    outputs = [node.name for node in session.get_outputs()]

    def run(raw_in: Raw) -> Raw:
        results = session.run(outputs, {key: raw_in[key] for key in inputs})
        return dict(zip(outputs, results, strict=True))

    return run


def in_openvino(path: Path, precision: str) -> Run:
    """Without instructions for bf16, it computes in f32."""
    # Its converter, which is not needed here, would send usage statistics when it is imported.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": THREADS}
    model = openvino.Core().compile_model(path, "CPU", {"PERFORMANCE_HINT": "LATENCY", **settings})
    request, inputs = model.create_infer_request(), {n for x in model.inputs for n in x.names}

    def run(raw_in: Raw) -> Raw:
        results = request.infer({key: raw_in[key] for key in inputs & {*raw_in}}, share_inputs=True)
        return {name: value for port, value in results.items() for name in port.names}

    return run
