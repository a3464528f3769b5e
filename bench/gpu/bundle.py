"""Writes a folder that checks and times the CUDA target on a machine with PyTorch and NumPy."""

import argparse
import gzip
import importlib.metadata
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from engine import THREADS
from gpu import CUDA, EMULATOR, ROOT, library_path
from gpu.selection import WORKLOADS, add_selection, selected
from ours import translate

LIMIT_MIB = 50
#: The modules of bench/ that `gpu` imports when it runs.
SHARED = (
    "batches",
    "c_api",
    "checking",
    "definition",
    "engine",
    "formatting",
    "gradients",
    "loops",
    "models",
    "onnx_runtimes",
    "peer_cache",
    "peers",
    "training",
    "worker",
    "workloads",
)


def copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def copy_scripts(bundle: Path) -> None:
    elsewhere = {"run.py": "run.py", "tree_core.py": "tree/_tree.py"}
    for path in (ROOT / "gpu").glob("*.py"):
        if path.name != Path(__file__).name:
            copy_file(path, bundle / elsewhere.get(path.name, f"gpu/{path.name}"))
    for module in SHARED:
        copy_file(ROOT / f"{module}.py", bundle / f"{module}.py")
    copy_file(ROOT.parent / "examples" / "search.py", bundle / "search.py")
    copy_file(ROOT.parent / "docs" / "gpu-bundle.md", bundle / "README.md")


def copy_package(name: str, bundle: Path) -> None:
    """Copies an installed package with its licence, but nothing bound to this Python's version."""
    for file in importlib.metadata.files(name) or []:
        if file.suffix not in (".pyc", ".so") and not file.name.startswith("."):
            copy_file(Path(file.locate()), bundle / file)


def compile_libraries(bundle: Path, names: list[str], targets: list[str], arch: str) -> None:
    def compile_one(program: Path, target: str, name: str) -> None:
        library, packed = program.with_suffix(f".{target}.so"), library_path(bundle, target, name)
        options = [f"--arch={arch}"] if target == CUDA else []
        translate(program, library, "--emit=shared", f"--target={target}", *options)
        packed.parent.mkdir(parents=True, exist_ok=True)
        packed.write_bytes(gzip.compress(library.read_bytes(), compresslevel=6))

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(THREADS) as pool:
        jobs = []
        for index, name in enumerate(names):
            program = Path(scratch) / f"{index}.mlir"
            WORKLOADS[name].export(program)
            program.with_suffix(".safetensors").unlink(missing_ok=True)
            jobs += [pool.submit(compile_one, program, target, name) for target in targets]
        try:
            for job in jobs:
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)


def is_replaceable(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    is_bundle = (folder / "libraries").is_dir() and (folder / "tree" / "_tree.py").exists()
    return is_bundle or not any(folder.iterdir())


def write_bundle(folder: Path, names: list[str], targets: list[str], arch: str) -> float:
    """Gives its size in MiB. After an error, `folder` is as it was."""
    if not is_replaceable(folder):
        raise RuntimeError(f"{folder} exists, and is neither empty nor a bundle")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        bundle = Path(scratch) / "bundle"
        compile_libraries(bundle, names, targets, arch)
        copy_package("returnn", bundle)
        copy_package("dm-tree", bundle)
        copy_scripts(bundle)
        mib = sum(path.stat().st_size for path in bundle.rglob("*")) / 2**20
        if mib >= LIMIT_MIB:
            raise RuntimeError(f"the bundle has {mib:.0f} MiB, and must stay under {LIMIT_MIB}")
        if folder.exists():
            shutil.rmtree(folder)
        bundle.rename(folder)
    return mib


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    default = ROOT.parent / "build" / "gpu-bundle"
    parser.add_argument(
        "folder", nargs="?", type=Path, default=default, help="default: build/gpu-bundle"
    )
    add_selection(parser)
    parser.add_argument("--targets", nargs="+", choices=(CUDA, EMULATOR), default=[CUDA, EMULATOR])
    parser.add_argument("--arch", default="sm_80", help="default: sm_80, which newer GPUs also run")
    args = parser.parse_args()
    names = selected(parser, args)
    try:
        mib = write_bundle(args.folder.resolve(), names, args.targets, args.arch)
    except (OSError, RuntimeError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {len(names)} workloads, {mib:.1f} MiB. Run: python3 {args.folder / 'run.py'}")


if __name__ == "__main__":
    main()
