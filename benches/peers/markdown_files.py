"""A folder's Markdown files, without pathlib, which would take as long as gigatoken's counting."""

import os
from collections.abc import Iterator


def markdown_paths(root: str) -> Iterator[str]:
    for entry in os.scandir(root):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from markdown_paths(entry.path)
        elif entry.name.endswith(".md"):
            yield entry.path


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read().decode()
