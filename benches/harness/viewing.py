"""The viewer on a run of a million cells."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from . import inputs
from .bench import Bench
from .figures import Figure
from .process import MAXRSS_BYTES, Argument, expect

ITEMS = 500_000
TEXT_BYTES = 300
LABELS = ("bug", "feature", "question", "billing")
# A variant's reply is its prompt, so these make a right one and one that is wrong in one of five.
PROMPTS = {"careful": "{{ text }}\nAnswer: {{ kind }}", "hasty": "{{ title }}\nAnswer: {{ guess }}"}
RARE_WORD = "zeppelin"


def write_items(path: Path, count: int) -> None:
    prose = inputs.Prose(seed=9)
    sentences = [prose.paragraph(TEXT_BYTES // 3) for _ in range(20_000)]
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            label, guess = LABELS[number % 4], LABELS[(number + (number % 5 == 0)) % 4]
            text = " ".join(prose.random.choices(sentences, k=3))[:TEXT_BYTES]
            text += f" {RARE_WORD}" if number == count - 1 else ""
            item = {"id": inputs.ticket_id(number), "title": prose.words(6), "text": text}
            item |= {"label": label, "kind": label, "guess": guess, "team": f"team {number % 12}"}
            print(json.dumps(item, ensure_ascii=False), file=file)


@dataclass
class Viewer:
    port: int
    token: str
    peak_mb: float = 0

    def timed(self, *paths: str) -> tuple[float, Any]:
        """How long a view's requests take, one after the other, and the last one's answer."""
        started = time.perf_counter()
        for path in paths:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as link:
                link.request("GET", f"/api/{path}", None, {"authorization": f"Bearer {self.token}"})
                response = link.getresponse()
                answer = json.load(response)
            expect(f"the answer to {path}", response.status == 200 or answer, True)
        return time.perf_counter() - started, answer


@contextmanager
def viewing(binary: Path, folder: Path) -> Iterator[Viewer]:
    command: list[str | Path] = [binary, "view", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        address = urlsplit(process.stdout.readline().decode().strip())
        viewer = Viewer(address.port or 0, parse_qs(address.query)["token"][0])
        try:
            yield viewer
        finally:
            process.terminate()
            _, status, used = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            viewer.peak_mb = used.ru_maxrss * MAXRSS_BYTES / 1e6


def views(count: int) -> dict[str, tuple[list[str], int | None]]:
    """Each view's requests, and how many items it must find."""
    run, broken = "runs/new", len(range(0, count, 5))

    def items(query: str, matches: int | None = None) -> tuple[list[str], int | None]:
        return [run, f"{run}/choices", f"{run}/items?{query}"], matches

    return {
        "The runs": (["runs"], None),
        "The overview": ([run, f"{run}/overview"], None),
        "The items": items("", count),
        "Their last page": items(f"offset={max(0, count - 50)}", count),
        "A filter": items("change=broken", broken),
        "Three filters": items("variant=hasty&outcome=wrong&item.team=team+3"),
        "A sort": items("sort=tokens_per_item", count),
        "A search for a rare word": items(f"q={RARE_WORD}", 1),
        "A search for three common words": items("q=the+customer+order"),
        "A transcript": ([run, f"{run}/item?id={inputs.ticket_id(count - 1)}"], None),
        "The graph": ([run, f"{run}/choices", f"{run}/graph"], None),
        "A table's last page": ([run, f"{run}/table?name=calls&offset={count * 2 - 2}"], None),
        "An output to grade": ([run, f"{run}/sample"], None),
        "Live progress, first look": ([run, f"{run}/live"], None),
        "The diff of two such runs": (["diff?old=old&new=new"], None),
    }


def viewer(bench: Bench) -> Iterator[Figure]:
    """Each view is timed in a viewer that has read nothing yet. Then one viewer shows them all."""
    count = bench.scaled(ITEMS)
    tickets = bench.made(f"labelled-{count}.jsonl", lambda path: write_items(path, count))
    ask: list[Argument] = ["ask", "--tickets", tickets, "--truth=label", "--by=team"]
    ask += ["--check=short=answer | length < 200"]
    ask += [f"--variant={name}=builtin:echo" for name in PROMPTS]
    ask += [f"--set={name}.prompt={prompt}" for name, prompt in PROMPTS.items()]
    size = f"at {count * len(PROMPTS):,} cells"
    with bench.folder() as folder:
        bench.sweep(folder / "old", *ask, f"--set=hasty.prompt={PROMPTS['careful']}")
        bench.sweep(folder / "new", *ask)

        def cold(paths: list[str], matches: int | None) -> float:
            with viewing(bench.binary, folder) as fresh:
                seconds, answer = fresh.timed(*paths)
            if matches is not None:
                expect(f"matches of {paths[-1]}", answer["matches"], matches)
            return seconds

        for name, (paths, matches) in views(count).items():
            seconds = min(cold(paths, matches) for _ in range(bench.runs))
            yield Figure(f"{name}, {size}", "wall, s", seconds, under=1)
        with viewing(bench.binary, folder) as used:
            for paths, _ in views(count).values():
                used.timed(*paths)
        yield Figure(
            f"The viewer after all its views, {size}", "peak, MB", used.peak_mb, under=1000
        )
