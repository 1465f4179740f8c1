use serde_json::{Value, json};

use super::{difference, row, summary};
use crate::support::Sandbox;

const RUN: &str = "run sized.toml --tickets rows.csv --truth points --out out \
    --variant big=scripted:big.jsonl --variant small=scripted:small.jsonl";

const PIPELINE: &str = r#"
[inputs.tickets]
help = "Rows."

[nodes.items]
op = "read_table"
input = "tickets"

[nodes.size]
op = "model"
prompt = "{{ text }}"
schema = "@schema.json"

[nodes.compare]
op = "compare"
reads = { results = "size" }
publish = true
columns = ["class", "score"]
show = ["note"]
tolerance = { score = 0.5 }
comparable_by = { score = "scale" }
metrics = { score = "score", anchor_rate = "anchor" }
kappa = { column = "class", classes = ["s", "m", "l"] }
leave_out = "anchor"
"#;

fn sandbox(pipeline: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let properties = json!({
        "class": {"type": "string"},
        "score": {"type": "number"},
        "scale": {"type": "string"},
        "note": {"type": "string"},
        "anchor": {"type": "boolean"},
    });
    let script = |answers: [(&str, f64, &str, bool); 4]| {
        let rule = |(n, (class, score, scale, anchor))| {
            let reply = json!({"class": class, "score": score, "scale": scale, "anchor": anchor, "note": format!("{score}")});
            format!("{}\n", json!({"item": format!("t{n}"), "reply": reply}))
        };
        (1..).zip(answers).map(rule).collect::<String>()
    };
    let big = [
        ("s", 1.0, "x", false),
        ("m", 2.0, "x", false),
        ("l", 3.0, "x", false),
        ("s", 4.0, "x", false),
    ];
    let small = [
        ("s", 1.5, "x", false),
        ("m", 3.0, "x", false),
        ("l", 9.0, "y", true),
        ("m", 4.0, "x", false),
    ];
    sandbox
        .write("sized.toml", pipeline)
        .write("schema.json", json!({"type": "object", "properties": properties}).to_string())
        .write("rows.csv", "id,text,points\nt1,a,1\nt2,b,2\nt3,c,30\nt4,d,4\n")
        .write("big.jsonl", script(big))
        .write("small.jsonl", script(small));
    sandbox
}

#[test]
fn a_pipeline_says_what_is_compared_and_how() {
    let sandbox = sandbox(PIPELINE);
    sandbox.svep(RUN).exits(0).says("kept 1 item out of accuracy");

    let small =
        sandbox.rows("out", "comparison").into_iter().filter(|row| row["variant"] == "small");
    let fields: Value = small.map(|row| row["differing_fields"].clone()).collect();
    assert_eq!(fields, json!(["", "score", "", "class"]), "within tolerance, and on another scale");
    let second = &sandbox.rows("out", "comparison")[1];
    assert_eq!([&second["baseline_note"], &second["note"]], ["1", "1.5"]);
    assert_eq!(difference(&sandbox, "score"), json!([3, 1, 0.5]));
    assert_eq!(summary(&sandbox, "small", "anchor_rate"), json!([4, 0.25]));
    assert_eq!(summary(&sandbox, "small", "weighted_kappa"), json!([4, 0.8]));
    assert_eq!(difference(&sandbox, "weighted_kappa"), json!([4, 0, 0.8 - 1.0]));
    assert_eq!(
        summary(&sandbox, "big", "mae"),
        json!([3, 0.0]),
        "one variant's anchor is out for all"
    );
    assert_eq!(row(&sandbox, "summary", "big", "mae")["n_left_out"], 1);
}

#[test]
fn a_misspelt_column_is_refused_with_the_nearest() {
    let sandbox = sandbox(&PIPELINE.replace(r#"leave_out = "anchor""#, r#"leave_out = "ancor""#));
    sandbox.svep(RUN).exits(2).says("sized.toml:").says("did you mean `anchor`?");
}

#[test]
fn shared_work_is_billed_once_under_its_own_name() {
    let shared =
        "[nodes.brief]\nop = \"model\"\nprompt = \"Brief\"\nphase = \"brief\"\nshared = true\n";
    let sandbox = sandbox(&format!("{PIPELINE}\n{shared}"));
    sandbox.svep(RUN).exits(0);
    let tokens = sandbox.rows("out", "tokens");
    let billed =
        tokens.iter().find(|row| row["variant"] == "shared" && row["phase"] == "brief").unwrap();
    let per_item = billed["total_tokens"].as_f64().unwrap() / 4.0;
    assert_eq!(summary(&sandbox, "shared", "tokens_per_item.brief"), json!([4, per_item]));
    assert_eq!(summary(&sandbox, "big", "tokens_per_item.brief"), json!([4, 0.0]));
}

#[test]
fn later_nodes_read_the_comparisons_texts_as_any_others() {
    let later = r#"
[nodes.lengths]
op = "count_tokens"
reads = "compare.comparison"
column = "baseline_note"

[tables]
lengths = "lengths"
again = "compare.comparison"
"#;
    let sandbox = sandbox(&format!("{PIPELINE}{later}"));
    sandbox.svep(RUN).exits(0);
    assert_eq!(sandbox.column("out", "lengths", "baseline_note_tokens"), [1; 8]);
    assert_eq!(sandbox.rows("out", "again"), sandbox.rows("out", "comparison"));
}
