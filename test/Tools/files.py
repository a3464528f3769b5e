"""The tools read what NumPy and safetensors save, and write what those load."""
# RUN: %pytest %s

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

SUMS = [[[3, 4], [6, 8]], [[7, 8], [0, 0]]]
PRINTED = f"sums = {SUMS}\nsums:size0 = 2\n"


def widened(array: np.ndarray) -> np.ndarray:
    if array.ndim == 1:
        return array
    return np.concatenate([array, np.full_like(array, 77)], axis=1)


def as_type(kind: str, dtype: type):
    return lambda array: array.astype(dtype) if array.dtype.kind == kind else array


VARIANTS = {
    "plain": lambda array: array,
    "fortran_order": np.asfortranarray,
    "big_endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "big_endian_fortran_float64": lambda array: np.asfortranarray(as_type("f", ">f8")(array)),
    "float64": as_type("f", np.float64),
    "float16": as_type("f", np.float16),
    "int64": as_type("i", np.int64),
    "uint8": as_type("i", np.uint8),
    "uint64": as_type("i", np.uint64),
    "wider_padding": widened,
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reads_npz(pool, inputs, save, variant):
    save("in.npz", **{key: VARIANTS[variant](array) for key, array in inputs.items()})
    assert pool.succeeds("in.npz") == PRINTED


@pytest.mark.parametrize("variant", ["plain", "float64", "float16", "int64", "wider_padding"])
def test_reads_safetensors(pool, inputs, variant):
    arrays = {key: VARIANTS[variant](array) for key, array in inputs.items()}
    safetensors.numpy.save_file(arrays, "in.safetensors", metadata={"format": "np"})
    assert pool.succeeds("in.safetensors") == PRINTED


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_reads_npy(pool, inputs, version):
    for number, array in enumerate(inputs.values()):
        with Path(f"{number}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version)
    assert pool.succeeds("data=0.npy", "classes=1.npy", "data:size1=2.npy") == PRINTED


def test_mixes_files_and_lists(pool, inputs):
    np.savez("a file ü.npz", data=inputs["data"])
    safetensors.numpy.save_file({"classes": inputs["classes"]}, "lr=1.safetensors")
    assert pool.succeeds("a file ü.npz", "lr=1.safetensors", "classes:size1=[3, 1]") == PRINTED


def test_skips_arrays_that_the_program_does_not_take(pool, inputs):
    np.savez("in.npz", **inputs, seq_tag=np.array(["a", "b"]), extra=np.array([{}], object))
    assert pool.succeeds("in.npz") == PRINTED


def test_takes_an_empty_batch(pool, inputs):
    np.savez("in.npz", **{key: array[:0] for key, array in inputs.items()})
    pool.succeeds("in.npz", "-o", "out.npz")
    assert np.load("out.npz")["sums"].shape == (0, 2, 2)


@pytest.mark.parametrize(
    ("name", "load"), [("out.npz", np.load), ("out.safetensors", safetensors.numpy.load_file)]
)
def test_writes_archives(pool, inputs, name, load):
    np.savez("in.npz", **inputs)
    assert pool.succeeds("in.npz", "-o", name) == ""
    results = {key: (array.dtype, array.tolist()) for key, array in load(name).items()}
    assert results == {"sums": (np.float32, SUMS), "sums:size0": (np.int32, 2)}


def test_writes_npy(pool, inputs):
    np.savez("in.npz", **inputs)
    pool.succeeds("in.npz", "-o", "sums.npy", "-o", "sums:size0=batch.npy")
    assert np.load("sums.npy").tolist() == SUMS
    assert np.load("batch.npy").tolist() == 2


def test_may_replace_its_input(pool, inputs):
    safetensors.numpy.save_file(inputs, "both.safetensors")
    pool.succeeds("both.safetensors", "-o", "both.safetensors")
    assert safetensors.numpy.load_file("both.safetensors")["sums"].tolist() == SUMS


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("in.npz", "in.npz: not a .npz file, or truncated"),
        ("in.safetensors", "the array lies outside the file; is it truncated?"),
        ("data=in.npy", "takes 48 bytes, but there are 18; is the file truncated?"),
    ],
)
def test_refuses_a_truncated_file(pool, inputs, argument, cause):
    np.savez("in.npz", **inputs)
    np.save("in.npy", inputs["data"])
    safetensors.numpy.save_file(inputs, "in.safetensors")
    path = Path(argument.removeprefix("data="))
    path.write_bytes(path.read_bytes()[:-30])
    message = pool.fails(argument)
    assert message.startswith(f"{path}: ")
    assert message.endswith(cause)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.array([[1], [1, 2]], object), "holds Python objects; pad its sequences"),
        (np.zeros(2, np.complex64), "unsupported dtype '<c8'"),
        (np.array(["a"]), "unsupported dtype '<U1'"),
        (np.zeros(2, [("x", "f4")]), "structured dtype"),
    ],
)
def test_refuses_an_array_of_other_things_than_real_numbers(pool, data, cause):
    np.savez("in.npz", data=data)
    message = pool.fails("in.npz")
    assert message.startswith("in.npz: 'data': ")
    assert cause in message


def test_names_a_missing_empty_or_mislabelled_file(pool, inputs):
    Path("empty.npz").touch()
    np.savez("archive.npz", **inputs)
    Path("archive.npz").rename("archive.npy")
    assert pool.fails("absent.npz") == "absent.npz: No such file or directory"
    assert pool.fails("empty.npz") == "empty.npz: the file is empty"
    assert pool.fails("data=archive.npy") == "archive.npy: not a .npy file"
