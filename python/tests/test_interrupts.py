"""However the caller goes, svep stops spending and keeps what is paid for."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest

import svep
from support import ModelServer, outcomes, until

CALLER = """
import pickle, signal, sys, svep
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    svep.run("ask", out="run", **pickle.load(sys.stdin.buffer))
except KeyboardInterrupt:
    print(svep.open("run").cells)
"""
Caller = subprocess.Popen[bytes]


@pytest.fixture
def caller(server: ModelServer) -> Iterator[Caller]:
    """A Python whose run of 20 calls has had 4 answered, and has 2 in flight."""
    server.hold_after(4)
    Path("sweep").write_bytes(pickle.dumps(server.sweep(10)))
    command = [sys.executable, "-c", CALLER]
    with (
        Path("sweep").open("rb") as stdin,
        Path("stderr").open("wb") as stderr,
        subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
        ) as process,
    ):
        try:
            until(lambda: server.held == 2)
            yield process
        finally:
            process.kill()


def press_ctrl_c(caller: Caller) -> None:
    os.killpg(caller.pid, signal.SIGINT)
    until(lambda: "stopping once" in Path("stderr").read_text())


def test_ctrl_c_lets_the_calls_in_flight_end(server: ModelServer, caller: Caller) -> None:
    press_ctrl_c(caller)
    server.release()
    assert caller.communicate()[0] == b"{'done': 6, 'pending': 14}\n"
    assert svep.resume("run").calls_sent == 14


def test_a_second_ctrl_c_gives_them_up(caller: Caller) -> None:
    press_ctrl_c(caller)
    press_ctrl_c(caller)
    assert caller.communicate()[0] == b"{'done': 4, 'pending': 16}\n"
    assert outcomes(svep.open("run")).count("lost") == 2


def test_a_killed_caller_leaves_no_run_spending(server: ModelServer, caller: Caller) -> None:
    [watchdog] = [child for child in psutil.Process(caller.pid).children() if child.name() == "sh"]
    caller.kill()
    until(lambda: not watchdog.is_running() or watchdog.status() == psutil.STATUS_ZOMBIE)
    server.release()
    run = svep.open("run")
    until(lambda: run.tables)
    assert not run.completed
    assert run.cells["done"] == len(server.received)
