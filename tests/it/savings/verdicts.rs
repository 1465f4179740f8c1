//! Experts' verdicts: asking for them, keeping them, and learning from them.

use super::*;

const EXPERT: &str = "--set expert_verdict=true --verdicts store/v.jsonl";
const REASON: &str = "The lift pit is in the way.";

#[test]
fn the_second_bundle_sees_the_verdict_on_the_first_and_another_variant_does_not() {
    let tender = Tender::new();
    tender.run(BOTH, &format!("{EXPERT} --variant t=scripted:script.json")).exits(3);
    assert_eq!(tender.prompts_with("luminaires"), NONE, "the second bundle waits");
    tender.answer(&format!("both --variant s --subject blasting/ reject {REASON}")).exits(3);
    assert_eq!(tender.prompts_with("luminaires"), NONE, "until the last verdict on the first");
    tender.answer("both pass --all").exits(3);
    tender.answer("both pass --all").exits(0);

    let told = tender.prompts_with(REASON);
    assert!(
        !told.is_empty() && told.iter().all(|place| place.starts_with("s proposer sports-hall"))
    );
    assert_eq!(tender.read("store/v.jsonl").lines().count(), 1, "once, over three passes");
    assert_eq!(
        tender.select(
            "bundle_runs",
            json!({"bundle_id": "sports-hall"}),
            "variant verdicts_folded"
        ),
        ["s 2", "t 1"]
    );
    let key = tender.select(
        "coverage",
        json!({"variant": "s", "approach_id": "blasting"}),
        "verdict_key",
    );
    assert_eq!(tender.table("verdicts", "verdict_key"), key);

    std::fs::remove_dir_all(tender.path("out")).unwrap();
    tender.run(SCHOOL, "--verdicts store/v.jsonl").exits(0);
    assert!(tender.prompts()["s proposer furulia-skole 1.1.1"].contains(REASON));
}

#[test]
fn a_verdict_needs_a_decision_and_a_rationale() {
    let tender = Tender::new();
    tender.run(SCHOOL, EXPERT).exits(3);
    tender.answer("school --subject a1/ approve").exits(2).says("approve TEXT");
    tender.svep("review out").exits(3);
    tender.answer("school pass --all").exits(0);
    assert!(!tender.path("store").exists());
}

#[test]
fn a_run_that_does_not_wait_takes_verdicts_later_and_pays_nothing_again() {
    let tender = Tender::new();
    tender.run(BOTH, "--verdicts v.jsonl").exits(0);
    let prompts = tender.prompts();
    tender.answer("both --subject blasting/ approve Sound.").exits(0);
    assert_eq!(tender.prompts(), prompts);
    assert_eq!(
        tender.table("ledger", "project_id claimed_saving rationale"),
        ["furulia-skole 200000 Sound."]
    );
    assert!(tender.read("v.jsonl").contains("Sound."));
}

#[test]
fn a_store_of_format_1_opens_is_folded_and_is_appended_to() {
    let (tender, store) = (Tender::new(), "fixtures/savings/verdicts-format-1.jsonl");
    let before = tender.read(store);
    tender.run(SCHOOL, &format!("--verdicts {store}")).exits(0);
    assert!(tender.prompts()["s proposer furulia-skole 1.1.1"].contains("where the lift pit is"));
    assert_eq!(tender.prompts_with("Thinner paint"), NONE, "it is like none of the approaches");

    tender.answer("school --subject own/ approve Recalculated.").exits(0);
    assert!(tender.read(store).strip_prefix(&before).unwrap().starts_with("{\"format\":1,"));
    std::fs::remove_dir_all(tender.path("out")).unwrap();
    tender.svep(&format!("run ledger --verdicts {store} --out out")).exits(0);
    assert_eq!(
        tender.table("ledger", "claimed_saving").into_iter().sorted().collect_vec(),
        ["30000", "612000"]
    );
}

#[test]
fn the_ledger_has_the_last_word_on_each_candidate_of_each_project() {
    let line = |project: &str, decision: &str, day: u32| {
        json!({
            "format": 1, "verdict_key": "k", "decision": decision, "rationale": "r", "measure": "m",
            "project_id": project, "decided_at": format!("2026-01-0{day}T00:00:00Z"),
        })
    };
    let lines = [line("a", "rejected", 2), line("a", "approved", 1), line("b", "approved", 1)];
    let tender = Tender::new();
    tender.svep("run ledger --verdicts v.jsonl").exits(2).says("no such verdict store");
    tender.write("v.jsonl", lines.iter().join("\n"));
    tender.svep("run ledger --verdicts v.jsonl --out out").exits(0);
    assert_eq!(tender.table("ledger", "project_id"), ["b"]);
    tender
        .svep("run ledger --verdicts v.jsonl --set project=c")
        .exits(2)
        .says("unknown project `c`");
    tender.svep("run ledger --verdicts v.jsonl --set project=a --out one").exits(0);
    let page = tender.read("one/client.html");
    assert!(page.contains("Cost savings: a") && !page.contains("Cost savings: b"));
}

