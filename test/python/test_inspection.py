"""Profiles and graphs."""

import itertools
import json
import re

import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

import rf_mlir
from harness import GPU, TOOLS, Batch, call

LENGTHS = [30, 10, 0, 20]


class Layer(rf.Module):
    def __init__(self, feature):
        super().__init__()
        self.hidden = Dim(48, name="hidden")
        self.up, self.down = rf.Linear(feature, self.hidden), rf.Linear(self.hidden, feature)

    def __call__(self, x):
        return self.down(rf.relu(self.up(x)))


class Stack(rf.Module):
    def __init__(self, feature, depth):
        super().__init__()
        self.layers = rf.Sequential(Layer(feature) for _ in range(depth))


@pytest.fixture
def batch():
    batch = Batch(len(LENGTHS))
    batch.time, batch.feature = batch.dynamic("time", LENGTHS), Dim(32, name="feature")
    batch.add("x", [batch.batch, batch.time, batch.feature])
    return batch


def export_stack(batch, depth, path):
    model = Stack(batch.feature, depth)
    batch.export(lambda x: model.layers(x), path, model=model)
    return path


def profile_of(run, *arguments):
    with rf_mlir.profile(quiet=True) as profile:
        run(*arguments)
    return profile.kernels


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_a_kernel_has_its_module_line_and_work(batch, target):
    model = Stack(batch.feature, 2)
    run = batch.compile(lambda x: model.layers(x), target, model=model)
    run(batch.raw())
    kernels = profile_of(lambda: [run(batch.raw()) for _ in range(3)])
    run(batch.raw())
    assert {(k.module, k.ops) for k in kernels} == {
        (f"layers.{i}.{name}", ops)
        for i in range(2)
        for name, ops in [("up", "matmul, add, relu"), ("down", "matmul, add")]
    }
    assert [k.seconds for k in kernels] == sorted((k.seconds for k in kernels), reverse=True)
    for kernel in kernels:
        assert kernel.location == f"{__file__}:{Layer.__call__.__code__.co_firstlineno + 1}"
        assert (kernel.runs, kernel.skipped) == (3, 0.5)
        assert kernel.flops == 3 * 2 * sum(LENGTHS) * 32 * 48
        assert kernel.seconds > 0


def test_bytes_are_those_that_a_kernel_touches(batch):
    vocabulary = Dim(5000, name="vocabulary")
    batch.add("table", [vocabulary, batch.feature])
    batch.add("words", [batch.batch, batch.time], dtype="int32", sparse_dim=vocabulary)
    run = batch.compile(
        lambda x, table, words: rf.gather(table, indices=words, clip_to_valid=True) + x, "cpu"
    )
    (kernel,) = profile_of(run, batch.raw())
    assert (kernel.flops, kernel.bytes) == (0, sum(LENGTHS) * 4 * (3 * 32 + 1))


def test_causal_attention_counts_a_triangle(batch):
    model = rf.CausalSelfAttention(
        batch.feature, None, key_dim_total=Dim(16), value_dim_total=Dim(16), num_heads=1
    )
    run = batch.compile(lambda x: model(x, batch.time)[0], "cpu", model=model)
    (kernel,) = [k for k in profile_of(run, batch.raw()) if "attention" in k.ops]
    assert kernel.flops == 2 * 2 * 16 * sum(n * (n + 1) // 2 for n in LENGTHS)


def test_a_profile_has_the_backward_pass_of_a_jitted_function(capsys, tmp_path):
    feature = Dim(32, name="feature")
    layer, x = Layer(feature), rf.random_normal([Dim(20, name="rows"), feature])
    loss = rf_mlir.jit(lambda: rf.reduce_sum(layer(x), axis=x.dims))
    forward = profile_of(loss)
    pending = loss().raw_tensor
    with rf_mlir.profile(trace=tmp_path / "trace.json") as profile:
        pending.backward()
    assert sum(k.flops for k in profile.kernels) == 1.5 * sum(k.flops for k in forward) > 0
    assert capsys.readouterr().err == str(profile)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == len(profile.kernels)
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(events))


