"""Ops that go through sequences step by step: LSTM, CTC and the edit distance."""

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, single_step_dim

from ...errors import CompileError
from ..axes import Axes, Axis, axes_of, find_axes, without
from ..graph import TensorValue, fields
from ..recorder import recorder


def lstm(
    source: Tensor,
    *,
    state_h: Tensor,
    state_c: Tensor,
    ff_weight: Tensor,
    rec_weight: Tensor,
    bias: Tensor | None,
    spatial_dim: Dim,
    in_dim: Dim,
    out_dim: Dim,
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    r, channels = recorder(), (Axis(in_dim), Axis(out_dim))
    source, ff_weight, rec_weight = map(r.prepare_factor, (source, ff_weight, rec_weight))
    bias = None if bias is None else r.prepare_factor(bias)
    along = () if spatial_dim == single_step_dim else (Axis(spatial_dim),)
    batch = without(axes_of(source.dims), along + channels[:1])
    for state in (state_h, state_c):
        batch += without(axes_of(state.dims), batch + channels[1:])
    state_axes = batch + channels[1:]

    def as_result(state: Tensor) -> TensorValue:
        """`default_initial_state` is float32, whatever the dtype of the layer."""
        value = r.cast(r.value_of(state), source.dtype)
        return r.transpose(r.expand(value, without(state_axes, value.axes)), state_axes)

    operands = [r.value_of(source), as_result(state_h), as_result(state_c)]
    operands += [r.value_of(w) for w in (ff_weight, rec_weight, bias) if w is not None]
    output = TensorValue(batch + along + channels[1:], source.dtype)
    h, c = (TensorValue(state_axes, source.dtype) for _ in range(2))
    names, types = fields(2, len(operands))
    syntax = f"rf.lstm {names} along {{0}} channels {{1}} : {types} -> {{result}}, {{3:type}}"
    r.record(syntax, [along, channels, *operands], [output, h, c])
    last = r.tensor("lstm_h", h), r.tensor("lstm_c", c)
    return r.tensor("lstm", output, axes=along + state_axes), last


def ctc_loss(
    *,
    logits: Tensor,
    logits_normalized: bool = False,
    targets: Tensor,
    input_spatial_dim: Dim,
    targets_spatial_dim: Dim,
    blank_index: int,
    max_approx: bool = False,
    use_native_op: bool | None = None,
    label_loop: bool = True,
) -> Tensor:
    """PyTorch's op, unlike RETURNN's native one, gives 0 for an impossible alignment."""
    is_native = use_native_op or max_approx or not label_loop
    keyword = "max_approx" if max_approx else "" if is_native else "zero_infinity"
    spatial_dims = input_spatial_dim, targets_spatial_dim
    syntax, arguments, batch = _ctc_operands(
        logits, logits_normalized, targets, spatial_dims, blank_index, label_loop
    )
    r, dtype = recorder(), "float64" if logits.dtype == "float64" else "float32"
    syntax = f"rf.ctc_loss {syntax} {keyword} : {{0:type}}, {{1:type}} -> {{result}}"
    return r.tensor("ctc_loss", r.emit(syntax, *arguments, axes=batch, dtype=dtype))


def ctc_best_path(
    *,
    logits: Tensor,
    logits_normalized: bool = False,
    targets: Tensor,
    input_spatial_dim: Dim,
    targets_spatial_dim: Dim,
    blank_index: int,
    label_loop: bool = True,
) -> Tensor:
    spatial_dims = input_spatial_dim, targets_spatial_dim
    syntax, arguments, batch = _ctc_operands(
        logits, logits_normalized, targets, spatial_dims, blank_index, label_loop
    )
    r, time = recorder(), (Axis(input_spatial_dim),)
    syntax = f"rf.ctc_best_path {syntax} : {{0:type}}, {{1:type}} -> {{result}}"
    path = r.emit(syntax, *arguments, axes=batch + time, dtype="int32")
    return r.tensor("ctc_best_path", path, axes=time + batch, sparse_dim=logits.feature_dim)


def _ctc_operands(
    logits: Tensor,
    is_normalized: bool,
    targets: Tensor,
    spatial_dims: tuple[Dim, Dim],
    blank: int,
    label_loop: bool,
) -> tuple[str, list[object], Axes]:
    """The syntax and the arguments that both CTC ops start with, and their batch axes."""
    r, classes = recorder(), logits.feature_dim
    if classes is None:
        raise CompileError("CTC needs logits whose feature_dim marks the classes")
    if classes.is_static() and -classes.dimension <= blank < 0:
        blank += classes.dimension
    log_probs = logits if is_normalized else rf.log_softmax(logits, axis=classes)
    along, class_axes = tuple(map(Axis, spatial_dims)), (Axis(classes),)
    batch = without(axes_of(logits.dims), along[:1] + class_axes)
    batch += without(axes_of(targets.dims), batch + along[1:])
    keyword = "" if label_loop else "no_label_loop"
    syntax = f"{{0}}, {{1}} along {{2}} classes {{3}} blank {int(blank)} {keyword}"
    return syntax, [r.value_of(log_probs), r.value_of(targets), along, class_axes], batch


def edit_distance(a: Tensor, a_spatial_dim: Dim, b: Tensor, b_spatial_dim: Dim) -> Tensor:
    r, left, right = recorder(), axes_of(a.dims), axes_of(b.dims)
    along = find_axes(left, a_spatial_dim) + find_axes(right, b_spatial_dim)
    batch = without(left, along[:1])
    batch += without(right, batch + along[1:])
    syntax = "rf.edit_distance {0}, {1} along {2} : {0:type}, {1:type} -> {result}"
    distance = r.emit(syntax, r.value_of(a), r.value_of(b), along, axes=batch, dtype="int32")
    return r.tensor("edit_distance", distance)
