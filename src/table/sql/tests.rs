use arrow::array::{Float64Array, Int64Array};
use serde_json::{Value, json};

use super::*;
use crate::table::json_rows;

fn calls() -> RecordBatch {
    let columns: [(&str, ArrayRef); 3] = [
        ("variant", Arc::new(StringArray::from(vec!["b", "a", "b", "c"]))),
        ("tokens", Arc::new(Int64Array::from(vec![1, 2, 4, 8]))),
        ("cost", Arc::new(Float64Array::from(vec![Some(0.5), None, Some(0.25), Some(1.0)]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn ask(sql: &str) -> Result<Value> {
    Ok(json!(json_rows(&query(sql, &[("calls".into(), calls().into())])?)))
}

#[test]
fn groups_come_sorted_and_an_unknown_sum_is_null() {
    let rows = ask("SELECT variant, count(*) AS n, sum(cost) AS cost FROM calls GROUP BY variant");
    let expected = json!([
        {"variant": "a", "n": 1, "cost": null},
        {"variant": "b", "n": 2, "cost": 0.75},
        {"variant": "c", "n": 1, "cost": 1.0},
    ]);
    assert_eq!(rows, Ok(expected));
}

#[test]
fn a_file_reads_like_memory_whatever_its_folder_is_called() {
    let folder = tempfile::Builder::new().prefix("run=[1]*").tempdir().unwrap();
    let table = Table::from(calls()).save(&folder.path().join("calls.parquet")).unwrap();
    let sql = "SELECT * FROM calls WHERE tokens > 1";
    let rows = json_rows(&query(sql, &[("calls".into(), table)]).unwrap());
    assert_eq!(rows.len(), 3);
    assert_eq!(ask(sql), Ok(json!(rows)));
}

#[test]
fn an_empty_table_gives_the_plain_schema() {
    let sql = "SELECT variant, count(*) AS n, avg(tokens) AS mean, 1 AS one, NULL AS nothing,
        array_agg(tokens) AS list, max(cost) > 1 AS dear FROM calls GROUP BY variant";
    let batch = query(sql, &[("calls".into(), calls().slice(0, 0).into())]).unwrap();
    let types: Vec<_> = batch.columns().iter().map(|array| array.data_type().to_string()).collect();
    assert_eq!(types, ["Utf8", "Int64", "Float64", "Int64", "Utf8", "Utf8", "Boolean"]);
    assert_eq!(batch.num_rows(), 0);
}

#[test]
fn only_queries_on_the_given_tables_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.parquet");
    Table::from(calls()).save(&path).unwrap();
    let file = format!("read_parquet('{}')", path.display());
    for (sql, message) in [
        (format!("SELECT * FROM {file}"), "is not a table"),
        (format!("SELECT * FROM calls WHERE tokens IN (SELECT tokens FROM {file})"), "not a table"),
        (format!("WITH x AS (SELECT * FROM calls, {file}) SELECT * FROM x"), "is not a table"),
        (format!("SELECT * FROM '{}'", path.display()), "unknown table"),
        ("DROP TABLE calls".into(), "not one query"),
        ("SELECT 1; SELECT 2".into(), "not one query"),
        ("WITH x AS (SELECT 1) DELETE FROM calls".into(), "cannot change"),
    ] {
        assert!(ask(&sql).unwrap_err().to_string().contains(message), "{sql}");
    }
}

#[test]
fn unknown_names_get_the_nearest() {
    for (sql, hint) in [
        ("SELECT * FROM cals", "did you mean `calls`"),
        ("SELECT tokns FROM calls", "did you mean `tokens`"),
        ("SELECT c.tokns FROM calls c", "did you mean `tokens`"),
        ("SELECT variant FROM calls ORDER BY cots", "did you mean `cost`"),
        ("SELECT count(*) FROM calls GROUP BY varient", "did you mean `variant`"),
    ] {
        let error = ask(sql).unwrap_err().to_string();
        assert!(error.contains(hint), "{sql}: {error}");
    }
}

#[test]
fn parts_of_a_query_are_not_tables() {
    let sql = "WITH a AS (SELECT * FROM calls), b AS (SELECT * FROM a JOIN cells USING (variant))
        SELECT * FROM b WHERE item_id IN (SELECT item_id FROM items) UNION ALL SELECT * FROM a";
    assert_eq!(tables_named(sql).unwrap(), ["calls", "cells", "items"]);
    let shadowing = "WITH calls AS (SELECT * FROM calls WHERE tokens > 2) SELECT * FROM calls";
    assert!(ask(shadowing).unwrap_err().to_string().contains("names both"));
}

#[test]
fn a_long_chain_runs_or_is_refused() {
    let chain = |links: usize, link: &str| vec![link; links].join(" ");
    let any = |links| {
        format!("SELECT tokens FROM calls WHERE {} tokens = 8", chain(links, "tokens = 0 OR"))
    };
    let all = |links| format!("{} SELECT 1 AS n", chain(links, "SELECT 1 AS n UNION"));
    assert_eq!(ask(&any(98)), Ok(json!([{"tokens": 8}])));
    assert_eq!(ask(&all(100)), Ok(json!([{"n": 1}])));
    for sql in [any(99), all(101), format!("SELECT {}1", "1+".repeat(32_000))] {
        assert!(ask(&sql).unwrap_err().to_string().contains("limit of 100"));
    }
}
