"""Finding the binary, and running it so that it never outlives its caller."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from ._stderr import Relay

POLL_S = 0.25
RESULTS = (0, 1, 3, 130)


class SvepError(Exception):
    """svep refused the arguments or the input, or ended without a result. The text is svep's."""


class Ended(NamedTuple):
    exit_code: int
    stdout: bytes


def binary() -> str:
    return os.environ.get("SVEP") or installed_binary()


@cache
def installed_binary() -> str:
    from importlib import metadata

    for distribution in metadata.distributions(name="svep"):
        for file in distribution.files or []:
            if file.name == "svep":
                return str(file.locate())
    raise SvepError("the svep binary is not installed\n  hint: install the wheel, or set SVEP")


def call(
    arguments: Sequence[str],
    *,
    quiet: bool,
    cwd: Path | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    should_stop: Callable[[], bool] = lambda: False,
) -> Ended:
    """Runs a command to its end. After a KeyboardInterrupt, that is once it has stopped cleanly."""
    with tempfile.TemporaryFile() as stdout, Relay(quiet) as stderr:
        try:
            # In our own session a Ctrl-C would reach it twice, and the second gives up paid calls.
            process = subprocess.Popen(
                [binary(), "--format=json", *arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr.inlet,
                cwd=cwd,
                env={"SVEP_PYTHON": sys.executable, **os.environ, "NO_COLOR": "1"},
                start_new_session=True,
            )
        except OSError as error:
            raise SvepError(f"svep could not be started: {error}") from error
        with process, stopped_if_abandoned(process):
            wait(process, stderr, should_stop)
        stdout.seek(0)
        ended = Ended(process.returncode, stdout.read())
    if ended.exit_code == 0 or (ended.exit_code in RESULTS and ended.stdout):
        return ended
    raise SvepError(explain(ended.exit_code, stderr.text))


def wait(process: subprocess.Popen[bytes], stderr: Relay, should_stop: Callable[[], bool]) -> None:
    """Passes each interrupt on as one Ctrl-C, and raises it when the process has ended."""
    interrupt, told_to_stop = None, False
    stderr.hand_over()
    while process.returncode is None:
        try:
            while stderr.pass_on(POLL_S):
                if not told_to_stop and should_stop():
                    told_to_stop = True
                    process.send_signal(signal.SIGINT)
            process.wait()
        except KeyboardInterrupt as caught:
            interrupt = caught
            process.send_signal(signal.SIGINT)
    if interrupt:
        raise interrupt


@contextmanager
def stopped_if_abandoned(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Stops the process cleanly on an exception, and also if this Python is killed.

    A killed kernel or worker runs no more code, but its pipes close. A shell waits for that.
    """
    command = ["/bin/sh", "-c", f"read line; kill -TERM {process.pid}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()
            process.terminate()


def explain(exit_code: int, stderr: str) -> str:
    errors = re.search(r"(?:^|\r|\x1b\[2K)error: (.*)", stderr, re.MULTILINE | re.DOTALL)
    if errors:
        return errors[1].strip()
    how = f"by signal {-exit_code}" if exit_code < 0 else f"with exit code {exit_code}"
    return f"svep ended {how}\n{stderr}".strip()
