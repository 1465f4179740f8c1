"""Stores given replies as an Inspect AI log that is not yet scored, and prints its path."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, solver


@solver  # type: ignore[untyped-decorator]
def recorded(file: str) -> Solver:
    rules = map(json.loads, Path(file).read_bytes().splitlines())
    replies = {rule["item"]: rule["reply"] for rule in rules}

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.output = ModelOutput.from_content("recorded", replies[state.sample_id])
        state.messages.append(state.output.message)
        return state

    return solve


def store(given: Path, out: Path) -> str:
    items = map(json.loads, (given / "items.jsonl").read_bytes().splitlines())
    samples = [Sample(item["text"], target=str(item["label"]), id=item["id"]) for item in items]
    logs = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, solver=recorded(str(given / "replies.jsonl"))),
        model="mockllm/model",
        display="none",
        ctl_server=False,
        log_dir=str(out),
        log_realtime=False,
    )
    return str(logs[0].location)


if __name__ == "__main__":
    print(store(Path(sys.argv[1]), Path(sys.argv[2])))
