//! The pipeline `validate`, through the binary.

mod measures;
mod refusals;
mod schedules;
mod simulation;
mod verdicts;

use serde_json::{Value, json};

use crate::support::Sandbox;

const MANDATE: &str = "--mandate fixtures/tender/mandate.json";
const COSTS: &str = "--costs fixtures/tender/costs.csv";
const BUNDLE: &str = "--bundle fixtures/tender/bundle";

/// Some columns of a table of the run in `dir`, as a list of rows.
fn pick(sandbox: &Sandbox, dir: &str, table: &str, columns: &str) -> Value {
    let row = |row: &Value| columns.split(' ').map(|name| row[name].clone()).collect::<Value>();
    sandbox.rows(dir, table).iter().map(row).collect()
}

#[track_caller]
fn assert_reference_case(sandbox: &Sandbox, dir: &str) {
    assert_eq!(
        pick(sandbox, dir, "cost_lines", "code quantity unit_price total"),
        json!([
            ["21.1", 1250.0, 850.0, 1_062_500.0],
            ["24.2", 48_000.0, 42.5, 2_040_000.0],
            ["36.1", 4.0, 187_500.0, 750_000.0],
        ])
    );
    assert_eq!(
        pick(sandbox, dir, "candidates", "candidate_id outcome gate limit"),
        json!([
            ["a1", "validated", null, 318_750.0],
            ["a2", "rejected", "p90", 612_000.0],
            ["a3", "validated", null, 225_000.0],
            ["a4", "validated", null, 930_750.0],
            ["a5", "rejected", "method_cap", 112_500.0],
        ])
    );
    assert_eq!(
        pick(sandbox, dir, "portfolio", "baseline_total validated_total joint_total saving_share"),
        json!([[3_852_500.0, 850_000.0, 850_000.0, 850_000.0 / 3_852_500.0]])
    );
    assert_eq!(sandbox.column(dir, "candidates", "basis"), ["cap"; 5]);
    assert_eq!(sandbox.rows(dir, "calls").len(), 0);
}

/// A bundle with one concept.
fn write_bundle(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(&format!("{name}/index.md"), "[a](a.md)\n");
    sandbox.write(&format!("{name}/a.md"), format!("---\ntype: note\n---\n{body}\n"));
}

fn schedule(unit_price: u32) -> String {
    format!("| Code | Qty | Rate |\n|---|---|---|\n| 1.1 | 10 | {unit_price} |\n\n")
}

fn write_mandate(sandbox: &Sandbox, name: &str, approaches: Value) {
    sandbox.write(name, json!({ "approaches": approaches }).to_string());
}

#[test]
fn the_reference_case_comes_out_from_a_bundle_and_from_an_export() {
    let sandbox = Sandbox::new();
    for (dir, source) in [("bundle", BUNDLE), ("export", COSTS)] {
        sandbox
            .svep(&format!("run validate {source} {MANDATE} --out {dir}"))
            .exits(0)
            .says("degenerate");
        assert_reference_case(&sandbox, dir);
    }
}

#[test]
fn without_a_baseline_nothing_is_validated() {
    let sandbox = Sandbox::new();
    write_bundle(&sandbox, "plain", "Process 1.10.4 covers the rigging.");
    let approach = |code| json!({"codes": [code], "claimed_saving": 5});
    write_mandate(&sandbox, "m.json", json!([approach("1.10.4"), approach("1.10")]));
    let run = "run validate --bundle plain --mandate m.json";

    sandbox.svep(&format!("{run} --out run")).exits(0).says("no priced cost lines");
    assert_eq!(
        pick(&sandbox, "run", "candidates", "outcome gate p50"),
        json!([["unanchored", null, null], ["rejected", "grounding", null]])
    );
    assert_eq!(
        pick(&sandbox, "run", "portfolio", "validated_total baseline_total"),
        json!([[0.0, null]])
    );
    sandbox.svep(&format!("{run} --set require_baseline=true")).exits(2).says("bundle `plain`");
}

#[test]
fn claims_share_a_line_within_a_bundle_and_not_across_bundles_or_mandates() {
    let sandbox = Sandbox::new();
    write_bundle(&sandbox, "north", &schedule(100));
    write_bundle(&sandbox, "south", &schedule(200));
    let approach = |bundle| json!({"codes": ["1.1"], "claimed_saving": 250, "bundle_id": bundle});
    write_mandate(
        &sandbox,
        "all.json",
        json!([approach("north"), approach("north"), approach("south")]),
    );
    write_mandate(&sandbox, "one.json", json!([approach("south")]));

    sandbox.svep("run validate --bundle north --bundle south --mandate all.json --mandate one.json --out run").exits(0);
    let mut rows =
        pick(&sandbox, "run", "portfolio", "item_id baseline_total validated_total joint_total");
    rows.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(rows, json!([["all", 3000.0, 750.0, 550.0], ["one", 2000.0, 250.0, 250.0]]));
}

#[test]
fn an_incomplete_approach_is_rejected_and_the_rest_are_judged() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.csv",
        "Label;Codes;Claimed saving\nOnly an idea;;\nLess blasting;21.1, 24.2;200 000\n",
    );
    sandbox.svep(&format!("run validate {COSTS} --mandate m.csv --out run")).exits(0);
    assert_eq!(
        pick(&sandbox, "run", "candidates", "candidate_id gate claimed_saving"),
        json!([["a1", "shape", null], ["a2", null, 200_000.0]])
    );
}
