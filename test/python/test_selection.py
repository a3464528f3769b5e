"""Sorting, masked moves and nested state against eager RETURNN."""

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

import rf_mlir
from harness import Batch, assert_close, remarks_on

F, V = Dim(4, name="feature"), Dim(150, name="vocab")


def ragged_batch(lengths=(5, 3, 7)):
    batch = Batch(len(lengths))
    return batch, batch.batch, batch.dynamic("time", lengths)


def test_top_k(target):
    batch, b, time = ragged_batch()
    beam = Dim(3, name="beam")
    batch.add("scores", [b, beam, V])
    batch.add("x", [b, time, F])
    batch.add("k", [], 2, "int32")

    def function(scores, x, k):
        values, indices, _ = rf.top_k(scores, axis=[beam, V], k=4)
        assert [index.sparse_dim for index in indices] == [beam, V]
        return [
            values,
            *indices,
            *rf.top_k(x, axis=time, k=3)[:2],
            *rf.top_k(x, axis=F, k=k)[:2],
            rf.top_k_mask(x, axis=F, k=2),
            rf.top_p_mask(rf.softmax(scores, axis=V), axis=V, p=0.7),
        ]

    batch.check(function, target)


def test_top_k_over_a_beam_of_any_size(target):
    """RETURNN's PyTorch backend takes several axes only if all are static."""
    batch = Batch(2)
    beam = batch.dynamic("beam", 1, over=[])
    batch.add("scores", [batch.batch, beam, V])

    def function(scores):
        size = rf.minimum(beam.get_size_tensor() * 2, 5)
        values, indices, _ = rf.top_k(scores, axis=[beam, V], k_dim=Dim(size, name="new beam"))
        return [values, *indices]

    run = batch.compile(function, target)
    for size in (0, 1, 12):
        scores = batch.rng.standard_normal((2, size, 150), np.float32)
        results, flat = run({"scores": scores}), scores.reshape(2, size * 150)
        order = np.argsort(-flat)[:, : min(2 * size, 5)]
        assert_close(results["0"], np.take_along_axis(flat, order, 1))
        assert_close(results["1"] * 150 + results["2"], order)


def test_top_k_with_a_k_per_sequence(target):
    batch, b, count = ragged_batch([2, 0, 3])
    batch.add("x", [b, V])
    batch.add("counted", [b, count])
    batch.check(lambda x, counted: rf.top_k(x, axis=V, k_dim=count)[:2], target)


def test_top_k_of_too_few_elements(target):
    batch, b, time = ragged_batch([1, 0, 3])
    batch.add("x", [b, time], [[4, 0, 0], [0, 0, 0], [-np.inf, np.nan, -np.inf]])
    results = batch.run(lambda x: rf.top_k(x, axis=time, k=2)[:2], target)
    assert_close(results["0"], [[4, -np.inf], [-np.inf, -np.inf], [np.nan, -np.inf]])
    assert_close(results["1"], [[0, 0], [0, 0], [1, 0]])


def test_sort_and_search(target):
    batch, b, time = ragged_batch()
    batch.add("x", [b, V], dtype="int32")
    batch.add("wanted", [time, b, F], dtype="int64")

    def function(x, wanted):
        values, indices, dim = rf.sort(x, axis=V)
        return [
            values,
            indices,
            *rf.sort(wanted, axis=F, descending=True)[:2],
            rf.search_sorted(values, wanted, axis=dim),
            rf.search_sorted(values, wanted, axis=dim, side="right", out_dtype="int64"),
        ]

    batch.check(function, target)


def test_sort_of_ragged_sequences(target):
    batch, b, time = ragged_batch([3, 0, 2])
    batch.add("x", [b, time], [[2, 3, 1], [0, 0, 0], [5, 4, 0]])
    results = batch.run(lambda x: rf.sort(x, axis=time)[:2], target)
    assert_close(results["0"], [[1, 2, 3], [0, 0, 0], [4, 5, 0]])
    assert_close(results["1"], [[2, 0, 1], [0, 0, 0], [1, 0, 0]])
    assert_close(results["0:size1"], [3, 0, 2])


def test_masked_select_and_scatter(target):
    batch, b, time = ragged_batch([5, 0, 7, 1])
    batch.add("x", [b, time, F])

    def function(x):
        mask = (rf.gather(x, indices=0, axis=F) > 0).copy_masked(False)
        results = []
        for dims in ([b, time], [time, b], [time]):
            chosen, dim = rf.masked_select(x, mask=mask, dims=dims)
            numbers, _ = rf.masked_select(
                rf.expand_dim(rf.range_over_dim(time), b), mask=mask, dims=dims, out_dim=dim
            )
            back = rf.masked_scatter(chosen * 2, x, mask=mask, dims=dims, in_dim=dim)
            results += [chosen, numbers, back.copy_transpose(x.dims)]
        return [*results, rf.masked_scatter(chosen, mask=mask, dims=dims, in_dim=dim)]

    batch.check(function, target)


def test_pack_and_pad(target):
    batch, b, time = ragged_batch([5, 0, 7, 1])
    batch.add("x", [b, time, F])

    def function(x):
        packed, dim = rf.pack_padded(x, dims=[b, time])
        return packed, rf.pad_packed(rf.cumsum(packed, spatial_dim=dim), in_dim=dim, dims=[b, time])

    batch.check(function, target)


def test_empty_batch(target):
    batch, b, time = ragged_batch([])
    batch.add("x", [b, time])

    def function(x):
        packed, dim = rf.pack_padded(x, dims=[b, time])
        padded = rf.pad_packed(packed, in_dim=dim, dims=[b, time])
        return packed, padded, rf.top_k(x, axis=[b, time], k=1)[0]

    results = batch.run(function, target)
    assert results["0"].shape == (0,) and results["1"].shape == (0, 0)
    assert_close(results["2"], [-np.inf])


