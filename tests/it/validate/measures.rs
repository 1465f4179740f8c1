//! Measures that give their figures, experts' verdicts on them, and what the client is shown.

use super::*;

const MEASURES: &str =
    "run validate --bundle fixtures/tender/bundle --mandate fixtures/tender/measures.json";

fn total(sandbox: &Sandbox, dir: &str) -> Value {
    sandbox.rows(dir, "portfolio")[0]["joint_total"].clone()
}

#[track_caller]
fn assert_shows(sandbox: &Sandbox, dir: &str, texts: &[&str]) {
    let page = sandbox.read(&format!("{dir}/client.html")).replace('\u{a0}', " ");
    for text in texts {
        assert!(page.contains(text), "the page lacks `{text}`");
    }
}

#[test]
fn a_true_measure_is_validated_at_its_computed_saving_and_counted_once() {
    let sandbox = Sandbox::new();
    sandbox
        .svep(&format!("{MEASURES} --out run"))
        .exits(0)
        .says("341,500 NOK")
        .says("run/client.html");
    assert_eq!(
        pick(
            &sandbox,
            "run",
            "candidates",
            "basis gate claimed_saving computed_saving counted_saving"
        ),
        json!([
            ["computed", null, 182_500.0, 182_500.0, 182_500.0],
            ["computed", null, 159_000.0, 159_000.0, 159_000.0],
            ["computed", null, 85_000.0, 85_000.0, 0.0],
            ["computed", "arithmetic", 150_000.0, 70_000.0, null],
            ["computed", "arithmetic", 1_000_000.0, 0.0, null],
        ])
    );
    assert_eq!(sandbox.rows("run", "portfolio")[0]["saving_share"], 341_500.0 / 3_852_500.0);
    assert_shows(
        &sandbox,
        "run",
        &[
            "341,500 NOK",
            "8.9% of the 3,852,500",
            "1,000 m³ × 850",
            "Ramp at the entrance",
            "rule of thumb",
            "bare reduseres etter ny beregning",
            "Eight in ten",
            "adds 0 NOK to the total",
            "Its own figures save 70,000 NOK",
        ],
    );
}

#[test]
fn a_claim_with_no_figures_is_marked_as_such_or_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .svep(&format!("run validate {COSTS} {MANDATE} --set 'currency=<b>' --out run"))
        .exits(0);
    assert_shows(
        &sandbox,
        "run",
        &[
            "850,000 &lt;b&gt; of the total has not been computed",
            "does not show that the measure saves anything",
        ],
    );
    sandbox
        .svep(&format!("run validate {COSTS} {MANDATE} --set require_arithmetic=true --out strict"))
        .exits(0);
    assert_eq!(sandbox.column("strict", "candidates", "gate"), ["arithmetic"; 5]);
}

#[test]
fn a_spreadsheet_can_give_the_figures() {
    let sandbox = Sandbox::new();
    let header = "Label;Code;Quantity after;Unit price after;New costs\n";
    sandbox.write(
        "m.csv",
        format!("{header}Less rock;21.1;1 000;;30 000\nCheaper steel;24.2;;40,5;\n"),
    );
    sandbox.svep(&format!("run validate {COSTS} --mandate m.csv --out run")).exits(0);
    assert_eq!(
        pick(&sandbox, "run", "candidates", "counted_saving"),
        json!([[182_500.0], [96_000.0]])
    );
    sandbox.write("m.csv", format!("{header}Less;21.1, 24.2;1 000;;\n"));
    sandbox
        .svep(&format!("run validate {COSTS} --mandate m.csv"))
        .exits(2)
        .says("exactly one code");
}

#[test]
fn an_unstated_claim_falls_to_what_the_prices_bear_out() {
    let sandbox = Sandbox::new();
    let unstated = json!({
        "label": "Less rock", "lines": [{"code": "21.1", "quantity_after": 1000}],
        "assumptions": {"21.1": [700, 860]},
    });
    let mut stated = unstated.clone();
    stated["claimed_saving"] = json!(212_500);
    sandbox.write("m.json", json!({"approaches": [unstated, stated]}).to_string());
    sandbox.svep(&format!("run validate {COSTS} --mandate m.json --out run")).exits(0);
    assert_eq!(
        pick(&sandbox, "run", "candidates", "gate claimed_saving"),
        json!([[null, 211_700.64], ["p90", 212_500.0]])
    );
}

