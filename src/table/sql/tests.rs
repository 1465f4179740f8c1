use arrow::array::{Float64Array, Int64Array};
use serde_json::{Value, json};

use super::*;
use crate::table::{json_rows, value_rows};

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

fn on(table: RecordBatch, sql: &str) -> Result<Value> {
    Ok(json!(value_rows(&query(sql, &[("t".into(), table.into())])?)))
}

/// `n` counts the rows, and `k` is one of a few values.
fn numbers(rows: i64, values: i64) -> RecordBatch {
    let column = |of: &dyn Fn(i64) -> i64| {
        Arc::new(Int64Array::from_iter_values((0..rows).map(of))) as ArrayRef
    };
    RecordBatch::try_from_iter([("n", column(&|n| n)), ("k", column(&|n| n * 7 % values))]).unwrap()
}

#[test]
fn texts_are_searched_measured_and_read_as_json() {
    for (expression, expected) in [
        (r"regexp_extract('takes 14 days', '(\d+) d')", json!("14")),
        (r"regexp_extract('none', '\d')", json!(null)),
        (r"regexp_extract_all('a1 b2', '(\w)(\d)', 2)", json!(["1", "2"])),
        (r"regexp_replace('a1 b2', '(\d)', '$\1x')", json!("a$1x b2")),
        ("regexp_replace('aA', 'a', '-', 'gi')", json!("--")),
        ("regexp_count(variant || 'bb', 'b')", json!(3)),
        ("regexp_matches(variant, '^B', 'i') AND contains('a.b', '.')", json!(true)),
        ("instr('på ski', 's') + levenshtein('cat', 'cut')", json!(5)),
        ("word_count('one - two') * token_count('one two')", json!(4)),
        ("string_split('a,b', ',')", json!(["a", "b"])),
        (r#"json_extract('{"a": [{"b": "c"}]}', '$.a[0]')"#, json!({"b": "c"})),
        (r#"'{"a": [{"b": "c"}]}' -> 'a' -> 0 ->> 'b' = 'c'"#, json!(true)),
        (r#"json_array_length('{"a": [1, 2]}', '$.a')"#, json!(2)),
        (r#"json_keys('{"a": 1}')"#, json!(["a"])),
        ("json_valid(variant)", json!(false)),
        ("json_extract(NULL, '$.a')", json!(null)),
    ] {
        let rows = on(
            calls(),
            &format!("SELECT n, {expression} AS it FROM (SELECT tokens AS n, variant FROM t) AS u"),
        );
        assert_eq!(rows.map(|rows| rows[0]["it"].clone()), Ok(expected), "{expression}");
    }
    for (expression, cause) in [
        ("regexp_extract(variant, '(')", "unclosed group"),
        ("regexp_extract(variant)", "takes 2 or 3 arguments"),
        ("json_extract(variant, '$..a')", "is not a path"),
    ] {
        let error = ask(&format!("SELECT {expression} FROM calls")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_count_can_go_below_zero() {
    for (sql, expected) in [
        ("SELECT length(variant) - 200 AS n FROM calls", -199),
        ("SELECT count(*) - 9 AS n FROM calls", -5),
        ("SELECT count(cost) - count(*) AS n FROM calls GROUP BY variant ORDER BY n", -1),
        ("SELECT sum(tokens > 4) - sum(tokens > 0) AS n FROM calls", -3),
        (
            "WITH c AS (SELECT length(variant) AS l FROM calls) SELECT l - 2 AS n FROM c WHERE l - 2 < 0",
            -1,
        ),
        ("SELECT row_number() OVER (ORDER BY tokens) - 3 AS n FROM calls", -2),
    ] {
        assert_eq!(ask(sql).map(|rows| rows[0]["n"].clone()), Ok(json!(expected)), "{sql}");
    }
}

#[test]
fn ties_fall_in_the_order_of_the_table() {
    for (sql, expected) in [
        ("SELECT n FROM t ORDER BY k LIMIT 3", [0, 100, 200]),
        ("SELECT k AS n, count(*) AS c FROM t GROUP BY k ORDER BY c DESC LIMIT 3", [0, 7, 14]),
        ("SELECT k AS n FROM t GROUP BY k LIMIT 3", [0, 7, 14]),
        ("SELECT k AS n FROM t UNION SELECT n FROM t LIMIT 3", [0, 7, 14]),
        ("SELECT DISTINCT k AS n FROM t LIMIT 3", [0, 7, 14]),
        ("SELECT b.n AS n FROM t a JOIN t b ON a.n = b.k LIMIT 3", [0, 100, 200]),
        ("SELECT n, k FROM t QUALIFY row_number() OVER (ORDER BY k) <= 3", [0, 100, 200]),
        ("SELECT n FROM t WHERE k IN (SELECT k FROM t GROUP BY k LIMIT 2) LIMIT 3", [0, 1, 100]),
    ] {
        let rows = on(numbers(4000, 100), sql).unwrap();
        let found: Vec<_> = rows.as_array().unwrap().iter().map(|row| &row["n"]).collect();
        assert_eq!(json!(found), json!(expected), "{sql}");
    }
}

#[test]
fn lists_and_objects_come_out_as_they_went_in() {
    let field = |name| Field::new(name, DataType::Utf8, true);
    let schema = Schema::new(vec![crate::table::nested(field("tags")), field("code")]);
    let column = |text| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let table =
        RecordBatch::try_new(schema.into(), vec![column(r#"["a",{"b":1}]"#), column("[1]")])
            .unwrap();
    let tags = json!(["a", {"b": 1}]);
    for (sql, expected) in [
        ("SELECT * FROM t", json!([{"tags": tags, "code": "[1]"}])),
        ("SELECT x AS y FROM (SELECT t.tags AS x FROM t) AS u", json!([{"y": tags}])),
        ("SELECT array_agg(tags) AS lists FROM t", json!([{"lists": [tags]}])),
        ("SELECT unnest(tags) AS tag FROM t", json!([{"tag": "a"}, {"tag": {"b": 1}}])),
        (
            "SELECT array_length(tags) AS n FROM t WHERE array_contains(tags, 'a')",
            json!([{"n": 2}]),
        ),
    ] {
        assert_eq!(on(table.clone(), sql), Ok(expected), "{sql}");
    }
}

#[test]
fn a_join_that_would_explode_is_refused() {
    let count = |join| on(numbers(20_000, 2), &format!("SELECT count(*) AS n FROM t a {join}"));
    for join in ["JOIN t b ON a.k = b.k", "CROSS JOIN t b", ", t b", "JOIN t b ON a.n < b.n"] {
        assert!(count(join).unwrap_err().to_string().contains("the limit is 10000000"), "{join}");
    }
    assert_eq!(count("JOIN t b ON a.n = b.n"), Ok(json!([{"n": 20_000}])));
}
