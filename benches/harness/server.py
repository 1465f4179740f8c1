"""Starting the mock server, and the arguments that point svep at it."""

import http.client
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import BENCHES
from .process import Argument

SLOTS = 64
INSTRUCTION = "Name the category of this ticket.\n\n"
MODELS = ("first", "second")


@dataclass(frozen=True)
class Served:
    calls: int
    refused: int
    peak: int
    busy_s: float
    """The time for which calls were held, queued or not."""
    working_s: float
    warm_per_minute: float
    """Under a rate limit, the pace of the last three quarters of the calls."""


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def flags(self) -> list[Argument]:
        variants = [f"--variant={model}=openai:{model}@{self.url}" for model in MODELS]
        return [*variants, f"--concurrency={SLOTS}"]

    def ask(self, tickets: Path) -> list[Argument]:
        prompt = f"--set=prompt={INSTRUCTION}{{{{ text }}}}"
        return ["ask", "--tickets", tickets, prompt, *self.flags()]

    def served(self) -> Served:
        """What has been served since this was last asked."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", "/")
            return Served(**json.load(connection.getresponse()))


@contextmanager
def serving(*options: str) -> Iterator[Server]:
    command = [sys.executable, str(BENCHES / "mock.py"), *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Server(int(process.stdout.readline()))
