"""Tickets through Inspect AI at its fastest, with no model, and with or without a Python scorer."""

import json
import sys
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver

from check import is_short


def echo() -> Any:
    async def solve(state: Any, generate: Any) -> Any:
        state.output.completion = state.input_text
        return state

    return solve


def short() -> Any:
    async def score(state: Any, target: Any) -> Any:
        return Score(value=is_short(state.output.completion))

    return score


def run(tickets: Path, out: str, checks: bool) -> int:
    rows = map(json.loads, tickets.read_bytes().splitlines())
    samples = [Sample(row["text"], id=row["id"]) for row in rows]
    scorers = [scorer(metrics=[mean()])(short)()] if checks else None
    [log] = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, solver=solver(echo)(), scorer=scorers),
        model="none",
        display="none",
        ctl_server=False,
        log_dir=out,
        log_realtime=False,
        log_buffer=len(samples),
        log_header_only=True,
    )
    return len(samples) if log.status == "success" else 0


if __name__ == "__main__":
    print(run(Path(sys.argv[1]), sys.argv[2], checks=sys.argv[3] == "True"))
