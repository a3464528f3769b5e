"""--rf-canonicalize-dims on the cases that cases/dim_algebra.json recorded from RETURNN."""
# RUN: %python %s %S/../cases/dim_algebra.json %t

import json
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from rf_text import Dim, Function, Tensor
from targets import TARGETS, Arrays, RunError, call, run

CASES = json.loads(Path(sys.argv[1]).read_text())
SCRATCH = Path(sys.argv[2])
KINDS = {"ceildiv_right": "ceildiv"}
# RETURNN merges these constants although that changes the sizes. A trace holds the merged form.
FOLDED = [(["add", ["sub", "T", 3], 1], ["add", "T", -2]), (["add", ["sub", "T", 3], 3], "T")]


def folded(expression):
    return next((after for before, after in FOLDED if before == expression), expression)


class Case:
    """A function in which each occurrence of an operator has its own tag."""

    def __init__(self, shares_generated_names: bool = True) -> None:
        self.function = Function()
        self.shares_generated_names = shares_generated_names
        self.declared: dict[str, Dim] = {}
        self.properties: dict[Dim, dict] = {}
        self.inputs: list[str] = []

    def declare(self, key: str) -> Dim:
        spec = CASES["dims"][key]
        identity = spec["name"] if spec["auto_generated"] and self.shares_generated_names else key
        if identity not in self.declared:
            per = [self.declare(parent) for parent in spec["size_dims"] or []]
            flags = [spec["kind"]] + ["auto"] * spec["auto_generated"]
            dim = self.function.declare(spec["name"], spec["static_size"], per, flags)
            self.declared[identity] = self.function.input_dim(dim, key)
            self.properties[dim] = spec
            if dim.size is None:
                self.inputs.append(f"{key}={spec['sizes']}")
        return self.declared[identity]

    def build(self, expression) -> Dim | int:
        match expression:
            case int():
                return expression
            case str():
                return self.declare(expression)
            case ["neg", operand]:
                return self.build(["mul", -1, operand])
        kind, lhs, rhs = expression[0], self.build(expression[1]), self.build(expression[2])
        operands = [self.properties[side] for side in (lhs, rhs) if isinstance(side, Dim)]
        kinds = {operand["kind"] for operand in operands}
        a, b = (self.properties[x]["name"] if isinstance(x, Dim) else x for x in (lhs, rhs))
        # RETURNN's names, as far as a representative has them.
        names = {"mul": f"{a}*{b}", "sub": f"{a}+-{b}", "sub_left": f"-{b}+{a}"}
        spec = {
            "name": names.get(kind, f"{kind}({a},{b})"),
            "kind": "feature" if "feature" in kinds and "batch" not in kinds else "spatial",
            "auto_generated": all(operand["auto_generated"] for operand in operands),
        }
        flags = [spec["kind"]] + ["auto"] * spec["auto_generated"]
        dim = self.function.derive(KINDS.get(kind, kind), lhs, rhs, spec["name"], flags)
        self.properties[dim] = spec
        return dim

    def write(self, results: list[Tensor]) -> Path:
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(parents=True)
        (SCRATCH / "case.mlir").write_text(self.function.text(results))
        return SCRATCH / "case.mlir"

    def canonicalize(self, results: list[Tensor]) -> str:
        text = call("rf-opt", self.write(results), "--rf-canonicalize-dims")
        (SCRATCH / "canonical.mlir").write_text(text)
        return text

    def run(self) -> Arrays:
        return run(["rf-run", str(SCRATCH / "canonical.mlir")], self.inputs, SCRATCH)


def axes_of(result: Tensor, text: str) -> list[str]:
    return re.search(rf'tensor<\[([^]]*)\], \w+> {{rf.name = "{result.name}"', text)[1].split(", ")


def assert_sizes(actual: np.ndarray, expected) -> None:
    """A provably constant dim is static in RETURNN, so one number may stand for all lengths."""
    assert actual.tolist() == np.broadcast_to(expected, actual.shape).tolist(), (actual, expected)


def check_pair(pair: dict) -> None:
    unsound = pair.get("unsound")
    case = Case(shares_generated_names=unsound != "name_clash")
    sides = [case.build(pair[side] if unsound else folded(pair[side])) for side in ("lhs", "rhs")]
    sizes = [case.function.size(dim) for dim in sides]
    positions = [case.function.iota(dim) for dim in sides]
    if pair["equal"]:
        text = case.canonicalize(sizes + positions)
        is_one_tag = axes_of(positions[0], text) == axes_of(positions[1], text)
        assert is_one_tag == (not unsound)
    else:
        add = f"combine add {positions[0]}, {positions[1]}"
        outer = case.function.op(add, positions, sides, "i32")
        assert len(set(axes_of(outer, case.canonicalize([*sizes, outer])))) == 2

    if unsound == "zero_divisor":
        with pytest.raises(RunError, match="division by zero"):
            case.run()
        return
    results = case.run()
    assert_sizes(results[sizes[0].name], pair.get("lhs_stepwise", pair["lhs_sizes"]))
    assert_sizes(results[sizes[1].name], pair["rhs_sizes"])


def as_traced(expression):
    """RETURNN writes the difference of two dims as `a + (-1*b)`."""
    match folded(expression):
        case ["sub", a, str(b)] if a != b:
            return ["add", a, ["mul", -1, b]]
        case other:
            return other


def check_single(single: dict) -> None:
    case = Case()
    dim = case.build(as_traced(single["expr"]))
    size = case.function.size(dim)
    text = case.canonicalize([size])
    assert_sizes(case.run()[size.name], single["sizes"])

    tag = re.search(r"rf.dim_size .* !rf.dim<(#\w+)>", text)[1]
    origin = re.search(rf"from (#\w+) .* -> !rf.dim<{tag}>", text)
    name = origin and re.search(rf'^{origin[1]} = #rf.dim<"([^"]*)"', text, re.M)[1]
    assert name == single["representative"], name

    if single.get("negative"):
        with pytest.raises((AssertionError, RunError), match=r"outside \[0, 2\^31\)"):
            case.canonicalize([case.function.iota(dim)])
            case.run()


def check_all_singles_on_each_target() -> None:
    """As they are written, so with the sizes of doing each step in turn."""
    case = Case()
    sizes = [case.function.size(case.build(single["expr"])) for single in CASES["singles"]]
    program = case.write(sizes)
    for prepare in TARGETS.values():
        results = run(prepare(program, "main", SCRATCH), case.inputs, SCRATCH)
        for size, single in zip(sizes, CASES["singles"], strict=True):
            assert_sizes(results[size.name], single.get("stepwise", single["sizes"]))


def check_each(check: Callable[[dict], None], cases: list[dict]) -> None:
    for case in cases:
        try:
            check(case)
        except Exception as error:
            error.add_note(f"in the case {case['text']}")
            raise


if __name__ == "__main__":
    check_each(check_pair, CASES["pairs"])
    check_each(check_single, CASES["singles"])
    check_all_singles_on_each_target()
