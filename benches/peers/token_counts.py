"""Counts each Markdown file with gigatoken: token_counts.py serial|parallel VOCABULARY DIR"""

import csv
import sys
from collections.abc import Iterable

from gigatoken import TextFileSource, Tokenizer

from markdown_files import markdown_paths, read


def serial(tokenizer: Tokenizer, paths: list[str]) -> Iterable[int]:
    return (len(tokenizer.encode(read(path))) for path in paths)


def parallel(tokenizer: Tokenizer, paths: list[str]) -> Iterable[int]:
    """gigatoken reads the files itself, on all cores."""
    ends = tokenizer.encode_files(TextFileSource(paths)).layout.offsets.data
    lengths: list[int] = (ends[1:] - ends[:-1]).tolist()
    return lengths


def main(way: str, vocabulary: str, root: str) -> None:
    tokenizer = Tokenizer.from_tiktoken(vocabulary, pretokenizer="o200k")
    paths = list(markdown_paths(root))
    counts = {"serial": serial, "parallel": parallel}[way](tokenizer, paths)
    output = csv.writer(sys.stdout)
    output.writerow(["path", "tokens"])
    output.writerows(zip(paths, counts, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
