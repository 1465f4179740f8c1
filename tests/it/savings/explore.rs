//! From an objective to a mandate.

use super::*;

#[test]
fn the_manager_routes_and_the_result_is_a_mandate() {
    let tender = Tender::new();
    tender.run(OBJECTIVE, "").exits(0);
    let explored = json!({"phase": "explore", "turn": 1});
    let roles = tender.select("calls", explored, "role").into_iter().counts();
    assert_eq!([roles["manager"], roles["navigator"], roles["hypothesiser"]], [4, 1, 1]);
    let tools = tender.select("tool_calls", json!({"phase": "explore", "served": true}), "tool");
    let tools = tools.into_iter().unique().collect_vec();
    assert_eq!(tools, ["read_bundle", "read_dir", "read_file", "quick_validate"]);
    assert_eq!(tender.prompts_with("\"max_claim\":318750"), ["s hypothesiser - 2.1.2"]);

    let approaches = tender.table("mandates", "approach_id");
    assert_eq!(tender.select("coverage", json!({"own": false}), "approach_id"), approaches);
    let again = "--bundle fixtures/tender/bundle --mandate out/mandates.parquet --out again";
    tender.svep(&format!("run savings {again}")).exits(0);
}

#[test]
fn what_exploring_would_undermine_is_refused() {
    let tender = Tender::new();
    tender.refuses(OBJECTIVE, "--set context=cut", "would read around the cut");
    tender.refuses(SCHOOL, "--set explore=true", "has approaches, so it cannot be explored");
    tender.refuses(SCHOOL, "--set plan_review=true", "no plan to review");
    tender.run(OBJECTIVE, "--set context=cut --set explore=false").exits(0);
    assert_eq!(tender.table("coverage", "approach_id"), ["own"]);
}

#[test]
fn a_seed_reaches_the_navigator_and_never_the_objective() {
    let tender = Tender::new();
    tender.run(OBJECTIVE, "--set context=seeded").exits(0);
    let seeded = tender.prompts_with("A cut of the bundle");
    let roles = seeded.iter().filter_map(|place| place.split(' ').nth(1)).unique().collect_vec();
    assert_eq!(roles, ["checker", "navigator", "proposer"]);
    assert_eq!(tender.table("cuts", "question"), tender.table("items", "objective"));
}

#[test]
fn nothing_is_read_until_the_plan_is_approved() {
    let tender = Tender::new();
    tender.run(OBJECTIVE, "--set plan_review=true").exits(3);
    tender.answer("objective revise Begin with the ventilation").exits(3);
    assert_eq!(
        tender.prompts().keys().collect_vec(),
        ["s manager plan 1.1.1", "s manager plan 2.1.1"]
    );
    assert_eq!(tender.prompts_with("Begin with the ventilation"), ["s manager plan 2.1.1"]);
    assert_eq!(tender.table("bundle_runs", "completed"), ["false"]);
    tender.answer("objective approve").exits(0);
    assert!(tender.prompts()["s navigator - 1.1.1"].contains("Begin with the ventilation"));
}

#[test]
fn an_exploration_routes_its_own_approaches_and_ends_within_its_rounds() {
    let found =
        |bundle_id| json!({"approaches": [{"label": "Fewer luminaires", "bundle_id": bundle_id}]});
    let tender = Tender::scripted(json!([
        {"role": "manager", "contains": "Decide who works next", "reply": {"next": "navigator"}},
        {"role": "hypothesiser", "attempt": 1, "reply": found("stadium")},
        {"role": "hypothesiser", "reply": found("sports-hall")},
    ]));
    tender.run(OBJECTIVE, "--bundle fixtures/savings/hall --set explore_rounds=2").exits(0);
    assert_eq!(tender.prompts_with("`bundle_id` must be one of"), ["s hypothesiser - 3.2.1"]);
    assert_eq!(
        tender.table("bundle_runs", "bundle_id completed approaches"),
        ["furulia-skole true 0", "sports-hall true 2"]
    );
}
