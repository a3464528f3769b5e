"""Which dims of a jitted function are run-time sizes, and which dims its results have."""

import functools

import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

import rf_mlir
from jit_harness import F, assert_close, check, interpreted, random
from rf_mlir import CompileError, CompilerWarning

pytestmark = pytest.mark.usefixtures("seeded_inference")


def ragged(*lengths):
    batch = Dim(len(lengths), name="batch")
    return batch, Dim(rf.convert_to_tensor(torch.tensor(lengths).int(), dims=[batch]), name="time")


def test_a_cache_grows_from_nothing_with_one_compilation(target):
    @rf_mlir.jit(target=target)
    def append(cache, axis, x):
        cache, axis = rf.cum_concat_step(x, prev_accum=cache, axis=axis)
        return cache, axis, rf.reduce_sum(cache, axis=axis)

    axis = Dim(0, name="cache")
    cache = random(axis, F)
    for size in range(1, 5):
        x = random(F)
        expected = append.function(cache, axis, x)
        cache, axis, total = append(cache, axis, x)
        assert (axis is expected[1], axis.dimension) == (True, size)
        assert_close(cache, expected[0])
        assert_close(total, expected[2])
    assert append.compilations == 1


@pytest.mark.parametrize("properties", [{}, {"kind": Dim.Types.Feature}, {"auto_generated": True}])
def test_a_growing_dim_is_what_returnn_would_derive(properties):
    def describe(dim):
        op = dim.derived_from_op
        inputs = [(x.name, x.size, x.kind) for x in (*op.inputs, dim.derived_from_tag)]
        return dim.name, dim.size, dim.kind, dim.auto_generated, op.kind, op.output is dim, inputs

    grow = interpreted(lambda dim: dim + 2)
    actual, expected = (Dim(1, name="a+b", **properties) for _ in range(2))
    for _ in range(4):
        before, actual, expected = actual, grow(actual), expected + 2
        assert describe(actual) == describe(expected)
        assert actual is before + 2


NEEDS_THE_SIZE = [
    lambda x, dim: x * dim.dimension,
    lambda x, dim: x + 1 if dim.dimension == 1 else x - 1,
    lambda x, dim: x + 1 if dim.size == 1 else x - 1,
    lambda x, dim: x + 1 if dim.is_static() else x - 1,
    lambda x, dim: x + 1 if (dim * 2).dimension == 2 else x - 1,
    lambda x, dim: x + 1 if rf.zeros([dim]).batch_shape == (1,) else x - 1,
    lambda x, dim: x + isinstance(dim.get_dim_value(), int),
    lambda x, dim: sum(rf.unstack(x, axis=dim)),
    lambda x, dim: x + (dim.dyn_size_ext is None),
]


@pytest.mark.parametrize("function", NEEDS_THE_SIZE)
def test_a_size_that_python_needs_is_compiled_in_and_no_other(function):
    jitted = interpreted(function)
    for size, other in [(1, 2), (2, 3), (1, 4), (2, 5)]:
        dim = Dim(size, name="needed")
        check(jitted, random(dim, Dim(other, name="other")), dim)
    assert jitted.compilations == 2


def test_a_dim_stays_static_if_the_function_fails_otherwise():
    jitted = interpreted(lambda x, pair: rf.stack([x, -x], out_dim=pair)[0])
    for size in (3, 4):
        check(jitted, random(Dim(size, name="beam")), Dim(2, name="pair"))
    assert jitted.compilations == 1


def test_a_size_that_keeps_changing_is_named():
    jitted = interpreted(lambda x: x / x.dims[0].dimension)
    with pytest.warns(CompilerWarning, match='the size of "beam".*get_size_tensor'):
        for size in range(1, 9):
            check(jitted, random(Dim(size, name="beam")))

    general = interpreted(lambda x, dim: x / dim.get_size_tensor())
    for size in (1, 2):
        dim = Dim(size, name="beam")
        check(general, random(dim), dim)
    assert general.compilations == 1


