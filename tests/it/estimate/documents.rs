//! The specifier and the assessor: escalation, several specs, the precheck and the tools.

use super::*;
use crate::support::server::Server;

fn impact(splitting: &str) -> Value {
    json!({
        "files": [], "data": [], "integrations": [], "flows": [], "interfaces": [], "assumptions": [],
        "dependencies": [], "contradictions": [], "verification": "Try it.",
        "splitting": splitting, "consequence_of_failure": "None.",
    })
}

#[test]
fn escalation_follows_the_rule_unless_a_column_overrides_it() {
    let story = Story::new([
        never(json!({"role": "specifier", "contains": "extra care"})),
        (json!({"builtin": "nearest"}), Value::Null),
    ]);
    story.sandbox.write(
        "tickets.csv",
        "id,title,Escalate\nT1,Partial refunds,\nT2,Partial refunds,no\nT3,Footer text,YES\nT4,Footer text,\n",
    );
    story.run("estimate").exits(0);
    let mut writers = story.lines("calls", "phase item_id role");
    writers.retain(|line| line.starts_with("spec "));
    writers.sort();
    assert_eq!(
        writers,
        [
            "spec T1 spec_escalated",
            "spec T2 specifier",
            "spec T3 spec_escalated",
            "spec T4 specifier"
        ]
    );
    story
        .sandbox
        .svep("show run T1 spec")
        .exits(0)
        .says("extra care, because it involves: payment");

    story.sandbox.write("bad.csv", "id,title,escalate\nT1,Footer,perhaps\n");
    story
        .sandbox
        .svep("run estimate --tickets bad.csv")
        .exits(2)
        .says("ticket T1, column `escalate`");
}

#[test]
fn several_specs_are_each_assessed_by_themselves() {
    let story = Story::new([
        (json!({"phase": "spec"}), specs(&["First", "Second"])),
        never(json!({"part": "spec-2", "contains": "# First"})),
        (json!({"role": "scorer", "part": "spec-2"}), score(1.25)),
    ]);
    story.run("estimate").exits(0);
    assert_eq!(
        story.lines("estimates", "spec class score"),
        ["- - 3.25", "1 small 2", "2 small 1.25"]
    );
    assert_eq!(story.lines("comparison", "score"), ["3.25"]);
}

#[test]
fn a_defect_earns_one_retry_with_the_defects_listed() {
    let priced = with(specs(&["Filter"]), "/specs/0/solution", "We estimate 3 days.");
    let first = json!({"phase": "spec", "attempt": 1});
    let told =
        json!({"phase": "spec", "contains": "no price or time estimate: \"We estimate 3 days.\""});
    let story = Story::new([
        (first, priced.clone()),
        (told, specs(&["Filter"])),
        never(json!({"phase": "spec"})),
    ]);
    story.run("estimate").exits(0);
    assert_eq!(story.calls_of("specifier"), 2);

    let story = Story::new([(json!({"phase": "spec"}), priced)]);
    story.run("estimate").exits(1);
    assert_eq!(story.lines("calls", "phase"), ["spec", "spec"]);
    assert_eq!(story.lines("estimates", "outcome"), ["-"]);
}

#[test]
fn every_agents_deviation_is_shown_and_reaches_no_other_agent() {
    let deviating = |mut answer: Value| {
        answer["deviation"] = json!("I-GUESSED");
        answer
    };
    let parts = json!({"parts": [{"title": "A", "scope": "a"}, {"title": "B", "scope": "b"}]});
    let story = Story::new([
        never(json!({"contains": "I-GUESSED"})),
        (json!({"phase": "spec"}), deviating(specs(&["Filter"]))),
        (json!({"role": "splitter"}), deviating(parts)),
        (json!({"role": "assessor", "part": "part-2"}), deviating(impact("It cannot be."))),
        (json!({"role": "scorer", "part": "part-1"}), deviating(score(2.0))),
        (json!({"role": "scorer", "part": "part-2"}), score(2.0)),
        (json!({"role": "scorer"}), unscored("split")),
    ]);
    story.run("estimate").exits(0).says("I-GUESSED");
    assert_eq!(
        story.lines("deviations", "part role"),
        ["- specifier", "- splitter", "2 assessor", "1 scorer"]
    );
}

#[test]
fn nothing_is_sized_on_an_analysis_that_hints_at_size() {
    let story = Story::new([(json!({"role": "assessor"}), impact("It is a small change."))]);
    story.run("estimate").exits(1);
    assert_eq!(story.lines("calls", "phase"), ["spec", "impact", "impact"]);
    assert!(story.lines("cells", "reason")[0].contains("hint at size"));
}

