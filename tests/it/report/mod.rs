//! What the report says. How it behaves in a browser is tested in tests/browser/.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};

use base64::Engine;
use serde_json::{Value, json};

use crate::analysis::{RUN, sweep};
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

#[track_caller]
fn assert_holds(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no `{piece}` in\n{text}");
    }
}

/// The items that a page carries for its script.
fn packed(page: &str) -> Value {
    let data = page.split("data-items=\"").nth(1).unwrap().split('"').next().unwrap();
    let decode = |piece| base64::engine::general_purpose::STANDARD.decode(piece).unwrap();
    let gzip: Vec<u8> = data.split(' ').flat_map(decode).collect();
    serde_json::from_reader(flate2::read::MultiGzDecoder::new(&gzip[..])).unwrap()
}

#[test]
fn an_axis_of_rates_ends_at_all_of_them() {
    let sandbox = sweep(&["a", "b"], &["a", "b"], &["b", "a"]);
    sandbox.svep(&format!("{RUN} --truth label --out out")).exits(0);
    let page = sandbox.read("out/report.html");
    let chart = page.split("class=\"plot\"").nth(1).unwrap().split("</svg>").next().unwrap();
    assert_eq!(chart.rsplit_once("%</text>").unwrap().0.rsplit('>').next(), Some("100"));
}

#[test]
fn a_partial_run_is_labelled_and_its_disagreements_come_first() {
    let sandbox = sweep(&["a"; 3], &["a", "a", "a"], &["a", "!error", "b"]);
    sandbox.svep(&format!("{RUN} --out out")).exits(3).says("Disagreements (1 of 2 items)");
    let page = sandbox.read("out/report.html");
    assert_holds(&page, &["Partial run.", "No language model was called."]);
    let packed = packed(&page);
    assert_eq!(packed["order"], json!([2, 1, 0]));
    assert_eq!(packed["items"][2]["cells"][1]["differing"], json!(["answer"]));
    let cells = sandbox.rows("out", "cells");
    let reason = cells.iter().find_map(|cell| cell["reason"].as_str()).unwrap();
    let pending = &packed["items"][1]["cells"][1];
    assert_eq!([&pending["status"], &pending["reason"]], ["pending", reason]);
}

#[test]
fn answers_stay_text_in_every_format() {
    let sandbox = sweep(&["a"], &["a"], &["<img src=x> | ![b](c) \u{1b}[2J"]);
    let output = sandbox.svep(&format!("{RUN} --out out")).exits(0).says("<img src=x>");
    assert!(!output.stdout.contains('\u{1b}') && !output.stderr.contains('\u{1b}'));
    sandbox.svep("report out").exits(0);
    assert_holds(&sandbox.read("out/report.html"), &["&lt;img src=x&gt;"]);
    assert_holds(&sandbox.read("out/comparison.md"), &[r"\<img src=x\> \| !\[b\](c)"]);
}

