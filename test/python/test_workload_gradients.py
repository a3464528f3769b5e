"""The gradients of jitted workloads and models against those of eager RETURNN."""

import copy
import functools

import numpy as np
import pytest
import returnn.frontend as rf
import torch

import rf_mlir
from checking import largest_error
from harness import GPU, assert_close
from peers import run_eagerly
from test_architectures import BATCH, MODELS, S, T
from training import TRAINING, training_name
from workloads import PLAIN_WORKLOADS

OPS = [workload.name for workload in PLAIN_WORKLOADS if workload.has_gradients]

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *(
            (name, "cpu")
            for name in [
                *OPS,
                "gated_ffn",
                "rel_pos_attention",
                "transformer_lm",
                "conformer_ctc_3",
            ]
        ),
        *((name, GPU) for name in OPS),
    ],
)
def test_workload(name, target):
    workload = TRAINING[training_name(name)]
    jitted = run_eagerly(workload, functools.partial(rf_mlir.jit, target=target))
    raw = workload.inputs("tiny")
    assert largest_error(jitted(raw), run_eagerly(workload)(raw)) < 2e-4


def gradients(function, model, batch, padding):
    """Those of the parameters and the audio, for a random weighting of the valid results."""
    batch.extern_data.reset_content()
    raw, inputs = batch.raw(padding), batch.extern_data.copy_template()
    sources = {"audio": raw["audio"].requires_grad_()}
    sources |= {name: p.raw_tensor for name, p in model.named_parameters() if not p.auxiliary}
    inputs.assign_from_raw_tensor_dict_(raw)
    rf.init_train_step_run_ctx(train_flag=True)
    with rf.get_run_ctx().train_flag_ctx(False, func=rf.dropout):
        results = function(**inputs.data)
    random, loss = np.random.default_rng(0), 0
    for result in results if isinstance(results, list) else [results]:
        dims = sorted(result.dims, key=lambda dim: (dim.dimension or 0, dim != batch.batch))
        values = result.copy_transpose(dims).copy_masked(0).raw_tensor
        loss += (values * torch.tensor(random.normal(size=values.shape))).sum()
    found = torch.autograd.grad(loss, list(sources.values()), materialize_grads=True)
    return dict(zip(sources, found, strict=True))


def check_architecture(name, target):
    # RETURNN gives NaN where there are no keys.
    batch = copy.copy(BATCH)
    batch.lengths = dict(BATCH.lengths)
    for dim in (T, S):
        lengths, over = batch.lengths[id(dim)]
        batch.lengths[id(dim)] = np.where(lengths, lengths, 5).astype(np.int32), over
    function, model = MODELS[name]()
    with torch.compiler.set_stance("force_eager"):
        expected = gradients(function, model, batch, "harmless")
    actual = gradients(rf_mlir.jit(function, target=target), model, batch, "poisoned")
    scale = max(gradient.abs().max() for gradient in expected.values())
    for key, gradient in expected.items():
        assert_close(actual[key] / scale, gradient / scale, key, tolerance=2e-5)


def test_a_small_model_on_the_gpu():
    check_architecture("decoder_llama", GPU)
