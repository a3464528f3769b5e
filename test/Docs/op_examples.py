"""Every example in the description of an op runs, with the same results on every target."""
# RUN: %python %s %source_dir/dialect

import re
import sys
import tempfile
from pathlib import Path

from targets import TARGETS, call, mismatch, run

# What the examples may use without declaring it.
PRELUDE = """
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"per head", 2>
#G = #rf.dim<"gates", 8>
#K = #rf.dim<"taps", 3>
#N = #rf.dim<"count", per [#B]>
#M = #rf.dim<"members", per [#B, #V]>
#T4 = #rf.dim<"time/4", per [#B], auto>
#None = #rf.dim<"none", 0>
#Before = #rf.dim<"before">
#After = #rf.dim<"after">
#Steps = #rf.dim<"steps">
"""
ARGUMENTS = {
    "%x: !rf.tensor<[#B, #T, #F], f32>": "[[[1,2,3,4],[5,6,7,9]],[[0,1,0,2],[nan,nan,nan,nan]]]",
    "%b: !rf.dim<#B>": "2",
    "%t: !rf.dim<#T>": "[2,1]",
    "%counts: !rf.tensor<[#B], i32>": "[1,3]",
    "%labels: !rf.tensor<[#B, #T], i32, sparse #V>": "[[2,0],[1,-1]]",
    "%mask: !rf.tensor<[#B, #T], i1>": "[[false,true],[true,true]]",
    "%ok: !rf.tensor<[], i1>": "true",
    "%filter: !rf.tensor<[#V, #F, #K], f32>": str(
        [[[1, v, f] for f in range(4)] for v in range(3)]
    ),
}
QUARTER = "%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>\n"
EXAMPLE = re.compile(r"```mlir\n(.*?)```", re.S)
FIRST_RESULT = re.compile(r"^\s*(%\w+).* = (?:.*->|[^:]*:) (\S+<[^>]*>|\w+)", re.M)


def as_program(example: str) -> str:
    """Returns the first result of each of the example's ops, or the extent of a dim."""
    results = {}
    statements = re.sub(r"{.*}", "", example, flags=re.S)
    for name, type_ in FIRST_RESULT.findall(statements):
        if type_.startswith("!rf.dim"):
            example += f"{name}_extent = rf.dim_extent {name} : {type_} -> !rf.tensor<[], i32>\n"
            results[f"{name}_extent"] = "!rf.tensor<[], i32>"
        else:
            results[name] = type_ if "<" in type_ else f"!rf.tensor<[], {type_}>"
    assert len(results) == statements.count(" = "), example
    results = results or {"%ok": "!rf.tensor<[], i1>"}
    types = ", ".join(results.values())
    if "(%t4)" in example:
        example = QUARTER + example
    header = f"func.func @main({', '.join(ARGUMENTS)}) -> ({types})"
    return f"{PRELUDE}{header} {{\n{example}return {', '.join(results)} : {types}\n}}\n"


def check(example: str, scratch: Path) -> None:
    program = scratch / "example.mlir"
    program.write_text(as_program(example))
    inputs = [f"arg{i}={value}" for i, value in enumerate(ARGUMENTS.values())]
    expected, *others = (
        run(prepare(program, "main", scratch), inputs, scratch) for prepare in TARGETS.values()
    )
    for results in others:
        for key, values in expected.items():
            assert not (fault := mismatch(results[key], values, 1e-5, 1e-6)), f"{example}{fault}"


def check_attributes_and_types(examples: list[str], scratch: Path) -> None:
    declarations, types = examples
    types = ", ".join(line.strip() for line in types.strip().splitlines())
    program = scratch / "types.mlir"
    program.write_text(f'{declarations}#V = #rf.dim<"class", 3>\nfunc.func private @f({types})')
    assert "sparse #class" in call("rf-opt", program)


def main(dialect: Path) -> None:
    examples = [e for file in dialect.glob("*Ops.td") for e in EXAMPLE.findall(file.read_text())]
    assert examples
    for example in examples:
        with tempfile.TemporaryDirectory() as folder:
            check(example, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        check_attributes_and_types(EXAMPLE.findall((dialect / "Base.td").read_text()), Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
