"""Every table of every shipped pipeline opens in pandas, polars and DuckDB with no help."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import svep
from support import PROJECT, ModelServer

TICKETS: svep.Options = {"tickets": "fixtures/tickets.csv", "limit": 6}
BUNDLE: svep.Options = {"bundle": "fixtures/tender/bundle"}
TENDER: svep.Options = BUNDLE | {"mandate": "fixtures/tender/mandate.json"}
SHIPPED = sorted(folder.name for folder in (PROJECT / "pipelines").iterdir())


def options(pipeline: str, server: ModelServer) -> svep.Options:
    by_pipeline: dict[str, svep.Options] = {
        "ask": server.sweep(3),
        "estimate": TICKETS | {"truth": "points"},
        "price": TICKETS | {"variant": {"only": "builtin:nearest"}},
        "bundle": BUNDLE,
        "validate": TENDER,
        "savings": TENDER,
        "ledger": {"verdicts": "fixtures/savings/verdicts-format-1.jsonl"},
    }
    return by_pipeline[pipeline]


@pytest.mark.parametrize("pipeline", SHIPPED)
def test_every_table_is_flat_and_typed(pipeline: str, server: ModelServer) -> None:
    run = svep.run(pipeline, **options(pipeline, server))
    assert set(run.tables) == {path.stem for path in run.dir.glob("*.parquet")}
    assert "calls" in run.tables

    for name in run.tables:
        table, path = run.table(name), run.dir / f"{name}.parquet"
        kinds = {field.name: field.type for field in table.schema}
        untyped = [c for c, kind in kinds.items() if pa.types.is_nested(kind) or kind == pa.null()]
        assert untyped == [], name

        in_pandas = pd.read_parquet(path)
        for frame in in_pandas, pl.read_parquet(path), duckdb.read_parquet(str(path)).df():
            assert (list(frame.columns), len(frame)) == (table.column_names, table.num_rows), name
        for column, kind in kinds.items():
            if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
                assert pd.api.types.is_numeric_dtype(in_pandas[column]), (name, column)
