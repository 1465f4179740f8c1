"""Takes the docs' pictures anew: `python -m browser.pictures` in tests/, with `SVEP` set."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from .runs import FIXTURES, svep, viewing

DOCS = FIXTURES.parent / "docs"
# Each picture's address and height.
PICTURES = {
    "viewer-overview": ("monday/overview", 720),
    "viewer-items": ("monday/items?change=broken", 700),
    "viewer-item": ("monday/item?id=T-06&at=5&sort=file", 640),
    "viewer-runs": ("runs", 720),
}


def run_nights(folder: Path) -> None:
    """The example sweep on four nights, in which `small` takes over more of `large`'s replies."""
    inputs = shutil.copytree(FIXTURES / "triage", folder / "inputs")
    large, small = ((inputs / f"{it}.jsonl").read_text().splitlines() for it in ("large", "small"))
    for night, taken in {"monday": 0, "tuesday": 10, "wednesday": 35, "thursday": 45}.items():
        (inputs / "small.jsonl").write_text("\n".join(large[:taken] + small[taken:]))
        flags = ["--tickets=tickets.csv", "--config=sweep.toml", "--truth=label", "--by=team"]
        svep(inputs, "run", "ask", *flags, f"--out=../{night}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        run_nights(folder := Path(scratch))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with viewing(folder) as viewer:
            for name, (view, height) in PICTURES.items():
                page.set_viewport_size({"width": 1180, "height": height})
                viewer.open(page, view)
                page.screenshot(path=DOCS / f"{name}.png")
        page.set_viewport_size({"width": 1180, "height": 1100})
        page.goto((folder / "monday/report.html").as_uri())
        page.screenshot(path=DOCS / "report.png")


if __name__ == "__main__":
    main()
