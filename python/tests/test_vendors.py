"""svep against the types that OpenAI and Anthropic publish."""

import json
import math
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from openai.types.responses.response_create_params import ResponseCreateParams

import svep
from published import misfits
from support import column
from vendors import CACHED, INPUT, OUTPUT, THOUGHT, Asked, Use, Vendor

MODELS = {
    "responses": ("azure:gpt-6-luna", {}),
    "chat": ("azure:gpt-6-luna", {"api": "chat"}),
    "compatible": ("openai:qwen3", {}),
    "messages": ("anthropic:claude-sonnet-5-6", {}),
}
LOOKUP = """
[inputs.tickets]

[nodes.items]
op = "read_table"
input = "tickets"

[nodes.results]
op = "model"
reads = { rows = "items", all = "items" }
system = "Be brief."
prompt = "Rate this: {{ text }}"
schema.type = "object"
schema.properties = { why = { type = "string" }, stars = { type = "integer" } }
answer_field = "stars"
tools.find = { description = "Finds a ticket.", table = "all", by = "text" }
"""


@pytest.fixture(autouse=True)
def rows() -> None:
    Path("rows.csv").write_text("id,text\nT1,first\nT2,second\n")


def ask(model: str, batch: bool = False, **settings: object) -> svep.Run:
    given = {"prompt": "Rate this: {{ text }}", **settings}
    return svep.run(
        "ask", tickets="rows.csv", variant={"a": model}, set=given, batch=batch, out="run"
    )


def test_the_check_refuses_what_the_vendor_would() -> None:
    good = {"model": "m", "input": [{"role": "user", "content": "hi"}]}
    assert misfits(good, ResponseCreateParams) == []
    part = {"type": "text", "text": "hi"}
    for change in (
        {"max_tokens": 9},
        {"store": "no"},
        {"input": [{"role": "user", "content": [part]}]},
    ):
        assert misfits({**good, **change}, ResponseCreateParams)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", MODELS)
def test_a_tool_loop_with_a_schema(vendor: Vendor, api: str, stream: bool) -> None:
    def model(asked: Asked) -> str | Use:
        return '{"why": "é", "stars": 4}' if asked.results else Use("find", {"text": "first"})

    vendor.model = model
    Path("lookup.toml").write_text(LOOKUP)
    name, settings = MODELS[api]
    given = {**settings, "stream": stream, "effort": "low"}
    run = svep.run(
        "lookup.toml", tickets="rows.csv", variant={"a": f"{name}@{vendor.url}"}, set=given
    )

    assert column(run, "results", "answer") == ["4", "4"]
    counts = [column(run, "calls", f"{kind}_tokens") for kind in ("input", "cache_read", "output")]
    assert counts == [[INPUT] * 4, [CACHED] * 4, [OUTPUT] * 4]
    last = vendor.asked[-1]
    assert "T1" in last.results[0]
    assert (THOUGHT in json.dumps(last.body)) == (api in ("responses", "messages"))
    assert last.body.get("stream", False) == stream


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["responses", "chat"])
def test_confidence_is_that_of_the_answer_alone(vendor: Vendor, api: str, stream: bool) -> None:
    vendor.model = lambda _: '{"why": "4 of 5", "stars": 4}'
    schema = {
        "type": "object",
        "properties": {"why": {"type": "string"}, "stars": {"type": "integer"}},
    }
    model = f"azure:gpt-6-luna@{vendor.url}"
    run = ask(model, api=api, stream=stream, logprobs=True, schema=schema, answer_field="stars")
    assert column(run, "results", "confidence") == pytest.approx([0.5, 0.5], abs=1e-4)
    whole = 0.5**3 * math.exp(-0.01005 * 26)
    assert column(run, "calls", "confidence") == pytest.approx([whole, whole], abs=1e-4)


