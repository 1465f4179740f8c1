//! `estimate` as an experiment: the stand-ins, the comparison, and the file as the graph.

use std::collections::BTreeSet;

use super::*;

#[test]
fn the_first_command_needs_no_key_and_reaches_every_branch() {
    let story = Story::new([]);
    let run = story.sandbox.svep("run estimate --tickets fixtures/tickets.csv --out run").exits(0);
    ["nearest", "typical", "impact", "classify"].into_iter().fold(run, Output::says);
    let distinct =
        |table, columns| story.lines(table, columns).into_iter().collect::<BTreeSet<_>>();
    let outcomes = ["concept", "diagnosis", "input_missing", "scored", "split"];
    assert!(distinct("estimates", "outcome").iter().eq(outcomes));
    assert!(distinct("estimates", "score_double_run").iter().eq(["-", "confirmed"]));
    assert!(distinct("estimates", "spec").iter().eq(["-", "1", "2", "3"]));
    assert!(distinct("answers", "contract_errors").iter().eq(["-"]));
    assert!(distinct("tokens", "phase").iter().eq(["classify", "impact", "score", "spec"]));
    assert_eq!(story.rows("comparison").len(), story.rows("cells").len());
    assert!(
        story.rows("questions").is_empty() && !story.sandbox.path("run/prices.parquet").exists()
    );

    story.sandbox.svep("export run").exits(0);
    let state = story.sandbox.read("run/export/SHOP-119/nearest/state.json");
    assert_eq!(
        line(&serde_json::from_str(&state).unwrap(), "experiment approval state"),
        "true - -"
    );
    assert!(
        story
            .sandbox
            .read("run/export/SHOP-119/nearest/part-2/impact.md")
            .contains("Only this part")
    );
}

#[test]
fn variants_differ_by_outcome_class_or_more_than_half_a_point_on_one_scale() {
    let of = |variant, role| json!({"variant": variant, "role": role});
    let story = Story::new([
        (of("close", "scorer"), score(2.5)),
        (of("far", "scorer"), score(2.75)),
        (of("rescaled", "scorer"), score(2.75)),
        (of("classed", "classifier"), class("tiny")),
    ]);
    let scale = include_str!("../../../pipelines/estimate/scale.toml");
    story.sandbox.write("other.toml", scale.replace("opening hours", "address"));
    let variants = ["base", "close", "far", "rescaled", "classed"]
        .map(|name| format!("--variant {name}=scripted:script.jsonl"));
    story
        .run(&format!("estimate {} --set rescaled.scale=@other.toml", variants.join(" ")))
        .exits(0);
    let lines = story.lines("comparison", "variant differs");
    for expected in ["close false", "far true", "rescaled false", "classed true"] {
        assert!(lines.contains(&expected.to_owned()), "{expected}: {lines:?}");
    }
}

#[test]
fn taking_the_double_run_out_of_the_file_removes_the_step() {
    let story = Story::new([(json!({"role": "scorer"}), score(7.0))]);
    let shipped = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("pipelines/estimate");
    for file in std::fs::read_dir(shipped).unwrap().map(Result::unwrap) {
        story.sandbox.write(
            &format!("own/{}", file.file_name().display()),
            std::fs::read(file.path()).unwrap(),
        );
    }
    let assess = story.sandbox.read("own/assess.toml");
    let is_kept = |section: &&str| {
        !["[nodes.double_run]", "[nodes.second]"].iter().any(|node| section.starts_with(node))
    };
    let assess = assess.split("\n\n").filter(is_kept).collect::<Vec<_>>().join("\n\n");
    let assess = assess
        .replace("\"double_run\"", "\"impact\"")
        .replace(", \"second.answers\"", "")
        .replace(", \"second.deviations\"", "")
        .replace(", \"second.repairs\"", "");
    story.sandbox.write("own/assess.toml", assess);
    story.run("own/estimate.toml").exits(0);
    assert_eq!(
        (story.calls_of("scorer"), story.lines("estimates", "score score_double_run")),
        (1, vec!["7 -".to_owned()])
    );
}

#[test]
fn a_copy_that_names_a_removed_operator_is_told_how_to_upgrade() {
    let story = Story::new([]);
    let copy = "[nodes.specify]\nuse = 'svep:estimate/specify.toml'\n[nodes.impact]\nop = 'estimate.impact'";
    story.sandbox.write("copy.toml", copy);
    story
        .run("copy.toml")
        .exits(2)
        .says("copy.toml:4: the operator `estimate.impact` has been removed")
        .says("move both `pipelines/estimate` and `pipelines/price` aside")
        .says("svep init estimate");
}
