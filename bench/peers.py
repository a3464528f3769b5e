"""The other engines that can run an RF program. Each selects an RF backend for its process.

Those with static shapes compile on the first call with each padded shape. The lengths remain
run-time inputs.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim

from batches import Raw, is_size
from definition import Program, Workload, Wrap
from engine import THREADS, Engine, Run
from gradients import RawStep, in_autograd, in_jax
from onnx_runtimes import in_onnxruntime, in_openvino
from peer_cache import cached_onnx

OPSET = 18


def run_forward(program: Program, raw_in: dict[str, Any]) -> dict[str, Any]:
    template, model, forward_step = program
    template.reset_content()
    extern_data = template.copy_template()
    extern_data.assign_from_raw_tensor_dict_(raw_in)
    rf.init_forward_step_run_ctx()
    forward_step(model=model, extern_data=extern_data)
    return rf.get_run_ctx().outputs.as_raw_tensor_dict()


def _static_step(program: Program, example: Raw) -> RawStep:
    """A step for the padded shapes of `example`, which a tracer can follow."""
    template, model, forward_step = program
    for key, tensor in template.data.items():
        for dim, size in zip(tensor.dims, example[key].shape, strict=True):
            dim.capacity = size
            if dim.is_batch_dim():
                dim.size, dim.dyn_size_ext = size, None

    def step(raw: dict[str, Any]) -> dict[str, Any]:
        extern_data = template.copy_template()
        for key, tensor in extern_data.data.items():
            for axis, dim in enumerate(tensor.dims):
                if dim.dyn_size_ext is not None:
                    dim.reset_eager()
                    dim.dyn_size_ext.raw_tensor = raw[f"{key}:size{axis}"]
            tensor.raw_tensor = raw[key]
        rf.init_forward_step_run_ctx()
        with rf.set_static_traceable_ctx():
            forward_step(model=model, extern_data=extern_data)
        return rf.get_run_ctx().outputs.as_raw_tensor_dict(include_scalar_dyn_sizes=False)

    return step


def _per_shape(specialize: Callable[[Raw], Run]) -> Engine:
    cache: dict[tuple[tuple[int, ...], ...], Run] = {}

    def run(raw_in: Raw) -> Raw:
        shapes = tuple(value.shape for value in raw_in.values())
        if shapes not in cache:
            cache[shapes] = specialize(raw_in)
        return cache[shapes](raw_in)

    return Engine(run)


def use_torch() -> Any:
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    rf.select_backend_torch()
    return torch


def _on_numpy(step: RawStep) -> Run:
    import torch

    def run(raw_in: Raw) -> Raw:
        raw_out = step({key: torch.from_numpy(value) for key, value in raw_in.items()})
        return {key: np.asarray(value) for key, value in raw_out.items()}

    return run


def eager_step(workload: Workload, wrap: Wrap = lambda step: step) -> RawStep:
    """Needs RETURNN's PyTorch backend to be selected. `wrap` gets the forward pass."""
    template, model, forward_step = workload.build()
    step = partial(run_forward, (template, model, wrap(forward_step)))
    return in_autograd(step, template, model) if workload.is_training else step


def run_eagerly(workload: Workload, wrap: Wrap = lambda step: step) -> Run:
    return _on_numpy(eager_step(workload, wrap))


def run_with_steps(workload: Workload, wrap_step: Wrap) -> Run:
    """Eagerly, but for the step of a search."""
    return _on_numpy(partial(run_forward, workload.build(wrap_step)))


def eager(workload: Workload) -> Engine:
    """RETURNN on PyTorch, op by op. This is the reference."""
    use_torch()
    return Engine(run_eagerly(workload))


