"""What only the report must do: stand alone, say what it left out, and print."""

from pathlib import Path

from playwright.sync_api import Browser, Page, expect

from .runs import overflowing, run_triage, svep

A4_LESS_MARGINS_PX = 688


def test_the_page_fetches_nothing(page: Page, shelf: Path) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report := (shelf / "large/report.html").as_uri())
    page.locator(".row").first.click()
    expect(page.locator(".reply").first).to_be_visible()
    assert [url for url in requests if not url.startswith("data:")] == [report]


def test_it_reads_without_its_script(browser: Browser, shelf: Path) -> None:
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((shelf / "large/report.html").as_uri())
        expect(page.locator(".finding").first).to_contain_text("small is worse than large")
        expect(page.locator(".browser td").first).to_contain_text("T-")


def test_a_larger_run_gets_a_sample_that_says_so(page: Page, tmp_path: Path) -> None:
    run_triage(tmp_path, "run", 8_001)
    page.goto(f"{(tmp_path / 'run/report.html').as_uri()}#/run/items?sort=file&at=999")
    expect(page.get_by_text("holds 1,000 of the 8,001 items, drawn at random")).to_be_visible()
    expect(page.locator(".row:focus code")).to_contain_text("T-79")
    page.get_by_label("Outcome").select_option("failed")
    expect(page.locator(".row code")).to_have_text(["T-2"])


def test_several_runs_have_names_that_differ_and_links(
    page: Page, shelf: Path, tmp_path: Path
) -> None:
    svep(shelf, "report", "monday/run", "tuesday/run", "--out", tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="tuesday/run").first.click()
    tuesday = page.locator("article").last
    expect(tuesday.locator("h1")).to_be_in_viewport()
    tuesday.locator(".tiles a").first.click()
    expect(tuesday.get_by_role("status")).to_have_text("12 of 40 items match")
    expect(tuesday.get_by_role("status")).to_be_in_viewport()


def test_no_column_falls_off_a_sheet_of_a4(page: Page, shelf: Path) -> None:
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_LESS_MARGINS_PX, "height": 1000})
    for run in ("large", "estimate", "savings"):
        page.goto((shelf / run / "report.html").as_uri())
        expect(page.locator(".row").first).to_be_visible()
        assert overflowing(page) == [], run


def test_dark_mode_is_dark(page: Page, shelf: Path) -> None:
    page.emulate_media(color_scheme="dark")
    page.goto((shelf / "savings/report.html").as_uri())
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 31)")
    expect(page.get_by_text("The bars in full colour reach the claim")).to_be_visible()
    expect(page.locator("rect.met").first).to_have_css("opacity", "1")
