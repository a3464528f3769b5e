"""Label-synchronous beam search over a `TransformerDecoder`, in plain RF.

Under `rf_mlir.compile` all of it is one program. Run eagerly, `rf.while_loop` is a Python loop,
whose step `wrap=rf_mlir.jit` compiles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import returnn.frontend as rf
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor, single_step_dim

#: Starts and ends each hypothesis.
END = 0


class Beam(NamedTuple):
    """The tensors are over the batch and `dim`, with the best hypothesis first."""

    dim: Dim
    scores: Tensor
    labels: Tensor
    lengths: Tensor
    has_ended: Tensor
    decoder: rf.State


def _encode(decoder: TransformerDecoder, encoder: Tensor, axis: Dim) -> rf.State:
    return decoder.transform_encoder(encoder, axis=axis)


def _advance(
    decoder: TransformerDecoder, encoded: rf.State, beam: Beam, limits: Tensor, size: int
) -> tuple[Beam, Tensor]:
    """The best continuations, and the hypothesis that each continues."""
    vocab = decoder.vocab_dim
    logits, state = decoder(
        beam.labels, spatial_dim=single_step_dim, state=beam.decoder, encoder=encoded
    )
    only_end = rf.where(rf.range_over_dim(vocab) == END, 0.0, float("-inf"))
    log_probs = rf.where(beam.has_ended, only_end, rf.log_softmax(logits, axis=vocab))
    scores, (origins, labels), dim = rf.top_k(
        beam.scores + log_probs, axis=[beam.dim, vocab], k_dim=Dim(size, name="beam")
    )
    labels = rf.cast(labels, "int32")
    state, lengths = rf.nested.gather_nested((state, beam.lengths), indices=origins)
    lengths += rf.cast(labels != END, "int32")
    has_ended = rf.logical_or(labels == END, lengths >= limits)
    return Beam(dim, scores, labels, lengths, has_ended, state), _plain(origins)


def _plain(indices: Tensor) -> Tensor:
    """The elements of a `TensorArray` cannot index a dim that changes."""
    return rf.set_sparse_dim(rf.cast(indices, "int32"), None)


def _backtrack(
    labels: TensorArray, origins: TensorArray, steps: Tensor, beam: Beam, batch: Dim
) -> tuple[Tensor, Dim]:
    def go_back(state: tuple[Tensor, Tensor, TensorArray]) -> tuple[Tensor, Tensor, TensorArray]:
        step, hypotheses, found = state

        def look_up(array: TensorArray) -> Tensor:
            element = array[step]
            return rf.gather(element, indices=hypotheses, axis=element.remaining_dims(batch)[0])

        return step - 1, look_up(origins), found.push_back(look_up(labels))

    hypotheses = _plain(rf.expand_dim(rf.range_over_dim(beam.dim), batch))
    start = steps - 1, hypotheses, TensorArray(beam.labels.copy_template())
    *_, found = rf.while_loop(lambda state: state[0] >= 0, go_back, start)
    backwards, length = Dim(steps, name="steps"), Dim(beam.lengths, name="length")
    positions = steps - 1 - rf.range_over_dim(length)
    return rf.gather(found.stack(axis=backwards), indices=positions, axis=backwards), length


class BeamSearch:
    def __init__(
        self, decoder: TransformerDecoder, size: int, wrap: Callable[[Any], Any] = lambda f: f
    ) -> None:
        self.decoder, self.size = decoder, size
        self.encode, self.advance = wrap(_encode), wrap(_advance)

    def __call__(
        self, encoder: Tensor, *, axis: Dim, limits: Tensor
    ) -> tuple[Tensor, Dim, Tensor, Dim]:
        """Gives the labels, their dim, the scores, and the beam dim.

        `limits` is the largest number of labels for each sequence of the batch.
        """
        encoded, (batch,) = self.encode(self.decoder, encoder, axis), limits.dims
        dims = [batch, Dim(1, name="beam")]
        zeros = rf.zeros(dims, dtype="int32")
        beam = Beam(
            dim=dims[1],
            scores=rf.zeros(dims),
            labels=rf.set_sparse_dim(zeros + END, self.decoder.vocab_dim),
            lengths=zeros,
            has_ended=zeros >= limits,
            decoder=self.decoder.default_initial_state(batch_dims=dims),
        )

        def goes_on(state: tuple[Any, ...]) -> Tensor:
            has_ended = state[1].has_ended
            return rf.logical_not(rf.reduce_all(has_ended, axis=has_ended.dims))

        def extend(state: tuple[Any, ...]) -> tuple[Any, ...]:
            steps, beam, labels, origins = state
            beam, origin = self.advance(self.decoder, encoded, beam, limits, self.size)
            return steps + 1, beam, labels.push_back(beam.labels), origins.push_back(origin)

        arrays = (TensorArray(like.copy_template()) for like in (beam.labels, zeros))
        start = rf.zeros((), dtype="int32"), beam, *arrays
        steps, beam, labels, origins = rf.while_loop(goes_on, extend, start)
        return *_backtrack(labels, origins, steps, beam, batch), beam.scores, beam.dim
