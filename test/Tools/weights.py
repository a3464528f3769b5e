"""Weights come from a .safetensors file beside the program, or from --weights."""
# RUN: %pytest %s

import numpy as np
import pytest
from safetensors.numpy import save_file

INPUTS = ["data=[[[1,2]]]", "data:size1=[1]"]


@pytest.fixture
def weights_beside(scale):
    save_file({"layer.scale": np.array([10, 100], np.float32)}, scale.weights)
    yield
    scale.weights.unlink()


def test_found_beside_the_program(scale, weights_beside):
    assert scale.succeeds(*INPUTS).startswith("output = [[[10, 200]]]\n")


def test_option_comes_first(scale, weights_beside):
    save_file({"layer.scale": np.array([3, 4], np.float32)}, "w.safetensors")
    assert scale.succeeds(*INPUTS, "--weights", "w.safetensors").startswith("output = [[[3, 8]]]")


def test_converted_and_picked_from_a_larger_checkpoint(scale):
    save_file({"layer.scale": np.array([3, 4], np.float16), "step": np.array(7)}, "w.safetensors")
    assert scale.succeeds(*INPUTS, "--weights=w.safetensors").startswith("output = [[[3, 8]]]")


def test_missing_file(scale):
    expected = f"cannot read the weights: {scale.weights}: No such file or directory"
    assert scale.fails(*INPUTS) == expected


def test_missing_weight(scale):
    save_file({"scale": np.ones(2)}, "w.safetensors")
    expected = "w.safetensors: the weight 'layer.scale' is missing"
    assert scale.fails(*INPUTS, "--weights=w.safetensors") == expected


def test_wrong_shape(scale):
    save_file({"layer.scale": np.ones((2, 1))}, "w.safetensors")
    expected = (
        """the weight 'layer.scale' has the shape [2, 1], but should be float32["feature"(2)]"""
    )
    assert scale.fails(*INPUTS, "--weights=w.safetensors") == f"w.safetensors: {expected}"
