"""Runs on a real cluster of two worker processes, on loopback."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster, Scheduler

import svep
from support import PATIENCE_S, ModelServer, answers, outcomes, until

TICKETS = 30
CALLS = 2 * TICKETS
IN_FLIGHT_PER_SHARD = 2


@pytest.fixture(scope="module")
def cluster() -> Iterator[LocalCluster]:
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster: LocalCluster) -> Iterator[Client]:
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=PATIENCE_S)
        yield client


def on_dask(client: Client, server: ModelServer, shards: int | None = 2) -> svep.Run:
    return svep.run("ask", out="run", client=client, shards=shards, **server.sweep(TICKETS))


def assert_same_as_one_process(run: svep.Run, server: ModelServer) -> None:
    alone = svep.run("ask", out="alone", **server.sweep(TICKETS))
    assert (run.exit_code, run.cells) == (0, {"done": CALLS})
    assert answers(run) == answers(alone)
    for name in "items", "cells", "comparison":
        assert run.table(name) == alone.table(name), name
    summary = "SELECT * FROM summary WHERE metric <> 'latency_s'"
    assert run.query(summary) == alone.query(summary)


def test_a_sweep_gives_the_results_of_one_process(client: Client, server: ModelServer) -> None:
    run = on_dask(client, server, shards=5)
    assert run.calls_sent == len(server.received) == CALLS
    again = on_dask(client, server, shards=None)
    assert (again.calls_sent, again.calls_replayed) == (0, CALLS)
    assert_same_as_one_process(run, server)


def test_a_function_runs_on_the_workers(client: Client, server: ModelServer) -> None:
    options = server.sweep(TICKETS)
    options["variant"] = {"app": lambda prompt: prompt.upper()}
    options["check"] = {"loud": lambda answer: answer.isupper()}
    run = svep.run("ask", out="run", client=client, shards=2, **options)
    loud = run.query("SELECT estimate FROM summary WHERE metric = 'loud'")
    assert (run.calls_sent, loud["estimate"].to_pylist()) == (TICKETS, [1.0])


@pytest.mark.parametrize("whole_machine", [False, True], ids=["worker", "worker and its svep"])
def test_a_killed_worker_costs_at_most_its_calls_in_flight(
    client: Client, server: ModelServer, whole_machine: bool
) -> None:
    worker = psutil.Process(min(client.run(os.getpid).values()))
    server.hold_after(CALLS // 3)
    with ThreadPoolExecutor() as background:
        running = background.submit(on_dask, client, server)
        try:
            until(lambda: server.held == 2 * IN_FLIGHT_PER_SHARD)
            children, [lock] = worker.children(), open_locks(worker.pid)
            worker.kill()
            for child in children if whole_machine else []:
                child.kill()
            # The shard is given out again while the calls of its first try are still unanswered.
            until(lambda: is_retried(client, lock))
        finally:
            server.release()
        run = running.result(PATIENCE_S)

    repaid = sum(times - 1 for times in Counter(server.received).values())
    assert repaid == outcomes(run).count("lost") == (IN_FLIGHT_PER_SHARD if whole_machine else 0)
    assert_same_as_one_process(run, server)


def open_locks(pid: int) -> set[str]:
    return {file.path for file in psutil.Process(pid).open_files() if file.path.endswith(".lock")}


def is_retried(client: Client, lock: str) -> bool:
    pids = client.run(os.getpid, on_error="ignore").values()
    return any(lock in open_locks(pid) for pid in pids)


def test_ctrl_c_stops_the_workers_and_merges_what_there_is(
    client: Client, server: ModelServer
) -> None:
    def interrupt() -> None:
        until(lambda: server.held == 2 * IN_FLIGHT_PER_SHARD)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        until(lambda: any(client.run_on_scheduler(events_set)))
        server.release()

    server.hold_after(0)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as background:
        interrupting = background.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            on_dask(client, server, shards=4)
        interrupting.result()
    signal.signal(signal.SIGINT, before)

    stopped = svep.open("run")
    assert stopped.cells == {"done": len(server.received), "pending": CALLS - len(server.received)}
    assert on_dask(client, server, shards=4).completed
    assert len(server.received) == CALLS


def events_set(dask_scheduler: Scheduler) -> list[bool]:
    return [event.is_set() for event in dask_scheduler.extensions["events"]._events.values()]


def test_a_variant_added_later_is_all_that_is_paid_for(client: Client, server: ModelServer) -> None:
    baseline = {"big": f"openai:big@{server.url}"}
    svep.run("ask", out="run", client=client, **(server.sweep(TICKETS) | {"variant": baseline}))
    run = on_dask(client, server)
    assert (run.calls_sent, run.cells) == (TICKETS, {"done": CALLS})


def test_what_would_be_paid_for_twice_is_refused(client: Client, server: ModelServer) -> None:
    on_dask(client, server)
    with pytest.raises(svep.SvepError, match="has 2 shards, and 3 would pay"):
        on_dask(client, server, shards=3)
    svep.run("ask", out="alone", **server.sweep(1))
    with pytest.raises(svep.SvepError, match="holds work that its shards do not have"):
        svep.run("ask", out="alone", client=client, **server.sweep(1))
    with pytest.raises(svep.SvepError, match="not a run folder"):
        svep.run("ask", out="fixtures", client=client, **server.sweep(1))
    assert len(server.received) == CALLS + 2


def test_a_worker_s_refusal_reaches_the_caller(client: Client) -> None:
    with pytest.raises(svep.SvepError, match=r"missing\.csv"):
        svep.run("estimate", tickets="missing.csv", out="run", client=client)
    assert not Path("run").exists()
