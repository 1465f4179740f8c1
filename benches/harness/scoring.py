"""Reading and scoring stored replies again."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from . import inputs
from .bench import Bench, calls_sent
from .figures import Figure
from .process import Argument, Usage, expect

REPLIES = 100_000
INSPECT_REPLIES = 2_000
ENDINGS = ("So the answer is {}.", "**Answer:** {}", "#### {}", "That leaves {} in all.")


def write_sums(folder: Path, count: int) -> None:
    """Questions with a number as their label, and worked replies, right three times in four."""
    prose, draw = inputs.Prose(seed=7), random.Random(7)
    folder.mkdir()
    with (folder / "items.jsonl").open("w") as items, (folder / "replies.jsonl").open("w") as rules:
        for number in range(count):
            label = draw.randrange(10_000)
            ending = draw.choice(ENDINGS).format(label + (number % 4 == 0))
            item = {"id": inputs.ticket_id(number), "text": prose.paragraph(200), "label": label}
            print(json.dumps(item), file=items)
            reply = f"{prose.paragraph(400)}\n{ending}"
            print(json.dumps({"item": item["id"], "reply": reply}), file=rules)


def sums(bench: Bench, count: int) -> Path:
    return bench.made(f"sums-{count}", lambda path: write_sums(path, count))


def in_inspect(bench: Bench, count: int, folder: Path) -> Callable[[Path], Usage]:
    log = bench.peer("inspect_log.py", sums(bench, count), folder / f"log-{count}").stdout.strip()
    score = ["-m", "inspect_ai._cli.main", "score", log, "--scorer=match", "-S", "numeric=true"]
    return lambda out: bench.in_python(*score, "--output-file", out / "scored.eval")


def rescore(bench: Bench) -> Iterator[Figure]:
    """Inspect AI gets fewer replies, so a log of one reply is taken off as its start-up."""
    count, fewer = bench.scaled(REPLIES), bench.scaled(INSPECT_REPLIES)
    given = sums(bench, count)
    ask: list[Argument] = ["ask", "--tickets", given / "items.jsonl", "--set=prompt={{ text }}"]
    ask.append(f"--variant=only=scripted:{given / 'replies.jsonl'}")
    with bench.folder() as folder:
        bench.sweep(folder / "run", *ask)
        ours, theirs, start_up = bench.side_by_side(
            lambda _: bench.sweep(folder / "run", *ask, "--truth=label"),
            in_inspect(bench, fewer + 1, folder),
            in_inspect(bench, 1, folder),
        )
    expect("calls sent", calls_sent(ours), 0)
    summary = {row["metric"]: row["estimate"] for row in json.loads(ours.stdout)["summary"]}
    expect("accuracy", round(summary["accuracy"], 2), 0.75)
    against = (f"`inspect score` on {fewer:,}", 1000 * (theirs.wall_s - start_up.wall_s) / fewer)
    work = f"Scoring {count:,} stored replies again"
    yield Figure(work, "wall per reply, ms", 1000 * ours.wall_s / count, against, at_least=50)
