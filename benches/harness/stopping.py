"""How few calls settle a question, with `--stop-early`."""

import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, calls_sent
from .figures import Figure
from .process import Argument, expect

ITEMS = 8_000
SEEDS = 21
# The shares of the items that both get right, only the baseline, and only the variant.
OUTCOMES = {("A", "A"): 0.65, ("A", "B"): 0.18, ("B", "A"): 0.05, ("B", "B"): 0.12}


def write_outcomes(folder: Path, count: int) -> None:
    """Two scripts that are right 83% and 70% of the time."""
    folder.mkdir()
    drawn = random.Random(8).choices(list(OUTCOMES), list(OUTCOMES.values()), k=count)
    (folder / "items.csv").write_text("id,label\n" + "".join(f"{n},A\n" for n in range(count)))
    for side, name in enumerate(["large", "small"]):
        rules = (json.dumps({"item": str(n), "reply": it[side]}) for n, it in enumerate(drawn))
        (folder / f"{name}.jsonl").write_text("\n".join(rules))


def stop_early(bench: Bench) -> Iterator[Figure]:
    count = bench.scaled(ITEMS)
    given = bench.made(f"outcomes-{count}", lambda path: write_outcomes(path, count))
    ask: list[Argument] = ["ask", "--tickets", given / "items.csv", "--set=prompt={{ id }}"]
    ask += [f"--variant={name}=scripted:{given / name}.jsonl" for name in ("large", "small")]
    ask += ["--truth=label", "--primary=accuracy", "--stop-early"]

    def calls(margin: float, verdict: str, seed: int) -> int:
        with bench.folder() as out:
            usage = bench.sweep(out, *ask, f"--margin={margin}", f"--seed={seed}")
            found = bench.svep("query", out, 'SELECT verdict FROM "primary"', "--format=json")
        expect("the verdict", json.loads(found.stdout), [{"verdict": verdict}])
        return calls_sent(usage)

    for margin, verdict, target in (0.02, "outside", 20), (0.2, "within", 10):
        median = statistics.median(calls(margin, verdict, seed) for seed in range(SEEDS))
        work = f"A loss of 13 points against a margin of {100 * margin:g}, {count:,} items"
        against = ("all items", 2 * count)
        yield Figure(work, f"calls, median of {SEEDS} seeds", median, against, at_least=target)