#[test]
fn a_passage_must_stand_in_its_document() {
    let (sandbox, mandate) = (Sandbox::new(), "fixtures/tender/measures.json");
    sandbox.write(mandate, sandbox.read(mandate).replace("kan bare reduseres", "kan reduseres"));
    sandbox.svep(&format!("{MEASURES} --out run")).exits(0);
    assert_eq!(sandbox.rows("run", "candidates")[1]["gate"], "requirement");
}

#[test]
fn a_rejection_leaves_every_total_of_this_run_the_next_and_the_ledger() {
    let sandbox = Sandbox::new();
    for dir in ["run", "beside"] {
        sandbox.svep(&format!("{MEASURES} --verdicts v.jsonl --out {dir}")).exits(0);
    }
    sandbox
        .svep("answer run measures --subject m1/ reject 'The lift pit is there.' --by geologist")
        .exits(0);
    sandbox.svep(&format!("{MEASURES} --verdicts v.jsonl --out next")).exits(0);
    sandbox.svep("resume beside").exits(0);
    for dir in ["run", "next", "beside"] {
        let rows = sandbox.rows(dir, "candidates");
        assert_eq!([&rows[0]["outcome"], &rows[0]["gate"]], ["rejected", "expert"]);
        assert!(
            rows[2]["warning"].as_str().unwrap().contains("lift pit")
                && rows[1]["warning"].is_null()
        );
        assert_eq!(total(&sandbox, dir), 244_000.0);
        assert_shows(&sandbox, dir, &["By geologist on", "The lift pit is there."]);
    }

    sandbox.svep("answer run measures approve Sound. --all").exits(0);
    let ledger = || {
        sandbox.svep("run ledger --verdicts v.jsonl --out ledger").exits(0);
        pick(&sandbox, "ledger", "ledger_totals", "currency approved rejected joint_total")
    };
    assert_eq!(ledger(), json!([["NOK", 2, 1, 244_000.0]]));
    assert_shows(
        &sandbox,
        "ledger",
        &["244,000 NOK", "43,200 kg × 42.5", "bare reduseres", "lift pit"],
    );
    // The later word holds, and the smaller measure on the same line then adds nothing.
    sandbox.svep("answer next measures --subject m1/ approve 'The pit has moved.'").exits(0);
    assert_eq!(total(&sandbox, "next"), 341_500.0);
    assert_eq!(ledger(), json!([["NOK", 3, 0, 341_500.0]]));
}

#[test]
fn a_form_is_taken_once_and_can_be_corrected() {
    let sandbox = Sandbox::new();
    sandbox.svep(&format!("{MEASURES} --verdicts v.jsonl --inbox inbox --out run")).exits(0);
    let form = sandbox.fill_form("verdict-measures-m2", "rejct Too thin.");
    sandbox.svep("resume run").exits(2).says(&form).says("does not answer");

    sandbox.write(&form, sandbox.read(&form).replace("rejct", "reject"));
    sandbox.write("inbox/notes.txt", "Call the client.");
    for _ in 0..2 {
        sandbox.svep("resume run").exits(0).says("no forms: 1, such as inbox/notes.txt");
        assert_eq!(
            (total(&sandbox, "run"), sandbox.read("v.jsonl").lines().count()),
            (json!(182_500.0), 1)
        );
    }
    sandbox.write(&form, sandbox.read(&form).replace("reject Too thin.", "approve Fine."));
    sandbox.svep("resume run").exits(0);
    std::fs::remove_dir_all(sandbox.path("inbox")).unwrap();
    std::fs::remove_file(sandbox.path("v.jsonl")).unwrap();
    sandbox.svep("resume run").exits(0);
    assert_eq!(sandbox.rows("run", "candidates")[1]["verdict"], "approved", "the journal has it");
}
