"""Functions as input files. They are kept, since continuing a run loads its code again."""

import dis
import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ._binary import SvepError
from ._frames import write_input

Function = Callable[..., object]


def store(function: Function, folder: Path) -> str:
    """Writes the function with all that it refers to, and gives `python:FILE:FUNCTION` for it."""
    import cloudpickle

    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    try:
        pickled = cloudpickle.dumps(function)
        contents = Contents(cloudpickle.dumps)
        contents.add(function)
    except Exception as error:
        raise SvepError(
            f"{name}() cannot be sent to a worker: {error}\n"
            "  hint: make clients and connections inside the function, or move it to a file"
        ) from error
    digest = contents.hash.hexdigest()
    path = [str(Path(entry).absolute()) for entry in sys.path]
    about = json.dumps({"digest": digest, "imports": sorted(contents.imports), "path": path})
    file = folder / digest[:16] / f"{name}.pickle"
    write_input(file, f"{about}\n".encode() + pickled)
    return f"python:{file}:{name}"


class Contents:
    """What decides a function's answers. A pickle also holds cell numbers, lines and random ids."""

    def __init__(self, dumps: Callable[[object], bytes]) -> None:
        self.dumps = dumps
        self.hash = hashlib.sha256()
        # The import statements in its code. The worker hashes their files, and those it loads.
        self.imports: set[str] = set()
        self.open: list[int] = []

    def add(self, value: Any) -> None:
        self.hash.update(f"({type(value).__name__}".encode())
        if id(value) not in self.open:
            self.open.append(id(value))
            for part in self.parts(value):
                self.hash.update(part) if isinstance(part, bytes) else self.add(part)
            self.open.pop()
        self.hash.update(b")")

    def parts(self, value: Any) -> Iterator[Any]:
        match value:
            case None | str() | bytes() | int() | float():
                yield repr(value).encode()
            case list() | tuple():
                yield from value
            case set() | frozenset():
                yield from sorted(value, key=repr)
            case dict():
                yield from value.items()
            case ModuleType():
                yield value.__name__
            case CodeType():
                self.imports.update(imports(value))
                yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            case FunctionType() | type() if is_importable(value):
                yield f"{value.__module__}.{value.__qualname__}"
            case FunctionType():
                yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
                yield [cell.cell_contents for cell in value.__closure__ or ()]
                yield [value.__globals__.get(name) for name in global_names(value.__code__)]
            case type() if hasattr(value, "model_json_schema"):
                yield from (value.model_json_schema(), methods(value))
            case type():
                members = vars(value).items()
                public = {k: v for k, v in members if k[0] != "_" and not hasattr(v, "__get__")}
                yield from (value.__bases__, public, methods(value))
            case _ if hasattr(value, "__wrapped__"):
                yield value.__wrapped__
            case _ if not is_importable(type(value)):
                yield from (type(value), getattr(value, "__dict__", None))
            case MethodType():
                yield from (value.__func__, value.__self__)
            case partial():
                yield from (value.func, value.args, value.keywords)
            case _:
                yield self.dumps(value)


def is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    if value.__module__ == "builtins" or module is None:
        return module is not None
    return value.__module__ != "__main__" and "<" not in value.__qualname__


def methods(owner: type) -> list[object]:
    inner = (getattr(it, "fget", getattr(it, "__func__", it)) for it in vars(owner).values())
    return [it for it in inner if isinstance(it, FunctionType)]


def global_names(code: CodeType) -> Iterator[str]:
    yield from (it.argval for it in dis.get_instructions(code) if it.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from global_names(inner)


def imports(code: CodeType) -> Iterator[str]:
    module = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and (module := instruction.argval):
            yield f"import {module}"
        elif instruction.opname == "IMPORT_FROM" and module:
            yield f"from {module} import {instruction.argval}"
