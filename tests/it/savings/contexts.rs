//! What the agents are shown: the four modes, the cut's gate, the tools and the citations.

use super::*;

const SWEEP: &str = "--config fixtures/savings/contexts.toml --out out";
/// Stands in `krav/rystelser` alone.
const VIBRATION: &str = "Svingehastigheten ved nærmeste bolig";

#[test]
fn each_mode_shows_and_cites_in_its_own_way() {
    let tender = Tender::new();
    let narrow = "--set seeded.cut_floor=1";
    tender.svep(&format!("run savings {SCHOOL} {SWEEP} {narrow}")).exits(0);
    let scopes = tender.table("citations", "variant scope").into_iter().unique().sorted();
    assert_eq!(
        scopes.collect_vec(),
        ["cut delivered", "navigate opened", "seeded delivered", "seeded opened", "whole whole"]
    );
    let callers = tender.table("tool_calls", "variant").into_iter().unique().sorted();
    assert_eq!(callers.collect_vec(), ["navigate", "seeded"]);
    assert_eq!(tender.table("cuts", "variant rest_reachable"), ["cut false", "seeded true"]);

    let prompts = tender.prompts();
    let first = |variant: &str| &prompts[&format!("{variant} proposer furulia-skole 1.1.1")];
    assert!(first("whole").contains(VIBRATION) && !first("navigate").contains(VIBRATION));
    assert!(first("cut").contains("no proof that the answer is in them"));
    assert!(!first("seeded").contains("krav/baeresystem"), "the withheld are only counted");

    let binding = json!({"variant": "navigate", "candidate_id": "a1", "binding": true});
    let [file] = &tender.select("citations", binding, "locator")[..] else { panic!() };
    assert!(std::fs::read_to_string(file).unwrap().contains(VIBRATION));
    let grounded = |variant| tender.select("results", json!({"variant": variant}), "grounded");
    assert_eq!([grounded("whole"), grounded("navigate")], [["0"], ["1"]]);
}

#[test]
fn the_whole_bundle_is_pointed_at_as_nearly_all_of_a_run() {
    let tender = Tender::new();
    svep::documents::sample::write(&tender.path("sample"), 630, 1).unwrap();
    let sample = "--bundle sample/lia-school --mandate sample/mandate.json --set draws=200";
    let output = tender.svep(&format!("run savings {sample} {SWEEP}")).exits(0);
    let share = tender.select("blocks", json!({"variant": "whole", "block": "bundle"}), "share");
    assert!(share[0].parse::<f64>().unwrap() > 0.99);
    output.says("% of the prompt tokens of whole").says("was sent 2 times, in debate");
    let phases = tender.select("tokens", json!({"variant": "cut"}), "phase");
    assert_eq!(phases, ["explore", "debate", "generate", "validate"]);
}

#[test]
fn what_cannot_fit_the_window_is_refused_before_any_call() {
    let window = "--set context_window=500 --set context";
    Tender::new().refuses(
        SCHOOL,
        &format!("{window}=whole"),
        "the whole bundle `furulia-skole` is",
    );
    Tender::new().refuses(SCHOOL, &format!("{window}=cut"), "the cut of `furulia-skole` is");
}

#[test]
fn a_payload_passes_one_gate_in_both_modes() {
    let tender = Tender::new();
    tender.svep("cut --bundle fixtures/tender/bundle --question rystelser --out cut.json").exits(0);
    let payload = tender.read("cut.json");
    tender.write("tampered.json", payload.replace("35 mm/s", "95 mm/s"));
    for mode in ["cut", "seeded"] {
        let tampered = format!("--set context={mode} --input cut=tampered.json");
        tender.refuses(SCHOOL, &tampered, "has another text in the bundle");
    }
    tender.refuses(SCHOOL, "--input cut=cut.json", "no variant would be shown this cut");

    tender.write("fixtures/tender/bundle/new.md", "---\ntype: note\n---\nNew.");
    tender.refuses(SCHOOL, "--set context=cut --input cut=cut.json", "the cut is stale");
    std::fs::remove_file(tender.path("fixtures/tender/bundle/new.md")).unwrap();
    tender.run(SCHOOL, "--set context=cut --input cut=cut.json").exits(0);
    assert_eq!(tender.table("cuts", "question payload"), ["rystelser cut.json"]);
}

