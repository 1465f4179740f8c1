"""The sweep in Inspect AI, with its display and live logging off, which is its fastest setting.

With 0 slots, its concurrency and its retries are left at their defaults.
"""

import json
import os

import inspect_ai
from inspect_ai.dataset import Sample

from sweep import Sweep, from_arguments


def run(sweep: Sweep) -> int:
    tickets = map(json.loads, sweep.tickets.read_bytes().splitlines())
    samples = [Sample(sweep.instruction + ticket["text"], id=ticket["id"]) for ticket in tickets]
    os.environ["LOOPBACK_API_KEY"] = "none"
    logs = inspect_ai.eval(
        inspect_ai.Task(dataset=samples),
        model=[f"openai-api/loopback/{model}" for model in sweep.models],
        model_base_url=sweep.url,
        max_tasks=len(sweep.models),
        # Inspect counts connections per model, and svep per endpoint.
        max_connections=sweep.slots // len(sweep.models) or None,
        max_retries=1 if sweep.slots else None,
        display="none",
        ctl_server=False,
        log_dir=str(sweep.out),
        log_realtime=False,
        log_buffer=len(samples),
        log_header_only=True,
    )
    return sum(log.results.completed_samples for log in logs if log.status == "success")


if __name__ == "__main__":
    print(run(from_arguments()))
