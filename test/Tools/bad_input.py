"""A wrong shape, length or index gives a message that names the input, and changes no file."""
# RUN: %pytest %s

from pathlib import Path

import numpy as np
import pytest

FAULTS = {
    "missing_input": ("classes", None, "input 'classes' is missing; it should be int32["),
    "missing_lengths": ("data:size1", None, "input 'data:size1' is missing; it gives the lengths"),
    "wrong_rank": (
        "data",
        np.zeros((2, 3)),
        """'data' has the shape [2, 3], but should be float32["batch", "time", "feature"(2)]""",
    ),
    "wrong_static_size": (
        "data",
        np.zeros((2, 3, 5)),
        """input 'data' has the shape [2, 3, 5], but axis 2 is "feature", whose size is 2""",
    ),
    "other_batch_size": (
        "classes",
        np.zeros((1, 3), int),
        """input 'classes' has the shape [1, 3], but axis 0 is "batch", whose size is 2""",
    ),
    "wrong_scalar_size": ("data:size0", 3, """but axis 0 is "batch", whose size is 3"""),
    "too_few_lengths": ("data:size1", [3], "input 'data:size1' has the shape [1], but axis 0"),
    "length_beyond_the_input": (
        "data:size1",
        [4, 1],
        """input 'data' has the shape [2, 3, 2], but axis 1 is "time", whose largest length is 4""",
    ),
    "negative_length": (
        "data:size1",
        [3, -1],
        """'data:size1' gives "time" the length -1 at [1]""",
    ),
    "huge_length": ("data:size1", [2**32 + 1, 1], """gives "time" the length 4294967297 at [0]"""),
    "float_lengths": ("data:size1", [3.0, 1.0], "'data:size1' holds float64, but lengths are int"),
    "lengths_that_differ": ("classes:size1", [3, 2], "'data:size1' and 'classes:size1' differ"),
    "float_indices": ("classes", np.zeros((2, 3)), "input 'classes' holds float64, but should be"),
    "index_too_high": (
        "classes",
        [[0, 2, 0], [0, 0, 0]],
        """pool.mlir:12: index 2 from input 'classes' is out of range for ["class"]""",
    ),
    "negative_index": ("classes", [[0, 0, 0], [-1, 0, 0]], "index -1 from input 'classes'"),
    "index_that_would_wrap": (
        "classes",
        [[0, 2**32, 0], [0, 0, 0]],
        "input 'classes' holds 4294967296 at [0, 1], which does not fit into int32",
    ),
}


def assert_fails_and_changes_nothing(tool, *arguments: str) -> str:
    Path("out.npz").write_text("earlier results")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = tool.fails(*arguments, "-o", "out.npz", "-o", "new.npy")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    return message


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_input(pool, inputs, fault):
    key, value, message = FAULTS[fault]
    np.savez("in.npz", **{k: v for k, v in (inputs | {key: value}).items() if v is not None})
    assert message in assert_fails_and_changes_nothing(pool, "in.npz")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data:size1=[3,1]"], "input 'data:size1' is given twice"),
        (["date=[1]"], "with one of the keys data, data:size0, data:size1, data:size2, classes"),
        (["data=[[1],[1,2]]"], "input 'data': the lists differ in length; pad them"),
        (["data=[1,x]"], "input 'data': expected a number, a list or a .npy file, but got 'x'"),
        (["data=[1"], "input 'data': expected ',' or ']'"),
        (["--verbose"], "unknown option --verbose; see --help"),
        (["--threads=0"], "--threads needs a positive integer, not '0'"),
        (["-o", "sums=out.txt"], "-o sums=out.txt: a single result goes to a .npy file"),
        (["-o", "first.npz", "-o", "absent/x.npz"], "cannot write absent/x.npz: No such file"),
        (["-o", "./out.npz"], "cannot write out.npz twice"),
    ],
)
def test_wrong_argument(pool, inputs, arguments, message):
    np.savez("in.npz", **inputs)
    assert message in assert_fails_and_changes_nothing(pool, "in.npz", *arguments)


def test_help_lists_the_inputs_and_outputs(pool):
    assert pool.succeeds("--help").splitlines()[-7:] == [
        "The program's inputs:",
        '  data: float32["batch", "time", "feature"(2)]',
        '  data:size1: int32["batch"], the lengths of "time"',
        '  classes: int32["batch", "time"]',
        "Its outputs:",
        '  sums: float32["batch", "class"(2), "feature"(2)]',
        '  sums:size0: int32[], the size of "batch"',
    ]
