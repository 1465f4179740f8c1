"""Serves one function to svep, a call at a time. It needs only the standard library.

The arguments are a file and a function's name. Standard input is a socket that carries lines of
JSON both ways: first what the function is, then for each call its arguments and its outcome.
"""

import ast
import contextlib
import dataclasses
import enum
import hashlib
import importlib
import importlib.util
import inspect
import json
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

Function = Callable[..., Any]


def from_source(file: Path, name: str) -> Any:
    root, module = file.parent, file.stem
    while (root / "__init__.py").is_file():
        root, module = root.parent, f"{root.name}.{module}"
    sys.path[:0] = [str(root), str(Path.cwd())]
    if "." in module:
        return getattr(importlib.import_module(module.removesuffix(".__init__")), name)
    spec = importlib.util.spec_from_file_location(module, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file.name} is not a .py file")
    loaded = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(module, loaded)
    spec.loader.exec_module(loaded)
    return getattr(loaded, name)


def from_pickle(file: Path) -> tuple[Any, dict[str, Any]]:
    """What `svep.run` stores of a function: a line about it, and then its pickle."""
    with file.open("rb") as stream:
        about = json.loads(stream.readline())
        sys.path[:0] = about["path"]
        return pickle.load(stream), about


def is_own(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not path.is_relative_to(Path(os.__file__).parent)


def named_in(source: str, folder: Path) -> Iterator[Path]:
    """The files that its imports may mean, also those inside functions, which have not yet run."""
    roots = [Path(root) for root in sys.path if is_own(Path(root))]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                for path in [folder, *folder.parents][level - 1 : level] if level else roots:
                    for part in filter(None, f"{module}.{alias.name}".split(".")):
                        path /= part
                        yield from (path.with_name(f"{part}.py"), path / "__init__.py")


def digest(files: list[Path], seed: str) -> str:
    """Of the user's own files among these and all that they import, wherever they are."""
    found = {}
    while files:
        file = files.pop().absolute()
        if file not in found and is_own(file) and file.is_file():
            content = file.read_bytes()
            found[file] = file.name + hashlib.sha256(content).hexdigest()
            with contextlib.suppress(SyntaxError, ValueError):
                files.extend(named_in(content.decode("utf-8-sig"), file.parent))
    return hashlib.sha256(" ".join([seed, *sorted(found.values())]).encode()).hexdigest()


def load(file: Path, name: str) -> tuple[Function, dict[str, Any]]:
    before = set(sys.modules)
    if file.suffix == ".pickle":
        function, about = from_pickle(file)
        files = [path for line in about["imports"] for path in named_in(line, file.parent)]
        seed = about["digest"]
    else:
        function, files, seed = from_source(file, name), [file], name
    loaded = [module for key, module in list(sys.modules.items()) if key not in before]
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in loaded)
    files.extend(Path(path) for path in paths if isinstance(path, str))
    parameters = [
        {"name": it.name, "is_required": it.default is it.empty}
        for it in inspect.signature(function).parameters.values()
        if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)
    ]
    if not parameters and inspect.signature(function).parameters:
        raise TypeError("*args and **kwargs are given nothing: name `prompt`, `row` or a column")
    return function, {"parameters": parameters, "digest": digest(files, seed)}


@cache
def event_loop() -> Any:
    """One for all calls, since a client that was made in one loop works in no other."""
    return importlib.import_module("asyncio").new_event_loop()


def call(function: Function, arguments: dict[str, Any]) -> Any:
    value = function(**arguments)
    return event_loop().run_until_complete(value) if inspect.isawaitable(value) else value


def plain(value: Any) -> Any:
    """Pydantic's, NumPy's and other values as JSON has them."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    raise TypeError(f"the function gave a {type(value).__name__}, which cannot be written as JSON")


def is_users(file: str) -> bool:
    return not file.startswith(("<string>", "<frozen")) and is_own(Path(file))


def failure(error: BaseException) -> dict[str, str]:
    """The cause first, and then the traceback from where the user's code begins."""
    frames = error.__traceback__
    while frames and not is_users(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames) if frames else []
    return {"error": f"{type(error).__name__}: {error}\n{''.join(lines)}".rstrip()}


def leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    # The socket stays open until the process ends, and the function cannot read from it.
    socket = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=leave_with, args=[os.getppid()], daemon=True).start()
    calls = os.fdopen(socket, "rb", closefd=False)
    outcomes = os.fdopen(socket, "wb", closefd=False)
    encoder = json.JSONEncoder(default=plain, allow_nan=False, ensure_ascii=False)

    def send(outcome: str) -> None:
        outcomes.write(outcome.encode(errors="replace") + b"\n")
        outcomes.flush()

    try:
        function, description = load(Path(sys.argv[1]), sys.argv[2])
    except BaseException as error:
        return send(encoder.encode(failure(error)))
    send(encoder.encode({"value": description}))
    for line in calls:
        try:
            outcome = encoder.encode({"value": call(function, json.loads(line))})
        except BaseException as error:
            outcome = encoder.encode(failure(error))
        send(outcome)
    return None


main()