#[test]
fn a_large_run_shows_the_items_that_started_first_with_their_calls_of_every_pass() {
    let sandbox = sweep(&["a"; 8_001], &[], &[]);
    sandbox.write("big.jsonl", r#"{"reply": "a"}"#);
    sandbox.write("small.jsonl", r#"{"reply": "b"}"#);
    let (big_alone, _) = RUN.rsplit_once("--variant").unwrap();
    sandbox.svep(&format!("{big_alone} --out out")).exits(0);
    sandbox.svep(&format!("{RUN} --out out")).exits(0);

    let packed = packed(&sandbox.read("out/report.html"));
    let items = packed["items"].as_array().unwrap();
    let shown: HashSet<_> = items.iter().map(|item| item["id"].clone()).collect();
    let first = sandbox.column("out", "cells", "item_id").into_iter().take(2_000);
    assert_eq!(shown, first.collect());
    let calls = packed["transcripts"]["calls"].as_object().unwrap();
    assert_eq!(calls.values().flat_map(|it| it.as_array().unwrap()).count(), 2 * items.len());
    // Each ticket's text stands once, in its item.
    assert_eq!(packed["transcripts"]["blocks"].as_object().unwrap().len(), 1);
    assert_eq!(packed["inputs"].as_array().unwrap().len(), items.len());
}

#[test]
fn a_long_run_says_what_it_left_to_the_tables() {
    let mut small = ["b"; 400];
    small[399] = "!error";
    let sandbox = sweep(&["a"; 400], &["a"; 400], &small);
    sandbox.svep(&format!("{RUN} --out out")).exits(3);
    assert_eq!(packed(&sandbox.read("out/report.html"))["items"][399]["id"], "t400");
    sandbox.svep("report out");
    let listed = sandbox.read("out/comparison.md");
    assert_eq!(listed.matches("\n### ").count(), 300);
    assert_holds(&listed, &["300 are shown here", "comparison.parquet", "### t400"]);
}

#[test]
fn a_block_that_dominates_is_pointed_at_unasked() {
    let sandbox = sweep(&["a"; 4], &["a"; 4], &["a"; 4]);
    assert!(!sandbox.svep(&format!("{RUN} --limit 1")).exits(0).stdout.contains("The block"));
    sandbox.write("long.md", "Mind the house rules. ".repeat(300) + "{{ text }}");
    let run = format!("{RUN} --set small.prompt=@long.md --out out");
    sandbox.svep(&run).exits(0).says(r#"The block "instructions" is 99."#);
    assert_holds(&sandbox.read("out/report.html"), &["of the prompt tokens of small."]);
}

#[test]
fn several_runs_share_one_report() {
    let sandbox = sweep(&["a", "b"], &["a", "b"], &["a", "a"]);
    for night in ["monday", "tuesday"] {
        sandbox.svep(&format!("{RUN} --truth label --out {night}")).exits(0);
    }
    sandbox.svep("report monday tuesday --out week").exits(0).says("week/report.html");
    assert_holds(
        &sandbox.read("week/summary.md"),
        &["# 2 runs", "run monday", "run tuesday", "-50.0 pts"],
    );
    assert_holds(
        &sandbox.read("week/report.html"),
        &["Cost against error", "big down, small across"],
    );
    sandbox.svep("report fixtures").exits(2).says("not a run folder");
}

#[test]
#[cfg(feature = "savings")]
fn a_validation_shows_each_distribution_and_what_drives_it() {
    let sandbox = Sandbox::new();
    sandbox.write("costs.csv", "code,description,quantity,unit_price\nA1,Rock,100,10\nB2,Pipe,10,100\n").write(
        "mandate.json",
        r#"{"objective": "Save", "approaches": [
            {"id": "banded", "label": "Less rock", "codes": ["A1", "B2"], "claimed_saving": 590, "assumptions": {"A1": [8, 12]}},
            {"id": "flat", "label": "Less pipe", "codes": ["B2"], "claimed_saving": 900}]}"#,
    );
    let run = "run validate --costs costs.csv --mandate mandate.json --set keep_draws=0 --out out";
    sandbox.svep(run).exits(0).says("rejected (p90)").says("degenerate");
    let page = sandbox.read("out/report.html");
    assert_eq!(page.matches("<figure>").count(), 2);
    assert_holds(&page, &["claim 590", "limit 300", "Share of the variance", "every draw is 300"]);
    assert!(!page.contains("language model"));
}

#[test]
#[cfg(feature = "savings")]
fn a_pipeline_without_cells_shows_its_main_table() {
    let sandbox = Sandbox::new();
    sandbox.svep("run bundle --bundle fixtures/tender/bundle --out out").exits(0).says("Reachable");
    assert_holds(&sandbox.read("out/report.html"), &["<h2>Bundles</h2>"]);
}

#[test]
#[cfg(feature = "estimate")]
fn repaired_quotes_and_deviations_are_shown() {
    let sandbox = Sandbox::new();
    let pipeline = r#"
        [inputs.repairs]
        help = "Rows."
        [inputs.deviations]
        help = "Rows."
        [nodes.repairs]
        op = "read_table"
        input = "repairs"
        [nodes.deviations]
        op = "read_table"
        input = "deviations"
        [tables]
        deviations = "deviations"
        repairs = "repairs"
    "#;
    sandbox
        .write("p.toml", pipeline)
        .write("repairs.csv", "id,original,repaired\nt1,the buton is red,the button is red\n")
        .write("deviations.csv", "id,role,deviation\nt2,scorer,I skipped the analysis\n");
    let run = "run p.toml --input repairs=repairs.csv --input deviations=deviations.csv --out out";
    let closing = sandbox.svep(run).exits(0).stdout;
    sandbox.svep("report out").exits(0);
    for text in [closing, sandbox.read("out/report.html"), sandbox.read("out/comparison.md")] {
        let remarks = &text[text.find("Quotes that were repaired").unwrap()..];
        assert_holds(remarks, &["the buton is red", "the button is red", "I skipped the analysis"]);
    }
}

#[test]
fn a_small_cost_is_shown_per_thousand_items() {
    let sandbox = sweep(&["a"], &["a"], &["a"]);
    sandbox.write("prices.toml", "[prices.\"big.jsonl\"]\ninput = 100\noutput = 100\n");
    sandbox.svep(&format!("{RUN} --config prices.toml --out out")).exits(0).says("$0.00060");
    sandbox.svep("report out").exits(0);
    assert_holds(&sandbox.read("out/summary.md"), &[r"| Cost per 1,000 items | \$0.60 | \$0.00 |"]);
    assert!(!sandbox.read("out/summary.md").contains("in cost per"), "cost is taken for a check");
}

#[test]
#[cfg(feature = "savings")]
fn a_search_for_savings_says_what_it_did_not_evaluate() {
    let sandbox = Sandbox::new();
    let run = "run savings --bundle fixtures/tender/bundle --mandate fixtures/savings/school.json";
    sandbox
        .svep(&format!("{run} --set max_rounds=2 --out out"))
        .exits(0)
        .says("Approaches that were not evaluated");
    assert_holds(
        &sandbox.read("out/report.html"),
        &["What became of each approach", "How each proposal was judged"],
    );
}

#[test]
fn a_pipelines_file_says_what_its_report_shows() {
    let pipeline = r#"
        [inputs.tickets]
        [nodes.orders]
        op = "read_table"
        input = "tickets"
        [report.late]
        table = "orders"
        place = "result"
        heading = "Late orders"
        columns = ["text"]
        only = { state = "late" }
    "#;
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "id,text,state,secret\n1,Bolts,late,kept\n2,Nails,done,kept\n");
    let run =
        |text: &str| sandbox.write("p.toml", text).svep("run p.toml --tickets t.csv --out out");
    for (name, typo, kind) in [
        ("table = \"orders", "table = \"order", "table"),
        ("[\"text", "[\"txt", "column"),
        ("{ state", "{ stat", "column"),
        ("heading =", "section =", "section"),
    ] {
        run(&pipeline.replace(name, typo)).exits(2).says(&format!("report.late: unknown {kind}"));
    }
    let closing = run(pipeline).exits(0).stdout;
    for text in [closing, sandbox.read("out/report.html")] {
        assert_holds(&text, &["Late orders", "Bolts"]);
        assert!(!text.contains("Nails") && !text.contains("kept"));
    }
}

