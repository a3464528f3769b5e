"""The kernels for AVX-512 BF16 and VNNI run on any processor, with models of the instructions.

The models follow the pseudocode of VDPBF16PS and VPDPBUSD in Intel's manual.
"""
# RUN: rm -rf %t && mkdir %t && %python %s %t

import re
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from targets import call, compiled, run

PROGRAM = """
#T = #rf.dim<"T">
#F = #rf.dim<"F", 75>
#G = #rf.dim<"G", 83>
!X = !rf.tensor<[#T, #F], {left}>
!W = !rf.tensor<[#F, #G], {right}>
!Y = !rf.tensor<[#T, #G], {total}>
func.func @main(%x: !X {{rf.name = "x"}}, %w: !W {{rf.name = "w", rf.weight}}, %t: !rf.dim<#T>)
    -> (!Y {{rf.name = "y"}}) {{
  %y = rf.matmul %x, %w over [#F] : !X, !W -> !Y
  return %y : !Y
}}
"""


def model(name, lanes, parts, element, total, extensions, kind):
    """Lane i adds the products of the elements from `parts * i` on."""
    sums, wide = f"vector<{lanes}x{total}>", f"vector<{parts * lanes}x{total}>"
    operand = f"vector<{parts * lanes}x{element}>"
    lines = [f"func.func private @{name}(%s0: {sums}, %a: {operand}, %b: {operand}) -> {sums} {{"]
    for side, extension in zip("ab", extensions, strict=True):
        lines.append(f"%wide_{side} = arith.{extension} %{side} : {operand} to {wide}")
    lines.append(f"%terms = arith.mul{kind} %wide_a, %wide_b : {wide}")
    for i in range(parts):
        picks = list(range(i, parts * lanes, parts))
        lines.append(f"%t{i} = vector.shuffle %terms, %terms {picks} : {wide}, {wide}")
        lines.append(f"%s{i + 1} = arith.add{kind} %s{i}, %t{i} : {sums}")
    return "\n".join([*lines, f"return %s{parts} : {sums}", "}"])


def with_model(program, bits, intrinsic, *instruction):
    options = f"--rf-cpu-tile-products=vector-bits={bits} has-bf16 has-vnni"
    text = call("rf-opt", program, "--rf-to-linalg", options)
    text, count = re.subn(
        f'llvm.call_intrinsic "llvm.x86.{intrinsic}.{bits}"', "func.call @dot", text
    )
    assert count > 0
    return text.rstrip().removesuffix("}") + model("dot", bits // 32, *instruction) + "}"


def check(text, x, w, folder):
    (folder / "lowered.mlir").write_text(text)
    np.savez(folder / "in.npz", x=x)
    save_file({"w": w}, folder / "executable.safetensors")
    command = compiled()(folder / "lowered.mlir", "main", folder)
    results = run(command, [folder / "in.npz"], folder)
    np.testing.assert_array_equal(results["y"], x @ w)


def main(folder):
    rng, program = np.random.default_rng(0), folder / "program.mlir"
    x, w = rng.integers(0, 256, (23, 75)), rng.integers(-128, 128, (75, 83))
    bf16 = "avx512bf16.dpbf16ps", 2, "bf16", "f32", ("extf", "extf"), "f"
    vnni = "avx512.vpdpbusd", 4, "i8", "i32", ("extui", "extsi"), "i"
    for left, right, total, widths, instruction in [
        ("bf16", "bf16", "f32", [512], bf16),
        ("ui8", "i8", "i32", [512, 256], vnni),
    ]:
        program.write_text(PROGRAM.format(left=left, right=right, total=total))
        for bits in widths:
            check(with_model(program, bits, *instruction), x, w, folder)
        # The body of the linalg op means the same.
        check(
            call("rf-opt", program, "--rf-to-linalg").replace("attrs =  {dot} ", ""), x, w, folder
        )


main(Path(sys.argv[1]))
