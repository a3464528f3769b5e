"""The RETURNN backend that records. What it does not override is reported as unsupported."""

from contextlib import nullcontext
from functools import partial

from returnn.frontend import get_default_device
from returnn.frontend._backend import Backend, register_backend_by_tensor_type

from .ops import (
    arrays,
    assertions,
    control,
    creation,
    elementwise,
    gradients,
    indexing,
    moves,
    parameters,
    products,
    randomness,
    reductions,
    selection,
    sequences,
    shapes,
    signal,
)
from .raw import Traced


class TracingBackend(Backend):
    name = "rf_mlir"
    RawTensorType = Traced
    # An op on a traced tensor and one of another backend comes here.
    dispatch_priority = 1000
    is_backend_raw_tensor_dim_tag_independent = False

    executing_eagerly = staticmethod(lambda: False)
    should_pickle_tensor = staticmethod(lambda raw_tensor: False)
    get_device = staticmethod(lambda tensor: get_default_device() or "cpu")
    raw_to_numpy = staticmethod(Traced.__array__)
    get_dtype_name_raw = staticmethod(lambda raw_tensor: raw_tensor.value.dtype)
    as_dtype_raw = staticmethod(str)
    get_ndim_raw = staticmethod(lambda raw_tensor: len(raw_tensor.layout))
    get_known_shape_raw = staticmethod(lambda raw_tensor: raw_tensor.known_shape)

    convert_to_tensor = staticmethod(creation.convert_to_tensor)
    full = staticmethod(creation.full)
    range_over_dim = staticmethod(creation.range_over_dim)

    combine = staticmethod(elementwise.combine)
    compare = staticmethod(elementwise.compare)
    activation = staticmethod(signal.activation)
    is_finite = staticmethod(partial(elementwise.activation, func="is_finite"))
    is_infinite = staticmethod(partial(elementwise.activation, func="is_infinite"))
    is_neg_infinite = staticmethod(partial(elementwise.activation, func="is_neg_infinite"))
    cast_raw = staticmethod(elementwise.cast_raw)
    where = staticmethod(elementwise.where)
    clip_by_value = staticmethod(elementwise.clip_by_value)

    reduce = staticmethod(reductions.reduce)
    reduce_distributed = staticmethod(reductions.reduce_distributed)
    cumsum = staticmethod(reductions.cumsum)
    softmax = staticmethod(reductions.softmax)
    log_softmax = staticmethod(partial(reductions.softmax, log=True))
    softmax_cross_entropy_with_logits = staticmethod(reductions.softmax_cross_entropy_with_logits)

    matmul = staticmethod(products.matmul)
    batch_norm = staticmethod(parameters.batch_norm)

    lstm = staticmethod(sequences.lstm)
    ctc_loss = staticmethod(sequences.ctc_loss)
    ctc_best_path = staticmethod(sequences.ctc_best_path)
    have_edit_distance = staticmethod(lambda: True)
    edit_distance = staticmethod(sequences.edit_distance)

    assert_ = staticmethod(assertions.assert_)

    gather = staticmethod(indexing.gather)
    # RETURNN's own `rf.scatter` calls this after it has overwritten the padding.
    scatter = staticmethod(partial(indexing.scatter, use_mask=False))

    sort = staticmethod(selection.sort)
    top_k = staticmethod(selection.top_k)
    search_sorted = staticmethod(selection.search_sorted)
    masked_select = staticmethod(selection.masked_select)
    masked_scatter = staticmethod(selection.masked_scatter)

    random = staticmethod(randomness.random)
    random_choice_with_replacement = staticmethod(randomness.random_choice_with_replacement)
    set_random_seed = staticmethod(randomness.set_random_seed)
    get_random_state = staticmethod(randomness.get_random_state)
    set_random_state = staticmethod(randomness.set_random_state)

    merge_dims = staticmethod(moves.merge_dims)
    split_dims = staticmethod(moves.split_dims)
    reshape = staticmethod(moves.reshape)
    split = staticmethod(moves.split)
    slice = staticmethod(moves.slice_)
    flip_no_mask = staticmethod(moves.flip_no_mask)
    pad = staticmethod(moves.pad)
    concat = staticmethod(moves.concat)
    concat_seq_wise = staticmethod(partial(moves.concat, use_mask=True))
    replace_dim = staticmethod(moves.replace_dim)
    stack = staticmethod(moves.stack)

    stft = staticmethod(signal.stft)
    make_complex = staticmethod(signal.make_complex)
    real_as_complex = staticmethod(signal.real_as_complex)
    complex_as_real = staticmethod(signal.complex_as_real)

    expand_dim = staticmethod(shapes.expand_dim)
    squeeze = staticmethod(shapes.squeeze)
    get_shape_tuple_raw = staticmethod(shapes.get_shape_tuple_raw)
    get_new_dim_raw = staticmethod(shapes.get_new_dim_raw)
    transpose_raw = staticmethod(shapes.transpose_raw)
    reshape_raw = staticmethod(shapes.reshape_raw)
    expand_dims_raw = staticmethod(shapes.expand_dims_raw)
    expand_raw = staticmethod(shapes.expand_raw)

    while_loop = staticmethod(control.while_loop)
    cond = staticmethod(control.cond)
    tensor_array_create = staticmethod(lambda capacity=None: ())
    tensor_array_unstack = staticmethod(arrays.unstack)
    tensor_array_stack = staticmethod(arrays.stack)
    tensor_array_push_back = staticmethod(arrays.push_back)
    tensor_array_get_item = staticmethod(arrays.get_item)

    copy = staticmethod(gradients.copy)
    set_requires_gradient = staticmethod(gradients.set_requires_gradient)
    gradient = staticmethod(gradients.gradient)
    stop_gradient = staticmethod(gradients.stop_gradient)
    stop_gradient_scope = staticmethod(gradients.stop_gradient_scope)
    scaled_gradient = scaled_gradient_ext = staticmethod(gradients.scaled_gradient)
    # The compiler decides what it recomputes.
    gradient_checkpoint_scope = staticmethod(nullcontext)


register_backend_by_tensor_type(Traced, TracingBackend)
