"""Faults planted in a right kernel show on the emulator."""
# RUN: %python %s %t

import re
import sys
from pathlib import Path

import numpy as np

from targets import RunError, call, mismatch, run

PROGRAM = """
#N = #rf.dim<"n", 4096>
!X = !rf.tensor<[#N], f32>
func.func @main(%x: !X) -> !X {
  %0 = rf.softmax %x over [#N] : !X
  return %0 : !X
}
"""
X = np.random.default_rng(0).standard_normal(4096, np.float32)


def faults(text, scratch):
    """What goes wrong in each order of threads."""
    (scratch / "planted.mlir").write_text(text)
    executable = scratch / "planted"
    call("rf-translate", scratch / "planted.mlir", "--target=cuda-emulator", "-o", executable)
    for order in ["forward", "reversed"]:
        command = ["env", f"RF_EMULATOR_ORDER={order}", str(executable)]
        try:
            output = run(command, [scratch / "x.npy"], scratch)["output"]
            yield mismatch(output, np.exp(X) / np.exp(X).sum(), 1e-5) or ""
        except RunError as error:
            yield str(error)


def main(scratch):
    scratch.mkdir(exist_ok=True)
    np.save(scratch / "x.npy", X)
    (scratch / "main.mlir").write_text(PROGRAM)
    right = call(
        "rf-opt", scratch / "main.mlir", "--rf-to-linalg=for-gpu", "--rf-cuda-map-to-threads"
    )
    assert not any(faults(right, scratch))

    no_barriers = right.replace("gpu.barrier", "")
    assert all("instead of" in fault for fault in faults(no_barriers, scratch))

    short_output = right.replace(r"\22size\22:4096", r"\22size\22:4092")
    np.save(scratch / "x.npy", X[:4092])
    assert all("outside the device's" in fault for fault in faults(short_output, scratch))
    np.save(scratch / "x.npy", X)

    host_memory = re.sub(
        r"call @rf_input\(\S+\) : \(index\) -> memref<\?xi8>",
        "memref.cast %host : memref<16384xi8> to memref<?xi8>",
        right,
    )
    host_memory = re.sub(
        r"(func.func @main\(.*\n)", r"\1%host = memref.alloca() : memref<16384xi8>\n", host_memory
    )
    assert all("outside the device's" in fault for fault in faults(host_memory, scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
