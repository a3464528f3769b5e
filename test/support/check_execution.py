"""Runs the functions of a .mlir file on every target and checks their results.

The comments before a function are its cases. They call arguments and results by their SSA names.

    // LET ragged: %x=[[1,2],[3,nan]] %t=[2,1]     names some inputs for the rest of the file
    // GIVEN: $ragged %y=0.5                       starts a case
    // GIVES: %sum = [3, 3]                        one for each result
    // GIVES: %copy:size1 = [2, 1]                 optional
    // FAILS: index 5 .*is out of range            or else a regular expression for the error

Floats may be off by a relative 1e-5, float64 by 1e-12. Names after the file select some targets.
"""

import json
import re
import string
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from targets import TARGETS, RunError, mismatch, run

FUNCTION = re.compile(r"func\.func @(\w+)\((.*?)\)\s*->.*?\breturn ([^:]*):.*?^}", re.S | re.M)
DIRECTIVE = re.compile(r"^// (LET (\w+)|GIVEN|GIVES|FAILS):(.*(?:\n//   .*)*)", re.M)


@dataclass
class Case:
    inputs: list[str]
    results: dict[str, np.ndarray] = field(default_factory=dict)
    error: str | None = None


def parse_array(text: str) -> np.ndarray:
    return np.array(json.loads(text.replace("nan", "NaN").replace("inf", "Infinity")))


def parse_functions(text: str) -> Iterator[tuple[str, list[Case]]]:
    """Gives the name of each function with its cases, in which names have become keys."""
    named_inputs: dict[str, str] = {}
    start = 0
    for function in FUNCTION.finditer(text):
        name, arguments, returned = function[1], *(re.findall(r"%\w+", function[i]) for i in (2, 3))
        cases: list[Case] = []
        for directive, variable, lines in DIRECTIVE.findall(text, start, function.start()):
            body = string.Template(lines.replace("\n//", "")).safe_substitute(named_inputs).strip()
            if variable:
                named_inputs[variable] = body
            elif directive == "GIVEN":
                pairs = re.findall(r"(%\w+)=([^%]*)", body)
                cases.append(Case([f"arg{arguments.index(key)}={value}" for key, value in pairs]))
            elif directive == "FAILS":
                cases[-1].error = body
            else:
                key, value = body.split(" = ")
                result, colon, size = key.partition(":")
                number = returned.index(result) if len(returned) > 1 else ""
                cases[-1].results[f"output{number}{colon}{size}"] = parse_array(value)
        assert cases, f"@{name} has no case"
        for case in cases:
            checked = sum(":" not in key for key in case.results)
            assert checked == (0 if case.error else len(returned)), f"@{name} has unchecked results"
        start = function.end()
        yield name, cases


def find_faults(command: list[str], case: Case, scratch: Path) -> Iterator[str]:
    try:
        results = run(command, case.inputs, scratch)
    except RunError as error:
        if not case.error or not re.search(case.error, str(error)):
            yield str(error)
        return
    if case.error:
        yield f"succeeded instead of failing with: {case.error}"
    for key, expected in case.results.items():
        actual = results[key]
        if actual.size == expected.size == 0:  # `[]` does not show the sizes after a 0.
            actual = actual.reshape(actual.shape[: actual.shape.index(0) + 1])
        if fault := mismatch(actual, expected, 1e-12 if actual.dtype == np.float64 else 1e-5):
            yield f"{key} {fault}"


def main(program: Path, scratch: Path, targets: list[str]) -> None:
    text = program.read_text()
    functions = dict(parse_functions(text))
    assert len(functions) == text.count("func.func") > 0, "not all functions were understood"
    faults = []
    for name, cases in functions.items():
        for target in targets or TARGETS:
            command = TARGETS[target](program, name, scratch)
            for number, case in enumerate(cases, 1):
                place = f"@{name}, case {number}, {target}"
                faults += [f"{place}: {fault}" for fault in find_faults(command, case, scratch)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder), sys.argv[2:])
