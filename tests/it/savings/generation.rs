//! The debate, generation against the validator, the limits and the last gates.

use super::*;

#[test]
fn the_stand_ins_run_with_no_variant_and_differ() {
    let tender = Tender::new();
    tender.svep(&format!("run savings {SCHOOL} --out out")).exits(0).says("no language model");
    assert_eq!(
        tender.select("coverage", json!({"own": false}), "variant outcome attempts claimed_saving"),
        [
            "bold validated 1 200000",
            "bold rejected 3 900000",
            "bold validated 2 112500",
            "cautious validated 1 106250",
            "cautious validated 1 204000",
            "cautious validated 1 75000",
        ]
    );
}

#[test]
fn only_the_latest_rejection_is_fed_back_and_the_last_ruling_stands() {
    let tender = Tender::scripted(json!([
        claim("a1", 1, "99.9", 1000.0),
        claim("a1", 2, "21.1", 777_777.0),
        claim("a1", 3, "21.1", 400_000.0),
    ]));
    tender.run(SCHOOL, "").exits(0);
    assert_eq!(tender.prompts_with("99.9"), ["s generator a1 1.2.1"]);
    assert_eq!(tender.prompts_with("777777"), ["s generator a1 1.3.1"]);
    let a1 = json!({"candidate_id": "a1"});
    assert_eq!(
        tender.select("candidates", a1, "outcome gate claimed_saving"),
        ["rejected nominal 400000"]
    );
}

#[test]
fn unparsable_replies_are_kept_and_counted() {
    let tender = Tender::scripted(json!([
        {"approach": "a1", "attempt": 1, "reply": "About 200 000, I think."},
        {"approach": "a1", "attempt": 2, "reply": "{\"measure\":", "outcome": "cut_off"},
        claim("a1", 3, "21.1", 1000.0),
        {"approach": "a2", "reply": "No idea."},
    ]));
    tender.run(SCHOOL, "").exits(1);
    assert_eq!(
        tender.select("attempts", json!({"approach_id": "a1"}), "outcome reply"),
        ["unparsable About 200 000, I think.", "unparsable {\"measure\":", "validated -"]
    );
    assert_eq!(
        tender.table("coverage", "outcome cause unparsable")[..3],
        ["validated - 2", "not_evaluated failed 3", "validated - 0"]
    );
}

#[test]
fn rounds_are_shared_by_all_approaches_and_running_out_is_a_result() {
    let tender = Tender::new();
    tender.run(SCHOOL, "--set max_rounds=2").exits(0);
    assert_eq!(
        tender.table("coverage", "outcome cause"),
        ["validated -", "rejected -", "not_evaluated rounds", "not_evaluated rounds"]
    );
    assert_eq!(tender.table("bundle_runs", "completed stop_reason rounds"), ["true rounds 2"]);
    assert_eq!(tender.table("results", "validated_share"), ["0.25"]);

    tender.run(SCHOOL, "--set max_rounds=8 --yes").exits(0);
    assert_eq!(tender.table("bundle_runs", "stop_reason rounds"), ["- 8"]);
}

#[test]
fn a_token_stop_in_mid_debate_leaves_every_table() {
    let (free, bound) = (Tender::new(), Tender::new());
    free.run(SCHOOL, "").exits(0);
    bound.run(SCHOOL, "--set bundle_token_limit=3000").exits(0);
    assert_eq!(bound.table("coverage", "outcome cause"), ["not_evaluated tokens"; 4]);
    let run = &bound.rows("out", "bundle_runs")[0];
    assert_eq!(run["stop_reason"], "tokens");
    assert!((1..=3000).contains(&run["tokens"].as_u64().unwrap()), "{run}");
    assert!(!bound.table("tool_calls", "tool").is_empty());
    assert_eq!(tables(&bound), tables(&free));
}

#[test]
fn a_budget_stop_in_mid_debate_leaves_every_table_and_can_be_continued() {
    let server = Server::start(|request| {
        request.completion(&on_each(json!({"argument": "Yes.", "objects": false})).to_string())
    });
    let (tender, variant) = (Tender::new(), server.variant("m"));
    let run =
        format!("run savings {SCHOOL} {variant} --set context=cut --set max_output_tokens=50");
    tender.svep(&format!("{run} --max-tokens 6000 --out out")).exits(3);
    assert!((1..4).contains(&server.requests().len()));
    assert_eq!(tender.table("coverage", "cause"), ["unfinished"; 4]);
    assert_eq!(tender.table("bundle_runs", "completed stop_reason"), ["false -"]);
    assert_eq!(tender.table("cuts", "context"), ["cut"]);
    let stopped = tables(&tender);

    tender.svep("resume out --max-tokens 1000000");
    assert_eq!(tender.select("tokens", json!({"phase": "debate"}), "calls"), ["4"]);
    assert_eq!(tables(&tender), stopped);
}

