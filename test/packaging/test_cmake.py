"""What `cmake --install` and the .deb have beyond the tools."""

import shutil
import subprocess

import pytest

from pages import ROOT, code


@pytest.fixture(params=["installation", "deb"])
def package(request):
    return request.param


def test_the_deb_names_its_dependencies(deb):
    def field(name):
        return subprocess.check_output(["dpkg", "--field", deb.file, name], text=True).strip()

    assert deb.file.name == f"rf-mlir_{field('Version')}_{field('Architecture')}.deb"
    assert field("Package") == "rf-mlir"
    assert "RETURNN" in field("Description")
    assert "libmlir-22" in field("Depends")
    subprocess.run(["dpkg-checkbuilddeps", "-d", field("Depends"), "/dev/null"], check=True)


def test_the_deb_has_the_files_of_an_installation(deb, installation):
    def files(prefix):
        return {path.relative_to(prefix) for path in prefix.rglob("*")}

    assert files(deb.prefix) == files(installation.prefix)


def test_mlir_opt_lowers_through_the_plugin(shell):
    lowered = shell.run(code("extending.md", "The plugin for mlir-opt"))
    assert "arith.addf" in lowered
    assert "!rf.tensor" not in lowered
    assert "linalg.generic" not in lowered


def test_tablegen_finds_the_dialect(shell):
    script = (
        'mlir-tblgen-22 -gen-op-decls -I /usr/lib/llvm-22/include -I "$dialect" "$dialect/Ops.td"'
    )
    assert "class ReduceOp" in shell.run(f'dialect="$PREFIX/include/rf/dialect"; {script}')


def test_a_c_project_compiles_and_links_a_program(shell):
    (shell.folder / "CMakeLists.txt").write_text(code("install.md", "From CMake", "cmake"))
    shell.run('cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$PREFIX" && cmake --build build')
    assert shell.run("build/mean") == "mean = [3, 5]\n"


def test_an_unknown_component_is_named(shell):
    project = code("install.md", "From CMake", "cmake").replace(
        "COMPONENTS Runtime", "COMPONENTS Jit"
    )
    (shell.folder / "CMakeLists.txt").write_text(project)
    assert "but no Jit" in shell.run('cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX"', status=1)


# Once is enough, as both packages have the same files.
@pytest.mark.parametrize("package", ["installation"])
def test_the_out_of_tree_example_passes_its_lit_test(shell):
    shutil.copytree(ROOT / "examples/out-of-tree", shell.folder, dirs_exist_ok=True)
    assert "Passed: 1 " in shell.run(code("extending.md", "A pass of your own"))
    assert "--check-nans" in shell.run("build/nan-opt --help")
