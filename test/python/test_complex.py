"""Complex inputs and results."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

import rf_mlir
from harness import Batch

F = Dim(3, name="feature")


def swapped(z):
    pairs, parts = rf.complex_as_real(z)
    return rf.make_complex(*reversed(rf.unstack(pairs, axis=parts)))


def compiled(target, dtype):
    batch = Batch(2)
    dims = [batch.batch, batch.dynamic("time", [2, 1]), F]
    batch.extern_data.data["z"] = Tensor("z", dims, dtype)
    values = batch.rng.standard_normal((3, 2, 2, 2)) @ [1, 1j]
    return batch.compile(lambda z: [swapped(z), rf.abs(z)], target), values.astype(dtype).T


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arrays_and_tensors(target, dtype):
    run, z = compiled(target, dtype)
    z[1, 1] = 0
    for given in (z, torch.tensor(z.conj()).conj()):
        results = run({"z": given, "z:size1": [2, 1]})
        assert results.keys() == {f"{i}{key}" for i in "01" for key in ("", ":size0", ":size1")}
        assert results["0"].dtype == given.dtype
        np.testing.assert_array_equal(results["0"], z.imag + 1j * z.real)
        np.testing.assert_allclose(results["1"], abs(z), rtol=1e-6)


def test_a_complex_input_must_be_complex():
    run, z = compiled("interpreter", "complex64")
    with pytest.raises(rf_mlir.InputError, match="'z' must be complex, but has the dtype float32"):
        run({"z": z.real, "z:size1": [2, 1]})


def test_jit_takes_and_gives_complex_tensors():
    z = rf.convert_to_tensor(torch.tensor([1 + 2j, 3j, 4]), dims=[F])
    assert rf_mlir.jit(swapped)(z).raw_tensor.tolist() == [2 + 1j, 3, 4j]