fn tables(tender: &Tender) -> Value {
    serde_json::from_str::<Value>(&tender.read("out/run.json")).unwrap()["tables"].take()
}

#[test]
fn the_checkers_last_objection_overrides_a_validation() {
    let objecting = |id: &str| {
        let mut checks = on_each(json!({"objects": false}));
        checks[id] = json!({"objects": true, "reason": "It shakes the neighbours."});
        checks
    };
    let tender = Tender::scripted(json!([
        {"role": "checker", "round": 1, "reply": objecting("a2")},
        {"role": "checker", "round": 2, "reply": objecting("a1")},
    ]));
    tender.run(SCHOOL, "--set short_debate=false --set evidence=false").exits(0);
    assert_eq!(
        tender.table("candidates", "outcome gate")[..2],
        ["rejected checker", "validated -"]
    );
    assert!(tender.prompts()["s proposer furulia-skole 2.1.1"].contains("shakes the neighbours"));
}

#[test]
fn a_checker_that_cannot_be_read_approves_nothing() {
    let tender =
        Tender::scripted(json!([{"role": "checker", "reply": {"a1": {"objects": false}}}]));
    tender.run(SCHOOL, "").exits(1).says("the key `a2` is missing");
    assert_eq!(tender.table("candidates", "outcome"), NONE);
}

