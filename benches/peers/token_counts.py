"""Counts the tokens of each Markdown file with gigatoken: token_counts.py VOCABULARY DIR"""

import csv
import os
import sys
from collections.abc import Callable, Iterator, Sized

Encoder = Callable[[str], Sized]


def gigatoken_encoder(vocabulary: str) -> Encoder:
    from gigatoken import Tokenizer

    encode: Encoder = Tokenizer.from_tiktoken(vocabulary, pretokenizer="o200k").encode
    return encode


def tiktoken_encoder(vocabulary: str) -> Encoder:
    from tiktoken import Encoding
    from tiktoken.load import load_tiktoken_bpe
    from tiktoken_ext import openai_public

    # tiktoken's own definition of the encoding, with the local file in place of its download.
    os.environ["TIKTOKEN_CACHE_DIR"] = ""
    openai_public.load_tiktoken_bpe = lambda *_, **__: load_tiktoken_bpe(vocabulary)
    encode: Encoder = Encoding(**openai_public.o200k_base()).encode_ordinary
    return encode


def markdown_files(root: str) -> Iterator[tuple[str, str]]:
    """Each file's path and text. pathlib would take as long as gigatoken's counting."""
    for entry in os.scandir(root):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from markdown_files(entry.path)
        elif entry.name.endswith(".md"):
            with open(entry.path, "rb", buffering=0) as file:  # noqa: PTH123
                yield entry.path, file.read().decode()


def main(vocabulary: str, root: str) -> None:
    encode = gigatoken_encoder(vocabulary)
    output = csv.writer(sys.stdout)
    output.writerow(["path", "tokens"])
    output.writerows((path, len(encode(text))) for path, text in markdown_files(root))


if __name__ == "__main__":
    main(*sys.argv[1:])
