"""Seeded inputs. They are written piece by piece, since a child's peak memory starts at ours."""

import csv
import itertools
import json
import random
from pathlib import Path

TICKET_BYTES = 1500
CONCEPTS_PER_FOLDER = 250

COMMON = """the of and to a in is that for it on with as when not we this be are from at by or an
can after should page user order error report customer data new list field export search email
product change add show update file service request form filter status admin text link image
price stock delivery cost concrete steel roof window supplier contract standard requirement"""
SYLLABLES = "al an ar con de der en er ge in ing ion is ka le lo ment or per re sa ter ti un ver ö"


class Prose:
    """Sentences whose words follow Zipf's law, with the long tail that a piece cache must face."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        syllables = SYLLABLES.split()
        rare = (self.random.choices(syllables, k=self.random.randint(2, 4)) for _ in range(40_000))
        self.vocabulary = COMMON.split() + ["".join(word) for word in rare]
        ranks = range(2, len(self.vocabulary) + 2)
        self.weights = list(itertools.accumulate(rank**-1.15 for rank in ranks))

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self.weights, k=count))

    def sentence(self) -> str:
        ending = self.random.choice([".", ".", "?", f" ({self.random.randrange(10_000)})."])
        return f"{self.words(self.random.randint(3, 9)).capitalize()}, {self.words(8)}{ending}"

    def paragraph(self, length: int) -> str:
        text = self.sentence()
        while len(text) < length:
            text += " " + self.sentence()
        return text


def ticket_id(number: int) -> str:
    return f"BENCH-{number:07}"


def tickets(path: Path, count: int, length: int) -> None:
    prose = Prose(seed=1)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            text = prose.paragraph(length)[:length]
            ticket = {"id": ticket_id(number), "title": prose.words(6), "text": text}
            print(json.dumps(ticket, ensure_ascii=False), file=file)


def document(path: Path, length: int) -> None:
    prose = Prose(seed=2)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(max(1, length // 650)):
            file.write(prose.paragraph(600) + "\n\n")


def unspaced(path: Path, length: int) -> None:
    """Words of random Han characters with no space between them, so that few stretches repeat."""
    draw = random.Random(5)
    han = [chr(0x4E00 + n) for n in range(3000)]
    words = ["".join(draw.choices(han, k=draw.randint(1, 3))) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(2, len(words) + 2)))
    with path.open("w", encoding="utf-8") as file:
        for _ in range(length // 27):
            file.writelines(draw.choices(words, cum_weights=weights, k=draw.randint(2, 6)))
            file.writelines(draw.choices(["\uff0c", "\u3002", "\u3002\n\n"], [6, 3, 1]))


def figures(path: Path, length: int) -> None:
    """A Markdown table of random numbers and hashes."""
    draw = random.Random(6)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(length // 40):
            count, price, digest = draw.randrange(10**6), draw.uniform(0, 1e4), draw.getrandbits(64)
            file.write(f"| {count} | {price:.2f} | {digest:x} |\n")


def bundle(root: Path, concepts: int) -> None:
    """Concepts of 1.3 kB on average, with frontmatter and links, under two levels of indexes."""
    prose = Prose(seed=3)
    folders = []
    for first in range(0, concepts, CONCEPTS_PER_FOLDER):
        folder = root / f"part-{first // CONCEPTS_PER_FOLDER}"
        folder.mkdir(parents=True)
        names = [f"note-{n}.md" for n in range(first, min(first + CONCEPTS_PER_FOLDER, concepts))]
        for name in names:
            (folder / name).write_text(concept(prose, names), encoding="utf-8")
        write_index(folder, names)
        folders.append(f"{folder.name}/index.md")
    write_index(root, folders)


def concept(prose: Prose, neighbours: list[str]) -> str:
    title = prose.words(4).capitalize()
    body = prose.paragraph(round(prose.random.lognormvariate(6.5, 0.7)))
    links = "".join(f"- [{prose.words(3)}]({prose.random.choice(neighbours)})\n" for _ in range(3))
    return (
        f'---\ntype: note\ntitle: "{title}"\ndescription: "{prose.sentence()}"\n'
        f"tags: [{prose.words(1)}, {prose.words(1)}]\n---\n\n"
        f"# {title}\n\n{body}\n\n## See also\n\n{links}"
    )


def write_index(folder: Path, targets: list[str]) -> None:
    links = "".join(f"- [{target}]({target})\n" for target in targets)
    (folder / "index.md").write_text(f"# {folder.name}\n\n{links}")


def tender(folder: Path, candidates: int, lines: int) -> None:
    """`costs.csv`, and a `mandate.json` in which each approach has price bands on its own lines."""
    prose = Prose(seed=4)
    draw = prose.random
    folder.mkdir()
    approaches = []
    with (folder / "costs.csv").open("w", newline="", encoding="utf-8") as file:
        costs = csv.writer(file)
        costs.writerow(["code", "description", "quantity", "unit_price"])
        for candidate in range(1, candidates + 1):
            bands, cost = {}, 0.0
            for line in range(1, lines + 1):
                code = f"{candidate}.{line}"
                quantity, price = draw.randint(1, 4000), round(draw.uniform(20, 900), 2)
                costs.writerow([code, prose.words(4), quantity, price])
                factors = draw.uniform(0.65, 0.97), draw.uniform(1.03, 1.5)
                bands[code] = [round(price * factor, 2) for factor in factors]
                cost += quantity * price
            approaches.append(
                {
                    "id": f"a{candidate}",
                    "label": prose.words(5),
                    "codes": list(bands),
                    "claimed_saving": round(cost * draw.uniform(0.05, 0.4)),
                    "assumptions": bands,
                }
            )
    mandate = {"objective": "Lower the cost of concrete and steel", "approaches": approaches}
    (folder / "mandate.json").write_text(json.dumps(mandate))
