//! What the sizing agents are asked for, and what code adds to it.

use super::*;
use crate::support::server::Server;

const WHOLE_POINTS: &str = "anchors = [
    { id = 'A4', points = 1, task = 'Mend a text.' },
    { id = 'A13', points = 5, task = 'Add a page.' },
]";

fn reply(evidence: [Value; 2], score: f64) -> Value {
    json!({
        "drivers": evidence.map(|evidence| json!({"claim": "A need", "evidence": evidence})),
        "bracket": {"floor": {"anchor": "A4", "why": "less"}, "ceiling": {"anchor": "A13", "why": "more"}},
        "score": score, "confidence": "high", "stop": null,
        "conditions": [], "customer_rationale": "A filter is added.",
    })
}

#[test]
fn pointers_and_quotes_can_be_swept_and_leave_the_same_answer() {
    let scorer = |contains: String| json!({"role": "scorer", "contains": contains});
    let story = Story::new([
        (scorer(format!("\n[2] {SOLUTION}\n")), reply([1, 2].map(Value::from), 2.0)),
        (scorer(format!("\n{SOLUTION}\n")), reply([PROBLEM, SOLUTION].map(Value::from), 2.0)),
        never(json!({"role": "scorer"})),
    ]);
    story.run("estimate --vary evidence=pointers --vary evidence=quotes").exits(0);
    assert_eq!(story.lines("estimates", "outcome score broken_contract"), ["scored 2 false"; 2]);
    let mut answers = story.rows("answers");
    answers.retain(|row| row["axis"] == "score");
    assert_eq!(answers[0]["answer"], answers[1]["answer"]);
    let answer: Value = serde_json::from_str(answers[0]["answer"].as_str().unwrap()).unwrap();
    assert_eq!(line(&answer, "request_id mode outcome"), "T1 pricing scored");
    assert_eq!(answer["drivers"][1]["quote"], SOLUTION);
}

#[test]
fn a_pointer_to_nothing_and_a_score_off_the_teams_scale_each_earn_a_retry() {
    for (first, told) in [
        (reply([1, 99].map(Value::from), 2.0), "no sentence has the number 99"),
        (reply([1, 2].map(Value::from), 2.25), "2.25 is not legal: use whole points"),
    ] {
        let story = Story::new([
            never(json!({"role": "scorer", "contains": "quarter"})),
            (json!({"role": "scorer", "contains": told}), reply([1, 2].map(Value::from), 3.0)),
            (json!({"role": "scorer"}), first),
        ]);
        story.sandbox.write("team.toml", WHOLE_POINTS);
        story.run("estimate --set evidence=pointers --set scale=@team.toml").exits(0);
        assert_eq!(story.lines("estimates", "score broken_contract"), ["3 true"]);
    }
}

#[test]
fn the_schema_lists_the_legal_scores_and_bounds_the_pointers_and_asks_for_nothing_known() {
    let server = Server::start(|request| request.completion(&score(2.0).to_string()));
    let story = Story::new([]);
    story.sandbox.write("team.toml", WHOLE_POINTS);
    let model = format!("--set a.model.score=openai:m@{}/v1", server.url);
    story.run(&format!("estimate --set evidence=pointers --set scale=@team.toml {model}")).exits(0);
    let request = &server.requests()[0];
    let fields = &request.json()["response_format"]["json_schema"]["schema"]["properties"];
    assert_eq!(fields["score"]["enum"], json!([1, 2, 3, 4, 5]));
    let last = fields["drivers"]["items"]["properties"]["evidence"]["maximum"].as_u64().unwrap();
    let is_numbered = |number: u64| request.prompt().contains(&format!("[{number}] "));
    assert!(is_numbered(last) && !is_numbered(last + 1));
    assert!(["request_id", "mode", "outcome"].iter().all(|name| fields.get(name).is_none()));
}

#[test]
fn the_first_protocol_completes_nothing_and_has_no_pointers() {
    let quoting = reply([PROBLEM, SOLUTION].map(Value::from), 2.0);
    let story = Story::new([(json!({"role": "scorer"}), quoting)]);
    story.run("estimate --set protocol=1 --set evidence=pointers").exits(2).says("has no pointers");
    story.run("estimate --set protocol=1").exits(1);
    assert!(story.lines("cells", "reason")[0].contains("`request_id` must be"));
}

#[test]
fn the_specifiers_stand_in_answers_in_the_form_that_its_schema_asks_for() {
    for (protocol, keys) in [(1, &["specs"][..]), (2, &["spec", "other_specs"])] {
        let story = Story::new([]);
        story.sandbox.write("script.jsonl", r#"{"builtin": "nearest"}"#);
        story.run(&format!("estimate --set protocol={protocol}")).exits(0);
        let call = story.rows("calls").into_iter().find(|call| call["phase"] == "spec").unwrap();
        let reply: Value = serde_json::from_str(call["reply"].as_str().unwrap()).unwrap();
        assert!(reply.as_object().unwrap().keys().eq(keys), "{reply}");
    }
}
