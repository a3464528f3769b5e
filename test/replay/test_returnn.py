"""RETURNN's own tests of its frontend, with each `run_model` also on every target.

They change RETURNN's global state, so they need a process of their own.
"""

import pytest

import returnn_suite
from replay import Reason, Replay

TESTS = returnn_suite.find_tests()
# All others must agree with PyTorch.
EXCEPTIONS = {
    Reason.RANDOM: [
        "test_rf_array.test_pad_packed_batched",
        "test_rf_base.test_dropout",
        "test_rf_base.test_random_choice_with_replacement",
        "test_rf_base.test_random_uniform_default_range",
        "test_rf_base.test_random_uniform_int",
        "test_rf_base.test_random_uniform_sparse_dim",
        "test_rf_signal.test_audio_specaugment",
        "test_rf_signal.test_audio_specaugment_num_masks_per_seq",
    ],
    Reason.RAW_TENSOR: [
        "test_rf_array.test_mask_nested_dim_value_is_true_size",
        "test_rf_array.test_masked_select_out_dim_value_is_true_count",
        "test_rf_attention.test_causal_self_att_after_concat_state",
        "test_rf_attention.test_rel_pos_self_attention",
        "test_rf_signal.test_stft_after_padding",
    ],
    Reason.PADDING: [
        "test_rf_array.test_copy_masked",  # RETURNN's average pooling counts the padding.
        "test_rf_array.test_masked_select",  # RETURNN selects where the mask's padding is true.
    ],
}


@pytest.fixture(scope="session")
def rf_utils():
    return returnn_suite.load_utilities()


@pytest.mark.parametrize("name", TESTS)
def test_replay(name, rf_utils, monkeypatch, tmp_path):
    monkeypatch.setenv("RF_MLIR_CACHE", str(tmp_path))
    replay = Replay(rf_utils)
    returnn_suite.run(name, replay)
    if replay.faults:
        raise replay.faults[0]
    assert replay.calls > 0
    assert replay.reasons == {reason for reason, names in EXCEPTIONS.items() if name in names}


def test_the_exceptions_exist():
    assert {name for names in EXCEPTIONS.values() for name in names} <= set(TESTS)
