"""The code and the commands in README.md and docs/."""

import importlib.util
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from returnn.tensor import TensorDict

import function_status
from doc_pages import blocks_of, commands_of, run_page
from harness import GPU, ROOT, call, call_python

#: These pages have only Python, which runs in a new process, with RETURNN's defaults.
SCRIPTS = ["python", "loops", "jit", "selection", "precision"]
SESSIONS = ["tools", "export", "embedding", "profiling"]
#: What runs the other pages' code.
ELSEWHERE = {
    "cuda": "test_docs.py",
    "benchmarks": "test_docs.py, which only parses it",
    "gpu-bundle": "test_gpu_bundle.py",
    "training": "test_distributed.py",
    "ops": "../Docs/op_examples.py",
    "install": "../packaging",
    "extending": "../packaging",
}


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_page_with_code_is_run():
    with_code = {path.stem for path in (ROOT / "docs").glob("*.md") if blocks_of(path)}
    assert with_code == {*SCRIPTS, *SESSIONS, *ELSEWHERE}


@pytest.mark.parametrize("page", SCRIPTS)
def test_a_page_is_a_script(page):
    languages, blocks = zip(*blocks_of(f"docs/{page}.md"), strict=True)
    assert set(languages) == {"python"}
    call_python("-c", "\n".join(blocks))


@pytest.mark.parametrize("page", SESSIONS)
def test_a_page_is_a_session(page):
    run_page(f"docs/{page}.md")


@pytest.fixture
def given():
    """What the README assumes that its reader has: the tagger of the page on exporting."""
    Path("config.py").write_text(blocks_of("docs/export.md")[0][1])
    config = runpy.run_path("config.py")
    model, extern_data = config["get_model"](epoch=1, step=0), TensorDict()
    extern_data.update(config["extern_data"], auto_convert=True)
    torch.save({name: p.raw_tensor for name, p in model.named_parameters()}, "epoch.pt")
    features, lengths = torch.ones(2, 3, 2), torch.tensor([3, 1])
    np.savez("in.npz", **{"data": features, "data:size1": lengths})
    return {
        "forward_step": config["forward_step"],
        "train_step": config["forward_step"],
        "model": model,
        "extern_data": extern_data,
        "features": features,
        "lengths": lengths,
    }


def test_the_readme_and_the_page_on_gpus(given):
    def without_a_gpu(text):
        return text.replace('"cuda"', '"cuda-emulator"').replace(".cuda()", "")

    run_page("README.md", given)
    on_cpu = given.pop("results")["best"]
    assert np.array_equal(np.load("out.npz")["best"], on_cpu)
    run_page("docs/cuda.md", given, str if GPU == "cuda" else without_a_gpu)
    assert torch.equal(given["results"]["best"].cpu(), on_cpu)


def test_dev_has_the_commands_of_the_readme():
    usage = call(ROOT / "dev", "--help").stdout
    for line in commands_of(blocks_of("README.md")[0][1]):
        assert re.search(rf"^  {' '.join(shlex.split(line, comments=True)[1:])} ", usage, re.M), (
            line
        )


def test_the_benchmark_takes_the_commands_of_its_page(monkeypatch):
    """Running them would take hours."""

    def load(name):
        specification = importlib.util.spec_from_file_location(name, ROOT / f"bench/{name}.py")
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    run, footprint = load("run"), load("footprint")
    script = "".join(block for _, block in blocks_of("docs/benchmarks.md"))
    lines = call("bash", "-c", script.replace("./dev bench", "echo")).stdout.splitlines()
    assert len(lines) == script.count("./dev bench")
    for words in map(str.split, lines):
        is_footprint = words[:1] == ["footprint"]
        monkeypatch.setattr(sys, "argv", words if is_footprint else ["bench", *words])
        (footprint if is_footprint else run).parse_arguments()


def test_the_table_of_functions_is_current():
    assert function_status.page() == (ROOT / "docs/functions.md").read_text(), "run ./dev docs"
