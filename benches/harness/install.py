"""Getting svep and its peers ready, and saying what they run on."""

import json
import os
import platform
import re
import subprocess
import sys
import tomllib
import venv
from functools import cache
from pathlib import Path
from typing import Any

from . import BENCHES, PROJECT


@cache
def cargo_metadata() -> Any:
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    command = ["cargo", "metadata", "--format-version=1", "--locked", f"--filter-platform={host}"]
    return json.loads(subprocess.check_output(command, cwd=PROJECT))


def build_svep() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=True)
    return Path(cargo_metadata()["target_directory"], "release", "svep")


def peers() -> list[str]:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    return list(project["dependency-groups"]["peers"])


def install_peers() -> Path:
    """Installs the `peers` dependency group under `target/`, and gives its Python."""
    folder = Path(cargo_metadata()["target_directory"], "peers")
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *peers()], stdout=sys.stderr, check=True)
    return python


@cache
def build_tiktoken_rs() -> Path:
    """Builds the one peer that is written in Rust, under `target/`."""
    folder = Path(cargo_metadata()["target_directory"], "peers-rust")
    command = ["cargo", "build", "--release", "--locked", "--quiet", f"--target-dir={folder}"]
    subprocess.run(command, cwd=BENCHES / "peers" / "tiktoken_rs", check=True)
    return folder / "release" / "count-with-tiktoken-rs"


def vocabulary() -> Path:
    """The `o200k_base` file that svep is built from, so that the peers download nothing."""
    crate = next(p for p in cargo_metadata()["packages"] if p["name"] == "tiktoken-rs")
    return Path(crate["manifest_path"]).parent / "assets" / "o200k_base.tiktoken"


def peer_versions(python: Path) -> str:
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    names = [peer.partition("[")[0] for peer in peers()]
    versions = subprocess.check_output([python, "-c", script, *names], text=True).split()
    return ", ".join(map(" ".join, zip(names, versions, strict=True)))


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    )
