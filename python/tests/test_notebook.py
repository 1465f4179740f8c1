import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from support import PROJECT

DOCS = PROJECT / "docs"


def test_the_notebook_runs_a_sweep_and_plots_it(tmp_path: Path) -> None:
    (tmp_path / "docs").mkdir()
    notebook = nbformat.read(DOCS / "sweep.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute(cwd=str(tmp_path / "docs"))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 3
    assert any("Tokens and cost by phase" in data.get("text/html", "") for data in shown)
    stderr = "".join(output.get("text", "") for output in outputs)
    assert "calls sent" in stderr
    assert "\x1b" not in stderr


def test_the_guide_s_examples_run() -> None:
    """A block marked `python` needs nothing. One marked `py` needs a model or a cluster."""
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / "python.md").read_text(), re.M | re.S)
    names: dict[str, object] = {}
    exec("\n".join(blocks), names)
    assert Path("runs/first/tokens.parquet").is_file()
