"""Several functions in one exported file."""

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.numpy
import torch
from returnn.tensor import Dim, Tensor, TensorDict, single_step_dim

import rf_mlir
from harness import TOOLS, Batch, as_forward_step, assert_close, call

FEATURE = Dim(4, name="feature")


def run(program, entry, inputs):
    given, results = program.with_name("in.npz"), program.with_name("out.npz")
    np.savez(given, **inputs)
    call(TOOLS / "rf-run", program, f"--entry={entry}", given, "-o", results)
    return dict(np.load(results))


def export(functions, path, **options):
    steps = {name: as_forward_step(function) for name, function in functions.items()}
    rf_mlir.export(steps, path=path, **options)
    return safetensors.numpy.load_file(path.with_suffix(".safetensors"))


@pytest.fixture
def batch():
    batch = Batch(2)
    batch.add("x", [batch.batch, FEATURE])
    return batch


def test_a_growing_cache_and_a_beam_pass_from_step_to_step(tmp_path):
    batch, model = Batch(2), rf.Module()
    model.attention = attention = rf.CausalSelfAttention(
        FEATURE, FEATURE, key_dim_total=Dim(6), value_dim_total=Dim(6), num_heads=2
    )
    beam, past = (batch.dynamic(name, 3, over=[]) for name in ("beam", "past"))
    new_beam = Dim(Tensor("new_beam", [], "int32"), name="new_beam")
    keys = [attention.num_heads, attention.key_dim_per_head]
    values = [attention.num_heads, attention.value_dim_per_head]

    def outputs(state, beam):
        return {
            "k": state.k_accum.copy_transpose([batch.batch, beam, state.accum_axis, *keys]),
            "v": state.v_accum.copy_transpose([batch.batch, beam, state.accum_axis, *values]),
        }

    def start(sources):
        one = Dim(1, name="first_beam")
        return outputs(attention.default_initial_state(batch_dims=[batch.batch, one]), one)

    def step(x, sources, k, v):
        k, v = (rf.gather(cache, indices=sources, axis=beam) for cache in (k, v))
        state = rf.CausalSelfAttentionState(k_accum=k, v_accum=v, accum_axis=past)
        y, state = attention(x, axis=single_step_dim, state=state)
        return {"y": y.copy_transpose(x.dims)} | outputs(state, new_beam)

    sources = Tensor("sources", [batch.batch, new_beam], "int32")
    inputs = [
        Tensor("x", [batch.batch, new_beam, FEATURE], "float32"),
        sources,
        Tensor("k", [batch.batch, beam, past, *keys], "float32"),
        Tensor("v", [batch.batch, beam, past, *values], "float32"),
    ]
    path, templates = tmp_path / "m.mlir", {"start": [sources], "step": inputs}
    extern_data = {name: TensorDict(tensors) for name, tensors in templates.items()}
    export({"start": start, "step": step}, path, model=model, extern_data=extern_data)

    state = run(path, "start", {"sources": np.zeros((2, 1), np.int32)})
    history, rows = np.zeros((2, 1, 0, 4), np.float32), np.arange(2)[:, None]
    for size in (2, 5, 3):
        chosen = batch.rng.integers(history.shape[1], size=(2, size))
        x = batch.rng.standard_normal((2, size, 4), np.float32)
        state = run(path, "step", {"x": x, "sources": chosen, "k": state["k"], "v": state["v"]})
        history = np.concatenate([history[rows, chosen], x[:, :, None]], axis=2)
    assert state["k"].shape == (2, 3, 3, 2, 3)
    dims = [Dim(2), Dim(3), Dim(3), FEATURE]
    with torch.no_grad():
        whole, _ = attention(rf.convert_to_tensor(torch.tensor(history), dims=dims), axis=dims[2])
    assert_close(state["y"], whole.copy_transpose(dims).raw_tensor[:, :, -1])


def test_shared_weights_are_stored_once_and_the_others_apart(batch, tmp_path):
    model = batch.randomize(rf.RMSNorm(FEATURE))
    shared, first, second = (rf.random_normal([FEATURE]) for _ in range(3))
    other = Batch(2)
    other.add("scale", [other.batch, FEATURE])
    functions = {
        "a": lambda x: model(x) * first + shared,
        "b": lambda scale: model(scale) * second + shared,
    }
    path, extern_data = tmp_path / "m.mlir", {"b": other.extern_data, "a": batch.extern_data}
    weights = export(functions, path, model=model, extern_data=extern_data)
    assert sorted(weights) == ["constant:0", "constant:1", "constant:2", "parameter:scale"]
    for name, inputs in (("a", batch), ("b", other)):
        expected = inputs.eager(functions[name])["output"]
        assert_close(run(path, name, inputs.numpy())["output"], expected)


def test_any_text_is_a_name_and_each_entry_draws_its_own_numbers(batch, tmp_path):
    names, path = ["main", 'a "b"\n@c \\ 音', "{0} 1"], tmp_path / "m.mlir"
    functions = dict.fromkeys(names, lambda x: rf.random_normal(x.dims))
    weights = export(functions, path, extern_data=batch.extern_data)
    assert set(weights) == {"random:state", *(f"random:state:{name}" for name in names[1:])}
    assert len({run(path, name, batch.numpy())["output"].tobytes() for name in names}) == 3


def test_errors_name_the_entry_and_write_nothing(batch, tmp_path):
    path, good = tmp_path / "m.mlir", {"good": lambda x: x}
    with pytest.raises(rf_mlir.CompileError, match=r"(?s)no values.*in the entry point 'bad'"):
        export(good | {"bad": lambda x: float(x.raw_tensor)}, path, extern_data=batch.extern_data)
    with pytest.raises(ValueError, match=r"keys \['other'\], but the entry points are \['good'\]"):
        export(good, path, extern_data={"other": batch.extern_data})
    with pytest.raises(ValueError, match="no entry point"):
        export({}, path, extern_data=batch.extern_data)
    with pytest.raises(ValueError, match="needs a text as its name, not ''"):
        export({"": lambda x: x}, path, extern_data=batch.extern_data)
    assert not list(tmp_path.iterdir())
