"""Documents to a bundle, and searching one."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench
from .compute import describe
from .figures import Figure, number
from .process import expect

DOCUMENTS_OF_A_KIND = 20
SECTIONS = 100
QUESTIONS = 5_000
WORDS_IN_A_QUESTION = 6
# The two break words at a line's end in different ways.
LEAST_SHARE_OF_WORDS = 0.9


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", text.lower())


def words_in(folder: Path) -> Counter[str]:
    texts = (path.read_text(encoding="utf-8") for path in folder.rglob("*.md"))
    return Counter(word for text in texts for word in words(text))


def ingest(bench: Bench) -> Iterator[Figure]:
    count = bench.scaled(DOCUMENTS_OF_A_KIND)

    def write(path: Path) -> None:
        bench.peer("write_documents.py", bench.generated_bundle(count * SECTIONS), path, count)

    folder = bench.given_documents or bench.made("documents", write)
    ours, theirs = bench.side_by_side(
        lambda out: bench.svep("ingest", folder, "--out", out),
        lambda out: bench.peer("convert_documents.py", folder, out),
    )
    with bench.folder() as bundle, bench.folder() as texts:
        bench.svep("ingest", folder, "--out", bundle)
        bench.peer("convert_documents.py", folder, texts)
        found, wanted = words_in(bundle).total(), words_in(texts).total()
    expect("svep read about as many words", found >= LEAST_SHARE_OF_WORDS * wanted, True)
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    work = f"`ingest`, {number(sum(sizes) / 1e6)} MB in {len(sizes)} PDF and Word files"
    yield Figure(work, "wall, s", ours.wall_s, ("markitdown", theirs.wall_s), at_least=10)
    yield Figure(work, "CPU, s", ours.cpu_s, ("markitdown", theirs.cpu_s))


def write_questions(folder: Path, count: int, path: Path) -> None:
    """Each is a few words of some concept."""
    draw = random.Random(7)
    concepts = sorted(path for path in folder.rglob("*.md") if path.name != "index.md")
    texts = (words(path.read_text(encoding="utf-8")) for path in draw.choices(concepts, k=count))
    lines = (" ".join(draw.choices(text, k=WORDS_IN_A_QUESTION)) for text in texts if text)
    path.write_text("\n".join(lines), encoding="utf-8")


def search(bench: Bench) -> Iterator[Figure]:
    folder, count = bench.large_bundle(), bench.scaled(QUESTIONS)
    one = bench.made("question.txt", lambda path: write_questions(folder, 1, path))
    many = bench.made("questions.txt", lambda path: write_questions(folder, count, path))
    flags = ("search", "--bundle", folder, "--format=csv", "--questions")
    first, all_ours, their_first, all_theirs = bench.side_by_side(
        lambda _: bench.svep(*flags, one),
        lambda _: bench.svep(*flags, many),
        lambda _: bench.peer("rank_concepts.py", folder, one, bench.language),
        lambda _: bench.peer("rank_concepts.py", folder, many, bench.language),
    )
    expect("each question has hits", all_ours.stdout.count("\n") > count, True)
    work = f"`search`, {describe(folder)}"
    against = ("bm25s", their_first.wall_s)
    yield Figure(work, "reading and indexing, s", first.wall_s, against, at_least=2)
    ours_ms = (all_ours.wall_s - first.wall_s) / count * 1000
    against = ("bm25s", json.loads(all_theirs.stdout)["seconds"] / count * 1000)
    yield Figure(work, "a further search, ms", ours_ms, against, at_least=2)
