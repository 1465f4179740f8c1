"""Reads a bundle with Python's usual libraries: bundle_table.py VOCABULARY DIR OUT.parquet

Prints the concepts' tokens.
"""

import os
import sys

import pyarrow as pa
import yaml
from markdown_it import MarkdownIt
from pyarrow import parquet
from tiktoken import Encoding
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public

from markdown_files import markdown_paths, read

PARSER = MarkdownIt()


def o200k_base(vocabulary: str) -> Encoding:
    """tiktoken's own definition of the encoding, with the local file in place of its download."""
    os.environ["TIKTOKEN_CACHE_DIR"] = ""
    openai_public.load_tiktoken_bpe = lambda *_, **__: load_tiktoken_bpe(vocabulary)
    return Encoding(**openai_public.o200k_base())


def type_and_body(text: str) -> tuple[str | None, str]:
    header, fence, body = text.partition("\n---")
    if not (fence and header.startswith("---")):
        return None, text
    try:
        return str(yaml.load(header, Loader=yaml.CSafeLoader)["type"]), body
    except (yaml.YAMLError, KeyError, TypeError, ValueError):
        return None, body


def link_targets(body: str) -> list[str]:
    inlines = (token.children for token in PARSER.parse(body) if token.children)
    return [part.attrGet("href") for parts in inlines for part in parts if part.type == "link_open"]


def main(vocabulary: str, root: str, out: str) -> None:
    encode = o200k_base(vocabulary).encode_ordinary
    concepts = []
    for path in markdown_paths(root):
        text = read(path)
        kind, body = type_and_body(text)
        concepts.append((path, kind, link_targets(body), len(encode(text))))
    columns = [pa.array(column) for column in zip(*concepts, strict=True)]
    parquet.write_table(pa.table(columns, names=["path", "type", "links", "tokens"]), out)
    reserved = ("/index.md", "/log.md")
    print(sum(tokens for path, *_, tokens in concepts if not path.endswith(reserved)))


if __name__ == "__main__":
    main(*sys.argv[1:])
