"""Writes PDF and Word files of a bundle's text: write_documents.py BUNDLE OUT COUNT"""

import sys
from pathlib import Path

import docx
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate

from markdown_files import markdown_paths, read


def main(bundle: str, out: str, count: str) -> None:
    concepts = [read(path) for path in sorted(markdown_paths(bundle)) if "/note-" in path]
    sections = [text.split("\n\n")[1:3] for text in concepts]
    styles = getSampleStyleSheet()
    Path(out).mkdir()
    for number in range(int(count)):
        word, story = docx.Document(), []
        for heading, body in sections[number :: int(count)]:
            word.add_heading(heading.lstrip("# "))
            word.add_paragraph(body)
            story += [Paragraph(heading.lstrip("# "), styles["h1"]), Paragraph(body)]
        word.save(f"{out}/{number}.docx")
        SimpleDocTemplate(f"{out}/{number}.pdf").build(story)


if __name__ == "__main__":
    main(*sys.argv[1:])
