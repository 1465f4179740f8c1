"""Reads a bundle with Python's usual libraries: bundle_table.py VOCABULARY DIR OUT.parquet"""

import sys

import pyarrow as pa
import yaml
from markdown_it import MarkdownIt
from pyarrow import parquet

from token_counts import markdown_files, tiktoken_encoder

PARSER = MarkdownIt()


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
    encode = tiktoken_encoder(vocabulary)
    concepts = []
    for path, text in markdown_files(root):
        kind, body = type_and_body(text)
        concepts.append((path, kind, link_targets(body), len(encode(text))))
    columns = [pa.array(column) for column in zip(*concepts, strict=True)]
    parquet.write_table(pa.table(columns, names=["path", "type", "links", "tokens"]), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
