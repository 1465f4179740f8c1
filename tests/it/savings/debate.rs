//! What a position must show, and when a debate ends.

use super::*;

const LIMIT: &str = "skal ikke overstige 35 mm/s";

fn position(requirement: &str, passage: &str) -> Value {
    json!({"argument": "Yes.", "requirement": requirement, "passage": passage, "codes": ["21.1"]})
}

/// The proposer opens one document, and then takes these positions.
fn arguing(positions: Value) -> Vec<Value> {
    let open = json!([{"name": "read_file", "arguments": {"path": "krav/rystelser.md"}}]);
    vec![
        json!({"role": "proposer", "round": 1, "turn": 1, "tool_calls": open}),
        json!({"role": "proposer", "reply": positions}),
    ]
}

#[test]
fn a_document_must_exist_have_been_opened_and_hold_the_passage() {
    let tender = Tender::scripted(arguing(json!({
        "a1": position("krav/rystelser.md", "Kravene gjelder all sprengning og kan ikke fravikes"),
        "a2": position("krav/invented.md", LIMIT),
        "a3": position("krav/baeresystem.md", "dimensjonerende levetid på 60 år"),
        "own": position("krav/rystelser.md", "nærmeste bolig skal [...] overstige 35 mm/s"),
    })).into());
    tender.run(SCHOOL, "").exits(0);
    let rejected = tender.select("coverage", json!({"gate": "requirement"}), "approach_id reason");
    assert_eq!(
        tender.table("candidates", "outcome document")[0],
        "validated Krav til rystelser (krav/rystelser.md)"
    );
    assert_eq!(
        rejected[..],
        [
            "a3 its binding document `krav/baeresystem.md` was never opened",
            "own its passage leaves out a negation",
        ],
        "a2 claims too much, which an earlier gate rejects"
    );
    assert_eq!(
        tender.prompts_with("`krav/invented.md` does not exist"),
        ["s proposer furulia-skole 2.1.1"]
    );
}

#[test]
fn only_what_is_in_dispute_is_debated_again_and_with_what_was_read() {
    let mut rules = arguing(on_each(position("krav/rystelser.md", LIMIT)));
    let mut checks = on_each(json!({"objects": false}));
    checks["a3"] = json!({"objects": true, "reason": "Not so."});
    rules.push(json!({"role": "checker", "round": 1, "reply": checks}));
    let tender = Tender::scripted(rules.into());
    tender.run(SCHOOL, "--set debate_rounds=5").exits(0);
    assert_eq!(
        tender.table("debates", "round role approach_id")[8..],
        ["2 proposer a3", "2 checker a3"]
    );
    assert_eq!(
        tender.prompts_with("Alle bygninger innenfor 50 m"),
        [
            "s checker furulia-skole 1.1.1",
            "s checker furulia-skole 2.1.1",
            "s proposer furulia-skole 1.1.2",
            "s proposer furulia-skole 2.1.1"
        ]
    );
}

#[test]
fn a_withdrawn_approach_is_not_worked_out() {
    let mut positions = on_each(position("krav/rystelser.md", LIMIT));
    positions["a2"] = json!({"argument": "The steel is at its least.", "withdrawn": true});
    let tender = Tender::scripted(arguing(positions).into());
    tender.run(SCHOOL, "").exits(0);
    assert_eq!(tender.table("coverage", "outcome cause attempts")[1], "not_evaluated withdrawn 0");
    assert_eq!(tender.select("calls", json!({"part": "a2"}), "role"), NONE);
    assert_eq!(tender.table("debates", "round"), ["1"; 8]);
    assert!(tender.read("out/client.html").contains("The steel is at its least."));
}

#[test]
fn agents_that_read_need_under_half_the_tokens_for_the_same_results() {
    let tender = Tender::new();
    let variants = "--variant long=scripted:fixtures/savings/reader.json --set long.short_debate=false \
        --variant short=scripted:fixtures/savings/reader.json";
    tender.svep(&format!("run savings {SCHOOL} {variants} --out out")).exits(0);
    let [(long, before), (short, after)] = ["long", "short"].map(|variant| {
        let used = tender.select(
            "tokens",
            json!({"variant": variant, "phase": "debate"}),
            "input_tokens output_tokens",
        );
        let tokens: u32 = used[0].split(' ').map(|it| it.parse::<u32>().unwrap()).sum();
        (
            tokens,
            tender.select(
                "candidates",
                json!({"variant": variant}),
                "outcome claimed_saving passage",
            ),
        )
    });
    assert_eq!(before, after);
    assert!(2 * short <= long, "{short} against {long}");
}

#[test]
fn an_agent_must_give_the_figures_after_its_measure() {
    let mut bare = claim("a1", 1, "21.1", 1000.0);
    bare["reply"]["lines"] = json!([{"code": "21.1"}]);
    let tender = Tender::scripted(json!([bare]));
    tender.run(SCHOOL, "").exits(0);
    assert_eq!(
        tender.select("attempts", json!({"approach_id": "a1"}), "gate"),
        ["arithmetic", "-"]
    );
    assert!(tender.read("out/client.html").contains("A claim of 1,000\u{a0}NOK was rejected"));
}
