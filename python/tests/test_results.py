from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pytest

import svep

TICKETS = pa.table({"id": [f"{n:03}" for n in range(30)], "text": ["bug"] * 30})


def echo(out: str, prompt: str, **more: Any) -> svep.Run:
    return svep.run(
        "ask",
        tickets=TICKETS,
        set={"prompt": prompt},
        variant={"dry": "builtin:echo"},
        check={"short": "answer | length < 9"},
        out=out,
        **more,
    )


def test_a_diff_names_what_broke_and_judges_its_conditions() -> None:
    old = echo("old", "{{ text }}")
    new = echo("new", "{{ text * 5 if id == '007' else text }}")
    diff = svep.diff(old, new, fail_if="short < previous", junit="diff.xml")
    assert diff.items == [{"variant": "dry", "metric": "short", "fixed": [], "broken": ["007"]}]
    [short] = (row for row in diff.changes.to_pylist() if row["metric"] == "short")
    assert (short["old"], short["new"]) == (1, pytest.approx(29 / 30))
    assert (diff.exit_code, [guard["failed"] for guard in diff.guards]) == (1, [True])
    assert "<failure" in Path("diff.xml").read_text()
    assert svep.diff(old, old).exit_code == 0
    with pytest.raises(svep.SvepError, match="not a run folder"):
        svep.diff(old, "nowhere")


def test_a_sample_comes_back_as_labels() -> None:
    run = echo("run", "{{ text }}")
    sample = svep.sample(run, 20, out="labels.csv")
    assert sample["short"].to_pylist() == [None] * 20
    assert pd.read_csv("labels.csv", dtype=str)["item_id"].tolist() == sample["item_id"].to_pylist()

    graded = sample.to_pandas().assign(short=["yes"] * 15 + ["no"] * 5)
    summary = echo("run", "{{ text }}", labels=graded).table("summary").to_pandas()
    assert summary.set_index("metric").estimate["short.agreement"] == 0.75
