"""Each op, kind and mode of the dialect has a case of finite differences, or a reason for none."""
# RUN: %python %s %source_dir/dialect

import importlib
import re
import sys
from pathlib import Path

TESTS = ["elementwise", "reductions", "indexing", "shapes", "windows", "products"]
WITHOUT_FLOAT_OPERAND = (
    "constant iota static_dim derive_dim bind_dim dim_size dim_extent num_elements masked_fraction "
    "bucketize edit_distance hash"
)
WITHOUT_FLOAT_RESULT = (
    "compare equal not_equal less less_equal greater greater_equal logical_and logical_or "
    "logical_not is_finite is_infinite is_neg_infinite argmax argmin any all search_sorted "
    "ctc_best_path assert"
)
# These change gradients on purpose, come after the differentiation, or are loops.
TESTED_ELSEWHERE = (
    "stop_gradient scaled_gradient gradient pause kernel keep while if yield append lstm ctc_loss"
)
# Where the cases of each enum are written.
ENUMS = {
    "ElementwiseKind": r"rf\.(?:combine |activation )?{}\b",
    "ReduceMode": r"rf\.reduce {} ",
    "GatherBounds": r"rf\.gather .*\] {} :",
    "PadMode": r"rf\.pad {} ",
    "PoolMode": r"rf\.pool {} ",
    "Distribution": r"rf\.random {}\(",
}
OF_DIMS = {"DimKind", "DeriveKind"}


def main(dialect: Path) -> None:
    definitions = "".join(file.read_text() for file in dialect.glob("*.td"))
    programs = [importlib.import_module(name).p for name in TESTS]
    cases = "\n".join(
        line
        for p in programs
        for line in p.lines
        if re.match(r"%\w+", line)[0] in map(str, p.results)
    )
    excused = f"{WITHOUT_FLOAT_OPERAND} {WITHOUT_FLOAT_RESULT} {TESTED_ELSEWHERE}".split()
    ops = re.findall(r'^def RF_\w+Op\s+: RF_\w+<"(\w+)"', definitions, re.M)
    assert len(ops) == len(re.findall(r"^def RF_\w+Op\b", definitions, re.M))
    wanted = [(op, r"rf\.{} ") for op in ops if op not in excused]
    for enum, body in re.findall(r'RF_Enum<"(\w+)"(.*?)\]>;', definitions, re.S):
        if enum not in OF_DIMS:
            names = re.findall(r'RF_Case<"\w+", "(\w+)">', body)
            names = [name for name in names if name not in excused or enum == "PadMode"]
            wanted += [(name, ENUMS[enum]) for name in names]
            if enum == "ReduceMode":
                wanted += [(name, r"rf\.scatter {} ") for name in names if name != "maxnum"]
    missing = [pattern.format(name) for name, pattern in wanted]
    missing = [pattern for pattern in missing if not re.search(pattern, cases)]
    sys.exit("\n".join(f"no case matches {pattern}" for pattern in missing) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
