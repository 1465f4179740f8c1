"""A real browser, and runs to look at. Needs `chromium` on the PATH, and the binary in `SVEP`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

from .runs import FIXTURES, TICKETS, Viewer, run_triage, svep, viewing

PATIENCE_MS = 120_000


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page on which no script may fail, and no item's markup may run."""
    errors: list[object] = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
        assert page.evaluate("window.ran") is None


@pytest.fixture(scope="package")
def shelf(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Runs that no test changes: a large one, two nights of a small one, and other pipelines'."""
    folder = tmp_path_factory.mktemp("shelf")
    run_triage(folder, "large", TICKETS)
    run_triage(folder, "monday/run", 40)
    run_triage(folder, "tuesday/run", 40, wrong_every=4)
    sizing = [f"--tickets={FIXTURES}/tickets.csv", "--limit=4", "--truth=points"]
    svep(folder, "run", "estimate", *sizing, "--repeats=2", "--out=estimate")
    search = [f"--bundle={FIXTURES}/tender/bundle", f"--mandate={FIXTURES}/savings/school.json"]
    svep(folder, "run", "savings", *search, "--out=savings")
    return folder


@pytest.fixture(scope="package")
def viewer(shelf: Path) -> Iterator[Viewer]:
    with viewing(shelf) as viewer:
        yield viewer
