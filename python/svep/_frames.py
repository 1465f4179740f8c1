"""Data frames as input files. They are kept, since continuing a run reads its inputs again."""

import os
from pathlib import Path
from typing import Any, Protocol, TypeGuard


class Frame(Protocol):
    """A pandas or polars DataFrame, an Arrow table, or anything else that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(value: object) -> TypeGuard[Frame]:
    return hasattr(value, "__arrow_c_stream__")


def store(frame: Frame, folder: Path, name: str) -> Path:
    """Writes the frame where its content decides, so that equal frames give equal arguments."""
    import hashlib

    import pyarrow as pa
    from pyarrow import parquet

    table = pa.table(without_index(frame)).replace_schema_metadata(None).combine_chunks()
    sink = pa.BufferOutputStream()
    parquet.write_table(table, sink)
    content = memoryview(sink.getvalue())
    digest = hashlib.sha256(content).hexdigest()
    return write_input(folder / digest[:16] / f"{name}.parquet", content)


def write_input(path: Path, content: bytes | memoryview) -> Path:
    """Writes `INPUTS/DIGEST/NAME` in one step, since another run may be reading it."""
    import uuid

    private_folder(path.parents[1])
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(uuid.uuid4().hex)
    draft.write_bytes(content)
    return draft.replace(path)


def without_index(frame: Any) -> Any:
    """A pandas index that has a name is data. One that has none only numbers the rows."""
    if not hasattr(type(frame), "reset_index"):
        return frame
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named).reset_index(drop=True)


def private_folder(folder: Path) -> None:
    """Creates a folder that git ignores, as a run's own is: tickets are often customers' text."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")


def folder_beside(out: str | os.PathLike[str] | None) -> Path:
    """Where the frames of a run go. It cannot be the run's folder, which must start empty."""
    return (Path("runs") if out is None else Path(out).resolve().parent) / ".inputs"