#[test]
fn the_specifier_and_the_assessor_read_the_manifest_and_nothing_else() {
    let read = |path| json!({"name": "read", "arguments": {"path": path}});
    let reads =
        ["repo/cart.js", "bundle/index.md", "repo/.env", "repo/deploy.key", "repo/../outside.txt"]
            .map(read);
    let story = Story::new([
        never(json!({"contains": "SECRET"})),
        (json!({"role": "specifier", "turn": 1, "tool_calls": reads}), Value::Null),
        (json!({"role": "assessor", "turn": 1, "tool_calls": reads}), Value::Null),
        (json!({"role": "specifier", "contains": "const total"}), specs(&["Filter"])),
        (
            json!({"role": "assessor", "contains": "The shop's guide", "builtin": "nearest"}),
            Value::Null,
        ),
        never(json!({"turn": 2})),
    ]);
    story
        .sandbox
        .write("shop/cart.js", "const total = 1;")
        .write("guide/index.md", "The shop's guide");
    story.sandbox.write("shop/.gitignore", "*.key").write("outside.txt", "SECRET");
    story.sandbox.write("shop/.env", "SECRET").write("shop/deploy.key", "SECRET");
    story.run("estimate --repo shop --bundle guide").exits(0);
    assert_eq!(story.lines("manifest", "path"), ["bundle/index.md", "repo/cart.js"]);
    assert_eq!(
        story.lines("calls", "phase"),
        ["spec", "spec", "impact", "impact", "classify", "score"]
    );
}

#[test]
fn a_column_of_the_users_may_have_any_name() {
    let story = Story::new([]);
    let header = "id,title,unreadable,round,spec,part,escalated,rejections,variant";
    story.sandbox.write("tickets.csv", format!("{header}\nT1,Filter,no,a,b,c,yes,MINE,d\n"));
    story.run("estimate").exits(0);
    assert_eq!(story.lines("estimates", "spec part outcome round"), ["- - scored 1"]);
    assert_eq!(story.lines("calls", "role"), ["specifier", "assessor", "classifier", "scorer"]);
    assert!(!story.sandbox.svep("show run T1 spec").exits(0).stdout.contains("MINE"));
}

#[test]
fn an_escalated_tickets_spec_goes_to_the_variants_escalation_model() {
    let story = Story::new([(json!({"builtin": "nearest"}), Value::Null)]);
    story.sandbox.write("tickets.csv", "id,title\nT1,Partial refunds\n");
    story.run("estimate --set a.model.spec_escalated=builtin:typical").exits(0);
    let models = story.lines("calls", "model_requested");
    assert!(models[0] == "typical" && !models[1..].contains(&models[0]), "{models:?}");
}

#[test]
fn on_the_wire_every_schema_is_strict_and_only_the_writers_have_tools() {
    let server = Server::start(|request| {
        let reply = match request.prompt().split(' ').nth(1) {
            Some("turn") => specs(&["Filter"]),
            Some("analyse") => impact("It cannot be."),
            Some("classify") => class("small"),
            _ => score(2.0),
        };
        request.completion(&reply.to_string())
    });
    let Story { sandbox } = Story::new([]);
    sandbox.write("shop/cart.js", "const total = 1;");
    for arguments in ["--out plain", "--out reading --repo shop"] {
        sandbox
            .svep(&format!(
                "run estimate --tickets tickets.csv {arguments} {}",
                server.variant("m")
            ))
            .exits(0);
    }
    let sent: Vec<_> = server.requests().iter().map(|request| request.json()).collect();
    assert!(sent[..4].iter().all(|body| body["response_format"]["json_schema"]["strict"] == true));
    let has_tools: Vec<_> = sent[4..].iter().map(|body| body["tools"].is_array()).collect();
    assert_eq!(has_tools, [true, true, false, false]);
}

#[test]
fn further_specs_stand_apart_from_the_first_and_none_may_come_twice() {
    let reply = |titles: [&str; 2]| {
        let specs = &specs(&titles)["specs"];
        json!({"spec": specs[0], "other_specs": [specs[1]]})
    };
    let story = Story::new([
        (json!({"phase": "spec", "contains": "priced twice"}), reply(["First", "Second"])),
        (json!({"phase": "spec"}), reply(["First", "First"])),
    ]);
    story.run("estimate").exits(0);
    assert_eq!(story.lines("estimates", "spec spec_title")[1..], ["1 First", "2 Second"]);
}

#[test]
fn the_assessor_is_told_which_files_the_specifier_read_and_no_sizing_agent_is() {
    let read = |path| json!({"name": "read", "arguments": {"path": path}});
    let reads = ["repo/cart.js", "repo/missing.js", "repo/cart.js"].map(read);
    for (pipeline, is_told) in [("estimate", true), ("estimate --set protocol=1", false)] {
        let story = Story::new([
            (json!({"role": "specifier", "turn": 1, "tool_calls": reads}), Value::Null),
            never(json!({"role": "scorer", "contains": "cart.js"})),
        ]);
        story.sandbox.write("shop/cart.js", "const total = 1;").write("shop/other.js", "1;");
        story.run(&format!("{pipeline} --repo shop")).exits(0);
        let shown = story.sandbox.svep("show run T1 impact").exits(0).stdout;
        let listed: Vec<_> = shown.lines().filter(|line| line.ends_with(".js")).collect();
        assert_eq!(listed, Vec::from_iter(is_told.then_some("- repo/cart.js")));
    }
}
