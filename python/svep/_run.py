"""A run folder, and its tables."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._binary import Ended, call

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Run:
    """A run on disk. It is read afresh each time, so it follows a run that is continued."""

    dir: Path
    """The run's folder."""
    exit_code: int | None = None
    """0 if all went well, 1 if a cell failed or `fail_if` held, 3 if the run can be continued.

    This and the two counts are about the call that returned this object: None after `open`.
    """
    calls_sent: int | None = None
    """How many requests were sent."""
    calls_replayed: int | None = None
    """How many the journal answered."""

    def __fspath__(self) -> str:
        return str(self.dir)

    @property
    def manifest(self) -> dict[str, Any]:
        """The contents of `run.json`."""
        return dict(json.loads((self.dir / "run.json").read_bytes()))

    @property
    def completed(self) -> bool:
        """Whether the tables are written, and no cell is pending or waiting."""
        return bool(self.manifest["completed"])

    @property
    def cells(self) -> dict[str, int]:
        """How many cells have each status."""
        return dict(self.manifest["cells"])

    @property
    def tables(self) -> list[str]:
        """The names of the tables. There are none until the run has first ended or stopped."""
        manifest = self.manifest
        return list(manifest["tables"]) if manifest["published_at"] else []

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.dir / "report.html"

    def table(self, name: str) -> pa.Table:
        """One of the tables. pandas, polars and DuckDB all take it."""
        if name not in self.tables:
            # svep says why, and which name is nearest.
            return self.query('SELECT * FROM "{}"'.format(name.replace('"', '""')))
        return read_parquet(self.dir / f"{name}.parquet")

    def query(self, sql: str) -> pa.Table:
        """The result of one SELECT over the tables, as `svep query` gives it."""
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.parquet")
            call(["query", f"--out={result}", "--", str(self.dir), sql], quiet=True)
            return read_parquet(result)

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles and its script from the notebook."""
        state = "" if self.completed else " This run is partial: svep.resume continues it."
        heading = f"<p>The run in <code>{escape(str(self.dir))}</code>.{state}</p>"
        if not self.report.is_file():
            return heading
        page = escape(self.report.read_text(encoding="utf-8"))
        size = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'{heading}<iframe sandbox="allow-scripts" style="{size}" srcdoc="{page}"></iframe>'


def read_parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        return file.read()


def finished(ended: Ended) -> Run:
    """The run that `svep run`, `resume` or `merge` reported."""
    said = json.loads(ended.stdout)
    folder = Path(said["dir"]).absolute()
    return Run(folder, ended.exit_code, said["calls_sent"], said["calls_replayed"])
