"""The items and their transcripts, which the report and the viewer must show alike."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import Page, expect

from .runs import LONG_REPLY, MARKED_ID, MARKUP, Viewer, overflowing

Open = Callable[[str], None]


@pytest.fixture(params=["report", "viewer"])
def go(request: pytest.FixtureRequest, page: Page, shelf: Path, viewer: Viewer) -> Open:
    def in_report(view: str) -> None:
        page.goto("about:blank")
        page.goto(f"{(shelf / view.split('/')[0] / 'report.html').as_uri()}#/{view}")

    return in_report if request.param == "report" else lambda view: viewer.open(page, view)


def test_words_are_found_in_any_order_and_in_the_data_only(page: Page, go: Open) -> None:
    go("large/items")
    count, search = page.get_by_role("status"), page.get_by_role("searchbox")
    expect(count).to_have_text("3,000 items")
    for words, found in [
        ("T-2987 ", ["T-2987"]),
        ("truth", []),
        ("SLOW 2986 export", ["T-2986"]),
        ("done", []),
        ('"page 77 is"', ["T-77"]),
        ("think over", ["T-3"]),
    ]:
        search.fill(words)
        expect(page.locator(".row code")).to_have_text(found)
        expect(count).to_contain_text(f"{len(found)} of 3,000 items")


def test_filters_combine_on_one_cell_and_have_an_address(page: Page, go: Open) -> None:
    go("large/items")
    count = page.get_by_role("status")
    page.get_by_label("Against the baseline").select_option("broken")
    expect(count).to_have_text("302 of 3,000 items match")
    page.get_by_label("Against the baseline").select_option("fixed")
    expect(page.locator(".row code")).to_have_text(["T-1"])
    page.go_back()
    expect(count).to_have_text("302 of 3,000 items match")
    page.get_by_role("button", name="Clear").click()
    expect(count).to_have_text("3,000 items")

    for query, found in [
        ("variant=large&outcome=wrong", ["T-1"]),
        ("outcome=failed", ["T-2"]),
        ("outcome=unread", [MARKED_ID]),
        ("check.brief=no&outcome=done", ["T-3"]),
        ("item.team=%3Ci%3Eweb", [MARKED_ID]),
        ("variant=large&outcome=failed", []),
    ]:
        go(f"large/items?{query}")
        expect(count).to_contain_text(f"{len(found)} of 3,000 items")
        expect(page.locator(".row code")).to_have_text(found)


def test_items_are_sorted_and_paged(page: Page, go: Open) -> None:
    go("large/items?sort=tokens_per_item")
    expect(page.locator(".row code").first).to_have_text("T-3")
    go("large/items?sort=file&at=2999")
    expect(page.locator(".row code").last).to_have_text(MARKED_ID)
    page.get_by_role("button", name="Previous").click()
    expect(page.locator(".row code").last).to_contain_text("T-29")


def test_the_right_answer_is_marked_right_where_the_baseline_is_wrong(page: Page, go: Open) -> None:
    go("large/item?id=T-1")
    expect(page.locator(".side.bad h2")).to_have_text("large")
    expect(page.locator(".side.good .verdict")).to_have_text("✓feature")


def test_a_long_reply_is_whole_and_its_prompt_is_there_in_blocks(page: Page, go: Open) -> None:
    go("large/item?id=T-3")
    small = page.locator(".side").last
    expect(small.locator(".reply")).to_have_text(LONG_REPLY)
    expect(small.locator(".block pre")).to_have_text(
        ["Classify this:", "The export of page 3 is slow."]
    )
    page.keyboard.press("d")
    expect(page.locator("ins")).to_contain_text("First I read it.")
    expect(page.locator("del")).to_have_count(0)


def test_markup_stays_text(page: Page, go: Open) -> None:
    go("large/items?outcome=unread")
    page.locator(".row", has_text="onerror").click()
    expect(page.locator(".item h1")).to_have_text(MARKED_ID)
    for place in (".input pre", ".reply", ".block pre"):
        expect(page.locator(place).last).to_have_text(MARKUP)
    assert page.locator("main :is(script, img)").count() == 0
    go(f"large/item?id={quote(MARKED_ID, safe='')}&show=diff")
    expect(page.locator("ins")).to_have_text(MARKUP)


def test_the_keyboard_goes_through_the_items_and_back(page: Page, go: Open) -> None:
    go("large/items?change=broken&sort=file")
    expect(page.get_by_role("status")).to_contain_text("302")
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".item h1")).to_have_text("T-2")
    page.keyboard.press("j")
    expect(page.locator(".item h1")).to_have_text("T-10")
    expect(page.locator(".steps")).to_contain_text("3 of 302")
    page.keyboard.press("Escape")
    expect(page.locator(".row:focus code")).to_have_text("T-10")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_every_figure_of_the_confusion_and_the_slices_leads_to_so_many_items(
    page: Page, go: Open
) -> None:
    go("large/overview")
    figures = page.locator(".matrix a, td[data-label=Items] a")
    expect(figures.first).to_be_visible()
    links = figures.evaluate_all("(all) => all.map((it) => [it.hash, it.textContent])")
    assert len(links) > 10
    for address, count in links:
        page.evaluate("(address) => { location.hash = address }", address)
        expect(page.get_by_role("status")).to_contain_text(f"{count} of 3,000 items")


def test_a_pipelines_calls_and_graph_are_shown(page: Page, go: Open) -> None:
    go("estimate/items")
    page.locator(".row").first.click()
    call = page.locator("details.call").first
    if call.get_attribute("open") is None:
        call.locator("summary").first.click()
    expect(call.locator(".reply")).not_to_be_empty()
    page.get_by_label("Repeats").get_by_role("link").last.click()
    expect(page.get_by_label("Repeats").locator("[aria-current]")).to_contain_text("2")
    page.keyboard.press("g")
    expect(page.locator(".node.calls").first).to_contain_text("calls")
    assert page.locator(".edge").count() > 2


def test_a_phone_needs_no_sideways_scrolling(page: Page, go: Open) -> None:
    page.set_viewport_size({"width": 390, "height": 800})
    for view, landmark in [
        ("large/overview", ".matrix"),
        ("large/items?outcome=unread", ".row"),
        ("large/item?id=T-3", ".reply"),
        ("large/item?id=T-3&show=diff", "ins"),
        ("estimate/overview", ".tiles"),
        ("savings/overview", "figure"),
    ]:
        go(view)
        expect(page.locator(landmark).first).to_be_visible()
        assert overflowing(page) == [], view
