"""From a config and a checkpoint to the exported files."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import returnn.frontend as rf
from returnn.config import Config
from returnn.log import log

from ..errors import CompileError
from ..options import with_precision
from ..tracer.entries import Entry, trace_entries
from ..tracer.locations import Location, call_from, origin_of
from ..tracer.recording import parse
from .checkpoints import Checkpoint, read_checkpoint
from .configs import entry_points, get_model, loaded_config
from .deferring import build_deferred
from .errors import ExportError
from .names import CheckedStep, check_names
from .request import Request
from .restoring import left_out, restore


def export(request: Request) -> None:
    """Raises only `ExportError`. What has no line of the user's stands for the config's first."""
    call_from(Location(str(request.config), 1, 1), partial(_export_explaining, request))


def _export_explaining(request: Request) -> None:
    try:
        _export(request)
    except ExportError:
        raise
    except Exception as error:
        message = "\n".join([str(error), *getattr(error, "__notes__", [])])
        if isinstance(error, SyntaxError) and error.filename:
            message = f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
        elif not isinstance(error, CompileError):
            message = f"{origin_of(error)[0]}: {type(error).__name__}: {message}"
        raise ExportError(message) from error


def _export(request: Request) -> None:
    checkpoint = read_checkpoint(request.checkpoint) if request.checkpoint else None
    # The defaults are those with which RETURNN starts a training.
    epoch = 1 if checkpoint is None or checkpoint.epoch is None else checkpoint.epoch
    step = 0 if checkpoint is None or checkpoint.step is None else checkpoint.step
    with loaded_config(request) as config:
        steps, entries = {}, {}
        for name, point in entry_points(config).items():
            steps[name] = CheckedStep(point.forward_step, point.model_outputs)
            context = rf.RunCtx(
                stage="forward_step", expected_outputs=point.model_outputs, epoch=epoch, step=step
            )
            entries[name] = Entry(steps[name], point.extern_data, context)
        model = _build_model(config, checkpoint, epoch, step)
        functions = trace_entries(entries, model, inlines_constants=checkpoint is None)
    check_names(steps, request.input_names, request.output_names)
    source = parse(functions, with_weights=checkpoint is not None)
    source = with_precision(source, request.precision, shrinks=True)
    try:
        source.save(request.out)
    except OSError as error:
        raise ExportError(str(error)) from error
    _report(request, config, steps, has_weights=any(text.weights for text in functions))


def _build_model(config: Config, checkpoint: Checkpoint | None, epoch: int, step: int) -> rf.Module:
    build = partial(get_model, config, epoch, step)
    if checkpoint is None:
        return build_deferred(build, lambda model: [])
    model = None
    with suppress(RuntimeError, TypeError):  # A constructor may read the values of parameters.
        model = build_deferred(build, lambda model: left_out(model, checkpoint))
    model = build() if model is None else model
    restore(model, checkpoint)
    return model


def _report(
    request: Request, config: Config, steps: Mapping[str, CheckedStep], *, has_weights: bool
) -> None:
    if config.has("export"):
        print("The config's export function is for ONNX, and was not called.", file=log.v2)
    for name, step in steps.items():
        print(f"{name}: {', '.join(step.inputs)} -> {', '.join(step.outputs)}", file=log.v3)
    if not has_weights:
        print(f"Wrote {request.out}, which needs no weights.", file=log.v3)
    elif request.checkpoint:
        print(f"Wrote {request.out} and {request.weights}.", file=log.v3)
    else:
        print(f"Wrote {request.out} without its weights.", file=log.v3)
        if request.weights.exists():
            message = f"{request.weights} is as it was, and the program will read it by default."
            print(message, file=log.v1)
