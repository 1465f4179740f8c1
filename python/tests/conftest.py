import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import PROJECT, ModelServer
from vendors import Vendor


@pytest.fixture(autouse=True)
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each test runs in a folder of its own, which holds a copy of `fixtures/`."""
    shutil.copytree(PROJECT / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "python"))


@pytest.fixture
def server() -> Iterator[ModelServer]:
    with ModelServer() as server:
        yield server


@pytest.fixture
def vendor() -> Iterator[Vendor]:
    """The test fails if a request does not fit the vendor's types."""
    with Vendor() as vendor:
        yield vendor
    assert vendor.faults == []
