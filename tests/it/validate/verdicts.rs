//! Which candidates a verdict reaches, and which it must not.

use super::*;

/// Validates one measure that leaves so much of line 24.2, into the folder `dir`.
fn rebar(sandbox: &Sandbox, dir: &str, project: Option<&str>, after: u32, claim: u32, flags: &str) {
    let lines = json!([{"code": "24.2", "quantity_after": after}]);
    let approach = json!({"label": "Less rebar", "claimed_saving": claim, "lines": lines});
    let mandate = json!({"project_id": project, "approaches": [approach]});
    sandbox.write(&format!("{dir}-in/m.json"), mandate.to_string());
    let run = format!("run validate --mandate {dir}-in/m.json --verdicts v.jsonl --out {dir}");
    sandbox.svep(&format!("{run} {flags}")).exits(0);
}

fn verdict(sandbox: &Sandbox, dir: &str) -> Value {
    sandbox.rows(dir, "candidates")[0]["verdict"].clone()
}

fn ledger(sandbox: &Sandbox) -> Value {
    sandbox.svep("run ledger --verdicts v.jsonl --out ledger").exits(0);
    pick(sandbox, "ledger", "ledger_totals", "currency approved joint_total")
}

#[test]
fn no_client_is_shown_a_verdict_from_another_project() {
    let sandbox = Sandbox::new();
    sandbox.write("se.csv", "Code,Quantity,Unit price\n24.2,50000,40\n");
    let others =
        [(Some("p1"), COSTS), (Some("p2"), COSTS), (None, COSTS), (None, "--costs se.csv")];
    for (dir, (project, costs)) in ["a", "b", "c", "d"].into_iter().zip(others) {
        rebar(&sandbox, dir, project, 45_000, 1000, costs);
        assert!(!sandbox.read(&format!("{dir}/client.html")).contains("SECRET"), "{dir}");
        sandbox.svep(&format!("answer {dir} m reject SECRET")).exits(0);
    }
    rebar(&sandbox, "again", None, 45_000, 1000, COSTS);
    assert_eq!(verdict(&sandbox, "again"), "rejected");
}

#[test]
fn the_ledger_adds_up_neither_two_schedules_nor_two_currencies() {
    let sandbox = Sandbox::new();
    sandbox.write("se.csv", "Code,Quantity,Unit price\n24.2,50000,40\n");
    let approve = |dir: &str, project, after, flags: &str| {
        rebar(&sandbox, dir, project, after, 1000, flags);
        sandbox.svep(&format!("answer {dir} m approve Sound.")).exits(0);
    };
    let (nok, sek) = (format!("{COSTS} --set currency=NOK"), "--costs se.csv --set currency=SEK");
    approve("a", None, 45_000, &nok);
    approve("b", None, 44_000, sek);
    let totals = ledger(&sandbox);
    for currency in ["NOK", "SEK"] {
        assert!(totals.as_array().unwrap().contains(&json!([currency, 1, 1000.0])), "{totals}");
    }
    approve("c", Some("p"), 45_000, &nok);
    approve("d", Some("p"), 44_000, sek);
    sandbox.svep("run ledger --verdicts v.jsonl").exits(2).says("in NOK and in SEK");
}

#[test]
fn a_verdict_follows_the_figures_and_not_the_claim() {
    let sandbox = Sandbox::new();
    rebar(&sandbox, "first", Some("p"), 45_000, 100_000, COSTS);
    sandbox.svep("answer first m approve Sound.").exits(0);
    rebar(&sandbox, "deeper", Some("p"), 20_000, 100_000, COSTS);
    assert_eq!(verdict(&sandbox, "deeper"), Value::Null);

    rebar(&sandbox, "dearer", Some("p"), 45_000, 120_000, COSTS);
    sandbox.svep("answer dearer m reject Unsafe.").exits(0);
    sandbox.svep("resume first").exits(0);
    assert_eq!(verdict(&sandbox, "first"), "rejected");
    assert_eq!(ledger(&sandbox), json!([[null, 0, 0.0]]));
}

#[test]
fn a_verdict_that_knows_no_figures_holds_by_its_claim() {
    let sandbox = Sandbox::new();
    let key = svep::Hash::of(r#"[["24.2"],"less rebar","1000.00"]"#);
    let line = json!({
        "format": 1, "verdict_key": key, "decision": "rejected", "rationale": "r", "project_id": "p",
    });
    sandbox.write("v.jsonl", line.to_string());
    rebar(&sandbox, "run", Some("p"), 45_000, 1000, COSTS);
    assert_eq!(verdict(&sandbox, "run"), "rejected");
}

#[test]
fn saving_an_old_form_again_overturns_no_later_verdict() {
    let (sandbox, with_inbox) = (Sandbox::new(), format!("{COSTS} --inbox inbox"));
    rebar(&sandbox, "first", Some("p"), 45_000, 1000, &with_inbox);
    let form = sandbox.fill_form("verdict-m", "approve Sound.");
    sandbox.svep("resume first").exits(0);
    rebar(&sandbox, "second", Some("p"), 45_000, 1000, COSTS);
    sandbox.svep("answer second m reject Unsafe.").exits(0);

    sandbox.write(&form, sandbox.read(&form));
    sandbox.svep("resume first").exits(0).says("a later verdict has replaced");
    rebar(&sandbox, "third", Some("p"), 45_000, 1000, &with_inbox);
    assert_eq!(["first", "third"].map(|dir| verdict(&sandbox, dir)), ["rejected"; 2]);
    assert_eq!(sandbox.read("v.jsonl").lines().count(), 2);

    sandbox.write(&form, sandbox.read(&form).replace("Sound.", "Checked again."));
    sandbox.svep("resume first").exits(0);
    assert_eq!(verdict(&sandbox, "first"), "approved");
}