#[test]
fn a_verdict_with_no_key_is_refused() {
    let tender = Tender::new();
    tender.write("v.jsonl", r#"{"format": 1, "decision": "approved", "rationale": "Fine."}"#);
    tender.refuses(SCHOOL, "--verdicts v.jsonl", "v.jsonl:1: a verdict needs a `verdict_key`");
}

#[test]
fn a_bundles_verdicts_are_folded_and_are_no_part_of_its_context() {
    let tender = Tender::new();
    tender.write("fixtures/savings/hall/verdicts/vague.md", "---\ntype: verdict\n---\nPerhaps.");
    tender.write(
        "fixtures/savings/hall/verdicts/zero.md",
        "---\ntype: verdict\ntitle: Fewer luminaires\ndecision: Approved\ncodes: [44.20]\n---\nYes.",
    );
    tender
        .run(BOTH, "--set context=whole --set rejections_shown=0")
        .exits(0)
        .says("verdicts that cannot be used: 1");
    assert_eq!(tender.table("bundle_runs", "verdicts_folded verdicts_unusable"), ["0 1", "2 1"]);
    let proposer = ["s proposer sports-hall 1.1.1"];
    assert_eq!(tender.prompts_with("the drivers wear out"), proposer);
    assert_eq!(tender.prompts_with("[\"44.20\"]"), proposer, "a code is text");
    assert_eq!(tender.prompts_with("Perhaps."), NONE);
}

#[test]
fn candidates_with_one_key_are_counted_as_a_collision() {
    let rules = json!([claim("blasting", 1, "99", 5.0), claim("lighting", 1, "99", 5.0)]);
    let tender = Tender::scripted(rules);
    tender.run(BOTH, "--set max_attempts=1").exits(0);
    assert_eq!(tender.table("bundle_runs", "verdict_key_collisions"), ["0", "1"]);
}

#[test]
fn a_rejected_saving_leaves_the_total_and_every_later_agent_is_told() {
    let tender = Tender::new();
    let check = || {
        assert_eq!(tender.table("coverage", "outcome gate")[0], "rejected expert");
        assert_eq!(tender.table("results", "validated_total joint_total"), ["724500 724500"]);
        assert!(tender.read("out/client.html").contains(REASON));
    };
    tender.run(SCHOOL, "--verdicts v.jsonl").exits(0);
    tender.answer(&format!("school --subject a1/ reject {REASON}")).exits(0).says("0 calls sent");
    check();
    for inputs in [SCHOOL, OBJECTIVE] {
        std::fs::remove_dir_all(tender.path("out")).unwrap();
        tender.run(inputs, "--verdicts v.jsonl").exits(0);
        assert_eq!(tender.prompts_with(REASON).len(), tender.prompts().len());
        match inputs {
            SCHOOL => check(),
            _ => {
                assert!(tender.table("candidates", "warning").iter().any(|it| it.contains(REASON)))
            }
        }
    }
}

#[test]
fn forms_answer_this_run_and_the_next() {
    let tender = Tender::new();
    let reviewed = "--inbox inbox --set proposal_review=true";
    tender.run(SCHOOL, reviewed).exits(3);
    for approach in ["a1", "a3", "own"] {
        tender.fill_form(&format!("review-school-{approach}"), "approve");
    }
    tender.svep("resume out").exits(0).says("0 calls sent");
    tender.fill_form("verdict-school-a1", &format!("reject {REASON}"));

    std::fs::remove_dir_all(tender.path("out")).unwrap();
    tender.run(SCHOOL, reviewed).exits(0);
    assert_eq!(tender.table("reviews", "reviewed_by"), ["expert"; 3]);
    assert_eq!(tender.table("coverage", "gate")[0], "expert");

    // A run that makes other proposals learns from the verdict, and names the reviews as unused.
    std::fs::remove_dir_all(tender.path("out")).unwrap();
    tender.run(OBJECTIVE, "--inbox inbox").exits(0).says("answers to no question of this run: 3");
    assert_eq!(tender.prompts_with(REASON).len(), tender.prompts().len());
}
