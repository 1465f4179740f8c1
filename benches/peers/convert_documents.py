"""Turns documents into Markdown with markitdown, on all cores: convert_documents.py DIR OUT"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from markitdown import MarkItDown

converter = cache(MarkItDown)


def convert(out: Path, path: Path) -> None:
    (out / f"{path.name}.md").write_text(converter().convert(path).markdown, encoding="utf-8")


def main(folder: str, out: str) -> None:
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    largest_first = sorted(paths, key=lambda path: -path.stat().st_size)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(convert, Path(out)), largest_first))


if __name__ == "__main__":
    main(*sys.argv[1:])
