"""A `run_model` that also runs the compiled program, and compares it with eager PyTorch."""

import enum
import traceback
import warnings
from functools import partial

import numpy as np
import returnn.frontend as rf
import torch
from returnn.tensor import TensorDict, batch_dim

import rf_mlir

TARGETS = ["interpreter", "cpu", "cuda" if torch.cuda.is_available() else "cuda-emulator"]
# By the bytes of a real number. As between RETURNN's own backends, they are relative to the
# largest magnitude in the tensor.
TOLERANCES = {2: 1e-2, 4: 1e-5, 8: 1e-12}


class Reason(enum.Enum):
    """Why a compiled program does not give all that the eager one does."""

    RANDOM = "draws random numbers"
    RAW_TENSOR = "reads raw_tensor"
    PADDING = "RETURNN gives the compiler's result only without the padding"


class Replay:
    """Collects the differences, since a test may catch what `run_model` raises."""

    def __init__(self, rf_utils):
        self.rf_utils = rf_utils
        self.calls = 0
        self.reasons = set()
        self.faults = []

    def __call__(self, extern_data, get_model, forward_step, **options):
        self.calls += 1
        step = _ComparedStep(forward_step)
        outputs = self.rf_utils.run_model(extern_data, get_model, step, **options)
        without_padding = partial(self._is_right_without_padding, extern_data, get_model, step)
        for target, result in step.results.items():
            try:
                self._judge(result, step, without_padding)
            except Exception as fault:
                fault.add_note(f"on the target {target}")
                self.faults.append(fault)
        return outputs

    def _judge(self, result, step, is_right_without_padding):
        if isinstance(result, Exception):
            self.reasons.add(_explain(result))
            return
        # A dim that changes in a loop is dynamic, though eager steps see static ones.
        assert step.required_keys <= result.keys() <= step.expected.keys()
        for key in step.outputs:
            assert result[key].dtype == step.expected[key].dtype, f"{key} is {result[key].dtype}"
        try:
            _assert_close(result, step.expected)
        except AssertionError:
            if not step.is_random and not is_right_without_padding(result):
                raise
            self.reasons.add(Reason.RANDOM if step.is_random else Reason.PADDING)

    def _is_right_without_padding(self, extern_data, get_model, step, result):
        """Runs RETURNN on each sequence alone, or else with zeros in the padding of the inputs."""
        try:
            if all(batch_dim in output.dims for output in step.outputs.values()):
                ours = TensorDict({key: out.copy_template() for key, out in step.outputs.items()})
                for key, output in ours.data.items():
                    output._raw_tensor = result[key].numpy()
                for row in range(int(batch_dim.get_dim_value())):
                    self.rf_utils._run_model_torch_single_batch(
                        extern_data, get_model, step, batch_idx=row, ref_output=ours
                    )
            else:
                for tensor in extern_data.data.values():
                    tensor.raw_tensor = tensor.copy_masked(False).raw_tensor
                outputs = self.rf_utils._run_model_torch(extern_data, get_model, step)
                _assert_close(result, _as_raw(_masked(outputs.data), include_const_sizes=True))
        except (AssertionError, self.rf_utils.CompareResultsMismatchException):
            return False
        return True


class _ComparedStep:
    """Keeps the results of the first call. RETURNN repeats the step, as on a single sequence."""

    def __init__(self, forward_step):
        self.forward_step = forward_step
        self.results = None

    def __call__(self, *, model, extern_data):
        if self.results is not None:
            self.forward_step(model=model, extern_data=extern_data)
            return
        # The compiler goes first, since the step may assign to parameters.
        self.results = {t: _run_compiled(self._traced, model, extern_data, t) for t in TARGETS}
        random_state = torch.get_rng_state()
        self.forward_step(model=model, extern_data=extern_data)
        self.is_random = not torch.equal(random_state, torch.get_rng_state())
        gradients = _gradients(model, extern_data, _autograd)
        masked = _masked(rf.get_run_ctx().outputs.data | gradients)
        self.outputs = masked.data
        self.required_keys = _as_raw(masked).keys()
        self.expected = _as_raw(masked, include_const_sizes=True)

    def _traced(self, *, model, extern_data):
        self.forward_step(model=model, extern_data=extern_data)
        for name, gradient in _gradients(model, extern_data, rf.gradient).items():
            gradient.mark_as_output(name, shape=gradient.dims)


def _gradients(model, extern_data, differentiate):
    """`run_model` differentiates an output called "loss". This covers the parameters, too."""
    loss = rf.get_run_ctx().outputs.data.get("loss")
    if loss is None:
        return {}
    sources = {name: p for name, p in model.named_parameters() if not p.auxiliary}
    sources |= {key: x for key, x in extern_data.data.items() if rf.is_float_dtype(x.dtype)}
    total = rf.reduce_sum(loss, axis=loss.dims)
    return {f"gradient of {name}": differentiate(total, x) for name, x in sources.items()}


def _autograd(y, x):
    result = x.copy_template()
    (result.raw_tensor,) = torch.autograd.grad(
        y.raw_tensor, x.raw_tensor, retain_graph=True, materialize_grads=True
    )
    return result


def _masked(tensors):
    return TensorDict({key: tensor.copy_masked(False) for key, tensor in tensors.items()})


def _as_torch(raw_dict):
    return {key: torch.as_tensor(value).detach() for key, value in raw_dict.items()}


def _as_raw(tensors, **options):
    return _as_torch(tensors.as_raw_tensor_dict(**options))


def _run_compiled(forward_step, model, extern_data, target):
    """Gives the results, or the exception."""
    try:
        with warnings.catch_warnings(action="ignore", category=rf_mlir.CompilerWarning):
            run = rf_mlir.compile(forward_step, model=model, extern_data=extern_data, target=target)
        return _as_torch(run(_as_raw(extern_data)))
    except Exception as error:
        return error


def _explain(error):
    if isinstance(error, rf_mlir.CompileError) and "a traced tensor has no values" in str(error):
        return Reason.RAW_TENSOR
    if traceback.extract_tb(error.__traceback__)[-1].line == "assert rf.is_executing_eagerly()":
        return Reason.RAW_TENSOR
    raise error


def _assert_close(result, expected):
    for key, actual in result.items():
        _assert_tensor_close(actual, expected[key], key)


def _assert_tensor_close(actual, expected, key):
    assert actual.shape == expected.shape, f"{key} has the shape {actual.shape}"
    if expected.is_complex():
        actual, expected = torch.view_as_real(actual), torch.view_as_real(expected)
    if not expected.is_floating_point():
        np.testing.assert_array_equal(actual, expected, err_msg=key)
        return
    tolerance = TOLERANCES[expected.element_size()]
    actual, expected = actual.double().numpy(), expected.double().numpy()
    scale = 1 + np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=key)
