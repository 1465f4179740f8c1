"""Who the viewer answers, and what it says to a request that makes no sense."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from .runs import Viewer, binary, viewing


def test_it_listens_on_loopback_and_wants_its_token(viewer: Viewer) -> None:
    assert urlsplit(viewer.address).hostname == "127.0.0.1"
    assert viewer.ask("/api/runs")[0] == 200
    assert viewer.ask(f"/api/runs?token={viewer.token}", authorization="")[0] == 200
    for path in ("/", "/?token=", "/api/runs", "/api/runs/large/item?id=T-1", "/elsewhere"):
        for given in ("", "Bearer ", f"Bearer {viewer.token[:-1]}"):
            assert viewer.ask(path, authorization=given)[0] == 401
    assert viewer.ask("/api/runs/large/answers", {}, authorization="")[0] == 401


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("host", "example.com", 403),
        ("host", "127.0.0.1.example.com", 403),
        ("host", "localhost:9000", 200),
        ("origin", "http://example.com", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ],
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(
    viewer: Viewer, header: str, value: str, status: int
) -> None:
    assert viewer.ask("/api/runs", **{header: value})[0] == status


def test_nothing_outside_the_runs_is_served(shelf: Path, tmp_path: Path) -> None:
    for name in ("plain", "linked", "renamed"):
        shutil.copytree(shelf / "monday/run", tmp_path / "shown" / name)
    shutil.copytree(shelf / "monday/run", tmp_path / "kept")
    (tmp_path / "shown/link").symlink_to(tmp_path / "kept")
    (tmp_path / "shown/linked/items.parquet").unlink()
    (tmp_path / "shown/linked/items.parquet").symlink_to(tmp_path / "kept/items.parquet")
    manifest = json.loads((tmp_path / "kept/run.json").read_text())
    manifest["tables"].append("../../kept/items")
    (tmp_path / "shown/renamed/run.json").write_text(json.dumps(manifest))
    with viewing(tmp_path / "shown") as viewer:
        listed = viewer.ask("/api/runs")[1]
        assert ([run["name"] for run in listed["runs"]], len(listed["unreadable"])) == (
            ["plain"],
            2,
        )
        for run in ("link", "linked", "renamed", "..%2Fkept", "kept"):
            assert viewer.ask(f"/api/runs/{run}/table?name=items")[0] == 404
        assert viewer.ask("/api/runs/plain/table?name=../../kept/items")[0] == 400
        assert viewer.ask("/web/../Cargo.toml")[0] == 404


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("items?outcom=wrong", "did you mean `outcome`"),
        ("items?sort=cots", "unknown column `cots`"),
        ("items?limit=100000", "at most 500"),
        ("items?offset=-1", "offset: invalid digit"),
        ("item?id=T-x", "no item `T-x`"),
    ],
)
def test_a_bad_request_is_told_why(viewer: Viewer, path: str, reason: str) -> None:
    status, refusal = viewer.ask(f"/api/runs/large/{path}")
    assert status == 400
    assert reason in refusal["error"]


def test_a_folder_with_no_run_is_refused(tmp_path: Path) -> None:
    done = subprocess.run([binary(), "view"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "there is no run in `.`" in done.stderr
