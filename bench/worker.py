"""Calls methods of an object in a child process, so that a crash or a hang costs one result."""

import os
import pickle
import select
import signal
import subprocess
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from typing import IO, Any

#: Names the pipe for replies. Libraries print to stdout, some while they are imported.
_REPLY_FD = "RF_WORKER_REPLY_FD"


class EngineError(Exception):
    """An engine raised, crashed or ran out of time."""


def report_error(error: Exception) -> str:
    """Prints the traceback, and gives one line for a table."""
    traceback.print_exception(error)
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def serve(server: object) -> None:
    """The child's side of a `Worker`."""
    requests, replies = os.fdopen(0, "rb"), os.fdopen(int(os.environ[_REPLY_FD]), "wb")
    os.set_inheritable(replies.fileno(), False)
    while requests.peek(1):
        method, *arguments = pickle.load(requests)
        reply: tuple[str | None, Any]
        try:
            reply = None, getattr(server, method)(*arguments)
        except Exception as error:
            reply = report_error(error), None
        pickle.dump(reply, replies)
        replies.flush()


class Worker:
    """A command that calls `serve`, with a scratch folder to work in."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], timeout: float, log: IO[str] | int
    ) -> None:
        self.timeout = timeout
        self.scratch = tempfile.TemporaryDirectory()
        reader, writer = os.pipe()
        self.replies = os.fdopen(reader, "rb")
        self.process = subprocess.Popen(
            command,
            cwd=self.scratch.name,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[writer],
            env={**env, _REPLY_FD: str(writer)},
            start_new_session=True,
        )
        os.close(writer)

    def ask(self, *request: object) -> Any:
        """Calls a method of the server."""
        assert self.process.stdin
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            if not select.select([self.replies], [], [], self.timeout)[0]:
                raise EngineError(f"no result within {self.timeout:.0f} s")
            failure, reply = pickle.load(self.replies)
        except (EOFError, BrokenPipeError):
            raise EngineError(f"the process ended with status {self.process.wait()}") from None
        if failure:
            raise EngineError(failure)
        return reply

    def close(self) -> None:
        """Ends the child and any compilers that it started."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.replies.close()
        self.scratch.cleanup()
