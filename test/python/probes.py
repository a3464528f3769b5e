"""One small call of each public function and module of `returnn.frontend` that computes.

A probe gets the function, or an instance of the module, and the inputs.
"""

import numpy as np
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

from harness import Batch

BATCH = Batch(2)
B, T, S = BATCH.batch, BATCH.dynamic("time", [7, 5]), BATCH.dynamic("targets", [2, 1])
F, G, V = Dim(4, name="feature"), Dim(6, name="out"), Dim(3, name="class")
ONE, PAIR, DEPTH = Dim(1, name="one"), Dim(2, name="pair"), Dim(3, name="depth")

BATCH.add("x", [B, T, F])
BATCH.add("y", [B, T, F])
BATCH.add("p", [B, T, F], BATCH.rng.dirichlet(np.ones(4), (2, 7)))
BATCH.add("v", [B, F])
BATCH.add("w", [G, F, PAIR])
BATCH.add("image", [B, T, DEPTH, F])
BATCH.add("video", [B, T, DEPTH, V, F])
BATCH.add("wave", [B, BATCH.dynamic("samples", [50, 37])])
BATCH.add("n", [B, T], BATCH.rng.integers(1, 4, (2, 7)), "int32")
BATCH.add("frames", [B, T], dtype="int32", sparse_dim=V)
BATCH.add("labels", [B, S], dtype="int32", sparse_dim=V)
BATCH.add("mask", [B, T], dtype="bool")
BATCH.add("some", [B], [True, False], "bool")

#: For each name, the probe and a function that makes the instance from the class.
PROBES = {}


def probe(names, call, make=None):
    PROBES.update(dict.fromkeys(names.split(), (call, make)))


def module(names, call, *arguments, **options):
    probe(names, call, lambda cls: BATCH.randomize(cls(*arguments, **options)))


def with_features(x):
    x = x.copy()
    x.feature_dim = F
    return x


# Arithmetic
probe(
    "identity neg exp expm1 square abs tanh sigmoid log_sigmoid sin cos ceil floor round relu "
    "relu_square elu selu silu swish gelu is_finite is_infinite is_neg_infinite copy zeros_like "
    "ones_like stop_gradient copy_to_device",
    lambda f, i: f(i.x),
)
probe("reciprocal log safe_log log1p sqrt rsqrt", lambda f, i: f(i.p))
probe(
    "equal not_equal less less_equal greater greater_equal add sub mul true_divide floor_divide "
    "mod squared_difference log_add_exp maximum minimum",
    lambda f, i: f(i.x, i.y),
)
probe("pow", lambda f, i: f(i.p, i.x))
probe("ceil_divide", lambda f, i: f(i.n * 5, i.n + 1))
probe("logical_and logical_or opt_logical_and opt_logical_or", lambda f, i: f(i.mask, i.n > 1))
probe("logical_not", lambda f, i: f(i.mask))
probe("compare compare_bc", lambda f, i: f(i.x, "<", i.v))
probe("combine combine_bc", lambda f, i: f(i.x, "*", i.v))
probe("clip_by_value", lambda f, i: f(i.x, -1.0, i.p))
probe("lerp", lambda f, i: f(i.x, i.y, i.p))
probe("softmax log_softmax normalize", lambda f, i: f(i.x, axis=T))
probe("gating", lambda f, i: f(i.x, axis=F))
probe("cumsum", lambda f, i: f(i.x, spatial_dim=T))
probe("matmul dot", lambda f, i: f(i.x, i.v, reduce=F))
probe("cast", lambda f, i: f(i.x, "int32"))
probe("where", lambda f, i: f(i.mask, i.x, i.y))
probe("assert_", lambda f, i: (f(i.p > 0, "not a probability"), i.p))


def under_amp(f, i):
    with rf.set_amp_policy_ctx(rf.AmpPolicy(compute_dtype="bfloat16")):
        return f(i.x), f(rf.cast(i.x, "float16"))


probe("amp_cast_compute amp_cast_float32", under_amp)

# Constants and dims
probe("convert_to_tensor", lambda f, i: f(np.arange(4, dtype=np.float32), dims=[F]))
probe("constant", lambda f, i: f(2.5, dims=[B, T]))
probe("full fill", lambda f, i: f(dims=[B, T], fill_value=3))
probe("zeros ones sequence_mask range_over_merged_dims", lambda f, i: f([B, T]))
probe("num_elements_of_shape masked_fraction_of_shape", lambda f, i: f([B, T]) * 1.0)
probe("range_over_dim last_frame_position_of_dim", lambda f, i: f(T))
probe("linspace_over_dim", lambda f, i: f(T, 1.0, 3.0))
probe("range_over_dim_strided", lambda f, i: f(T, stride=2))
probe("replace_dim", lambda f, i: f(i.x, in_dim=T))
probe("replace_dim_v2", lambda f, i: f(i.x, in_dim=F, out_dim=G))
probe("set_sparse_dim", lambda f, i: f(i.n, F))

