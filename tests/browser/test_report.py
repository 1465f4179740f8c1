"""The report in a real browser. Needs `chromium` on the PATH, and the svep binary in `SVEP`."""

import csv
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

MARKUP = "</blockquote><script>window.ran = true</script><img src=x onerror='window.ran = true'>"


@pytest.fixture(scope="module")
def report(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Twelve tickets, of which the two variants disagree on one that is full of markup."""
    folder = tmp_path_factory.mktemp("sweep")
    with (folder / "tickets.csv").open("w", newline="") as file:
        plain = [[f"T-{n}", f"Ticket {n}", "Nothing special."] for n in range(11)]
        csv.writer(file).writerows([["id", "title", "text"], *plain, ["T-<b>", MARKUP, MARKUP]])
    (folder / "large.json").write_text(json.dumps([{"reply": "bug"}]))
    rules = [{"item": "T-<b>", "reply": MARKUP}, {"reply": "bug"}]
    (folder / "small.json").write_text(json.dumps(rules))
    command = [str(Path(os.environ["SVEP"]).resolve()), "run", "ask", "--tickets", "tickets.csv"]
    command += ["--set", "prompt={{ text }}", "--out", "run"]
    command += ["--variant", "large=scripted:large.json", "--variant", "small=scripted:small.json"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "run" / "report.html"


@pytest.fixture(scope="module")
def page() -> Iterator[Page]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(offline=True)
        browser.close()


def test_an_item_opens_and_its_markup_stays_text(page: Page, report: Path) -> None:
    page.goto(report.as_uri())
    first = page.locator("details").first
    expect(first.locator("code")).to_have_text("T-<b>")
    expect(first.locator("table")).to_be_hidden()

    first.locator("summary").click()
    expect(first.locator("blockquote")).to_have_text(MARKUP)
    expect(first.locator("table")).to_be_visible()
    expect(first.locator("td")).to_have_text(["Answer", "bug", MARKUP])
    assert page.evaluate("window.ran") is None
    assert page.locator("main script, main img").count() == 0


def test_the_filter_narrows_the_items(page: Page, report: Path) -> None:
    page.goto(report.as_uri())
    page.get_by_role("searchbox").fill("ticket 7")
    expect(page.locator("details:visible code")).to_have_text(["T-7"])


def test_the_page_fetches_nothing_and_fits_a_phone(page: Page, report: Path) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
