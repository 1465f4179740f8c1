import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest

import svep
from support import ModelServer, answers
from svep._binary import binary
from svep._options import Data, flags

TICKETS = {"id": ["007", "b"], "text": ["{{ 1 + 1 }}", "påske"]}


def test_keywords_become_flags(tmp_path: Path) -> None:
    options: svep.Options = {
        "bundle": ["a", Path("b")],
        "set": {"prompt": "-x", "system": Path("s.md"), "schema": {"a": [1]}, "on": False},
        "seed": 0,
        "limit": None,
        "retry_failed": True,
        "yes": False,
    }
    assert flags(options, tmp_path) == [
        "--bundle=a",
        "--bundle=b",
        "--set=prompt=-x",
        "--set=system=@s.md",
        '--set=schema={"a": [1]}',
        "--set=on=false",
        "--seed=0",
        "--retry-failed",
    ]


def test_a_pydantic_class_is_a_schema(tmp_path: Path) -> None:
    class Triage(pydantic.BaseModel):
        days: int | None = pydantic.Field(gt=2)
        tags: list[str]

    run = svep.run(
        "ask",
        tickets=pa.table(TICKETS),
        set={"prompt": "{{ text }}", "schema": Triage},
        variant={"dry": "builtin:example"},
        out=tmp_path / "run",
    )
    assert run.table("results")["days"].to_pylist() == [3, 3]


@pytest.mark.parametrize(
    ("command", "keywords"),
    [("run", {*svep.Options.__annotations__, "out"}), ("resume", {*svep.Caps.__annotations__})],
)
def test_the_typed_keywords_are_the_binary_s_flags(command: str, keywords: set[str]) -> None:
    usage = subprocess.check_output([binary(), command, "-h"], text=True).split("Example")[0]
    listed = re.findall(r"^ {2,6}(?:-\w, )?--([a-z-]+)", usage, re.MULTILINE)
    assert {flag.replace("-", "_") for flag in listed} - {"format", "help"} == keywords


def test_a_run_is_paid_for_once(server: ModelServer) -> None:
    run = svep.run("ask", out="run", **server.sweep(3))
    assert (run.exit_code, run.completed, run.cells) == (0, True, {"done": 6})
    assert (run.calls_sent, run.calls_replayed) == (6, 0)
    assert answers(run)[:2] == [("T0", "big", "big: ticket 0"), ("T0", "small", "small: ticket 0")]
    assert run.report.is_file()

    again = svep.run("ask", out=run, **server.sweep(3))
    assert (again.calls_sent, again.calls_replayed, len(server.received)) == (0, 6, 6)
    assert svep.open("run") == svep.Run(run.dir)


@pytest.mark.parametrize(
    "tickets",
    [
        pa.table(TICKETS),
        pl.DataFrame(TICKETS),
        pd.DataFrame(TICKETS),
        pd.DataFrame(TICKETS, index=[9, 4]),
        pd.DataFrame(TICKETS).set_index("id"),
        pd.DataFrame(TICKETS).set_index("id", drop=False),
    ],
    ids=["arrow", "polars", "pandas", "filtered", "indexed", "index and column"],
)
def test_tickets_can_be_a_frame(server: ModelServer, tickets: Data) -> None:
    run = svep.run("ask", **(server.sweep(0) | {"tickets": tickets}))
    assert answers(run)[::2] == [("007", "big", "big: {{ 1 + 1 }}"), ("b", "big", "big: påske")]
    assert set(run.table("items").column_names) == {"item_id", "id", "text"}
    assert Path("runs/.inputs/.gitignore").read_text() == "*\n"


def test_an_unfinished_run_is_a_result_and_continues_from_any_folder(
    server: ModelServer, monkeypatch: pytest.MonkeyPatch
) -> None:
    run = svep.run("ask", **(server.sweep(3) | {"max_tokens": 1}))
    assert (run.exit_code, run.completed, run.cells) == (3, False, {"pending": 6})
    assert "partial" in run._repr_html_()

    monkeypatch.chdir("fixtures")
    assert svep.resume(run, max_tokens=1_000_000).calls_sent == 6
    assert run.completed


def test_a_failed_cell_is_a_result(server: ModelServer) -> None:
    tickets = pa.table({"text": ["fine", "refuse"]})
    run = svep.run("ask", **(server.sweep(0) | {"tickets": tickets}))
    assert (run.exit_code, run.cells) == (1, {"done": 2, "failed": 2})


def test_a_refusal_raises_svep_s_message(server: ModelServer) -> None:
    with pytest.raises(svep.SvepError, match=r"^--set promt: unknown.*\n.*did you mean `prompt`"):
        svep.run("ask", **(server.sweep(1) | {"set": {"promt": "x"}}))
    with pytest.raises(svep.SvepError, match="unexpected argument '--variants'"):
        svep.run("ask", variants={"a": "builtin:a"})  # type: ignore[call-arg]
    with pytest.raises(svep.SvepError, match="needs a Dask `client`"):
        svep.run("ask", shards=2, **server.sweep(1))
    with pytest.raises(svep.SvepError, match="not a run folder"):
        svep.open("fixtures")
    assert server.received == []


def test_a_missing_binary_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SVEP", "./no-such-svep")
    with pytest.raises(svep.SvepError, match="no-such-svep"):
        svep.run("ask")


def test_a_plan_counts_the_run_s_prompts_and_leaves_nothing(server: ModelServer) -> None:
    plan = svep.plan("ask", **server.sweep(3))
    assert (server.received, Path("runs").exists()) == ([], False)
    assert plan.schema.field("cost_usd").type == pa.float64()
    assert plan["cost_usd"].to_pylist() == [None, None]

    tokens = svep.run("ask", **server.sweep(3)).table("tokens")
    assert plan["prompt_tokens"].to_pylist() == tokens["counted_tokens"].to_pylist()


def test_shards_merge_into_the_whole(server: ModelServer) -> None:
    shards = [svep.run("ask", **(server.sweep(8) | {"shard": f"{i}/2"})) for i in range(2)]
    assert svep.merge(shards[:1], out="half").exit_code == 3
    assert answers(svep.merge(shards, out="whole")) == answers(svep.run("ask", **server.sweep(8)))


def test_a_query_keeps_its_types_even_with_no_rows(server: ModelServer) -> None:
    run = svep.run("ask", **server.sweep(3))
    sums = run.query("SELECT variant, sum(output_tokens) AS n FROM calls GROUP BY 1 ORDER BY 1")
    assert sums.to_pydict() == {"variant": ["big", "small"], "n": [15, 15]}
    empty = run.query("SELECT cost_usd FROM calls WHERE variant = 'none'")
    assert (empty.num_rows, empty.schema.types) == (0, [pa.float64()])
    with pytest.raises(svep.SvepError, match="did you mean `tokens`"):
        run.table("tokns")


def test_progress_goes_to_stderr_unless_quiet(
    server: ModelServer, capsys: pytest.CaptureFixture[str]
) -> None:
    run = svep.run("ask", quiet=True, **server.sweep(1))
    assert capsys.readouterr() == ("", "")
    svep.resume(run)
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    assert "2 replayed" in stderr


def test_a_notebook_shows_the_report_and_users_text_as_text() -> None:
    run = svep.run("estimate", tickets="fixtures/tickets.csv", limit=3, out="<img src=x>")
    html = run._repr_html_()
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html
    assert run.report.read_text(encoding="utf-8") in unescape(html)
    assert "No language model was called." in html


def test_importing_svep_loads_no_heavy_library() -> None:
    code = "import svep, sys; print({'pyarrow', 'distributed', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
