"""The forward and the Viterbi algorithm in plain RF, with one automaton for each sequence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor


class Automata(NamedTuple):
    """Paths start in state 0. Each arc reads one frame, and some arc leads to each state."""

    #: Over the batch and `arc`.
    sources: Tensor
    targets: Tensor
    labels: Tensor
    #: Over the batch and `state`.
    is_final: Tensor
    arc: Dim
    state: Dim


def ctc_automaton(labels: Sequence[int], blank: int) -> dict[str, npt.NDArray[np.generic]]:
    """The tensors of `Automata` for one transcript. State `2 i + 1` reads `labels[i]`."""
    reads = np.full(2 * len(labels) + 1, blank, np.int32)
    reads[1::2] = labels
    arcs = [
        (target - jump, target)
        for target in range(len(reads))
        for jump in range(min(target, 2) + 1)
        if jump < 2 or reads[target] != reads[target - 2]
    ]
    sources, targets = np.array(arcs, np.int32).T
    is_final = np.arange(len(reads)) >= len(reads) - 2
    return {"sources": sources, "targets": targets, "labels": reads[targets], "is_final": is_final}


def align(log_probs: Tensor, automata: Automata, *, axis: Dim) -> tuple[Tensor, Tensor, Tensor]:
    """The score of all paths, that of the best one, and the best one's state after each frame."""
    arc, state = automata.arc, automata.state
    into_states = {"indices": automata.targets, "indices_dim": arc, "out_dim": state}

    def advance(frame: Tensor, scores: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, ...]]:
        emitted = rf.gather(frame, indices=automata.labels)
        total, best = (rf.gather(x, indices=automata.sources, axis=state) + emitted for x in scores)
        best_arcs = rf.scatter_argmax(best, **into_states)
        return best_arcs, (
            rf.scatter_logsumexp(total, **into_states),
            rf.gather(best, indices=best_arcs),
        )

    def go_back(best_arcs: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        taken = rf.gather(best_arcs, indices=current, axis=state)
        return current, rf.gather(automata.sources, indices=taken, axis=arc)

    dims = automata.is_final.dims
    start = rf.where(rf.range_over_dim(state) == 0, rf.zeros(dims), float("-inf"))
    template = Tensor("best_arcs", dims, "int32", sparse_dim=arc)
    best_arcs, scores, _ = rf.scan(
        spatial_dim=axis, xs=log_probs, ys=template, initial=(start, start), body=advance
    )
    total, best = (rf.where(automata.is_final, x, float("-inf")) for x in scores)
    last = rf.cast(rf.reduce_argmax(best, axis=state), "int32")
    backwards = rf.reverse_sequence(best_arcs, axis=axis)
    states, _, _ = rf.scan(
        spatial_dim=axis, xs=backwards, ys=last.copy_template(), initial=last, body=go_back
    )
    path = rf.reverse_sequence(states, axis=axis)
    return rf.reduce_logsumexp(total, axis=state), rf.reduce_max(best, axis=state), path