# Moving elements
probe("merge_dims", lambda f, i: f(i.x, dims=[T, F]))
probe("split_dims", lambda f, i: f(i.x, axis=F, dims=[PAIR, Dim(2)]))
probe("reshape", lambda f, i: f(i.image, [DEPTH, F], [PAIR, G]))
probe("split", lambda f, i: f(i.x, axis=F, out_dims=[ONE, V]))
probe("expand_dim", lambda f, i: f(i.x, G))
probe("expand_dims", lambda f, i: f(i.x, [G, V]))
probe("squeeze", lambda f, i: f(rf.expand_dim(i.x, ONE), ONE))
probe("window", lambda f, i: f(i.x, spatial_dim=T, window_dim=DEPTH))
probe("concat", lambda f, i: f((i.frames, T), (i.labels, S)))
probe("concat_features", lambda f, i: f(with_features(i.x), with_features(i.y)))
probe("pad", lambda f, i: f(i.x, axes=[T], padding=[(1, 2)], value=1.0))
probe("cum_concat_step", lambda f, i: f(i.v, prev_accum=i.x, axis=T))
probe("slice_update", lambda f, i: f(i.x, i.v, axis=T, start=rf.convert_to_tensor(2)))
probe("stack", lambda f, i: f([i.x, i.y]))
probe("unstack", lambda f, i: f(i.x, axis=F))
probe("slice", lambda f, i: f(i.x, axis=T, start=1))
probe("shift_left shift_right", lambda f, i: f(i.x, axis=T, pad_value=1.0))
probe("reverse_sequence expand_make_non_empty", lambda f, i: f(i.x, axis=T))
probe("sort", lambda f, i: f(i.x, axis=F))
probe("repeat", lambda f, i: f(i.x, in_spatial_dim=T, repeats=i.n))
probe("limit_repeats", lambda f, i: f(i.n, in_spatial_dim=T, max_len_factor=1.5))
probe("make_complex", lambda f, i: rf.abs(f(i.x, i.y)))
probe("complex_as_real", lambda f, i: f(rf.make_complex(i.x, i.y)))
probe("real_as_complex", lambda f, i: rf.abs(f(i.w, pair_dim=PAIR)))

# Indices and masks
probe("gather", lambda f, i: f(i.x, indices=i.n, axis=F))
probe(
    "scatter scatter_mean scatter_argmax scatter_logsumexp scatter_logmeanexp",
    lambda f, i: f(i.x, indices=i.frames, indices_dim=T),
)
probe("scatter_count", lambda f, i: f(indices=i.frames, indices_dim=T))
probe("one_hot", lambda f, i: f(i.frames))
probe("sparse_to_dense", lambda f, i: f(i.frames, label_value=1.0, other_value=-1.0))
probe("smooth_one_hot", lambda f, i: f(i.frames, label_prob=0.9))
probe("label_smoothing label_smoothed_log_prob_gradient", lambda f, i: f(i.p, 0.1, axis=F))
probe("top_k top_k_mask", lambda f, i: f(i.x, axis=F, k=2))
probe("top_p_mask", lambda f, i: f(i.p, axis=F, p=0.6))
probe("search_sorted", lambda f, i: f(rf.range_over_dim(G, dtype="float32"), i.x, axis=G))
probe("masked_select", lambda f, i: f(i.x, mask=i.mask, dims=[T]))
probe("masked_scatter", lambda f, i: f(i.w, mask=i.some, dims=[B], in_dim=PAIR))
probe("pack_padded pack", lambda f, i: unpacked(f(i.x, dims=[B, T])))
probe("unpack", lambda f, i: f(rf.pack(i.x) * 2))
probe("packed_regap", lambda f, i: rf.unpack(f(rf.pack(i.x), 2)))
probe("packed_flat_content", lambda f, i: f(rf.pack(i.x)))


def unpacked(result):
    return rf.unpack(result) if isinstance(result, Tensor) else result


def pad_packed(f, i):
    flat, packed = rf.pack_padded(i.x, dims=[B, T])
    return f(flat, in_dim=packed, dims=[B, T])


def pack_import(f, i):
    flat, packed = rf.pack_padded(i.x, dims=[B, T])
    return rf.unpack(f(flat, batch_dim=B, spatial_dim=T, packed_dim=packed))


def masked_scatter_nested(f, i):
    masks = {"mask": i.some, "mask_cpu": i.some, "dims": [B]}
    chosen, packed, dim_map = rf.nested.masked_select_nested([i.v * 2], **masks)
    return f(chosen, [i.v], in_dim=packed, masked_select_dim_map=dim_map, **masks)