def test_a_feature_dim_is_static_until_it_changes():
    jitted = interpreted(lambda x: rf.softmax(x, axis=x.feature_dim))
    for size in (4, 4, 5, 6):
        x = random(Dim(size, name="classes"))
        x.feature_dim = x.dims[0]
        check(jitted, x)
        assert ('"classes", 4' in jitted.text) == (size == 4)
    assert jitted.compilations == 2


def test_which_dims_are_equal_is_part_of_the_key():
    jitted = interpreted(lambda x, y: rf.combine_bc(x, "+", y))
    a, b = Dim(2, name="a"), Dim(2, name="b")
    for first, second in [(a, a), (a, b), (b, b), (b, a), (a, a.copy())]:
        check(jitted, random(first), random(second))
    assert jitted.compilations == 3


def test_a_dim_that_only_the_function_knows_is_told_from_others():
    known = Dim(2, name="hidden")
    hidden = functools.cache(iter([known]).__next__)
    jitted = interpreted(lambda x: rf.combine_bc(x, "*", rf.range_over_dim(hidden())))
    for dim in (Dim(2, name="other"), known):
        check(jitted, random(dim))


@pytest.mark.parametrize("is_ragged", [False, True])
def test_arithmetic_in_the_function_arrives_at_the_dims_of_the_caller(is_ragged):
    @interpreted
    def add(x, axis, y):
        padded, _ = rf.pad(x, axes=[axis], padding=[(0, 1)], value=1.0)
        return rf.combine_bc(padded, "+", y)

    for size, is_related in [(2, True), (3, False), (4, True), (5, False)]:
        batch, time = ragged(size, 1)
        axis = time if is_ragged else Dim(size, name="axis")
        other = axis + 1 if is_related else axis + 2
        check(add, random(batch, axis), axis, random(batch, other))
    assert add.compilations == 2


def test_a_dim_derived_from_a_module_is_recognized():
    model = rf.Linear(F, F)

    @interpreted
    def add(x, y):
        doubled, _ = rf.concat((model(x), F), (x, F))
        return rf.combine_bc(doubled, "+", y)

    for dim in (Dim(6, name="other"), F + F, Dim(5, name="other"), F + F):
        check(add, random(F), random(dim))
    assert add.compilations == 2


