"""The views that only the viewer has, and the runs that it must open."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, expect

from .runs import FIXTURES, Viewer, binary, overflowing, run_triage, viewing

# A model that answers at once, except that it holds the last ticket until a file appears.
HOLDING = """
import pathlib, sys, time
prompt = sys.stdin.read()
while "hold" in prompt and not pathlib.Path(__file__).with_name("go").exists():
    time.sleep(0.05)
print("a <b>reply</b>")
"""


def test_runs_are_listed_over_time_and_any_two_compared(page: Page, viewer: Viewer) -> None:
    viewer.open(page, "runs?q=day")
    expect(page.locator("td a")).to_have_text(["tuesday/run", "monday/run"])
    expect(page.locator(".trend circle")).to_have_count(4)
    expect(page.locator(".trend .range")).to_have_count(4)
    page.get_by_label("Compare tuesday/run").check()
    page.get_by_label("Compare monday/run").check()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("h1")).to_have_text("From monday/run to tuesday/run")

    page.locator("section", has_text="From 85").locator(
        "[data-label='Items broken'] a"
    ).first.click()
    expect(page.get_by_role("status")).to_have_text("8 of 40 items match")
    page.locator(".row").first.click()
    expect(page.locator(".side.good h2")).to_have_text("small in monday/run")
    expect(page.locator(".side.bad h2")).to_have_text("small")


def test_the_overview_leads_with_the_verdict(page: Page, viewer: Viewer) -> None:
    viewer.open(page, "large/")
    expect(page.locator(".finding").first).to_contain_text("small is worse than large in accuracy")
    page.get_by_label("Contents").get_by_text("The costliest blocks").click()
    expect(page.get_by_role("heading", name="The costliest blocks")).to_be_in_viewport()
    page.keyboard.press("2")
    expect(page.get_by_role("status")).to_have_text("3,000 items")


def test_the_graph_has_each_nodes_calls_and_leads_to_items(page: Page, viewer: Viewer) -> None:
    viewer.open(page, "large/graph")
    expect(page.locator(".node.calls")).to_contain_text("6,000 calls")
    page.get_by_label("Variant").select_option("small")
    expect(page.locator(".node.calls")).to_contain_text("3,000 calls")
    page.locator(".node.calls").click()
    expect(page.locator(".row code").first).to_have_text("T-3")


def test_an_agents_tool_turns_are_shown(page: Page, tmp_path: Path) -> None:
    with viewing(shutil.copytree(FIXTURES / "format-1/savings", tmp_path / "run")) as viewer:
        viewer.open(page, "run/items")
        page.locator(".row").first.click()
        turn = page.locator("details.call", has_text="turn 2").first
        turn.locator("summary").first.click()
        expect(turn.locator(".earlier summary")).to_contain_text("as before")
        expect(turn.locator(".prompt")).to_contain_text("Tool result")


def test_any_table_is_paged(page: Page, viewer: Viewer) -> None:
    viewer.open(page, "large/item?id=T-2")
    page.get_by_role("link", name="Rows").click()
    expect(page.locator("td[data-label=status]")).to_have_text(["done", "failed"])
    page.get_by_role("link", name="Of all items").click()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_label("Pages")).to_contain_text("51 to 100 of 6,000")


def test_a_run_is_followed_while_it_is_written(page: Page, tmp_path: Path) -> None:
    (tmp_path / "model.py").write_text(HOLDING)
    (tmp_path / "items.csv").write_text("id,text\na,first\nb,second\nc,hold\n")
    command: list[str | Path] = [binary(), "run", "ask", "--tickets=items.csv", "--out=run"]
    command += ["--set=prompt={{ text }}", f"--variant=only=command:{sys.executable} model.py"]
    with subprocess.Popen([*command, "--concurrency=3"], cwd=tmp_path) as run:
        try:
            while not (tmp_path / "run/.staging").exists():
                assert run.poll() is None
                page.wait_for_timeout(50)
            with viewing(tmp_path) as viewer:
                page.goto(viewer.address)
                expect(page.locator("h1")).to_have_text("Running")
                expect(page.locator(".tiles div").first).to_contain_text("2of 3")
                page.get_by_role("link", name="b", exact=True).click()
                expect(page.locator(".reply")).to_have_text("a <b>reply</b>")
                page.go_back()
                expect(page.locator("h1")).to_have_text("Running")
                (tmp_path / "go").touch()
                expect(page.get_by_role("link", name="Overview")).to_be_visible()
                assert run.wait() == 0
        finally:
            (tmp_path / "go").touch()


def test_every_view_of_every_released_run_opens(page: Page, tmp_path: Path) -> None:
    """Killed, unfinished and waiting runs are among them."""
    stored = shutil.copytree(FIXTURES / "format-1", tmp_path / "stored")
    manifests = sorted(stored.glob("*/run.json"))
    assert any(json.loads(path.read_text())["published_at"] is None for path in manifests)
    with viewing(stored) as viewer:
        for name in (path.parent.name for path in manifests):
            viewer.open(page, f"{name}/")
            tabs = page.get_by_label("Views").get_by_role("link")
            for view in tabs.evaluate_all("(all) => all.map((it) => it.hash.slice(2))"):
                viewer.open(page, view)
                assert page.get_by_role("alert").all_inner_texts() == [], view
                if view.endswith(("/items", "/live")) and page.locator("[data-row]").count():
                    page.locator("[data-row]").first.click()
                    expect(page.locator(".side").first).to_be_visible()


def test_its_own_views_fit_a_phone(page: Page, viewer: Viewer) -> None:
    page.set_viewport_size({"width": 390, "height": 800})
    views = ["runs", "diff?old=monday/run&new=tuesday/run", "large/live", "estimate/graph"]
    for view in [*views, "large/tables?name=calls"]:
        viewer.open(page, view)
        expect(page.locator("td").first).to_be_visible()
        assert overflowing(page) == [], view


def test_a_check_that_raised_shows_why(page: Page, tmp_path: Path) -> None:
    (tmp_path / "checks.py").write_text("def known(answer):\n    raise KeyError('no such team')\n")
    run_triage(tmp_path, "run", 6, "--check=known=python:checks.py:known")
    with viewing(tmp_path) as viewer:
        viewer.open(page, "run/item?id=T-0")
        expect(page.locator(".check", has_text="known").first).to_contain_text("no such team")
