"""The engines that run an ONNX file."""

import sys
from pathlib import Path

from batches import Raw
from engine import THREADS, Run
from peer_cache import cached_onnx


def _quantize(source: Path, target: str) -> None:
    """Leaves convolutions alone, whose dynamic form is slower than their float32 one."""
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True)


def in_onnxruntime(path: Path, precision: str) -> Run:
    import onnxruntime

    if precision == "int8":
        path = cached_onnx(f"int8 {path}", lambda target: _quantize(path, target))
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
