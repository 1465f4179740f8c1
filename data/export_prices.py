"""Writes prices.json from the `genai-prices` package, whose data is newer than its crate's.

pip install --upgrade genai-prices && python data/export_prices.py
"""

import dataclasses
import json
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from genai_prices.data import providers
from genai_prices.types import ModelPrice

UNUSED = {"deprecated", "description", "extractors", "price_comments", "pricing_urls"}


def plain(value: Any) -> Any:
    """The package's objects in the JSON form that the project publishes."""
    if isinstance(value, ModelPrice) or dataclasses.is_dataclass(value):
        return plain({name.rstrip("_"): field for name, field in vars(value).items()})
    if isinstance(value, dict):
        kept = (name for name in value if value[name] is not None and name not in UNUSED)
        return {name: plain(value[name]) for name in kept if not name.startswith("_")}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, date | time):
        return value.isoformat().replace("+00:00", "Z")
    return value


def main() -> None:
    text = json.dumps(plain(providers), separators=(",", ":"), ensure_ascii=False)
    # A line per model, so that a refresh shows as a readable change.
    Path(__file__).with_name("prices.json").write_text(text.replace('{"id":', '\n{"id":') + "\n")


if __name__ == "__main__":
    main()