#[test]
fn a_call_that_was_turned_down_leaves_its_nodes_tokens_known_in_the_viewer() {
    let server = Server::start(|request| match request.prompt().contains("Ticket 3") {
        true => Response::json(
            400,
            &json!({"error": {"code": "context_length_exceeded", "message": "too long"}}),
        ),
        false => request.completion("a"),
    });
    let sandbox = sweep(&["a"; 3], &[], &[]);
    let run = "run ask --tickets rows.csv --set 'prompt={{ text }}' --out out";
    sandbox.svep(&format!("{run} {}", server.variant("a"))).exits(1);

    let mut viewer = sandbox.command("view out").spawn().unwrap();
    let printed = BufReader::new(viewer.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = async {
        reqwest::Client::builder()
            .no_proxy()
            .build()?
            .get(printed.replace("/?", "/api/runs/out/graph?"))
            .send()
            .await?
            .text()
            .await
    };
    let graph = tokio::runtime::Runtime::new().unwrap().block_on(ask);
    viewer.kill().and_then(|()| viewer.wait()).unwrap();

    let spend = &serde_json::from_str::<Value>(&graph.unwrap()).unwrap()["spends"][0];
    let billed = &sandbox.column("out", "tokens", "total_tokens")[0];
    assert!(billed.as_u64() > Some(0));
    assert_eq!([&spend["calls"], &spend["tokens"]], [&json!(3), billed]);
}