#[test]
fn the_dimension_rejects_and_limits_what_is_read() {
    let tender = Tender::scripted(json!([claim("a2", 1, "24.2", 1000.0)]));
    let dimension = r#"{"code_prefixes": ["21"], "folders": ["krav"]}"#;
    tender
        .run(
            SCHOOL,
            &format!("--set context=whole --set evidence=false --set 'dimension={dimension}'"),
        )
        .exits(0);
    assert_eq!(
        tender.table("candidates", "outcome gate")[..2],
        ["validated -", "rejected dimension"]
    );
    assert_eq!(tender.prompts_with("kamstål"), NONE);
    Tender::new().refuses(SCHOOL, r#"--set 'dimension={"codes": []}'"#, "unknown key `codes`");
}

#[test]
fn without_a_baseline_nothing_is_validated() {
    let tender = Tender::scripted(json!([claim("a1", 1, "1.10.4", 1000.0)]));
    std::fs::remove_dir_all(tender.path("fixtures/tender/bundle/pris")).unwrap();
    tender.run(SCHOOL, "--set proposal_review=true").exits(0);
    assert_eq!(tender.table("coverage", "outcome"), ["unanchored"; 4]);
}

#[test]
fn a_bundle_that_fails_does_not_stop_the_rest() {
    let tender = Tender::scripted(json!([{"part": "furulia-skole", "outcome": "rejected"}]));
    tender.run(BOTH, "").exits(1);
    assert_eq!(
        tender.table("bundle_runs", "run_id completed validated"),
        ["out-furulia-skole false 0", "out-sports-hall true 3"]
    );
}

#[test]
fn several_mandates_are_items_and_a_plan_drills_every_bundle() {
    let tender = Tender::new();
    let inputs = format!("{BOTH} --mandate fixtures/savings/objective.json");
    let calls = |more: &str| {
        let plan = tender.svep(&format!("plan savings {inputs} --format csv {more}"));
        plan.exits(0).stdout
    };
    assert_eq!(calls("--set expert_verdict=true --set proposal_review=true"), calls(""));
    tender.run(&inputs, "").exits(0);
    assert_eq!(
        tender.table("bundle_runs", "item_id bundle_id").into_iter().sorted().collect_vec(),
        [
            "both furulia-skole",
            "both sports-hall",
            "objective furulia-skole",
            "objective sports-hall"
        ]
    );
}

#[test]
fn the_id_of_the_models_own_proposal_is_reserved() {
    let tender = Tender::new();
    tender.write("m.json", r#"{"approaches": [{"id": "own", "label": "Mine"}]}"#);
    tender.refuses("--bundle fixtures/tender/bundle --mandate m.json", "", "the id `own` is kept");
}

#[test]
fn a_long_mandate_is_debated_a_few_approaches_at_a_time() {
    for (size, debates) in [(3, &["1"][..]), (2, &["1", "2"]), (1, &["1", "2", "3"])] {
        let tender = Tender::new();
        tender.run(SCHOOL, &format!("--set debate_size={size} --set debate_rounds=1")).exits(0);
        assert_eq!(tender.select("calls", json!({"role": "checker"}), "run"), debates);
        let argued = tender.select("debates", json!({"role": "proposer"}), "approach_id");
        assert_eq!(argued, ["a1", "a2", "a3", "own"]);
    }
}

#[test]
fn only_a_real_refusal_declines_an_approach() {
    let declining = |approach, declined: Value| {
        let mut rule = claim(approach, 1, "21.1", 1000.0);
        rule["reply"]["declined"] = declined;
        rule
    };
    let tender = Tender::scripted(json!([
        declining("a1", "N/A".into()),
        declining("a2", false.into()),
        {"approach": "a3", "reply": {"declined": "The tender has no such units."}},
        {"approach": "own", "reply": {"rationale": "Nothing is left.", "declined": true}},
    ]));
    tender.run(SCHOOL, "").exits(0);
    let coverage = tender.table("coverage", "outcome cause attempts");
    assert_eq!(coverage[..3], ["validated - 1", "validated - 1", "not_evaluated declined 1"]);
    let own = tender.select("coverage", json!({"own": true}), "reason");
    assert_eq!(own, ["the model declined: Nothing is left."]);
}

#[test]
fn a_voice_that_is_taken_out_of_the_file_is_gone() {
    let (tender, file) = (Tender::new(), "pipelines/savings/savings.toml");
    tender.svep("init savings").exits(0);
    let round = "pipelines/savings/exchange.toml";
    let proposer = tender.read(round).split("[nodes.checker]").next().unwrap().to_owned();
    let tables = "[tables]\nnext = 'argued'\nprogress = 'argued.progress'\ntool_calls = 'proposer.tool_calls'";
    tender.write(round, proposer + tables);
    tender.svep(&format!("run {file} {SCHOOL} --out out")).exits(0);
    let roles = tender.table("calls", "role").into_iter().unique().sorted().collect_vec();
    assert_eq!(roles, ["generator", "proposer"]);
}

#[test]
fn a_model_can_neither_drop_nor_move_a_band_of_the_mandate() {
    let mut moved = claim("a2", 1, "21.1", 318_000.0);
    moved["reply"]["lines"][0]["band"] = json!([850, 900]);
    let mut rules = [claim("a1", 1, "21.1", 318_000.0), moved, claim("a3", 1, "24.2", 318_000.0)];
    for rule in &mut rules {
        rule["reply"]["lines"][0]["quantity_after"].take();
    }
    let tender = Tender::scripted(json!(rules));
    let falling = json!({"codes": ["21.1"], "assumptions": {"21.1": [400, 850]}});
    tender.write("m.json", json!({"approaches": [falling, falling, falling]}).to_string());
    tender
        .run(
            "--bundle fixtures/tender/bundle --mandate m.json",
            "--set max_attempts=1 --set evidence=false",
        )
        .exits(0);
    assert_eq!(
        tender.table("coverage", "outcome gate")[..3],
        ["rejected p90", "rejected p90", "validated -"]
    );
}

#[test]
fn a_copy_that_names_a_removed_operator_is_told_how_to_upgrade() {
    let tender = Tender::new();
    tender.write("old.toml", "[nodes.propose]\nop = 'savings.propose'\nalways = true");
    tender.svep("run old.toml").exits(2).says("old.toml:2").says("run `svep init savings`");
}

#[test]
fn a_plans_high_figure_has_every_attempt_once() {
    let plan = Tender::new()
        .svep(&format!("plan savings {SCHOOL} --variant b=builtin:bold --format json"));
    let rows = plan.exits(0).json();
    let generate = rows.as_array().unwrap().iter().find(|row| row["phase"] == "generate").unwrap();
    assert_eq!([&generate["calls"], &generate["calls_high"]], [8, 4 * 3]);
}

#[test]
fn a_copy_can_put_a_general_node_among_the_domains_own() {
    let (tender, file) = (Tender::new(), "pipelines/savings/wave.toml");
    tender.svep("init savings").exits(0);
    let summary = "[nodes.summary]\nop = 'model'\nreads = 'gates'\nprompt = 'Shorten: {{ facts }}'\n\
        stand_in = 'savings.planner'\n\n[nodes.verdict]\nop = 'review'\nreads = 'summary'";
    let verdict = "[nodes.verdict]\nop = \"review\"\nreads = \"gates\"";
    tender.write(
        file,
        tender.read(file).replace(verdict, summary).replace("\"{{ facts }}", "\"{{ answer }}"),
    );
    tender.write("s.json", r#"[{"role": "summary", "reply": "In short."}, {"builtin": "bold"}]"#);
    let run = format!("run pipelines/savings/savings.toml {SCHOOL} --variant s=scripted:s.json");
    tender.svep(&format!("{run} --verdicts v.jsonl --out out")).exits(0);
    assert_eq!(
        tender.select("calls", json!({"role": "summary"}), "part"),
        ["a1", "a2", "a3", "own"]
    );
    assert!(tender.table("questions", "question")[0].starts_with("In short."));
    tender.answer("school --subject own/ approve Sound.").exits(0);
    assert_eq!(tender.table("ledger", "claimed_saving"), ["612000"]);
}
