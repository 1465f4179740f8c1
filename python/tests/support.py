"""A model server on loopback whose calls can be held, and other things that tests share."""

import json
import os
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

import svep

PROJECT = Path(__file__).resolve().parents[2]
PATIENCE_S = 120

os.environ["SVEP"] = str(Path(os.environ.get("SVEP", PROJECT / "target/debug/svep")).absolute())


class ModelServer(ThreadingHTTPServer):
    """Answers with the model's name and the prompt, and refuses a prompt that says `refuse`."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.received: list[tuple[str, str]] = []
        self.held = 0
        self._answered_at_once: int | None = None
        self._released = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        self.shutdown()
        self.server_close()

    def hold_after(self, calls: int) -> None:
        """Answers this many more calls, and keeps the rest in flight until `release`."""
        self._answered_at_once = len(self.received) + calls

    def release(self) -> None:
        self._released.set()

    def receive(self, model: str, prompt: str) -> None:
        with self._lock:
            self.received.append((model, prompt))
            hold = (
                self._answered_at_once is not None and len(self.received) > self._answered_at_once
            )
            self.held += hold
        if hold:
            self._released.wait(PATIENCE_S)

    def sweep(self, tickets: int) -> svep.Options:
        """The keywords of an `ask` over two of its models, with two calls in flight."""
        rows = [{"id": f"T{n}", "text": f"ticket {n}"} for n in range(tickets)]
        return {
            "tickets": pa.Table.from_pylist(rows),
            "variant": {"big": f"openai:big@{self.url}", "small": f"openai:small@{self.url}"},
            "set": {"prompt": "{{ text }}"},
            "concurrency": 2,
        }


class Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model, prompt = request["model"], request["messages"][-1]["content"]
        self.server.receive(model, prompt)
        message = {"role": "assistant", "content": f"{model}: {prompt}"}
        reply = {
            "model": model,
            "choices": [{"message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
        }
        refused = "refuse" in prompt
        body = json.dumps({"error": {"message": "not this one"}} if refused else reply).encode()
        try:
            self.send_response(400 if refused else 200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' stderr for svep's own."""


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def answers(run: svep.Run) -> list[tuple[str, str, str]]:
    rows = run.table("results").to_pylist()
    return sorted((row["item_id"], row["variant"], row["answer"]) for row in rows)


def column(run: svep.Run, table: str, name: str) -> list[Any]:
    return list(run.table(table)[name].to_pylist())


def outcomes(run: svep.Run) -> list[object]:
    return column(run, "calls", "outcome")
