"""Sweeps whose tools come from a server that is written with the official MCP SDK."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import svep
from support import column, until
from vendors import Asked, Use, Vendor

SERVER = str(Path(__file__).with_name("mcp_server.py"))
PROGRAM = {"command": sys.executable, "args": [SERVER]}


def configure(**entry: object) -> str:
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    return "mcp.json"


def starts() -> list[str]:
    return Path("starts").read_text().split()


def look_up(asked: Asked) -> str | Use:
    return (
        asked.results[0]
        if asked.results
        else Use("stock", {"article": asked.body["messages"][0]["content"]})
    )


def sweep(vendor: Vendor, articles: list[str], variants: str = "a") -> svep.Run:
    Path("rows.csv").write_text("\n".join(["id,text", *(f"{it},{it}" for it in articles)]))
    return svep.run(
        "ask",
        tickets="rows.csv",
        variant=dict.fromkeys(variants, f"openai:m@{vendor.url}"),
        set={"prompt": "{{ text }}"},
        mcp_config="mcp.json",
        out="run",
    )


def test_a_server_serves_a_sweep_and_a_replay_starts_none(
    vendor: Vendor, capfd: pytest.CaptureFixture[str]
) -> None:
    vendor.model = look_up
    configure(**PROGRAM)
    answers = sorted(column(sweep(vendor, ["nails", "unknown"], "ab"), "results", "answer"))
    assert answers[:2] == ["5 nails"] * 2
    assert all(answer.startswith("Error") for answer in answers[2:])
    assert (
        f"MCP server `shop` ({sys.executable} {SERVER}) gives stock, search"
        in capfd.readouterr().err
    )
    (process,) = starts()
    assert not Path("/proc", process).exists()

    assert sorted(column(svep.resume("run"), "results", "answer")) == answers
    assert sorted(column(sweep(vendor, ["nails", "unknown"], "ac"), "results", "answer")) == answers
    assert (len(starts()), len(vendor.asked)) == (1, 8)


@pytest.mark.parametrize("fault", ["die", "hang"])
def test_a_server_that_dies_or_hangs_leaves_its_cell_pending(vendor: Vendor, fault: str) -> None:
    vendor.model = look_up
    configure(**PROGRAM, timeout=1)
    Path("broken").touch()
    run = sweep(vendor, [fault])
    assert column(run, "cells", "status") == ["pending"]
    assert "MCP server `shop`" in column(run, "cells", "reason")[0]
    assert not Path("/proc", starts()[0]).exists()

    Path("broken").unlink()
    configure(**PROGRAM)
    assert column(svep.resume("run"), "results", "answer") == [f"{len(fault)} {fault}"]
    assert len(vendor.asked) == 2


def test_a_server_that_never_comes_up_costs_nothing(vendor: Vendor) -> None:
    configure(command=sys.executable, args=["-c", "raise SystemExit('no database')"])
    assert column(sweep(vendor, ["nails"]), "cells", "status") == ["pending"]
    configure(command="no-such-program")
    with pytest.raises(svep.SvepError, match="`no-such-program` cannot be run"):
        sweep(vendor, ["nails"])
    assert vendor.asked == []


def test_a_server_gets_only_the_keys_that_its_entry_names(
    vendor: Vendor, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("OTHER_KEY", "not-for-the-shop")
    monkeypatch.setenv("MY_KEY", "only-for-the-shop")
    vendor.model = lambda asked: asked.results[0] if asked.results else Use("search", {"query": ""})
    configure(**PROGRAM, env={"SHOP_KEY": "${MY_KEY}"}, tools=["search"])
    assert column(sweep(vendor, ["nails"]), "results", "answer") == ["SHOP_KEY=[redacted]"]
    assert list(vendor.asked[0].tools) == ["search"]


def test_a_server_over_http(vendor: Vendor) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    def is_up() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    vendor.model = look_up
    configure(type="http", url=f"http://127.0.0.1:{address[1]}/mcp")
    with subprocess.Popen([sys.executable, SERVER, str(address[1])]) as server:
        try:
            until(is_up)
            assert column(sweep(vendor, ["nails"]), "results", "answer") == ["5 nails"]
        finally:
            server.kill()


@pytest.mark.parametrize("context", ["navigate", "cut"])
def test_the_savings_debate_keeps_them_when_a_cut_withdraws_its_own(
    vendor: Vendor, context: str
) -> None:
    svep.run(
        "savings",
        bundle="fixtures/tender/bundle",
        mandate="fixtures/savings/school.json",
        variant={"a": f"openai:m@{vendor.url}"},
        set={"context": context},
        mcp_config=configure(**PROGRAM),
    )
    debate, generator = vendor.asked[0], vendor.asked[-1]
    assert "stock" in debate.tools
    assert (len(debate.tools) == 2) == (context == "cut")
    assert len(debate.tools) == len(debate.body["tools"])
    assert generator.schema
    assert not generator.tools
