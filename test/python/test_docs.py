import re

import function_status
from harness import ROOT, call_python


def test_the_examples_of_the_python_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    call_python("-c", "\n".join(examples))
    assert "rf.reduce mean" in (tmp_path / "mean.mlir").read_text()


def test_the_example_of_the_loops_page_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/loops.md").read_text(), re.S)
    call_python("-c", example)


def test_the_examples_of_the_jit_page_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/jit.md").read_text(), re.S)
    assert len(examples) == 2
    call_python("-c", "".join(examples))


def test_the_example_of_random_numbers_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/selection.md").read_text(), re.S)
    call_python("-c", example)


def test_the_table_of_functions_is_current():
    assert function_status.page() == (ROOT / "docs/functions.md").read_text(), "run ./dev docs"
