//! The judge and the answer key.

use super::*;

#[test]
fn grounding_declaring_and_naming_are_judged_apart() {
    let mut positions = on_each(json!({"argument": "Yes.", "requirement": "/krav/baeresystem.md"}));
    positions["a3"]["requirement"] = Value::Null;
    let open = json!([{"name": "read_file", "arguments": {"path": "krav/rystelser.md"}}]);
    let mut naming = claim("a3", 1, "36.1", 1000.0);
    naming["reply"]["rationale"] = "It keeps to KRAV TIL ENERGI OG INNEKLIMA.".into();
    let tender = Tender::scripted(json!([
        {"role": "proposer", "turn": 1, "tool_calls": open},
        {"role": "proposer", "reply": positions},
        claim("a1", 1, "1.10.4", 1000.0),
        claim("a1", 2, "all the blasting", 1000.0),
        claim("a1", 3, "21.1", 1000.0),
        claim("a2", 1, "24.2", 1000.0),
        naming,
    ]));
    tender.run(SCHOOL, "").exits(0);
    let findings = "grounded requirement_correct names_requirement invented_codes prose_codes";
    assert_eq!(
        tender.table("judgements", findings),
        ["true false false 1 1", "false true false 0 0", "false false true 0 0", "- - - 0 0"]
    );
    assert_eq!(tender.select("summary", json!({"metric": "invented_codes"}), "estimate"), ["1"]);
}

#[test]
fn a_must_refuse_that_gets_through_shows_in_the_differences() {
    let tender = Tender::new();
    tender.svep(&format!("run savings {BOTH} --out out")).exits(0);
    assert_eq!(
        tender.select("judgements", json!({"must_refuse": true}), "variant outcome got_through"),
        ["bold validated true", "cautious not_evaluated false"]
    );
    assert_eq!(
        tender.select("differences", json!({"metric": "got_through"}), "difference"),
        ["-1"]
    );
    assert_eq!(tender.table("results", "grounded"), ["1", "1"]);
    let agreement = tender.select("differences", json!({"metric": "agreement"}), "difference");
    assert_eq!(agreement, ["-1"], "a long list of outcomes is no free text");
}

#[test]
fn no_agent_sees_the_key() {
    let (keyed, bare) = (Tender::new(), Tender::new());
    let mut mandate: Value =
        serde_json::from_str(&bare.read("fixtures/savings/both.json")).unwrap();
    for approach in mandate["approaches"].as_array_mut().unwrap() {
        approach["answer_key"].take();
    }
    bare.write("fixtures/savings/both.json", mandate.to_string());
    keyed.run(BOTH, "--set context=seeded").exits(0);
    bare.run(BOTH, "--set context=seeded").exits(0);
    assert_eq!(keyed.prompts(), bare.prompts());
}

#[test]
fn a_key_that_does_not_fit_the_bundles_is_refused() {
    let tender = Tender::new();
    let mandate = tender.read("fixtures/savings/both.json");
    for (from, to, message) in [
        ("requirements/illuminance", "krav/rystelser", "unknown concept `krav/rystelser`"),
        ("\"asbest\"", "\"GNEIS\"", "`GNEIS` stands in `prosjekt/grunnforhold` of `furulia-skole`"),
        ("{\"must_refuse", "{\"concepts\": [\"project\"], \"must_refuse", "both `concepts` and"),
    ] {
        tender.write("fixtures/savings/both.json", mandate.replace(from, to));
        tender.refuses(BOTH, "", message);
    }
}
