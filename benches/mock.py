"""A Chat Completions server on loopback that takes little CPU from the client being measured.

It prints its port, and stops when its stdin closes. `GET /` gives the statistics since the last
`GET /` and starts the latencies over, so that every client meets the same ones.
"""

import argparse
import asyncio
import json
import math
import random
import re
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
MODEL = re.compile(rb'"model": ?("[^"]*")')
TICKET_ID = re.compile(r"BENCH-\d+")
PLAIN_ANSWER = json.dumps('{"category": "delivery", "summary": "An order has not arrived yet."}')
COMPLETION = (
    b'{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":%b,"choices":[{"index":0,'
    b'"message":{"role":"assistant","content":%b},"finish_reason":"stop"}],'
    b'"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}'
)
RESPONSE = b"HTTP/1.1 %d -\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
STATED_LIMIT = b"x-ratelimit-limit-requests: %d\r\nx-ratelimit-remaining-requests: %d\r\n"
REFUSAL = b'{"error":{"message":"Too many requests.","code":"rate_limit_exceeded"}}'
LONGEST_IN_MEDIANS = 20


class Limit:
    """A rate limit, as a bucket that holds one second's requests."""

    def __init__(self, per_minute: int, is_stated: bool) -> None:
        self.per_minute, self.is_stated = per_minute, is_stated
        self.left, self.filled_at = per_minute / 60, time.monotonic()

    def admits(self) -> bool:
        now, size = time.monotonic(), self.per_minute / 60
        self.left, self.filled_at = min(size, self.left + (now - self.filled_at) * size), now
        has_room = self.left >= 1
        self.left -= has_room
        return has_room

    def headers(self) -> bytes:
        return STATED_LIMIT % (self.per_minute, self.left) if self.is_stated else b""


class Model:
    """What is answered, how long it takes, and how busy the client kept it."""

    def __init__(self, options: argparse.Namespace, samples: list[str]) -> None:
        self.median_s: float = options.median_ms / 1000
        self.sigma: float = options.sigma
        self.limit = Limit(options.rpm, options.headers) if options.rpm else None
        self.free_slots: float = options.slots
        self.queue: deque[Callable[[], None]] = deque()
        self.samples = {sample: set(json.loads(sample)) for sample in samples}
        self.start_over()

    def start_over(self) -> None:
        self.random = random.Random(0)
        self.calls = self.refused = self.in_flight = self.peak = 0
        self.busy_s = self.working_s = 0.0
        self.admitted_at: list[float] = []

    def statistics(self) -> bytes:
        late = self.admitted_at[len(self.admitted_at) // 4 :]
        figures = {
            "calls": self.calls,
            "refused": self.refused,
            "peak": self.peak,
            "busy_s": self.busy_s,
            "working_s": self.working_s,
            "warm_per_minute": 60 * (len(late) - 1) / (late[-1] - late[0]) if late[1:] else 0,
        }
        self.start_over()
        return json.dumps(figures).encode()

    def latency_s(self) -> float:
        return self.median_s * min(self.random.lognormvariate(0, self.sigma), LONGEST_IN_MEDIANS)

    def answer(self, request: bytearray) -> str:
        """The sample with most of the fields that the schema asks for, under the ticket's id."""
        if not self.samples or b'"response_format"' not in request:
            return PLAIN_ANSWER
        fields = json.loads(request)["response_format"]["json_schema"]["schema"]["properties"]
        sample = max(self.samples, key=lambda sample: len(self.samples[sample] & fields.keys()))
        ticket = TICKET_ID.search(request.decode())
        return json.dumps(TICKET_ID.sub(ticket[0], sample) if ticket else sample)

    def completion(self, request: bytearray) -> bytes:
        model = MODEL.search(request)
        answer = self.answer(request).encode()
        read, written = len(request) // 4, len(answer) // 4
        return COMPLETION % (model[1] if model else b"null", answer, read, written, read + written)


class Connection(asyncio.Protocol):
    """As much HTTP/1.1 as the clients use: one request at a time, with a content length."""

    transport: asyncio.WriteTransport

    def __init__(self, model: Model) -> None:
        self.model = model
        self.received = bytearray()
        self.body_length: int | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        if self.body_length is None:
            end = self.received.find(b"\r\n\r\n")
            if end < 0:
                return
            length = CONTENT_LENGTH.search(self.received, 0, end)
            self.body_length = int(length[1]) if length else 0
            del self.received[: end + 4]
        if len(self.received) >= self.body_length:
            body, self.received, self.body_length = self.received, bytearray(), None
            self.serve(body)

    def serve(self, body: bytearray) -> None:
        model = self.model
        if not body:
            self.send(model.statistics())
            return
        if model.limit:
            if not model.limit.admits():
                model.refused += 1
                self.send(REFUSAL, 429)
                return
            model.admitted_at.append(time.monotonic())
        model.calls += 1
        if not model.median_s:
            self.send(model.completion(body))
            return
        model.in_flight += 1
        model.peak = max(model.peak, model.in_flight)
        arrived, completion = time.monotonic(), model.completion(body)

        def work() -> None:
            model.free_slots -= 1
            latency_s = model.latency_s()
            model.working_s += latency_s
            asyncio.get_running_loop().call_later(latency_s, self.release, arrived, completion)

        if model.free_slots:
            work()
        else:
            model.queue.append(work)

    def release(self, arrived: float, completion: bytes) -> None:
        model = self.model
        model.in_flight -= 1
        model.free_slots += 1
        model.busy_s += time.monotonic() - arrived
        self.send(completion)
        if model.queue:
            model.queue.popleft()()

    def send(self, body: bytes, status: int = 200) -> None:
        headers = self.model.limit.headers() if self.model.limit else b""
        self.transport.write(RESPONSE % (status, headers, len(body), body))


async def listen(model: Model) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(model), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--median-ms", type=float, default=0, help="of a log-normal latency")
    parser.add_argument("--sigma", type=float, default=1, help="of that latency")
    parser.add_argument("--slots", type=int, default=math.inf, help="served at once; others queue")
    parser.add_argument("--rpm", type=int, help="requests per minute; more are refused")
    parser.add_argument("--headers", action="store_true", help="state that limit in each response")
    parser.add_argument("--samples", type=Path, help="a JSON list of answers, each as JSON text")
    arguments = parser.parse_args()
    samples = json.loads(arguments.samples.read_text()) if arguments.samples else []
    asyncio.run(listen(Model(arguments, samples)))


if __name__ == "__main__":
    main()