def test_new_dims_are_new_in_each_call_and_shared_between_results(target):
    @rf_mlir.jit(target=target)
    def function(x, time):
        half = Dim(time.get_size_tensor() // 2, name="half")
        cut = rf.replace_dim_v2(x, in_dim=time, out_dim=half)
        return cut, rf.expand_dim(cut, Dim(2, name="copies")), half, half + 1

    seen = set()
    for lengths in ([5, 2], [3, 8, 0]):
        batch, time = ragged(*lengths)
        x = random(batch, time)
        cut, copies, half, longer = function(x, time)
        assert (cut.dims, longer is half + 1) == ((batch, half), True)
        assert half.dyn_size_ext.dims == (batch,)
        assert half.dyn_size.tolist() == [length // 2 for length in lengths]
        assert_close(cut, rf.replace_dim_v2(x, in_dim=time, out_dim=half))
        seen |= copies.dims_set - {batch}
    assert (len(seen), function.compilations) == (4, 1)


def test_dims_from_data_come_with_their_sizes(target):
    @rf_mlir.jit(target=target)
    def select(x, time, beam):
        best, _, k = rf.top_k(x, k=2, axis=beam)
        mask = rf.reduce_max(best, axis=k) > 0.5
        return rf.masked_select(best, mask=mask, dims=[time]), k

    for lengths, size in [([5, 2], 3), ([3, 8, 1], 4)]:
        (batch, time), beam = ragged(*lengths), Dim(size, name="beam")
        x = random(batch, time, beam)
        ((actual, kept), k), ((expected, dim), top) = (
            function(x, time, beam) for function in (select, select.function)
        )
        assert (k.dimension, kept.dyn_size.tolist()) == (2, dim.dyn_size.tolist())
        torch.testing.assert_close(
            actual.copy_transpose([batch, kept, k]).raw_tensor,
            expected.copy_masked(0).copy_transpose([batch, dim, top]).raw_tensor,
        )
    assert select.compilations == 1


def test_a_dim_made_from_a_static_size_is_static():
    jitted = interpreted(lambda dim: rf.range_over_dim(Dim(dim.get_size_tensor() * 2, name="n")))
    assert [jitted(Dim(size, name="beam")).dims[0].dimension for size in (1, 3)] == [2, 6]
    assert jitted.compilations == 1


def test_a_dim_of_the_caller_gets_the_lengths_that_the_function_gives_it():
    out = Dim(None, name="out")

    @interpreted
    def halve(x, time):
        out.dyn_size_ext = time.get_size_tensor() // 2
        return rf.replace_dim_v2(x, in_dim=time, out_dim=out)

    for lengths in ([4, 2], [3, 8], [6]):
        batch, time = ragged(*lengths)
        result = halve(random(batch, time), time)
        assert result.dims[1] is out
        assert out.dyn_size.tolist() == [length // 2 for length in lengths]
        assert result.raw_tensor.shape[1] == out.get_dim_value()
    assert halve.compilations == 2


def test_dims_that_the_function_declares_the_same_are_so_afterwards():
    @interpreted
    def add(x, y):
        y.dims[1].declare_same_as(x.dims[1])
        return x + y

    for lengths in ([4, 2], [3, 8, 1]):
        batch, time = ragged(*lengths)
        other = Dim(time.dyn_size_ext.copy(), name="other")
        x, y = random(batch, time), random(batch, other)
        result = add(x, y)
        assert other == time
        assert_close(result, x + y)
    assert add.compilations == 1


def test_dims_can_be_keys_and_members():
    @interpreted
    def function(x, scales, members):
        return x * scales.get(x.dims[1], 1.0) + (x.dims[1] in members)

    for size in (2, 3, 4):
        batch, dim = Dim(2, name="batch"), Dim(size, name="cache") + 1
        check(function, random(batch, dim), {dim: 2.0}, {dim})
    assert function.compilations == 1


def test_a_generated_dim_is_found_in_a_set():
    jitted = interpreted(lambda x, known: x + (x.dims[0] in known))
    for size in (2, 3):
        dim = Dim(size, name="k", auto_generated=True)
        check(jitted, random(dim), {dim})


def test_the_map_of_a_masked_select_serves_a_scatter():
    scatter = interpreted(rf.nested.masked_scatter_nested)
    for lengths in ([2, 1, 3], [1, 4]):
        batch, time = ragged(*lengths)
        x, mask = random(batch, time), rf.range_over_dim(batch) > 0
        where = {"mask": mask, "mask_cpu": mask, "dims": [batch]}
        chosen, dim, dim_map = rf.nested.masked_select_nested((-x, time), **where)
        where |= {"in_dim": dim, "masked_select_dim_map": dim_map}
        (actual, merged), (expected, _) = (
            function(chosen, (x, time), **where) for function in (scatter, scatter.function)
        )
        assert merged.dyn_size.tolist() == lengths
        actual = actual.copy_transpose([batch, merged]).raw_tensor
        torch.testing.assert_close(actual, expected.copy_masked(0).raw_tensor)
    assert scatter.compilations == 1


def test_the_kind_of_a_dim_is_part_of_the_key():
    jitted = interpreted(lambda x: x + x.dims[0].is_spatial_dim())
    for kind in (None, Dim.Types.Spatial):
        check(jitted, random(Dim(2, name="dim", kind=kind)))


def test_an_invalid_program_is_reported_with_the_dims_of_the_caller():
    jitted = interpreted(lambda x, dim: rf.gather(x, indices=5, axis=dim) * dim.dimension)
    dim = Dim(2, name="beam")
    with pytest.raises(CompileError, match=r'test_jit_dims.py:\d+: .*"beam", which has 2'):
        jitted(random(dim), dim)


def test_a_branch_on_the_device_goes_the_way_of_eager():
    x = rf.ones([Dim(2)])
    with torch.no_grad():
        result = rf_mlir.jit(lambda x: 2 * x if x.device == "cpu" else x)(x)
    assert result.raw_tensor.tolist() == [2, 2]
