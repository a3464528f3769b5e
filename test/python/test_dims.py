"""Derived, computed, renamed and equal dims."""

import json
import operator

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import rf_mlir
from harness import CASES, Batch, assert_close

ALGEBRA = json.loads((CASES / "dim_algebra.json").read_text())
UNSOUND = [pair for pair in ALGEBRA["pairs"] if "unsound" in pair]


def declare_algebra():
    """The dims of dim_algebra.json, each dynamic one as the axis of an input."""
    batch, dims = Batch(), {}
    for key, entry in ALGEBRA["dims"].items():
        kind = getattr(Dim.Types, entry["kind"].capitalize())
        properties = {"kind": kind, "auto_generated": entry["auto_generated"]}
        if entry["static_size"] is None:
            over = [dims[parent] for parent in entry["size_dims"]]
            dims[key] = batch.dynamic(entry["name"], entry["sizes"], over, **properties)
        else:
            dims[key] = Dim(entry["static_size"], name=entry["name"], **properties)
    return batch, dims


def evaluate(expression, dims):
    if not isinstance(expression, list):
        return dims.get(expression, expression)
    name, *operands = expression
    function = getattr(operator, name, None) or getattr(Dim, name)
    return function(*(evaluate(operand, dims) for operand in operands))


def add_inputs(batch, dims, *expressions):
    for key, dim in dims.items():
        if dim.is_dynamic() and f'"{key}"' in json.dumps(expressions):
            batch.add(key, [*dim.dyn_size_ext.dims, dim])


@pytest.mark.parametrize("pair", UNSOUND, ids=lambda pair: pair["text"])
def test_unsound_equalities_stay_as_returnn_made_them(pair, target):
    batch, dims = declare_algebra()
    add_inputs(batch, dims, pair["lhs"], pair["rhs"])

    def function(**inputs):
        lhs, rhs = evaluate(pair["lhs"], dims), evaluate(pair["rhs"], dims)
        total = rf.ones([dims["B"], lhs]) + rf.ones([dims["B"], rhs])
        return rf.reduce_sum(total, axis=lhs) / 2

    run, raw = batch.compile(function, target), batch.raw()
    if pair["unsound"] == "name_clash":
        with pytest.raises(rf_mlir.InputError, match="'G:size1' and 'H:size1' differ"):
            run(raw)
        raw |= {"H": raw["G"], "H:size1": raw["G:size1"]}
    assert_close(run(raw)["output"], np.broadcast_to(pair["lhs_sizes"], 4).copy())


def test_every_traced_derivation_has_returnns_sizes(target):
    batch, dims = declare_algebra()
    singles = [case for case in ALGEBRA["singles"] if '"H"' not in json.dumps(case["expr"])]
    add_inputs(batch, dims, *(case["expr"] for case in singles))
    singles = [case for case in singles if not case.get("negative")]
    results = batch.run(
        lambda **_: [evaluate(case["expr"], dims).get_size_tensor() for case in singles], target
    )
    for number, case in enumerate(singles):
        assert results[str(number)].tolist() == case["sizes"], case["text"]


def sequences(lengths=(5, 0, 1, 3)):
    batch = Batch(len(lengths))
    time = batch.dynamic("time", lengths)
    batch.add("x", [batch.batch, time])
    return batch, time


