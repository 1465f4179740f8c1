"""Ranks a bundle's concepts with bm25s: rank_concepts.py DIR QUESTIONS LANGUAGE

Prints JSON: the ten best paths for each line of QUESTIONS, and the seconds that they took.
"""

import json
import os
import sys
import time
from pathlib import Path

import bm25s
import Stemmer

from markdown_files import markdown_paths, read


def main(root: str, questions: str, language: str) -> None:
    paths = [path for path in markdown_paths(root) if not path.endswith(("/index.md", "/log.md"))]
    rules = {"stopwords": language, "stemmer": Stemmer.Stemmer(language), "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize([read(path) for path in paths], **rules), show_progress=False)
    asked = Path(questions).read_text(encoding="utf-8").splitlines()
    started = time.perf_counter()
    tokens = bm25s.tokenize(asked, **rules)
    found, _ = index.retrieve(tokens, k=min(10, len(paths)), n_threads=-1, show_progress=False)
    seconds = time.perf_counter() - started
    best = [[os.path.relpath(paths[at], root) for at in hits] for hits in found]
    print(json.dumps({"seconds": seconds, "best": best}))


if __name__ == "__main__":
    main(*sys.argv[1:])