def test_padding_of_the_results(target):
    batch, b, time = ragged_batch()
    batch.add("x", [b, time, F])

    def function(x):
        first = rf.gather(x, indices=0, axis=F)
        chosen, dim = rf.masked_select(first, mask=first > 0, dims=[time])
        back = rf.masked_scatter(chosen, -first, mask=first > 0, dims=[time], in_dim=dim)
        best, _, _ = rf.top_k(x, axis=F, k=2)
        return [
            rf.reduce_sum(value + 1, axis=axis, use_mask=False)
            for value, axis in ((chosen, dim), (back, time), (best, time))
        ]

    with remarks_on(__file__, target):
        batch.check(function, target, padding="as given")


def search_state():
    batch = Batch(2)
    beam = Dim(3, name="beam")
    history = batch.dynamic("history", [[2, 0, 4], [1, 3, 3]], over=[batch.batch, beam])
    batch.add("cache", [batch.batch, beam, history, F])
    batch.add("scores", [batch.batch, beam])
    return batch, beam, history


def test_gather_and_mask_nested(target):
    batch, beam, history = search_state()
    batch.add("backrefs", [batch.batch, Dim(2, name="new")], [[1, 0], [2, 2]], "int32", beam)

    def function(cache, scores, backrefs):
        state = {"cache": cache, "history": history, "scores": scores}
        gathered = rf.nested.gather_nested(state, indices=backrefs)
        longer, (dim,) = rf.pad(cache, axes=[history], padding=[(0, 1)], value=1.0)
        new = {"cache": longer, "history": dim, "scores": scores + 1}
        masked = rf.nested.mask_nested(new, mask=scores > 0, mask_value=state)
        return [
            tensor
            for result in (gathered, masked)
            for tensor in (
                result["scores"],
                result["cache"],
                rf.reduce_sum(result["cache"], axis=result["history"]),
            )
        ]

    batch.check(function, target)


def update_some(cache, scores, *, dims, history, threshold):
    """The step of a search in which only some hypotheses run the decoder."""
    state, mask = {"cache": cache, "history": history, "scores": scores}, scores > threshold
    some, packed, dim_map = rf.nested.masked_select_nested(state, mask=mask, dims=dims)
    longer, (dim,) = rf.pad(some["cache"], axes=[some["history"]], padding=[(0, 1)], value=1.0)
    new = {"cache": longer, "history": dim, "scores": some["scores"] * 2}
    merged = rf.nested.masked_scatter_nested(
        new,
        state,
        mask=mask,
        mask_cpu=mask,
        dims=dims,
        in_dim=packed,
        masked_select_dim_map=dim_map,
    )
    assert merged["history"].name == history.name and merged["history"] != history
    order = [*scores.dims, merged["history"], F]
    return merged["cache"].copy_transpose(order), merged["scores"].copy_transpose(scores.dims)


@pytest.mark.parametrize("is_per_sequence", [False, True])
def test_masked_select_and_scatter_nested(target, is_per_sequence):
    batch, beam, history = search_state()
    batch.add("threshold", [], 0.0)
    dims = [beam] if is_per_sequence else [batch.batch, beam]
    run = batch.compile(lambda **inputs: update_some(**inputs, dims=dims, history=history), target)
    raw, old = batch.raw("poisoned"), batch.raw()["cache"].numpy()
    lengths, scores = raw["cache:size2"].numpy(), raw["scores"].numpy()
    for threshold in (-np.inf, np.median(scores), np.inf):
        results, mask = run(raw | {"threshold": np.float32(threshold)}), scores > threshold
        expected = np.zeros((2, 3, (lengths + mask).max(), 4))
        for at, length in np.ndenumerate(lengths):
            expected[at][:length] = old[at][:length]
            expected[at][length : length + mask[at]] = 1
        assert_close(results["0"], expected)
        assert_close(results["0:size2"], lengths + mask)
        assert_close(results["1"], scores * (1 + mask))


def test_lengths_that_do_not_fit_the_mask(target):
    batch, b, time = ragged_batch([2, 1])
    given = batch.dynamic("given", [2, 0])
    batch.add("x", [b, time], [[1, 1], [1, 1]])
    batch.add("y", [b, given])
    with pytest.raises(
        rf_mlir.InputError, match="input 'x' selects 1 more positions than \"given\""
    ):
        batch.run(lambda x, y: rf.masked_scatter(y, mask=x > 0, dims=[time], in_dim=given), target)
    with pytest.raises(rf_mlir.InputError, match='another number of positions than "given"'):
        batch.run(
            lambda x, y: rf.masked_select(x, mask=x > 0, dims=[time], out_dim=given)[0], target
        )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: rf.top_k(x, axis=F, k=5), "cannot take 5 of the 4 elements"),
        (lambda x: rf.top_k(x, axis=F, k=-1), "an integer k that is not negative"),
        (lambda x: rf.top_k(x, axis=V, k=1), 'cannot sort along "vocab"'),
        (lambda x: rf.search_sorted(x, x, axis=F, side="up"), "unknown side 'up'"),
        (lambda x: rf.masked_select(x, mask=x, dims=[F]), "must be bool, not float32"),
        (lambda x: rf.masked_select(x, mask=x > 0, dims=[V]), "not some of those of the mask"),
        (lambda x: [rf.masked_scatter(x, mask=x > 0, dims=[F], in_dim=V)], 'along "vocab"'),
    ],
)
def test_errors(function, message):
    batch = Batch()
    batch.add("x", [F])
    with pytest.raises(rf_mlir.CompileError, match=rf"test_selection\.py:\d+.*{message}"):
        batch.compile(lambda x: function(x)[0], "interpreter")
