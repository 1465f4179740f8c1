"""Recall at 10 of svep's search, beside bm25s, on questions that a bundle's own authors wrote.

Each concept's description or title is taken out of it and asked. The right answer is that concept.
"""

import argparse
import csv
import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from harness import BENCHES
from harness.process import Argument, measure

PIPELINE = """
inputs = { tickets = {}, bundle = {} }
nodes.items = { op = "read_table", input = "tickets" }
nodes.docs = { op = "read_bundles", input = "bundle" }
[nodes.found]
op = "search"
reads = { rows = "items", mounts = "docs.mounts", documents = "docs.documents" }
query = "{{ text }}"
limit = 10
"""
SHORTEST_QUESTION = 25
SHORTEST_BODY = 400


def pairs(bundle: Path, field: str) -> list[tuple[str, str]]:
    """Each question that only one concept asks, with a body that has no heading or copy of it."""
    found = []
    for path in sorted(bundle.rglob("*.md")):
        header, _, body = path.read_text(encoding="utf-8").partition("\n---\n")
        if line := re.search(rf"(?m)^{field}: .*", header):
            question = " ".join(str(yaml.safe_load(line[0])[field]).split())
            body = re.sub(r"(?m)^#.*", "", body).strip()
            is_long = len(question) >= SHORTEST_QUESTION and len(body) >= SHORTEST_BODY
            if is_long and question[:SHORTEST_QUESTION] not in body:
                found.append((question, body))
    asked = Counter(question for question, _ in found)
    return [pair for pair in found if asked[pair[0]] == 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--field", choices=["description", "title"], default="description")
    parser.add_argument("--language", default="english")
    parser.add_argument("--concepts", type=int, help="a seeded sample of this many (default: all)")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--embedder", help="PROVIDER:MODEL@URL, for the hybrid ranking")
    parser.add_argument("--svep", type=Path, default=Path("svep"))
    arguments = parser.parse_args()

    def output(*command: Argument) -> str:
        return measure(command, arguments.svep).stdout

    sample = pairs(arguments.bundle, arguments.field)
    random.Random(1).shuffle(sample)
    sample = sample[: arguments.concepts]
    questions = [question for question, _ in sample[: arguments.questions]]
    with tempfile.TemporaryDirectory() as scratch:
        bundle, lines, table, pipeline, run = (
            Path(scratch, name) for name in ("bundle", "q.txt", "q.csv", "recall.toml", "run")
        )
        bundle.mkdir()
        for number, (_, body) in enumerate(sample):
            (bundle / f"c{number}.md").write_text(body, encoding="utf-8")
        lines.write_text("\n".join(questions), encoding="utf-8")
        with table.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(questions)])
        pipeline.write_text(PIPELINE)

        flags = ["--variant=words"]
        if arguments.embedder:
            flags += ["--variant=hybrid", f"--set=hybrid.embedder={arguments.embedder}"]
        inputs: list[Argument] = ["--tickets", table, "--bundle", bundle, "--out", run]
        output(arguments.svep, "run", pipeline, *inputs, *flags)
        query = "SELECT variant, item_id, hits FROM found"
        rows = output(arguments.svep, "query", run, query, "--format=csv").splitlines()
        right = Counter(
            f"svep, {row['variant']}"
            for row in csv.DictReader(rows)
            if f"c{row['item_id']}" in [hit["id"] for hit in json.loads(row["hits"])]
        )
        peer = BENCHES / "peers" / "rank_concepts.py"
        best = json.loads(output(sys.executable, peer, bundle, lines, arguments.language))["best"]
        right["bm25s"] = sum(f"c{number}.md" in paths for number, paths in enumerate(best))
    print(f"{len(questions)} questions, {len(sample)} concepts")
    for name, count in sorted(right.items()):
        print(f"{name}: {count / len(questions):.1%}")


if __name__ == "__main__":
    main()