@cache
def _opaque_ctc_loss() -> Callable[..., Any]:
    """PyTorch's CTC kernels as one op, since its own function would put the lengths into a trace.

    Under plain torch.compile, the graph breaks here and the same kernels run.
    """
    import torch

    def run(scores: Any, targets: Any, frames: Any, labels: Any, blank: int) -> tuple[Any, Any]:
        arguments = scores, targets.long(), frames.tolist(), labels.tolist()
        losses, alpha = torch.ops.aten._ctc_loss(*arguments, blank, True)
        ones = torch.ones_like(losses)
        gradient = torch.ops.aten._ctc_loss_backward(ones, *arguments, losses, alpha, blank, True)
        return losses, gradient.contiguous()

    schema = "(Tensor x, Tensor y, Tensor frames, Tensor labels, int blank) -> (Tensor, Tensor)"
    ctc = torch.library.custom_op("bench::ctc", run, mutates_args=(), schema=schema)
    ctc.register_fake(lambda x, *_: (x.new_empty(x.shape[1]), x.new_empty(x.shape)))
    ctc.register_autograd(
        lambda ctx, seed, _: (ctx.saved_tensors[0] * seed[:, None], *[None] * 4),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(output[1]),
    )

    def ctc_loss(**given: Any) -> Any:
        names = "log_probs", "targets", "input_lengths", "target_lengths", "blank"
        return ctc(*(given[name] for name in names))[0]

    return ctc_loss


def _under_autocast(step: RawStep) -> RawStep:
    import torch

    def run(raw: dict[str, Any]) -> dict[str, Any]:
        with torch.autocast("cpu", torch.bfloat16):
            results = step(raw)
        return {k: v.float() if v.is_floating_point() else v for k, v in results.items()}

    return run


def _trace_static(workload: Workload, example: Raw) -> tuple[Any, tuple[Any, ...], list[str]]:
    """An FX graph for the padded shapes of `example`, its arguments, and its output names."""
    torch = use_torch()
    from torch.fx.experimental.proxy_tensor import make_fx

    program = template, model, _ = workload.build()
    step = _static_step(program, example)
    if workload.precision == "bf16":
        step = _under_autocast(step)
    if workload.is_training:
        step = in_autograd(step, template, model)
    names: list[str] = []

    def flat_step(*values: Any) -> tuple[Any, ...]:
        raw_out = step(dict(zip(example, values, strict=True)))
        names.extend(raw_out)
        return tuple(value.clone() if is_size(key) else value for key, value in raw_out.items())

    arguments = tuple(torch.as_tensor(value).clone() for value in example.values())
    with mock.patch.object(torch.nn.functional, "ctc_loss", _opaque_ctc_loss()):
        graph = make_fx(flat_step, _error_on_data_dependent_ops=False)(*arguments)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph, arguments, names


def inductor_step(workload: Workload, example: Raw) -> RawStep:
    """Inductor on a `make_fx` trace, for the padded shapes and the device of `example`."""
    torch = use_torch()
    graph, _, names = _trace_static(workload, example)
    compiled = torch.compile(graph, fullgraph=True, dynamic=False)
    return lambda raw: dict(zip(names, compiled(*raw.values()), strict=True))


def torch_compile(workload: Workload) -> Engine:
    """Inductor on the CPU, with static shapes."""
    torch = use_torch()
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("Inductor's SIMD probe failed, so it would emit scalar code")
    torch._inductor.config.freezing = not workload.is_training
    # Allowing TF32 is the only way to get oneDNN's products, which beat MKL's on AMD processors.
    # Without AMX they are still computed in float32.
    if not torch.cpu._is_amx_tile_supported():
        torch.backends.mkldnn.matmul.fp32_precision = "tf32"
    return _per_shape(lambda example: _on_numpy(inductor_step(workload, example)))


def _export_static_onnx(workload: Workload, example: Raw, **options: Any) -> None:
    """Gives a `make_fx` trace to PyTorch's newer exporter, which knows more operators."""
    torch = use_torch()
    graph, arguments, names = _trace_static(workload, example)
    for node in graph.graph.nodes:  # The exporter fails on a Python number as the left operand.
        commutes = node.target in (torch.ops.aten.mul.Tensor, torch.ops.aten.add.Tensor)
        if commutes and isinstance(node.args[0], int | float):
            node.args = node.args[::-1]
    graph.recompile()
    torch.onnx.export(
        graph.eval(), arguments, output_names=names, dynamo=True, verbose=False, **options
    )


