"""Keywords, and the flags that they stand for. What they mean is up to the binary."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from . import _functions
from ._frames import Frame, is_frame, store
from ._functions import Function

StrPath = str | os.PathLike[str]
Data = StrPath | Frame


class Caps(TypedDict, total=False):
    """The keywords of `resume`: see `svep resume --help`."""

    concurrency: int | None
    inbox: StrPath | None
    max_cost: float | None
    max_tokens: int | None
    retry_failed: bool
    yes: bool


class Options(Caps, total=False):
    """The keywords of `run` and `plan`: see `svep run --help`.

    A list repeats its flag, and a dict gives `NAME=VALUE` for each entry.
    """

    tickets: Data | None
    bundle: StrPath | Sequence[StrPath] | None
    mandate: Data | Sequence[Data] | None
    costs: Data | None
    repo: StrPath | None
    verdicts: StrPath | None
    input: Mapping[str, Data] | None
    column: Mapping[str, str] | None
    variant: Mapping[str, str | Function] | Sequence[str] | None
    config: StrPath | None
    mcp_config: StrPath | None
    set: Mapping[str, object] | None
    vary: Mapping[str, Sequence[object]] | None
    repeats: int | None
    where: str | None
    limit: int | None
    shard: str | None
    seed: int | None
    truth: Data | None
    check: Mapping[str, str | Function] | None
    judge: Mapping[str, str] | None
    prefer: Mapping[str, str] | None
    judge_model: str | None
    labels: Data | None
    by: str | Sequence[str] | None
    baseline: str | None
    primary: str | None
    margin: float | None
    stop_early: bool
    fail_if: str | Sequence[str] | None
    against: StrPath | None
    junit: StrPath | None
    batch: bool
    reuse: StrPath | Sequence[StrPath] | None


def flags(options: Mapping[str, object], frames: Path) -> list[str]:
    """The command line for these keywords. Frames and functions become files in `frames`."""

    def text(keyword: str, value: object) -> str:
        if isinstance(value, os.PathLike):
            return ("@" if keyword in ("set", "vary") else "") + os.fsdecode(value)
        if isinstance(value, type) and hasattr(value, "model_json_schema"):
            return json.dumps(value.model_json_schema())
        if is_frame(value):
            return str(store(value, frames, keyword))
        if callable(value):
            return _functions.store(value, frames)
        if isinstance(value, bool | Mapping | list | tuple):
            return json.dumps(value)
        return str(value)

    def words(keyword: str, value: object) -> Iterator[str]:
        flag = "--" + keyword.replace("_", "-")
        match value:
            case None | False:
                pass
            case True:
                yield flag
            case Mapping() if keyword == "vary":
                for name, entries in value.items():
                    yield from (f"{flag}={name}={text(keyword, entry)}" for entry in entries)
            case Mapping():
                given = ((name, entry) for name, entry in value.items() if entry is not None)
                yield from (f"{flag}={name}={text(keyword, entry)}" for name, entry in given)
            case list() | tuple():
                yield from (f"{flag}={text(keyword, entry)}" for entry in value)
            case _:
                yield f"{flag}={text(keyword, value)}"

    return [word for keyword, value in options.items() for word in words(keyword, value)]
