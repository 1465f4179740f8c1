//! The places that cost lines come from.

use rust_xlsxwriter::Workbook;

use super::*;

#[test]
fn a_workbook_with_a_cover_sheet_and_a_late_header_gives_the_reference_case() {
    let sandbox = Sandbox::new();
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Tilbud").unwrap();
    let sheet = workbook.add_worksheet();
    sheet.write(2, 1, "Furulia skole").unwrap();
    sheet.write_row(18, 1, ["Item No.", "Estimated Quantity", "Unit Price", "Amount"]).unwrap();
    let lines = [("21.1", 1250.0, 850.0), ("24.2", 48_000.0, 42.5), ("36.1", 4.0, 187_500.0)];
    for (row, (code, quantity, price)) in (19..).zip(lines) {
        sheet.write(row, 1, code).unwrap();
        sheet.write_row(row, 2, [quantity, price, quantity * price]).unwrap();
    }
    sheet.write(23, 4, 3_102_500).unwrap();
    workbook.save(sandbox.path("costs.xlsx")).unwrap();

    let output = sandbox.svep(&format!("run validate --costs costs.xlsx {MANDATE} --out run"));
    output.exits(0).says("row 24").says("a difference of 750000");
    assert_reference_case(&sandbox, "run");
    assert_eq!(
        pick(&sandbox, "run", "cost_notes", "kind stated recomputed"),
        json!([["total_differs", 3_102_500.0, 3_852_500.0]])
    );
}

#[test]
fn a_runs_own_cost_lines_are_a_price_schedule() {
    let sandbox = Sandbox::new();
    sandbox.svep(&format!("run validate {BUNDLE} {MANDATE} --out first")).exits(0);
    sandbox
        .svep(&format!("run validate --costs first/cost_lines.parquet {MANDATE} --out run"))
        .exits(0);
    assert_reference_case(&sandbox, "run");
}

#[test]
fn costs_go_before_cost_baseline_json_and_that_before_a_table() {
    let sandbox = Sandbox::new();
    write_bundle(&sandbox, "b", &schedule(100));
    write_mandate(&sandbox, "m.json", json!([{"codes": ["1.1"], "claimed_saving": 1}]));
    let price = |dir: &str, more: &str| {
        sandbox
            .svep(&format!("run validate --bundle b --mandate m.json --out {dir} {more}"))
            .exits(0);
        sandbox.column(dir, "cost_lines", "unit_price")
    };
    assert_eq!(price("table", ""), [100.0]);
    sandbox
        .write("b/cost-baseline.json", r#"[{"code": "1.1", "quantity": 10, "unit_price": 1.125}]"#);
    assert_eq!(price("json", ""), [1.125]);
    sandbox.write("costs.md", schedule(300));
    assert_eq!(price("costs", "--costs costs.md"), [300.0]);
}

#[test]
fn each_ambiguity_is_settled_by_the_flag_that_its_message_names() {
    let sandbox = Sandbox::new();
    write_mandate(&sandbox, "m.json", json!([{"codes": ["1.1"], "claimed_saving": 1}]));
    sandbox.write("number.csv", "Code;Qty;Rate\n1.1;1,250;8\n");
    sandbox.write("bids.csv", "Code,Qty,Unit Price,Unit Price\n1.1,10,5,6\n");
    write_bundle(&sandbox, "b", &(schedule(7) + &schedule(9)));
    for (source, place, flag, total) in [
        ("--costs number.csv", "row 2, column `Qty`", "--column decimal=comma", 10.0),
        ("--costs bids.csv", "bids.csv", "--column 'unit_price=Unit Price#2'", 60.0),
        ("--bundle b", "`a.md#1`, `a.md#2`", "--set 'cost_table=a.md#1'", 70.0),
    ] {
        let run = format!("run validate {source} --mandate m.json --out {total}");
        sandbox.svep(&run).exits(2).says(place).says(flag);
        sandbox.svep(&format!("{run} {flag}")).exits(0);
        assert_eq!(sandbox.column(&total.to_string(), "cost_lines", "total"), [total]);
    }
}

#[test]
fn the_bundle_pipeline_counts_cost_lines_and_never_fails_on_them() {
    let sandbox = Sandbox::new();
    write_bundle(&sandbox, "none", "No table.");
    write_bundle(&sandbox, "two", &(schedule(7) + &schedule(9)));
    sandbox
        .svep(&format!("run bundle {BUNDLE} --bundle none --bundle two --out run"))
        .exits(0)
        .says("2 tables");
    assert_eq!(pick(&sandbox, "run", "bundles", "cost_lines"), json!([[3], [0], [null]]));
}

#[test]
fn a_hidden_sheet_is_no_part_of_a_bundle() {
    let sandbox = Sandbox::new();
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Tilbud").unwrap();
    let hidden = workbook.add_worksheet().set_name("Margin").unwrap().set_hidden(true);
    hidden.write(0, 0, "40 %").unwrap();
    std::fs::create_dir(sandbox.path("papers")).unwrap();
    workbook.save(sandbox.path("papers/offer.xlsx")).unwrap();
    sandbox.svep("run bundle --bundle papers --out run").exits(0).says("left out: Margin");
    assert_eq!(sandbox.column("run", "concepts", "concept_id").len(), 1);
}