@pytest.mark.parametrize("api", ["responses", "chat"])
def test_a_batch(vendor: Vendor, api: str) -> None:
    ask(f"openai:gpt-6-luna@{vendor.url}/v1", batch=True, api=api, stream=True)
    assert column(svep.resume("run"), "results", "answer") == ["fine", "fine"]
    assert {line["url"].rpartition("/")[2] for line in vendor.batch_lines} == {
        "responses" if api == "responses" else "completions"
    }


def test_a_batch_is_collected_after_a_change_of_api(vendor: Vendor) -> None:
    model = f"openai:gpt-6-luna@{vendor.url}/v1"
    ask(model, batch=True, api="chat")
    assert column(ask(model, batch=True, api="responses"), "results", "answer") == ["fine", "fine"]
    assert len(vendor.asked) == 2


@pytest.mark.parametrize(
    ("pipeline", "inputs", "stand_in"),
    [
        (
            "estimate",
            {"tickets": "fixtures/tickets.csv", "limit": 1, "repo": "fixtures/tender"},
            "nearest",
        ),
        (
            "savings",
            {"bundle": "fixtures/tender/bundle", "mandate": "fixtures/savings/school.json"},
            "cautious",
        ),
    ],
)
def test_the_shipped_tool_loops_run_through_responses(
    vendor: Vendor, pipeline: str, inputs: Any, stand_in: str
) -> None:
    rehearsal = svep.run(pipeline, variant={"a": f"builtin:{stand_in}"}, **inputs)
    lines = [str(text) for text in column(rehearsal, "calls", "reply") if text]

    def model(asked: Asked) -> str | Use:
        """Uses a tool once, and then says what a stand-in said in the shape that is asked for."""
        if asked.tools and not asked.results:
            name, tool = next(iter(asked.tools.items()))
            return Use(name, dict.fromkeys(tool["parameters"].get("required", []), "."))
        if asked.schema is None:
            return lines[0]
        errors = jsonschema.Draft202012Validator(asked.schema).iter_errors
        alike = (
            line for line in lines if json.loads(line).keys() <= asked.schema["properties"].keys()
        )
        return min(alike, key=lambda line: len(list(errors(json.loads(line)))))

    vendor.model = model
    run = svep.run(pipeline, variant={"a": f"azure:gpt-6-luna@{vendor.url}"}, **inputs)
    assert column(run, "cells", "status") == ["done"]
    after_tools = [asked.body for asked in vendor.asked if asked.results]
    assert after_tools
    for body in after_tools:
        assert body["store"] is False
        assert THOUGHT in [item.get("encrypted_content") for item in body["input"]]
        assert "commentary" in [item.get("phase") for item in body["input"]]
    assert any("prompt_cache_breakpoint" in json.dumps(body) for body in after_tools)


def test_claude_may_change_the_letter_case_of_a_listed_value(vendor: Vendor) -> None:
    vendor.model = lambda _: '{"kind": "Bug Report"}'
    schema = {"type": "object", "properties": {"kind": {"enum": ["Bug report", "Wish"]}}}
    run = ask(f"anthropic:claude-sonnet-5-6@{vendor.url}", schema=schema, answer_field="kind")
    assert column(run, "results", "answer") == ["Bug report"] * 2
    assert len(vendor.asked) == 2


def test_vertex_gets_fresh_tokens_which_are_never_stored(
    vendor: Vendor, monkeypatch: pytest.MonkeyPatch
) -> None:
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "client_email": "a@acme.example",
        "private_key": key.decode(),
        "token_uri": f"{vendor.url}/token",
    }
    Path("account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "account.json")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", vendor.url)
    vendor.model = lambda _: f"You are {vendor.authorizations[0]}"

    run = ask("vertex:claude-sonnet-5-6", max_output_tokens=30_000)
    assert column(run, "results", "answer") == ["You are Bearer [redacted]"] * 2
    assert len(set(vendor.authorizations)) == 2
    assert all(asked.body["stream"] for asked in vendor.asked)