probe("pad_packed", pad_packed)
probe("pack_import", pack_import)
probe("nested.mask_nested", lambda f, i: f([i.x], mask=i.some, mask_value=[i.y]))
probe("nested.where_nested", lambda f, i: f([i.x], [i.y], condition=i.some))
probe("nested.gather_nested", lambda f, i: f([i.w], indices=rf.set_sparse_dim(i.labels, G)))
probe("nested.masked_select_nested", lambda f, i: f([i.v], mask=i.some, dims=[B])[0])
probe("nested.masked_scatter_nested", masked_scatter_nested)

# Reductions and norms
probe("reduce", lambda f, i: f(i.x, mode="sum", axis=[B, T]))
probe(
    "reduce_sum reduce_max reduce_min reduce_mean reduce_logsumexp reduce_logmeanexp "
    "reduce_argmin reduce_argmax moments",
    lambda f, i: f(i.x, axis=T),
)
probe("reduce_any reduce_all", lambda f, i: f(i.mask, axis=T))
probe("reduce_out", lambda f, i: f(with_features(i.x), mode="max", num_pieces=2))
module("RunningMean", lambda f, i: f(i.x), F, alpha=0.5, update_only_in_train=False)
module("LayerNorm RMSNorm", lambda f, i: f(i.x), F)
module("BatchNorm", lambda f, i: f(i.x), F, use_mask=True)
module("GroupNorm", lambda f, i: f(i.x), F, num_groups=2)
module("GroupNormSpatial", lambda f, i: f(i.x, spatial_dim=T), F, num_groups=2)
module("Normalize", lambda f, i: f(i.x, axis=T), param_dims=[F])

# Layers
module("Linear", lambda f, i: f(i.x), F, G)
module("Embedding", lambda f, i: f(i.frames), V, G)
module("Functional", lambda f, i: f(i.x), rf.relu)
module("Sequential", lambda f, i: f(i.x), rf.relu, rf.exp)
probe("sequential", lambda f, i: f(i.x, rf.relu, rf.exp))
probe("PiecewiseLinear", lambda f, i: f(i.x), lambda cls: cls({-1: 0.0, 0: 2.0, 3: 1.0}))
probe("PiecewiseLinearStepwiseScheduler", lambda f, i: f(), lambda cls: cls({-1: 0.0, 3: 1.0}))
probe("WeightDropout WeightNoise", lambda f, i: in_training(f(0.5), i.v))
module("LSTM ZoneoutLSTM", lambda f, i: recurrent(f, i.x), F, G)


def in_training(function, *arguments, **options):
    with rf.get_run_ctx().train_flag_ctx(True):
        return function(*arguments, **options)


def recurrent(layer, x):
    return layer(x, state=layer.default_initial_state(batch_dims=[B]), spatial_dim=T)


# Windows
FILTER = {"in_dim": F, "out_dim": G, "in_spatial_dims": [T], "filter_size": [PAIR]}
probe("conv", lambda f, i: f(i.x, filter=i.w, padding="same", **FILTER))
probe("transposed_conv", lambda f, i: f(i.x, filter=i.w, padding="valid", **FILTER))
module("Conv1d TransposedConv1d", lambda f, i: f(i.x, in_spatial_dim=T), F, G, 2, padding="valid")
for names, key, dims in [
    ("Conv2d TransposedConv2d", "image", [T, DEPTH]),
    ("Conv3d TransposedConv3d", "video", [T, DEPTH, V]),
]:

    def convolve(f, i, key=key, dims=dims):
        return f(getattr(i, key), in_spatial_dims=dims)

    module(names, convolve, F, G, [2] * len(dims), padding="valid")
probe("pool", lambda f, i: f(i.x, mode="avg", pool_size=2, in_spatial_dims=[T]))
probe("pool1d", lambda f, i: f(i.x, mode="avg", pool_size=2, in_spatial_dim=T))
probe("pool2d", lambda f, i: f(i.image, mode="max", pool_size=2, in_spatial_dims=[T, DEPTH]))
probe("pool3d", lambda f, i: f(i.video, mode="max", pool_size=2, in_spatial_dims=[T, DEPTH, V]))
probe("max_pool", lambda f, i: f(i.x, pool_size=2, in_spatial_dims=[T]))
probe("max_pool1d", lambda f, i: f(i.x, pool_size=2, in_spatial_dim=T))
STRIDED = {"filter_size": 2, "padding": "valid"}
probe(
    "make_conv_out_spatial_dims make_transposed_conv_out_spatial_dims",
    lambda f, i: f([T], strides=2, **STRIDED),
)
probe(
    "calc_conv_out_length calc_transposed_conv_out_length",
    lambda f, i: f(T.get_size_tensor(), stride=2, **STRIDED),
)

