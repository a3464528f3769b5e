"""The cases of edge_values.json, whose `format` entry explains them."""

import json

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import FeedForwardGated
from returnn.tensor import Dim

import rf_mlir
from harness import CASES, Batch, widen

OPS = {
    "reduce": lambda x, **attributes: rf.reduce(x, **attributes),
    "moments": lambda x, **attributes: rf.moments(x, **attributes),
    "num_elements_of_shape": lambda dims: rf.num_elements_of_shape(dims),
    "masked_fraction_of_shape": lambda dims, **flags: rf.masked_fraction_of_shape(dims, **flags),
    "scatter": lambda x, **attributes: rf.scatter(x, **attributes),
    "gather": lambda x, **attributes: rf.gather(x, **attributes),
    "masked_select": lambda x, **arguments: rf.masked_select(x, **arguments)[0],
    "masked_scatter": lambda x, **arguments: rf.masked_scatter(x, **arguments),
    "combine": lambda a, b, kind: rf.combine(a, kind, b),
    "logaddexp_grad": lambda a, b: logaddexp_gradient(a, b),
    "is_finite": lambda x: rf.is_finite(x),
    "where": lambda cond, true, false: rf.where(cond, true, false),
    "expand_dims": lambda x, dims: rf.expand_dims(x, dims),
    "softmax": lambda x, axis: rf.softmax(x, axis=axis[0]),
    "matmul": lambda a, b, **attributes: rf.matmul(a, b, **attributes),
    "dot_attention": lambda **arguments: rf.dot_attention(**arguments),
    "running_mean": lambda model, x, state, **_: running_mean(model, x, state),
    "feed_forward_gated": lambda model, x, w_in, w_out, **_: gated(model, x, w_in, w_out),
}
MODELS = {
    "running_mean": lambda dims, **options: rf.RunningMean(**options, update_only_in_train=False),
    "feed_forward_gated": lambda dims, **functions: FeedForwardGated(
        dims["F"],
        ff_dim=dims["H"],
        **{key: getattr(rf, name) for key, name in functions.items()},
    ),
}
TOLERANCES = {"float16": 4e-4, "float32": 1e-5, "float64": 1e-12}

ALL_CASES = json.loads((CASES / "edge_values.json").read_text())["cases"]


def logaddexp_gradient(a, b):
    return rf.gradient(rf.reduce_sum(rf.log_add_exp(a, b), axis=a.dims), a)


def running_mean(model, x, state):
    model.mean.assign(state)
    return model(x)


def gated(model, x, w_in, w_out):
    both_halves = model.linear_ff.out_dim
    model.linear_ff.weight.assign(rf.replace_dim(w_in, in_dim=w_in.dims[1], out_dim=both_halves)[0])
    model.linear_out.weight.assign(w_out)
    return model(x)


def decode(value, dims):
    """Replaces the names of dims and of special floats. null, for padding, becomes 0."""
    if isinstance(value, list):
        return [decode(entry, dims) for entry in value]
    if value in ("inf", "-inf", "nan"):
        return float(value)
    return 0 if value is None else dims.get(value, value)


def declare(case):
    batch, dims = Batch(), {}
    for name, size in case["dims"].items():
        if name == "B":
            dims[name] = batch.dynamic(name, size, over=[], kind=Dim.Types.Batch)
        elif isinstance(size, int):
            dims[name] = Dim(size, name=name)
        else:
            dims[name] = batch.dynamic(name, size["lengths"], over=decode(size["over"], dims))
    batch.add("lengths", list(dims.values()))  # An input that gives every dim its lengths.
    arguments = {name: decode(value, dims) for name, value in case["attributes"].items()}
    for name, entry in case["inputs"].items():
        if isinstance(entry, dict):
            batch.add(
                name, decode(entry["dims"], dims), decode(entry["values"], {}), entry["dtype"]
            )
        else:
            arguments[name] = decode(entry, {})
    return batch, dims, arguments


@pytest.mark.filterwarnings("ignore:this reads the padding")
@pytest.mark.parametrize("case", ALL_CASES, ids=lambda case: case["name"])
def test_case(case, target):
    batch, dims, arguments = declare(case)
    if case["op"] in MODELS:
        arguments["model"] = MODELS[case["op"]](dims, **arguments)

    def function(lengths, **inputs):
        results = OPS[case["op"]](**inputs, **arguments)
        results = results if isinstance(results, tuple) else [results]
        if "error" in case:
            return results
        named = dims | {"out": next((d for d in results[0].dims if d not in dims.values()), None)}
        orders = (decode(output["dims"], named) for output in case["outputs"])
        return [out.copy_transpose(order) for out, order in zip(results, orders, strict=True)]

    run = batch.compile(function, target, model=arguments.get("model"))
    if "error" in case:
        with pytest.raises(rf_mlir.InputError, match=r"test_edge_values\.py:\d+: .* input '"):
            run(batch.raw())
        return
    results = run(batch.raw())
    for number, output in enumerate(case["outputs"]):
        result, dtype = results[str(number)], output["dtype"]
        assert str(result.dtype)[6:] in (["int32", "int64"] if dtype == "int" else [dtype])
        actual, expected = widen(result), np.array(decode(output["values"], {}))
        assert actual.shape == expected.shape
        with np.errstate(invalid="ignore"):
            error = np.abs(actual.astype(float) - expected) / np.maximum(np.abs(expected), 0.1)
        is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        assert np.all(is_same | (error <= TOLERANCES.get(dtype, 0))), (actual, expected)