#[test]
fn an_empty_cut_is_refused_with_its_counts() {
    let tender = Tender::new();
    tender.write("far.json", r#"{"objective": "zebra", "approaches": [{"label": "giraffe"}]}"#);
    let inputs = "--bundle fixtures/tender/bundle --mandate far.json";
    tender.refuses(inputs, "--set context=seeded", "0 delivered, 10 withheld").says("giraffe");
}

#[test]
fn the_cut_is_declared_even_if_the_run_fails() {
    let tender = Tender::scripted(json!([{"outcome": "rejected"}]));
    tender.run(SCHOOL, "--set context=cut").exits(1);
    let counts = &tender.rows("out", "cuts")[0];
    assert_eq!(counts["delivered"].as_u64().unwrap() + counts["withheld"].as_u64().unwrap(), 10);
}

#[test]
fn every_tool_call_is_kept_in_order_and_stays_within_its_bundle_and_folders() {
    let read = |path: &str| json!({"name": "read_file", "arguments": {"path": path}});
    let calls = [
        read("krav/rystelser.md"),
        read("krav/guess.md"),
        read("pris/prisskjema.md"),
        json!({"name": "read_dir", "arguments": {"bundle_id": "sports-hall"}}),
        json!({"name": "quick_validate"}),
    ];
    let tender = Tender::scripted(json!([
        {"role": "checker", "part": "furulia-skole", "round": 1, "turn": 1, "tool_calls": calls},
    ]));
    tender.run(BOTH, r#"--set 'dimension={"folders": ["krav", "requirements"]}'"#).exits(0);
    assert_eq!(
        tender.select("tool_calls", json!({"role": "checker"}), "position path served access"),
        [
            "6 krav/rystelser.md true opened",
            "7 krav/guess.md false guessed",
            "8 pris/prisskjema.md false out_of_scope",
            "9 - false guessed",
            "10 - false malformed",
        ]
    );
    let told = tender.prompts_with("The nearest folder that `read_dir` can list is `krav/`");
    assert_eq!(told, ["s checker furulia-skole 1.1.2"]);
    assert_eq!(
        tender.select("judgements", json!({"approach_id": "blasting"}), "guessed_paths"),
        ["2"]
    );
    assert_eq!(
        tender.select("judgements", json!({"approach_id": "lighting"}), "guessed_paths"),
        ["0"]
    );
}

#[test]
fn a_cut_withdraws_the_tools() {
    let call = json!([{"name": "read_file", "arguments": {"path": "krav/rystelser.md"}}]);
    let tender = Tender::scripted(json!([{"role": "proposer", "attempt": 1, "tool_calls": call}]));
    tender.run(SCHOOL, "--set context=cut --set cut_floor=1").exits(0);
    assert_eq!(tender.table("tool_calls", "tool"), NONE);
    assert_eq!(tender.prompts_with(VIBRATION), NONE);
}

#[test]
fn an_agent_that_misses_the_form_is_asked_again_with_the_schema_and_what_it_read() {
    let server = Server::start(|request| {
        let body = request.json();
        if body["response_format"].is_object() {
            return request
                .completion(&on_each(json!({"argument": "Yes.", "objects": false})).to_string());
        } else if body["messages"].as_array().unwrap().len() > 1 {
            return request.completion("In my view the limits hold.");
        }
        let function =
            json!({"name": "read_file", "arguments": r#"{"path": "krav/rystelser.md"}"#});
        let message =
            json!({"tool_calls": [{"id": "1", "type": "function", "function": function}]});
        let choices = json!([{"finish_reason": "tool_calls", "message": message}]);
        Response::json(200, &json!({"model": "m", "choices": choices}))
    });
    let tender = Tender::new();
    tender.svep(&format!(
        "run savings {SCHOOL} {} --set debate_rounds=1 --out out",
        server.variant("m")
    ));
    let requests = server.requests();
    let has = |key: &str| requests[..3].iter().map(|r| r.json().get(key).is_some()).collect_vec();
    assert_eq!([has("tools"), has("response_format")], [[true, true, false], [false, false, true]]);
    assert!(
        requests[2].prompt().contains(VIBRATION) && requests[2].prompt().contains("In my view")
    );
    assert_eq!(tender.table("debates", "role").len(), 8);
}

#[test]
fn limits_on_a_cut_that_is_never_made_are_pointed_out() {
    let is_told = |more| Tender::new().run(SCHOOL, more).exits(0).stderr.contains("makes no cut");
    assert!(is_told("--set cut_budget=900"));
    assert!(!is_told("--set cut_budget=900 --set context=cut"));
}