# Signals
SAMPLES = BATCH.extern_data["wave"].dims[1]
probe(
    "stft", lambda f, i: rf.abs(f(i.wave, in_spatial_dim=SAMPLES, frame_step=4, frame_length=8)[0])
)
probe("audio.mel_filterbank", lambda f, i: f(i.p, in_dim=F, out_dim=PAIR, sampling_rate=8000))
probe(
    "audio.log_mel_filterbank_from_raw",
    lambda f, i: f(i.wave, in_spatial_dim=SAMPLES, out_dim=V, sampling_rate=800),
)
probe("audio.mask", lambda f, i: f(i.x, mask_axis=T, pos=rf.cast(i.some, "int32"), max_amount=2))
probe(
    "audio.random_mask",
    lambda f, i: f(i.x, mask_axis=T, broadcast_axis=F, min_num=1, max_num=2, max_dims=2),
)
probe("audio.specaugment", lambda f, i: in_training(f, i.x, spatial_dim=T, feature_dim=F))

# Attention
HEADS = {"key_dim_total": Dim(8, name="keys"), "value_dim_total": F, "num_heads": 2}
probe("dot_attention", lambda f, i: f(i.v, i.x, i.y, key_dim=F, axis=T))
module(
    "SelfAttention CausalSelfAttention RotaryPosSelfAttention RotaryPosCausalSelfAttention "
    "RelPosSelfAttention RelPosCausalSelfAttention",
    lambda f, i: first(f(i.x, axis=T)).copy_transpose([B, T, G]),
    F,
    G,
    **HEADS,
)
module("CrossAttention", lambda f, i: f(i.v, f.transform_encoder(i.x, axis=T)), F, F, G, **HEADS)
DISTANCES = {"query_spatial_dim": T, "key_value_spatial_dim": T}
module("LearnedRelativePositionalEncoding", lambda f, i: f(**DISTANCES), F)
probe("relative_positional_encoding", lambda f, i: f(feat_dim=F, **DISTANCES))
probe("sinusoidal_positional_encoding", lambda f, i: f(spatial_dim=T, feat_dim=F))
probe("sinusoidal_encoding", lambda f, i: f(i.n, feat_dim=F))


def first(results):
    return results if isinstance(results, Tensor) else results[0]


# Losses
CTC = {"input_spatial_dim": T, "targets_spatial_dim": S, "blank_index": 3}
probe(
    "cross_entropy",
    lambda f, i: [
        f(estimated=i.p, target=target, axis=F, estimated_type=kind)
        for kind in ("logits", "probs", "log-probs")
        for target in (i.p, rf.set_sparse_dim(i.n, F))
    ],
)
probe("ctc_loss ctc_best_path", lambda f, i: f(logits=with_features(i.x), targets=i.labels, **CTC))
probe("ctc_greedy_decode", lambda f, i: f(with_features(i.x), in_spatial_dim=T, blank_index=3))
probe(
    "ctc_durations_from_path ctc_no_label_loop_blank_durations_from_path",
    lambda f, i: f(path=i.frames, path_spatial_dim=T, blank_index=0),
)
probe("edit_distance", lambda f, i: f(i.frames, T, i.labels, S))

# Control flow
probe("cond", lambda f, i: f(rf.reduce_any(i.some, axis=B), lambda: i.x + 1, lambda: i.y))
probe(
    "while_loop",
    lambda f, i: f(
        lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * i.p), (rf.zeros((), dtype="int32"), i.x)
    ),
)
probe(
    "scan",
    lambda f, i: f(
        spatial_dim=T, xs=i.x, initial=i.v, ys=i.v.copy_template(), body=lambda x, s: (x + s, x + s)
    )[0],
)

# Random numbers
probe("random", lambda f, i: f([B, T], distribution="uniform"))
probe("random_uniform random_normal random_truncated_normal", lambda f, i: f([B, T]))
probe("random_choice_with_replacement", lambda f, i: f([G], probs=rf.ones([F]) / 4, axis=F))
probe(
    "random_choice_without_replacement",
    lambda f, i: f(log_probs=rf.log(i.p), axis=F, num_samples_dim=PAIR),
)
probe("dropout", lambda f, i: f(i.x, 0.5, axis=F, on_forward=True))

# Gradients
probe("scaled_gradient", lambda f, i: f(i.x, 0.5))
probe("scaled_gradient_ext", lambda f, i: f(i.x, scale=0.5))
probe("stop_gradient_scope gradient_checkpoint_scope", lambda f, i: within(f, i.x))
probe("set_requires_gradient", lambda f, i: (f(i.v), rf.stop_gradient(i.v)))
probe("gradient", lambda f, i: slope(f, i.v * 2))


def slope(gradient, x):
    rf.set_requires_gradient(x)
    with torch.enable_grad():
        return rf.stop_gradient(gradient(rf.reduce_sum(x * x, axis=x.dims), x))


def within(scope, x):
    with scope():
        return x * 2
