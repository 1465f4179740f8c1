"""Making runs, and starting a viewer on them."""

import http.client
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Page

FIXTURES = Path(__file__).parents[2] / "fixtures"
TICKETS = 3_000
LABELS = ("bug", "feature")
MARKUP = "</pre></script><script>window.ran = true</script><img src=x onerror='window.ran = true'>"
MARKED_ID = "T-<b>&?#/"
LONG_REPLY = "First I read it. " + "Then I think it over. " * 300 + "\nAnswer: feature"


def binary() -> Path:
    return Path(os.environ["SVEP"]).resolve()


def svep(folder: Path, *arguments: str | Path) -> str:
    """Runs a command that may leave failed or unfinished cells, but must not be refused."""
    done = subprocess.run([binary(), *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1, 3), done.stderr
    return done.stdout


def run_triage(folder: Path, out: str, count: int, *more: str, wrong_every: int = 10) -> None:
    """Tickets T-0, T-1, ... and a last one that is full of markup, as its reply from `small` is.

    `large` is wrong on T-1 alone. `small` is wrong on every tenth, refuses T-2, and is long on T-3.
    """
    items, large, small = [], [], []
    for n in range(count - 1):
        text, team = f"The export of page {n} is slow.", ("web", "app", "data")[n % 3]
        items.append({"id": f"T-{n}", "text": text, "team": team, "label": LABELS[n % 2]})
        large.append({"item": f"T-{n}", "reply": LABELS[(n + (n == 1)) % 2]})
        answer = LABELS[(n + (n % wrong_every == 0)) % 2]
        small.append({"item": f"T-{n}", "reply": f"So it is a {answer}"})
    items.append({"id": MARKED_ID, "text": MARKUP, "team": "<i>web", "label": "bug"})
    large.append({"reply": "bug"})
    small[2:4] = [{"item": "T-2", "outcome": "refused"}, {"item": "T-3", "reply": LONG_REPLY}]
    small.append({"reply": MARKUP})
    for name, rows in {"items": items, "large": large, "small": small}.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = ["--tickets=items.jsonl", "--set=prompt=Classify this: {{ text }}", "--truth=label"]
    flags += ["--by=team", "--check=brief=answer | length < 100", f"--out={out}", *more]
    flags += [f"--variant={name}=scripted:{name}.jsonl" for name in ("large", "small")]
    svep(folder, "run", "ask", *flags)


@dataclass(frozen=True)
class Viewer:
    address: str
    process: subprocess.Popen[str]

    @property
    def token(self) -> str:
        return parse_qs(urlsplit(self.address).query)["token"][0]

    def open(self, page: Page, view: str) -> None:
        """Goes to a view, and waits until it is drawn."""
        if page.url.startswith(self.address):
            page.evaluate("document.querySelector('main').ariaBusy = true")
        if page.url == (address := f"{self.address}#/{view}"):
            page.reload()
        else:
            page.goto(address)
        page.wait_for_selector("main[aria-busy=false]")

    def ask(self, path: str, body: object = None, **headers: str) -> tuple[int, Any]:
        """The status and the JSON of an answer. A body makes it a POST."""
        usual = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        with closing(http.client.HTTPConnection(urlsplit(self.address).netloc)) as link:
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            link.request(method, path, data, usual | headers)
            response = link.getresponse()
            return response.status, json.load(response)


@contextmanager
def viewing(folder: Path) -> Iterator[Viewer]:
    """A viewer, which is killed without warning afterwards."""
    with subprocess.Popen([binary(), "view", folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Viewer(process.stdout.readline().strip(), process)
        finally:
            process.kill()


def overflowing(page: Page) -> list[str]:
    """What reaches past the right edge of the page, or must be scrolled sideways."""
    script = """[...document.querySelectorAll("body *:not(svg *)")]
        .filter((it) => it.getBoundingClientRect().right > innerWidth + 1
            || (getComputedStyle(it).overflowX === "auto" && it.scrollWidth > it.clientWidth + 1))
        .map((it) => it.outerHTML.slice(0, 120))"""
    return list(page.evaluate(script))
