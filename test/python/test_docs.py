import re

from harness import ROOT, call_python


def test_the_example_of_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    call_python("-c", example)
    assert "rf.reduce mean" in (tmp_path / "mean.mlir").read_text()
