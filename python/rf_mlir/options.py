"""The options that `compile` and `jit` share."""

from dataclasses import dataclass

from ._core import MAX_THREADS, Function, Precision, Source, Target

_TARGETS = ("cpu", "cuda", "cuda-emulator", "interpreter")
_PRECISIONS = ("f32", "tf32", "bf16", "int8")


@dataclass(frozen=True)
class Options:
    #: None if the tensors of a call decide.
    target: str | None
    threads: int | None
    precision: str

    def __post_init__(self) -> None:
        check_precision(self.precision)
        if self.target is not None:
            self._check_target(self.target)
        check_threads(self.threads)

    def _check_target(self, target: str) -> None:
        _check_choice("target", target, _TARGETS)
        if self.precision == "tf32" and not target.startswith("cuda"):
            raise ValueError(
                f"the precision 'tf32' needs an NVIDIA GPU, but the target is {target!r}"
            )

    def compile(self, source: Source, target: str) -> Function:
        self._check_target(target)
        # A GPU prepares nothing at load, so it gets its weights rounded.
        shrinks = target.startswith("cuda") and self.precision == "bf16"
        source = with_precision(source, self.precision, shrinks=shrinks)
        if target == "interpreter":
            return source.interpret()
        device = Target[target.upper().replace("-", "_")]
        return source.compile(device, self.threads or 0)


def with_precision(source: Source, precision: str, *, shrinks: bool) -> Source:
    if precision == "f32":
        return source
    return source.with_precision(Precision[precision.upper()], shrinks)


def check_precision(precision: str) -> None:
    _check_choice("precision", precision, _PRECISIONS)


def check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise ValueError(f"threads must be an integer from 1 to {MAX_THREADS}, not {threads!r}")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}; the known ones are {', '.join(choices)}")
