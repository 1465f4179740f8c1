"""Images and PDFs that a real library wrote, in requests that the vendors' types accept."""

import base64
import json
from pathlib import Path

import pytest
from PIL import Image

import svep
from support import column
from vendors import Vendor


def test_each_api_gets_each_kind_of_file_and_the_journal_holds_it_once(vendor: Vendor) -> None:
    picture = Image.effect_noise((560, 280), 40).convert("RGB")
    names = [f"picture.{ending}" for ending in ("png", "jpg", "gif", "webp")]
    for name in names:
        picture.save(name)
    page = Image.new("RGB", (100, 100))
    page.save("scan.pdf", save_all=True, append_images=[page])
    names.append("scan.pdf")
    Path("rows.csv").write_text("\n".join(["id,file", *(f"{name},{name}" for name in names)]))

    models = {"a": "azure:gpt-6-luna", "b": "openai:qwen3-vl", "c": "anthropic:claude-sonnet-5-6"}
    run = svep.run(
        "ask",
        tickets="rows.csv",
        variant={name: f"{model}@{vendor.url}" for name, model in models.items()},
        set={"prompt": "Look: {{ file | attach }} What is it?"},
        out="run",
    )
    assert column(run, "cells", "status") == ["done"] * 15
    sent = json.dumps([asked.body for asked in vendor.asked])
    journal = "".join(path.read_text() for path in Path("run/journal").iterdir())
    for name in names:
        content = base64.b64encode(Path(name).read_bytes()).decode()
        assert (sent.count(content), journal.count(content)) == (3, 1), name
    counted = sorted(set(column(run, "calls", "counted_tokens")))
    assert counted == pytest.approx([20 * 10, 2 * 3000], abs=10)
