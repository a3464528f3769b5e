"""Calls with CUDA tensors, which a stand-in for PyTorch keeps in the emulator's memory.

The binding looks PyTorch up once, so the calls run in a process of their own, with this file as
its script.
"""

import copy
import ctypes
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import rf_mlir
from rf_mlir import _core

POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t
upload = ctypes.CFUNCTYPE(POINTER, POINTER, SIZE)(_core.EMULATOR_UPLOAD)
download = ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, SIZE)(_core.EMULATOR_DOWNLOAD)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, POINTER, ctypes.c_char_p, POINTER)(
    ("PyCapsule_New", ctypes.pythonapi)
)
DLPACK_CUDA, DLPACK_CODES = 2, {"i": 0, "f": 2}
SQUARE = """
!X = !rf.tensor<[#rf.dim<"feature", 3>], f32>
func.func @main(%x: !X {rf.name = "x"}) -> (!X {rf.name = "y"}) {
  %y = rf.combine mul %x, %x : !X, !X -> !X
  return %y : !X
}
"""


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", POINTER),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER),
        ("strides", POINTER),
        ("byte_offset", ctypes.c_uint64),
    )


class DeviceTensor:
    """`skip` elements lie before the data, so that it need not be aligned for vectors."""

    def __init__(self, values, skip=0):
        self.shape, self.dtype = np.int64(values.shape), values.dtype
        stored = np.concatenate([np.zeros(skip, self.dtype), values.ravel()])
        self.data = upload(stored.ctypes.data, stored.nbytes) + skip * values.itemsize
        dtype = DLPACK_CODES[self.dtype.kind], 8 * values.itemsize, 1, 0
        self.dlpack = DLTensor(
            self.data, (DLPACK_CUDA, 0), values.ndim, dtype, self.shape.ctypes.data
        )

    def numpy(self):
        values = np.empty(self.shape, self.dtype)
        assert download(values.ctypes.data, self.data, values.nbytes) == 0
        return values

    def is_neg(self):
        return False

    def detach(self):
        return copy.copy(self)

    def get_device(self):
        return 0


def stand_in_for_torch():
    streams = []

    def current_stream(ordinal):
        streams.append(ordinal)
        return types.SimpleNamespace(cuda_stream=7)

    sys.modules["torch"] = types.SimpleNamespace(
        Tensor=DeviceTensor,
        float32=np.float32,
        device=lambda kind, ordinal: (kind, ordinal),
        empty=lambda shape, dtype, device: DeviceTensor(np.full(shape, np.nan, dtype)),
        cuda=types.SimpleNamespace(current_stream=current_stream),
        _C=types.SimpleNamespace(
            _to_dlpack=lambda tensor: new_capsule(
                ctypes.addressof(tensor.dlpack), b"dltensor", None
            ),
            _from_dlpack=lambda capsule: "a size",
        ),
    )
    return streams


def main():
    time, feature = Dim(Tensor("time", [batch_dim], "int32"), name="time"), Dim(8, name="feature")
    extern_data = TensorDict(
        [
            Tensor("data", [batch_dim, time, feature], "float32"),
            Tensor("frame", [batch_dim], "int32"),
        ]
    )

    def forward_step(*, model, extern_data):
        picked = rf.gather(extern_data["data"], indices=extern_data["frame"], axis=time)
        rf.get_run_ctx().mark_as_output(picked * 2, "picked", dims=[batch_dim, feature])

    run = rf_mlir.compile(forward_step, extern_data=extern_data, target="cuda-emulator")
    on_cpu = rf_mlir.compile(forward_step, extern_data=extern_data)
    streams = stand_in_for_torch()
    data = np.arange(48, dtype=np.float32).reshape(2, 3, 8)
    lengths, frames = np.int32([3, 2]), np.int32([2, 0])
    inputs = {"data": DeviceTensor(data), "data:size1": lengths, "frame": DeviceTensor(frames)}

    first = run(inputs)["picked"]
    assert streams == [0]
    for change in [
        {"data": DeviceTensor(data, skip=1)},
        {"data": DeviceTensor(data.astype(np.float64))},
        {"data:size1": DeviceTensor(lengths)},
        {"frame": frames},
    ]:
        assert np.array_equal(run(inputs | change)["picked"].numpy(), 2 * data[[0, 1], frames])

    with pytest.raises(rf_mlir.InputError, match="index 3 from input 'frame' is out of range"):
        run(inputs | {"frame": DeviceTensor(np.int32([3, 0]))})
    with pytest.raises(rf_mlir.InputError, match=r"'data' is on a GPU, but .* for the CPU"):
        on_cpu(inputs)
    run(inputs | {"data": DeviceTensor(-data)})
    assert np.array_equal(first.numpy(), 2 * data[[0, 1], frames])

    # An updated weight passes between calls on the device and calls on the host.
    program = (Path(__file__).parents[1] / "Tools/Inputs/tally.mlir").read_text()
    weights = dict.fromkeys(["table", "left", "right"], np.float32([1, 2, 4])) | {"total": 0.0}
    tally = _core.Source(program, weights).compile(_core.Target.CUDA_EMULATOR, 1)
    on_device = {"index": DeviceTensor(np.array(2, np.int32))}
    assert [tally(on_device)["total"].numpy() for _ in range(3)] == [4, 8, 12]
    assert tally({"index": np.int32(0)})["total"] == 13
    assert tally(on_device)["total"].numpy() == 17

    # Two runs wait at their pauses, and take answers from the device and from the host.
    source = _core.Source(SQUARE, {}).with_backward_pass([0], ["x"])
    square = _core.PositionalFunction(
        source.compile(_core.Target.CUDA_EMULATOR, 1), ["x"], ["y", "x:gradient"]
    )
    x = np.float32([1, 2, 3])
    ([y], first), (_, second) = square.start([DeviceTensor(x)]), square.start([DeviceTensor(-x)])
    assert np.array_equal(y.numpy(), x * x)
    assert np.array_equal(second.resume([x])[0].numpy(), -2 * x * x)
    assert np.array_equal(first.resume([DeviceTensor(x + 1)])[0].numpy(), 2 * x * (x + 1))


def test_tensors_stay_on_the_device():
    subprocess.run([sys.executable, __file__], check=True)


if __name__ == "__main__":
    main()
