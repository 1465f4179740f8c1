//! What is refused before anything runs.

use super::*;

#[test]
fn inputs_that_do_not_fit_together_are_refused() {
    let sandbox = Sandbox::new();
    write_bundle(&sandbox, "north", &schedule(100));
    write_bundle(&sandbox, "south", &schedule(200));
    write_bundle(&sandbox, "broken", "");
    sandbox.write("broken/cost-baseline.json", r#"{"lines": [{"code": "1.1"}]}"#);
    write_bundle(&sandbox, "other", "");
    let baseline =
        json!({"project_id": "bridge", "lines": [{"code": "1", "quantity": 1, "unit_price": 1}]});
    sandbox.write("other/cost-baseline.json", baseline.to_string());
    write_mandate(&sandbox, "north.json", json!([{"label": "x", "bundle_id": "north"}]));
    sandbox.write("road.json", r#"{"project_id": "road", "approaches": [{"label": "x"}]}"#);
    sandbox.write("open.json", r#"{"objective": "Save"}"#);

    for (arguments, words) in [
        (MANDATE.to_owned(), "--costs FILE"),
        (format!("{COSTS} --mandate open.json"), "no approaches to validate"),
        (format!("{COSTS} {MANDATE} {MANDATE}"), "twice"),
        (format!("{COSTS} --bundle north --bundle south {MANDATE}"), "at most one bundle"),
        (format!("--bundle north --bundle south {MANDATE}"), "approach `a1` has no `bundle_id`"),
        ("--bundle south --mandate north.json".into(), "unknown bundle `north`"),
        (
            "--bundle north --bundle south --mandate north.json".into(),
            "no approach is for the bundle `south`",
        ),
        (format!("{BUNDLE} --mandate road.json"), "validator-input.json is for `furulia-skole`"),
        (format!("--bundle other {MANDATE}"), "cost-baseline.json is for `bridge`"),
        (format!("--bundle broken {MANDATE}"), "no column for `quantity`"),
        (format!("{BUNDLE} {MANDATE} --set cost_table=prisskjema"), "pris/prisskjema.md"),
        (format!("{BUNDLE} {MANDATE} --column quantity=Volum"), "no table here"),
        (format!("{COSTS} {MANDATE} --set cap=30"), "write 30% as 0.3"),
        (format!("{COSTS} {MANDATE} --set draws=100000000"), "between 1 and 10000000"),
    ] {
        sandbox.svep(&format!("run validate {arguments} --out run")).exits(2).says(words);
        assert!(!sandbox.path("run").exists());
    }
}