def _export_dynamic_onnx(workload: Workload, example: Raw, **options: Any) -> None:
    """Uses the TorchScript exporter, the one that RETURNN is prepared for."""
    torch = use_torch()
    from returnn.torch.frontend.bridge import RFModuleAsPTModule
    from returnn.torch.util import rope

    program = template, model, _ = workload.build()
    axes = {}
    for key, tensor in template.data.items():
        axes[key] = {axis: dim.name for axis, dim in enumerate(tensor.dims) if dim.is_dynamic()}
        sizes = (f"{key}:size{axis}" for axis in axes[key])
        axes |= {name: {0: "batch"} for name in sizes if example[name].ndim}
    names: list[str] = []

    class Module(RFModuleAsPTModule):
        def forward(self, *values: Any) -> tuple[Any, ...]:
            raw_out = run_forward(program, dict(zip(example, values, strict=True)))
            names[:] = raw_out
            return tuple(raw_out.values())

    # RETURNN mixes int32 and int64 in shapes, which gives a file that ONNX Runtime rejects.
    def int64_dim_value(dim: Dim, original: Any = Dim.get_dim_value) -> Any:
        value = original(dim)
        return value.long() if isinstance(value, torch.Tensor) else value

    # The exporter's own rounds towards zero, which makes subsampled lengths too short.
    def floor_divide(g: Any, left: Any, right: Any) -> Any:
        double = torch.onnx.TensorProtoDataType.DOUBLE
        quotient = g.op("Div", g.op("Cast", left, to_i=double), g.op("Cast", right, to_i=double))
        return g.op("CastLike", g.op("Floor", quotient), left).setType(left.type())

    # RETURNN's LSTM puts the batch size through this, which would make it a constant.
    def traceable_tensor(data: Any, *args: Any, original: Any = torch.tensor, **kwargs: Any) -> Any:
        if isinstance(data, list) and data and all(torch.is_tensor(item) for item in data):
            return torch.stack(data)
        return original(data, *args, **kwargs)

    torch.onnx.register_custom_op_symbolic("aten::floor_divide", floor_divide, OPSET)
    arguments = tuple(torch.tensor(value) for value in example.values())
    with (
        mock.patch.object(Dim, "get_dim_value", int64_dim_value),
        mock.patch.object(torch, "tensor", traceable_tensor),
        mock.patch.object(rope, "apply_rope", rope.apply_rope_plain),  # The other is compiled.
    ):
        module = Module(model).eval()
        torch.onnx.export(
            module, arguments, output_names=names, dynamic_axes=axes, dynamo=False, **options
        )


def _onnx_session(
    export: Callable[..., None],
    workload: Workload,
    example: Raw,
    load: Callable[[Path, str], Run] = in_onnxruntime,
) -> Run:
    shapes = {key: value.shape for key, value in example.items()}
    path = cached_onnx(
        f"{export.__name__} {workload.name} {shapes}",
        lambda f: export(workload, example, f=f, input_names=list(example), opset_version=OPSET),
    )
    return load(path, workload.precision)


def onnxruntime_dynamic(workload: Workload) -> Engine:
    """ONNX Runtime as it is deployed: one export with dynamic axes serves all shapes."""
    return Engine(_onnx_session(_export_dynamic_onnx, workload, workload.inputs("tiny")))


def openvino(workload: Workload) -> Engine:
    """OpenVINO on the same export."""
    example = workload.inputs("tiny")
    return Engine(_onnx_session(_export_dynamic_onnx, workload, example, in_openvino))


