"""Answers and grades: they are stored at once, and nothing is run."""

import json
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect

from .runs import FIXTURES, overflowing, run_triage, svep, viewing

PRICE = ("--variant=only=builtin:nearest", "--out=run")
JUDGES = ("--judge-model=builtin:example", "--judge=kind=Is it kind?", "--prefer=apt=Which is apt?")


def rows(folder: Path, query: str) -> list[dict[str, Any]]:
    return list(json.loads(svep(folder, "query", "run", query, "--format=json")))


def test_an_answer_survives_a_killed_viewer(page: Page, tmp_path: Path) -> None:
    svep(tmp_path, "run", "price", "--tickets", FIXTURES / "tickets.csv", "--limit=2", *PRICE)
    before = (tmp_path / "run/run.json").read_text()
    page.set_viewport_size({"width": 390, "height": 800})
    with viewing(tmp_path) as viewer:
        viewer.open(page, "run/questions")
        expect(page.locator("h1")).to_have_text("2 open questions")
        assert overflowing(page) == []
        page.get_by_label("Your name").fill("tester")
        first = page.locator(".side").first
        first.get_by_role("textbox").fill("if it is cheaper")
        first.get_by_role("button", name="Approve").click()
        expect(first.get_by_role("alert")).to_contain_text("does not answer this question")
        first.get_by_role("textbox").fill("")
        first.get_by_role("button", name="Approve").click()
        expect(first).to_contain_text("Stored: approve")
    assert (tmp_path / "run/run.json").read_text() == before

    with viewing(tmp_path) as viewer:
        viewer.open(page, "run/questions")
        expect(page.get_by_role("status")).to_contain_text("1 open question1 answer is stored")
    svep(tmp_path, "resume", "run")
    answered = "select decision, answered_by, source from questions where answered_by is not null"
    assert rows(tmp_path, answered) == [
        {"decision": "approve", "answered_by": "tester", "source": "view"}
    ]


def test_the_next_page_of_questions_skips_none(page: Page, tmp_path: Path) -> None:
    svep(tmp_path, "run", "price", "--tickets", FIXTURES / "tickets.csv", *PRICE)
    with viewing(tmp_path) as viewer:
        asked = viewer.ask("/api/runs/run/questions?limit=21")[1]["questions"]
        viewer.open(page, "run/questions")
        page.get_by_label("Your name").fill("tester")
        first = page.locator(".side").first
        first.get_by_role("button", name="Approve").click()
        expect(first).to_contain_text("Stored: approve")
        page.get_by_role("button", name="Next").click()
        expect(first.get_by_role("link")).to_have_text(asked[20]["item_id"])


def test_a_question_is_answered_once(tmp_path: Path) -> None:
    svep(tmp_path, "run", "price", "--tickets", FIXTURES / "tickets.csv", "--limit=1", *PRICE)
    with viewing(tmp_path) as viewer:
        [question] = viewer.ask("/api/runs/run/questions")[1]["questions"]
        given = {"question_id": question["question_id"], "answer": "approve", "by": "tester"}
        assert viewer.ask("/api/runs/run/answers", given | {"by": " "})[0] == 400
        svep(tmp_path, "answer", "run", question["item_id"], "approve", "--by=me", "--no-resume")
        status, refusal = viewer.ask("/api/runs/run/answers", given)
        assert (status, "not open" in refusal["error"]) == (400, True)


def test_blind_grades_survive_a_killed_viewer_and_correct_the_judge(
    page: Page, tmp_path: Path
) -> None:
    run_triage(tmp_path, "run", 30, *JUDGES)
    page.set_viewport_size({"width": 390, "height": 800})
    with viewing(tmp_path) as viewer:
        viewer.open(page, "run/grade")
        expect(page.locator("h1")).to_have_text("Is it kind?")
        assert overflowing(page) == []
        page.get_by_label("Your name").fill("tester")
        page.keyboard.press("Escape")
        for graded, key in enumerate("yn", 1):
            page.keyboard.press(key)
            expect(page.get_by_role("status")).to_have_text(f"{graded} of 59 graded")

    with viewing(tmp_path) as viewer:
        sample = viewer.ask("/api/runs/run/sample")[1]
        assert sample["grades"][:3] == ["yes", "no", None]
        assert not any(word in json.dumps(sample) for word in ("large", "small", "label"))
        while output := viewer.ask("/api/runs/run/sample")[1]["output"]:
            given = {"metric": "kind", "at": output["at"], "fingerprint": output["fingerprint"]}
            given |= {"grade": "no", "by": "tester"}
            for wrong in ({"grade": "7"}, {"fingerprint": "t0"}):
                assert viewer.ask("/api/runs/run/grades", given | wrong)[0] == 400
            assert viewer.ask("/api/runs/run/grades", given)[0] == 200
    assert len(list((tmp_path / "run/journal").glob("*.jsonl"))) == 3
    svep(tmp_path, "resume", "run")
    corrected = rows(tmp_path, "select estimate from summary where metric = 'kind.corrected'")
    assert sorted(round(30 * row["estimate"]) for row in corrected) == [0, 1]


def test_a_judges_opinion_filters_the_items_and_its_calls_are_shown(
    page: Page, tmp_path: Path
) -> None:
    run_triage(tmp_path, "run", 12, *JUDGES)
    with viewing(tmp_path) as viewer:
        viewer.open(page, "run/items?check.kind=no")
        expect(page.locator(".row code")).to_have_text(["T-2"])
        viewer.open(page, "run/overview")
        ties = page.locator("[data-label=Ties] a")
        count = ties.inner_text()
        ties.click()
        expect(page.get_by_role("status")).to_contain_text(f"{count} of 12 items")
        page.locator(".row").first.click()
        expect(page.locator(".check", has_text="apt: tie")).to_contain_text("Shown second:")
        expect(page.locator(".side.aside h2")).to_have_text("judge")