def test_executables_and_libraries_have_profiles(batch, tmp_path):
    program = export_stack(batch, 1, tmp_path / "m.mlir")
    call(TOOLS / "rf-translate", program, "--emit=shared", "-o", tmp_path / "m.so")
    kernels = profile_of(rf_mlir.load(tmp_path / "m.so"), batch.raw())
    assert sorted(k.module for k in kernels) == ["layers.0.down", "layers.0.up"]

    call(TOOLS / "rf-translate", program, "-o", tmp_path / "m")
    inputs = [f"x={[[[1] * 32] * 4] * 2}", "x:size1=[4, 2]"]
    table = call(tmp_path / "m", *inputs, "--profile", "--time=5").stderr
    row = r"% +5 +[\d.]+ GFLOP/s +25%  matmul, add, relu  layers.0.up \(test_inspection.py:\d+\)"
    assert re.search(row, table)
    refusal = call(TOOLS / "rf-run", program, *inputs, "--profile", status=1).stderr
    assert "only a compiled program has kernels" in refusal


def draw(program):
    """The labels of the nodes, and the edges between the first lines of those."""
    graph = call(TOOLS / "rf-translate", program, "--emit=dot").stdout
    laid_out = json.loads(call("dot", "-Tjson0", input=graph).stdout)
    labels = [item["label"].split("\\n") for item in laid_out["objects"]]
    return labels, [(labels[e["tail"]][0], labels[e["head"]][0]) for e in laid_out["edges"]]


def test_a_graph_shows_equal_layers_once(batch, tmp_path):
    labels, edges = draw(export_stack(batch, 12, tmp_path / "m.mlir"))
    assert ["layers.1 to layers.11", "11 more like layers.0"] in labels
    assert sorted(edges) == [
        ("layers.1 to layers.11", "output"),
        ("matmul, add", "layers.1 to layers.11"),
        ("matmul, add, relu", "matmul, add"),
        ("x", "matmul, add, relu"),
    ]
    (up,) = [label for label in labels if label[0] == "matmul, add, relu"]
    assert (up[1], up[3]) == ("up", "float32[batch, time*, hidden 48]")


def test_a_graph_shows_what_a_loop_carries(batch, tmp_path):
    def halve(x):
        return rf.while_loop(lambda y: rf.reduce_max(y, axis=y.dims) > 1, rf.sqrt, rf.exp(x))

    batch.export(halve, tmp_path / "m.mlir")
    labels, edges = draw(tmp_path / "m.mlir")
    assert labels[0][0].endswith("loop or branch")
    loop = next(head for tail, head in edges if tail == head)
    assert "sqrt" in loop
    assert ("x", loop) not in edges
    assert [head for _, head in edges].count(loop) == 2


def test_a_graph_has_both_sides_of_a_branch(batch, tmp_path):
    def choose(x):
        return rf.cond(rf.reduce_sum(x, axis=x.dims) > 0, lambda: rf.tanh(x), lambda: rf.sin(x))

    batch.export(choose, tmp_path / "m.mlir")
    _, edges = draw(tmp_path / "m.mlir")
    assert {("x", "tanh"), ("x", "sin")} <= set(edges)


def test_a_graph_shows_equal_recurrent_layers_once(batch, tmp_path):
    model = rf.ModuleList(rf.LSTM(batch.feature, batch.feature) for _ in range(12))

    def encode(x):
        for layer in model:
            state = layer.default_initial_state(batch_dims=[batch.batch])
            x, _ = layer(x, state=state, spatial_dim=batch.time)
        return x

    batch.export(encode, tmp_path / "m.mlir", model=model)
    labels, edges = draw(tmp_path / "m.mlir")
    assert sum(label[0].endswith("loop or branch") for label in labels) <= 3
    (repeats,) = [label[0] for label in labels if "more like" in label[-1]]
    assert {tail for tail, head in edges if head == repeats}.isdisjoint(
        head for tail, head in edges if tail == repeats
    )
