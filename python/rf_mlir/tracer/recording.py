"""The steps of every trace: swapping the backend, verifying the text, and explaining errors."""

import gc
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import returnn.frontend as rf
from returnn.frontend import _backend, run_ctx

from .. import _core
from ..errors import CompileError, UnsupportedError
from . import signature
from .backend import TracingBackend
from .graph import Op
from .isolation import DimStates, replaced, traced_dims
from .locations import origin_of, package_of
from .printer import Text, join, print_ops, print_program
from .raw import NO_VALUES, Traced
from .recorder import Recorder
from .replacements import replaced_functions

# RETURNN's backend and run context are global.
lock = threading.RLock()


@contextmanager
def recording(recorder: Recorder, context: rf.RunCtx) -> Iterator[DimStates]:
    """Sends RF's ops to `recorder`, and gives errors the user's line."""
    with lock, ExitStack() as stack:
        if Recorder.active:
            raise CompileError("a traced function cannot start another trace")
        if gc.isenabled():  # With PyTorch loaded, one full collection takes longer than a trace.
            gc.disable()
            stack.callback(gc.enable)
        stack.enter_context(replaced(Recorder, "active", recorder))
        stack.enter_context(replaced(_backend.global_backend, "__class__", TracingBackend))
        stack.enter_context(replaced(run_ctx, "_run_ctx", context))
        stack.enter_context(rf.set_static_traceable_ctx(False))
        stack.enter_context(replaced_functions())
        states = stack.enter_context(traced_dims(recorder))
        try:
            yield states
        except _PlacedError as placed:
            raise placed.error from None
        except Exception as error:
            explained = _invalid_op(recorder) or _explain(error)
            if explained is error:
                raise
            raise explained from error


class _PlacedError(Exception):
    """Carries an error that names its line past the search for one."""

    def __init__(self, error: CompileError) -> None:
        self.error = error


def finish(recorder: Recorder) -> Text:
    """Prints the function, as the last step within `recording`, and verifies what it leaves out."""
    signature.check_equal_dims(recorder)
    try:
        program = print_program(recorder.graph)
        unused = [op for op in recorder.graph.ops if op not in program.ops and _may_be_invalid(op)]
        if unused:
            parse([print_ops(recorder.graph, unused)], with_weights=False)
        return program
    except CompileError as error:
        raise _PlacedError(error) from None


def _may_be_invalid(op: Op) -> bool:
    """RETURNN asks for many sizes that it never uses."""
    return not op.syntax.startswith(("rf.dim_size", "rf.dim_extent", "rf.derive_dim"))


def parse(functions: Sequence[Text], *, with_weights: bool = True) -> _core.Source:
    """The verified module of these functions."""
    lines = join(functions)
    weights = {k: raw for text in functions for k, raw in text.weights.items() if with_weights}
    on_host = {name: raw.cpu() if hasattr(raw, "cpu") else raw for name, raw in weights.items()}
    try:
        return _core.Source("\n".join(line for line, _ in lines), on_host)
    except CompileError as error:
        # The parser checks types, and reports those errors at lines of the text.
        pattern = rf"^{_core.TEXT_NAME}:(\d+)"
        message = re.sub(pattern, lambda match: str(lines[int(match[1]) - 1][1]), str(error))
        raise CompileError(message) from None


def _invalid_op(recorder: Recorder) -> CompileError | None:
    """Ops are verified after the trace, so an invalid one may be the cause of a later exception."""
    try:
        text = print_ops(recorder.graph, recorder.graph.ops)
    except CompileError:
        return None  # The rest of the program may have given a dim its lengths.
    try:
        parse([text], with_weights=False)
    except CompileError as error:
        return error
    return None


def _explain(error: Exception) -> Exception:
    """Adds the user's line to an error of the tracer or of RETURNN."""
    location, called = origin_of(error)
    if isinstance(error, CompileError):
        error.args = (f"{location}: {error}",)
    elif isinstance(error, TypeError) and re.search(rf"\b{Traced.__name__}\b", str(error)):
        return CompileError(f"{location}: {error}; {NO_VALUES}")
    elif called and package_of(called[-1]) == "returnn":
        if isinstance(error, NotImplementedError) and called[-1].f_globals is vars(_backend):
            op = called[-1].f_code.co_name.removesuffix("_raw")
            outer = next(f.f_code.co_qualname for f in called if package_of(f) == "returnn")
            user = "" if outer.rpartition(".")[2] == op else f", which {outer} needs,"
            return UnsupportedError(f"{location}: the op '{op}'{user} is not supported")
        return CompileError(f"{location}: {type(error).__name__} in RETURNN: {error}")
    return error