def one_at_a_time(run_batch: Run) -> Run:
    """For a model, whose only input is "data" and whose tensors are batch-major."""

    def run(raw_in: Raw) -> Raw:
        one = {"data:size0": np.array(1, np.int32)}
        parts = [
            run_batch({"data": row[None, :length], **one, "data:size1": length[None]})
            for row, length in zip(raw_in["data"], raw_in["data:size1"], strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        raw_out = {}
        for key in (key for key, value in parts[0].items() if value.ndim):
            rows = [part[key][0] for part in parts]
            raw_out[key] = np.zeros((len(rows), *max(row.shape for row in rows)), rows[0].dtype)
            for index, row in enumerate(rows):
                raw_out[key][index, ...][tuple(slice(size) for size in row.shape)] = row
        return raw_out

    return run


def onnxruntime_per_seq(workload: Workload) -> Engine:
    """The same export on one sequence at a time, so that it computes no padding."""
    return Engine(one_at_a_time(onnxruntime_dynamic(workload).run))


def openvino_per_seq(workload: Workload) -> Engine:
    return Engine(one_at_a_time(openvino(workload).run))


def onnxruntime_static(workload: Workload) -> Engine:
    """ONNX Runtime with one export per padded shape."""
    return _per_shape(partial(_onnx_session, _export_static_onnx, workload))


def onnxruntime_unrolled(workload: Workload) -> Engine:
    """For a search: the export of all the steps that one batch takes, for batches of its shape."""
    return _per_shape(partial(_onnx_session, _export_dynamic_onnx, workload))


def _stop_gradient_scope() -> Any:
    """RETURNN's JAX backend lacks this scope. It is used around the maxima of a scatter."""

    def scatter(*args: Any, original: Any = rf.scatter, **kwargs: Any) -> Any:
        return rf.stop_gradient(original(*args, **kwargs))

    return mock.patch.object(rf, "scatter", scatter)


def jax_jit(workload: Workload) -> Engine:
    """RETURNN's JAX backend under `jax.jit`. XLA uses every core that the process may use."""
    import jax
    from returnn.jax.frontend import JaxBackend

    rf.select_backend("jax")
    JaxBackend.stop_gradient_scope = staticmethod(_stop_gradient_scope)
    # Its default is a CUDA kernel, and the other choice is that of optax.
    ctc_loss = JaxBackend.ctc_loss
    JaxBackend.ctc_loss = staticmethod(lambda **kw: ctc_loss(**kw | {"use_native_op": False}))

    def specialize(example: Raw) -> Run:
        program = template, model, _ = workload.build()
        step, parameters = _static_step(program, example), list(model.parameters())
        if workload.is_training:
            step = in_jax(step, template, model)
        weights = [parameter.raw_tensor for parameter in parameters]

        # As arguments, the weights stay out of the program that XLA compiles.
        def traced(values: list[Any], raw: Raw) -> dict[str, Any]:
            for parameter, value in zip(parameters, values, strict=True):
                parameter.raw_tensor = value
            return step(raw)

        jitted = partial(jax.jit(traced), weights)
        return lambda raw: {key: np.asarray(value) for key, value in jitted(raw).items()}

    return _per_shape(specialize)


def transformers_generate(workload: Workload) -> Engine:
    """The checkpoint's own implementation in float32, with its cache of keys and values."""
    torch = use_torch()
    import transformers

    import smollm
    from loops import NEW_TOKENS

    model = transformers.AutoModelForCausalLM.from_pretrained(
        smollm.CHECKPOINT, dtype=torch.float32
    )

    def run(raw_in: Raw) -> Raw:
        prompts, lengths = raw_in["data"].astype(np.int64), raw_in["data:size1"]
        width = prompts.shape[1]
        # It wants the padding on the left.
        ids = np.stack([np.roll(row, -n) for row, n in zip(prompts, lengths, strict=True)])
        mask = np.arange(width) >= width - lengths[:, None]
        tokens = model.generate(
            torch.from_numpy(ids),
            attention_mask=torch.from_numpy(mask).long(),
            do_sample=False,
            max_new_tokens=NEW_TOKENS,
        ).numpy()[:, width:]
        counts = np.minimum((tokens != smollm.END).sum(axis=1) + 1, tokens.shape[1])
        return {"output": tokens, "output:size1": counts.astype(np.int32)}

    return Engine(run)


PEERS: dict[str, Callable[[Workload], Engine]] = {
    "eager": eager,
    "torch_compile": torch_compile,
    "onnxruntime": onnxruntime_dynamic,
    "onnxruntime_per_seq": onnxruntime_per_seq,
    "onnxruntime_static": onnxruntime_static,
    "onnxruntime_unrolled": onnxruntime_unrolled,
    "openvino": openvino,
    "openvino_per_seq": openvino_per_seq,
    "jax_jit": jax_jit,
    "transformers": transformers_generate,
}
#: These cannot run an op, which may reduce over the batch.
ONLY_FOR_MODELS = {"onnxruntime_per_seq", "openvino_per_seq"}
#: Those that have each precision.
PEERS_IN = {
    "f32": list(PEERS),
    "bf16": ["torch_compile", "openvino", "openvino_per_seq"],
    "int8": ["onnxruntime", "onnxruntime_per_seq"],
}
TRAINING_PEERS = ["eager", "torch_compile", "jax_jit"]
