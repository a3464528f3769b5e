"""The arguments of rf-export."""

from dataclasses import dataclass
from pathlib import Path

from .errors import ExportError


@dataclass(frozen=True)
class Request:
    config: Path
    checkpoint: Path | None
    out: Path
    verbosity: int
    device: str
    precision: str
    input_names: list[str] | None
    output_names: list[str] | None

    @property
    def weights(self) -> Path:
        return self.out.with_suffix(".safetensors")

    def check_paths(self) -> None:
        """Fails early, and before anything could replace the config or the checkpoint."""
        # If OUT is forgotten, the checkpoint stands in its place.
        if self.out.suffix != ".mlir":
            raise ExportError(f"the output must be a .mlir file, not {self.out}")
        if not self.out.parent.is_dir():
            raise ExportError(f"cannot write {self.out}: there is no folder {self.out.parent}")
        outputs = [self.out, self.weights] if self.checkpoint else [self.out]
        for role, path in (("config", self.config), ("checkpoint", self.checkpoint)):
            if path and not path.is_file():
                problem = "is not a file" if path.exists() else "does not exist"
                raise ExportError(f"the {role} {path} {problem}")
            for output in outputs:
                if path and output.exists() and output.samefile(path):
                    raise ExportError(
                        f"writing {output} would replace the {role}; choose another output name"
                    )
