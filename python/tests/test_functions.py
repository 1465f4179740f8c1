"""Functions as variants and as checks."""

import subprocess
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pytest

import svep

ROWS = pa.table({"id": ["a", "b"], "text": ["one", "three"]})

NOTEBOOK = """
import enum, pydantic, svep
{padding}
class Size(enum.Enum):
    SMALL = "small"
class Reply(pydantic.BaseModel):
    size: Size
    word: str
STOP = {{"a", "an", "the", "of"}}
WORD = {word!r}
def helper():
    return WORD
def answer(text):
    import mine
    return Reply(size=Size.SMALL, word=text if text in STOP else helper() + mine.END)
run = svep.run(
    "ask", tickets="t.csv", set={{"prompt": "{{{{ text }}}}"}}, variant={{"app": answer}}, out="run"
)
print(run.calls_sent, run.table("results")["answer"][0])
"""


def test_a_closure_is_a_variant_and_a_lambda_is_a_check(tmp_path: Path) -> None:
    ending = "!"

    async def shout(prompt: str) -> str:
        return prompt.upper() + ending

    run = svep.run(
        "ask",
        tickets=ROWS,
        set={"prompt": "{{ text }}"},
        variant={"app": shout},
        check={"short": lambda answer: len(answer) < 5},
        out=tmp_path / "run",
    )
    assert sorted(map(str, run.table("results")["answer"])) == ["ONE!", "THREE!"]
    short = run.query("SELECT estimate FROM summary WHERE metric = 'short'")
    assert short["estimate"].to_pylist() == [0.5]
    assert svep.resume(run).calls_sent == 0


def test_a_new_kernel_pays_nothing_again_and_an_edit_asks_first(tmp_path: Path) -> None:
    (tmp_path / "t.csv").write_text("text\nhello\n")
    (tmp_path / "mine.py").write_text("END = '.'")

    def kernel(word: str, padding: str = "") -> str:
        script = NOTEBOOK.format(word=word, padding=padding)
        command = [sys.executable, "-c", script]
        ended = subprocess.run(command, capture_output=True)
        return (ended.stdout or ended.stderr).decode()

    assert kernel("hi") == '1 {"size":"small","word":"hi."}\n'
    assert kernel("hi", padding="\n\n").startswith("0 ")
    assert "the code or settings of `app` changed" in kernel("ho")
    (tmp_path / "mine.py").write_text("END = '!'")
    assert "the code or settings of `app` changed" in kernel("hi")


def test_what_cannot_be_stored_is_refused(tmp_path: Path) -> None:
    lock = threading.Lock()
    with pytest.raises(svep.SvepError, match="cannot be sent to a worker"):
        svep.run("ask", tickets=ROWS, variant={"app": lambda: lock.locked()}, out=tmp_path / "run")
