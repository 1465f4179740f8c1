//! `svep scale`, and runs on the scale that it builds.

use super::*;

const HISTORY: &str = "Issue key;Summary;Story Points;Set
H1;Fix the footer text;0,5;train
H2;Add a filter to the list;2;train
H3;Integrate the new carrier;8;train
H4;Never estimated at all;;train
H5;Fix the header text;1;test
";

#[test]
fn a_scale_comes_from_the_chosen_rows_and_its_anchors_leave_the_accuracy() {
    let story = Story::new([]);
    let svep = |arguments| story.sandbox.write("history.csv", HISTORY).svep(arguments);
    let built = svep(
        "scale --tickets history.csv --where 'set == \"train\"' --out scale.toml --format json",
    );
    let anchors = built.exits(0).says("1 of 4 tickets are left out").json();
    let anchors: Vec<_> =
        anchors.as_array().unwrap().iter().map(|row| line(row, "id points ticket")).collect();
    assert_eq!(anchors, ["A1 0.5 H1", "A2 2 H2", "A3 8 H3"]);

    svep("run estimate --tickets history.csv --set scale=@scale.toml --truth 'Story Points' --out run").exits(0);
    let summary = story.lines("summary", "variant metric n n_left_out estimate");
    assert!(summary.contains(&"typical mae 1 3 1".to_owned()), "{summary:#?}");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let sandbox = Sandbox::new();
    sandbox
        .write("history.csv", HISTORY)
        .write("bare.csv", "id,title,size\n1,a,2\n")
        .write("bad.toml", "anchors = []");
    sandbox
        .svep("scale --tickets history.csv --where 'set == \"trian\"'")
        .exits(2)
        .says("none of the tickets");
    sandbox
        .svep("scale --tickets history.csv --where 'set == \"test\"'")
        .exits(2)
        .says("needs two anchors");
    sandbox.svep("scale --tickets bare.csv").exits(2).says("--points");
    sandbox
        .svep("run estimate --tickets bare.csv --set scale=@bad.toml")
        .exits(2)
        .says("bad.toml")
        .says("two anchors");
}