def test_pooling_into_a_derived_dim(target):
    batch, time = sequences()

    def function(x):
        indices = rf.expand_dim(rf.range_over_dim(time) // 2, batch.batch)
        pairs = time.ceildiv_right(2)
        strided, _ = rf.range_over_dim_strided(time, stride=2)
        return [
            rf.scatter(x, indices=indices, indices_dim=time, out_dim=pairs),
            rf.gather(x, indices=strided, axis=time),
            (time * 2 + 1).get_dim_value_tensor(),
        ]

    assert_close(batch.check(function, target)["0:size1"], [3, 0, 1, 2])


def test_a_dim_with_lengths_from_data(target):
    batch, time = sequences()

    def function(x):
        count = Dim(
            rf.cast(rf.reduce_sum(rf.cast(x > -1, "int32"), axis=time), "int32"), name="count"
        )
        return [rf.ones([batch.batch, count]), rf.ones([batch.batch, count + 2])]

    batch.check(function, target)


def test_nested_and_causal_dims(target):
    batch, time = sequences()

    def function(x):
        history = Dim(rf.range_over_dim(time) + 1, name="history")
        keys, _ = rf.replace_dim(x, in_dim=time, out_dim=history)
        return rf.reduce_sum(rf.expand_dim(keys, time), axis=history)

    expected = batch.values["x"].cumsum(1).numpy() * batch.valid([batch.batch, time])
    assert_close(batch.run(function, target)["output"], expected)


def test_renamed_dims_make_an_outer_product(target):
    batch, time = sequences()
    feature = Dim(3, name="feature")
    batch.add("row", [feature])

    def function(x, row):
        pairs = (x, time), (row, feature)
        return [rf.combine_bc(a, "-", rf.replace_dim(a, in_dim=dim)[0]) for a, dim in pairs]

    batch.check(function, target)


def test_match_priority_tells_two_axes_apart(target):
    batch, feature = Batch(), Dim(3, name="feature")
    first = feature.copy(match_priority=1)
    matrix, vector = batch.add("matrix", [first, feature]), batch.add("vector", [feature])

    def function(matrix, vector):
        along_first, _ = rf.replace_dim(vector, in_dim=feature, out_dim=first)
        product = rf.reduce_sum(matrix * along_first, axis=feature)
        return [product + vector, matrix * vector, rf.gather(matrix, indices=1, axis=feature)]

    results = batch.run(function, target)
    assert_close(results["0"], vector @ matrix + vector)
    assert_close(results["1"], matrix * vector)
    assert_close(results["2"], matrix[1])


def test_dims_declared_the_same_after_their_use(target):
    batch, time = sequences()
    other = batch.dynamic("other", [5, 0, 1, 3])
    y = batch.add("y", [batch.batch, other])

    def function(x, y):
        x, y = rf.exp(x), -y
        other.declare_same_as(time)
        return x + y

    run, raw = batch.compile(function, target), batch.raw()
    expected = (batch.values["x"].exp().numpy() - y) * batch.valid([batch.batch, time])
    assert_close(run(raw)["output"], expected)
    assert other != time
    raw["y:size1"][3] = 2
    with pytest.raises(rf_mlir.InputError, match="'x:size1' and 'y:size1' differ"):
        run(raw)


@pytest.mark.parametrize("how", ["declared", "by name"])
def test_computed_dims_that_count_as_equal_are_checked(how, target):
    batch = Batch(2)
    batch.add("a", [batch.batch], [2, 1], "int32")
    batch.add("b", [batch.batch], [2, 1], "int32")

    def function(a, b):
        first, second = (Dim(n, name="n", auto_generated=how == "by name") for n in (a, b))
        ones = [rf.ones([batch.batch, dim]) for dim in (first, second)]
        if how == "declared":
            first.declare_same_as(second)
        return ones[0] + ones[1]

    run, raw = batch.compile(function, target), batch.raw()
    assert_close(run(raw)["output"], [[2, 2], [2, 0]])
    raw["b"][1] = 2
    with pytest.raises(rf_mlir.InputError, match=r"test_dims\.py:\d+: .* their lengths differ"):
        run(raw)


def test_a_dim_gets_its_lengths_after_its_first_use(target):
    batch, time = sequences()

    def function(x):
        later = Dim(None, name="later")
        ones = rf.ones([batch.batch, later])
        later.declare_same_as(time + 1)
        return ones

    assert_close(batch.run(function, target)["output"].sum(1), [6, 1, 2, 4])


def test_naming_a_derived_dim_prints_nothing(target, capsys):
    batch, time = sequences()
    named = Dim(None, name="named")

    def function(x):
        ones = rf.ones([batch.batch, time + 1])
        (time + 1).declare_same_as(named)
        return [ones, named.get_size_tensor()]

    assert_close(batch.run(function, target)["1"], [6, 1, 2, 4])
    assert capsys.readouterr().out == ""


def test_templates_as_in_a_config(target):
    time = Dim(None, name="time", kind=Dim.Types.Spatial)
    extern_data = TensorDict(
        [Tensor("data", [batch_dim, time], "float32"), Tensor("seq_tag", [batch_dim], "string")]
    )

    def forward_step(*, model, extern_data):
        mean = rf.reduce_mean(extern_data["data"], axis=time)
        rf.get_run_ctx().mark_as_default_output(mean * batch_dim.get_dim_value_tensor())

    run = rf_mlir.compile(forward_step, extern_data=extern_data, target=target)
    results = run({"data": [[1.0, 3.0], [5.0, 9.0]], "data:size1": [2, 1], "seq_tag": ["a", "b"]})
    assert_close(results["output"], [4, 10])
    assert time.dyn_size_ext is None


def test_training_targets_are_no_inputs(target):
    labels = [batch_dim, Dim(None, name="labels")]
    classes = Tensor("classes", labels, "int32", available_for_inference=False)
    extern_data = TensorDict([classes, Tensor("data", [batch_dim], "float32")])

    def forward_step(*, model, extern_data):
        assert list(extern_data.data) == ["data"]
        rf.get_run_ctx().mark_as_default_output(-extern_data["data"])

    run = rf_mlir.compile(forward_step, extern_data=extern_data, target=target)
    assert_close(run({"data": [1.0, 3.0]})["output"], [-1, -3])
    assert list(extern_data.data) == ["classes", "data"]


def test_sizes_left_by_an_eager_run_are_not_used(target):
    batch, time = sequences()
    longer = time + 2

    def function(x):
        return [rf.ones([batch.batch, longer]), longer.get_size_tensor(), rf.sequence_mask(x.dims)]

    batch.eager(function)
    run = batch.compile(function, target)
    results = run({"x": np.zeros((2, 2), np.float32), "x:size1": np.array([1, 2])})
    assert_close(results["0"], [[1, 1, 1, 0], [1, 1, 1, 1]])
    assert_close(results["1"], [3, 4])
    assert_close(results["2"], [[True, False], [True, True]])
