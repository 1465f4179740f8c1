//! Run folders of every released format open, whole, and continue. The verdict store's test is with `savings`.
//! The README beside each format's runs says what they hold.

use itertools::Itertools;
use serde_json::{Value, json};
use svep::journal::RunFolder;

use crate::support::server::{Response, Server};
use crate::support::{Output, Sandbox};

const FORMATS: [u32; 2] = [1, 2];
/// Where the server stood that the stored runs called.
const STORED_URL: &str = "http://127.0.0.1:18099";
/// Lifts the caps at which the unfinished runs stopped.
const UNCAPPED: &str = "--max-cost 1000 --max-tokens 10000000";

/// The stored runs of `ask`, without their model.
const ASK: &str = "run ask --tickets inputs/rows.csv --set 'prompt=Classify: {{ text }}' \
                   --config inputs/prices.toml --out DIR";

/// A copy of a stored run, whose model is a server that can be asked what it was sent.
struct Stored {
    sandbox: Sandbox,
    server: Server,
    dir: &'static str,
}

impl Stored {
    fn new(format: u32, dir: &'static str) -> Self {
        let sandbox = Sandbox::of_format(format);
        let results = sandbox.read("inputs/batch-results.jsonl");
        let server = Server::start(move |request| match &*request.path {
            "/v1/batches/batch_0" => Response::json(
                200,
                &json!({"id": "batch_0", "status": "completed", "output_file_id": "output_0"}),
            ),
            "/v1/files/output_0/content" => Response::text(200, &results),
            _ => request.completion("new"),
        });
        let manifest = format!("{dir}/run.json");
        sandbox.write(&manifest, sandbox.read(&manifest).replace(STORED_URL, &server.url));
        assert_eq!(RunFolder::open(&sandbox.path(dir)).unwrap().manifest.format_version, format);
        Self { sandbox, server, dir }
    }

    /// Runs a command in which `DIR` stands for the run.
    fn svep(&self, arguments: &str) -> Output {
        self.sandbox.svep(&arguments.replace("DIR", self.dir))
    }

    fn rows(&self, table: &str) -> Vec<Value> {
        self.sandbox.rows(self.dir, table)
    }

    fn tables(&self) -> Vec<String> {
        RunFolder::open(&self.sandbox.path(self.dir)).unwrap().manifest.tables
    }

    /// The rows of a table, cut down to these columns, in an order that no release changes.
    fn sorted(&self, table: &str, columns: &[&str]) -> Vec<String> {
        let line = |row: Value| columns.iter().map(|column| row[column].to_string()).join(" ");
        self.rows(table).into_iter().map(line).sorted().collect()
    }

    /// The replies that results rest on.
    fn replies(&self) -> Vec<String> {
        let mut calls = self.sorted("calls", &["used", "item_id", "variant", "phase", "reply"]);
        calls.retain(|call| call.starts_with("true"));
        calls
    }

    /// The arguments with which a new run asks what one of 0.1.0 asked.
    fn first_protocol(&self) -> String {
        self.svep("init estimate").exits(0);
        let prompts = ["spec", "classify", "score"]
            .map(|name| format!("--set {name}_prompt=@pipelines/estimate/{name}-1.md"));
        format!("--set protocol=1 {}", prompts.join(" "))
    }

    /// What people have answered.
    fn answers(&self) -> Vec<String> {
        let columns = ["decision", "text", "item_id", "kind", "answered_by", "answered_at"];
        let mut questions = self.sorted("questions", &columns);
        questions.retain(|question| !question.ends_with("null"));
        questions
    }

    fn opens_whole(&self) {
        for table in self.tables() {
            let counted =
                format!(r#"query DIR 'select count(*) as n from "{table}"' --format json"#);
            assert_eq!(self.svep(&counted).exits(0).json()[0]["n"], self.rows(&table).len());
        }
        self.svep("show DIR").exits(0);
        self.svep("report DIR").exits(0);
        if let Some(call) = self.rows("calls").first() {
            let item = call["item_id"].as_str().unwrap();
            self.svep(&format!("show DIR {item} 1")).exits(0).says("--- reply");
        }
    }

    /// Continues the run. All that it rested on must still be in use. Gives the number of calls sent.
    #[track_caller]
    fn continues(&self, command: &str, exit: i32) -> u64 {
        let (replies, answers, tables) = (self.replies(), self.answers(), self.tables());
        let closing = self.svep(&format!("{command} --format json")).exits(exit).json();
        for (before, now) in
            [(replies, self.replies()), (answers, self.answers()), (tables, self.tables())]
        {
            let lost = before.iter().filter(|line| !now.contains(line)).collect_vec();
            assert!(lost.is_empty(), "`{}` has lost {lost:#?}", self.dir);
        }
        closing["calls_sent"].as_u64().unwrap()
    }

    /// Opens and resumes a run that needs no call, whose `table` must keep these columns as they are.
    fn stays(&self, exit: i32, table: &str, columns: &str) {
        self.opens_whole();
        let columns = columns.split(' ').collect_vec();
        let outcome = || {
            let cells = self.sorted("cells", &["item_id", "variant", "repeat", "status"]);
            (self.sorted(table, &columns), cells, self.replies())
        };
        let before = outcome();
        assert!(columns.iter().all(|column| self.rows(table)[0].get(column).is_some()));
        // The second time, the run has today's format.
        for _ in 0..2 {
            assert_eq!(self.continues("resume DIR", exit), 0);
            assert_eq!(outcome(), before);
        }
    }
}

const PRICES: &str = "item_id state class score approved_by approved_at iteration rejection";
const COVERAGE: &str = "variant bundle_id approach_id outcome attempts claimed_saving";

#[test]
fn a_finished_ask_stays_as_it_is() {
    Stored::new(1, "ask").stays(1, "results", "item_id repeat answer");
}

#[test]
fn a_finished_estimate_stays_as_it_is() {
    Stored::new(1, "estimate").stays(0, "estimates", "item_id variant part outcome class score");
}

#[test]
fn a_finished_savings_run_stays_as_it_is() {
    Stored::new(1, "savings").stays(0, "coverage", COVERAGE);
}

#[test]
fn the_runs_that_call_no_model_stay_as_they_are() {
    Stored::new(1, "bundle").stays(0, "concepts", "concept_id title");
    Stored::new(1, "validate").stays(0, "candidates", "candidate_id claimed_saving p50");
    Stored::new(1, "ledger").stays(0, "ledger", "project_id claimed_saving rationale");
}

#[test]
fn approvals_rejections_and_rulings_stay_in_force() {
    for format in FORMATS {
        let run = Stored::new(format, "price-answered");
        assert!(run.answers().len() >= 4);
        run.stays(0, "prices", PRICES);
        assert_eq!(run.rows("rulings").len(), 2);
    }
}

#[test]
fn stored_prices_outlast_other_prompts_tools_and_scales_and_can_be_reopened() {
    let run = Stored::new(1, "price-answered");
    let prices = || run.sorted("prices", &PRICES.split(' ').collect_vec());
    let before = prices();
    run.sandbox.write("shop/orders.py", "pass\n");
    let anchor =
        |id, points| format!("[[anchors]]\nid = '{id}'\npoints = {points}\ntask = 'A task.'\n");
    run.sandbox.write("scale.toml", anchor("X1", 1) + &anchor("X2", 2));
    let changed = "run price --tickets inputs/ticket.csv --variant a=scripted:inputs/script.jsonl \
        --repo shop --set 'spec_prompt=Do {{ ticket }}' --set scale=@scale.toml --out DIR";
    for _ in 0..2 {
        assert_eq!((run.continues(changed, 0), prices()), (0, before.clone()));
    }
    assert_eq!(run.continues("answer DIR T1 respec Again.", 3), 1);
    assert_eq!(
        run.sorted("versions", &["item_id", "state", "superseded"])[0],
        r#""T1" "priced" true"#
    );
}

#[test]
fn stored_prices_notice_a_ticket_that_is_edited_or_gone_before_the_first_resume() {
    let run = Stored::new(1, "price-answered");
    let prices = || run.sorted("prices", &PRICES.split(' ').collect_vec());
    let (before, tickets) = (prices(), run.sandbox.read("inputs/ticket.csv"));
    run.svep("answer DIR T1 respec Again.").exits(2).says("0.1.0 wrote this run: `svep resume");
    for (text, edited) in [("id,title,text\nT2,Other,Other words.\n", "true"), (&tickets, "false")]
    {
        run.sandbox.write("inputs/ticket.csv", text);
        assert_eq!((run.continues("resume DIR", 0), prices()), (0, before.clone()));
        assert_eq!(
            run.sorted("prices", &["item_id", "ticket_edited"]),
            [r#""T1" false"#.to_owned(), format!(r#""T2" {edited}"#)]
        );
    }
}

#[test]
fn a_new_draft_in_a_stored_run_is_written_from_todays_ticket() {
    let run = Stored::new(1, "price-waiting");
    run.sandbox.write("inputs/ticket.csv", "id,title,text\nT2,Other,Other words.\n");
    run.svep("answer DIR T2 respec Again.").exits(2).says("`svep resume price-waiting`");
    run.svep("answer DIR T2 reject Again.").exits(3);
    let versions = run.sorted("versions", &["item_id", "superseded", "ticket_edited"]);
    for version in [r#""T2" false false"#, r#""T2" true true"#] {
        assert!(versions.iter().any(|it| it == version), "{versions:?}");
    }
}

#[test]
fn an_answer_to_several_specs_at_once_holds_for_each_though_the_repository_has_changed() {
    let run = Stored::new(2, "price-jobs");
    run.sandbox.write("inputs/shop/orders.py", "\ndef orders(): pass\n");
    assert_eq!(run.continues("resume DIR", 3), 0);
    assert_eq!(
        run.sorted("prices", &["item_id", "job", "score", "approved_by"])[..3],
        [r#""T1" 1 2.5 "reviewer""#, r#""T1" 2 3.0 "reviewer""#, r#""T2" 1 null null"#]
    );
}

#[test]
fn kept_results_stay_in_force() {
    Stored::new(2, "price-kept").stays(3, "versions", PRICES);
}

#[test]
fn reviews_and_verdicts_stay_in_force() {
    let run = Stored::new(1, "savings-answered");
    let store = run.sandbox.read("inputs/store.jsonl");
    run.stays(0, "coverage", "variant bundle_id approach_id attempts claimed_saving");
    let decided = run.sorted("candidates", &["verdict", "outcome", "candidate_id"]);
    assert_eq!(
        decided[..2],
        [r#""approved" "validated" "lighting""#, r#""rejected" "rejected" "blasting""#]
    );
    assert_eq!(run.sandbox.read("inputs/store.jsonl"), store, "no verdict is stored again");
}

#[test]
fn a_waiting_approval_can_be_given() {
    let run = Stored::new(1, "price-waiting");
    run.stays(3, "prices", PRICES);
    // Also with no `resume` before it.
    let run = Stored::new(1, "price-waiting");
    assert!(run.continues("answer DIR T2 approve", 3) > 0);
}

#[test]
fn waiting_reviews_can_be_given() {
    Stored::new(1, "savings-waiting").stays(3, "coverage", COVERAGE);
    let run = Stored::new(1, "savings-waiting");
    assert_eq!(run.continues("answer DIR objective approve --all", 0), 0);
}

#[test]
fn an_unfinished_run_pays_only_for_what_it_lacks() {
    for dir in ["ask-unfinished", "estimate-unfinished", "savings-unfinished"] {
        let run = Stored::new(1, dir);
        run.opens_whole();
        let before = run.replies().len();
        let sent = run.continues(&format!("resume DIR {UNCAPPED}"), 0);
        assert!(before > 0 && sent > 0);
        assert_eq!(run.rows("calls").len(), before + sent as usize, "{dir}");
    }
}

#[test]
fn a_killed_run_pays_only_for_what_it_lacks() {
    for format in FORMATS {
        let run = Stored::new(format, "ask-killed");
        run.svep("resume DIR").exits(0).says("2 calls sent, 2 replayed");
        let outcomes =
            run.sorted("calls", &["outcome"]).into_iter().dedup_with_count().collect_vec();
        assert_eq!(outcomes, [(1, r#""lost""#.to_owned()), (4, r#""ok""#.to_owned())]);
    }
}

#[test]
fn an_open_batch_is_collected() {
    for format in FORMATS {
        let run = Stored::new(format, "batch-open");
        run.opens_whole();
        run.svep("resume DIR").exits(0).says("0 calls sent, 4 replayed").says("$2.00");
        assert!(run.server.requests().iter().all(|request| request.method == "GET"));
    }
}

#[test]
fn a_batch_that_was_downloaded_three_times_stays_as_it_is() {
    let run = Stored::new(1, "batch-downloaded-thrice");
    run.stays(0, "calls", "item_id reply cost_usd");
    assert!(run.server.requests().is_empty());
}

#[test]
fn an_open_batch_follows_a_renamed_variant_and_holds_up_a_changed_setting() {
    let run = Stored::new(1, "batch-open");
    let closed =
        Server::start(|_| Response::json(200, &json!({"id": "batch_0", "status": "in_progress"})));
    let ask = |url: &str, more: &str| {
        let model = format!("--variant b=openai:m@{url}/v1 --set max_output_tokens=100");
        run.svep(&format!("{ASK} {model} --batch {more}"))
    };
    ask(&closed.url, "").exits(3).says("4 waiting. 0 calls sent");
    ask(&closed.url, "--set system=New")
        .exits(2)
        .says("4 unfinished cells would be paid for again");
    ask(&run.server.url, "").exits(0).says("0 calls sent, 4 replayed");
}

#[test]
fn of_old_unfinished_runs_only_one_with_an_open_batch_is_continued_unasked() {
    for (dir, more, sent) in [("batch-open", "--batch", 0), ("ask-unfinished", "", 4)] {
        let run = Stored::new(1, dir);
        run.sandbox.copy(dir, "runs/old");
        for file in std::fs::read_dir(run.sandbox.path("runs/old/journal")).unwrap() {
            let file = std::fs::File::open(file.unwrap().path()).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        let model =
            format!("--variant a=openai:m@{}/v1 --set max_output_tokens=100", run.server.url);
        let command = format!("{} {model} {more} {UNCAPPED}", ASK.replace("--out DIR", ""));
        run.svep(&command).exits(0).says("runs/old").says(&format!("{sent} calls sent"));
    }
}

#[test]
fn a_stored_run_takes_ids_another_name_and_a_higher_output_limit() {
    let run = Stored::new(1, "ask");
    let rows = run.sandbox.read("inputs/rows.csv");
    let rows = rows.lines().skip(1).enumerate().map(|(id, text)| format!("{id},{text}\n")).join("");
    run.sandbox.write("inputs/rows.csv", format!("id,text\n{rows}"));
    let model = format!("--variant b=openai:m@{}/v1 --repeats 2", run.server.url);
    let ask =
        |limit: u32| run.svep(&format!("{ASK} {model} --set max_output_tokens={limit} --yes"));
    ask(40).exits(0).says("2 calls sent, 6 replayed");
    assert!(run.server.requests().iter().all(|request| request.prompt().contains("long")));
}

#[test]
fn peoples_answers_follow_a_renamed_variant() {
    let run = Stored::new(1, "price-answered");
    let (answers, prices) = (run.answers(), run.sorted("prices", &["item_id", "state", "score"]));
    let price = "run price --tickets inputs/ticket.csv --variant b=scripted:inputs/script.jsonl";
    for command in [price, price, "resume"] {
        let out = if command == price { "--out" } else { "" };
        run.svep(&format!("{command} {out} DIR")).exits(0).says("0 calls sent");
        assert!(answers.iter().all(|answer| run.answers().contains(answer)));
        assert_eq!(run.sorted("prices", &["item_id", "state", "score"]), prices);
    }
    // They do not follow its replies into another run.
    run.svep(&format!("{price} {} --reuse DIR --out new", run.first_protocol()))
        .exits(3)
        .says("2 waiting. 0 calls sent");
}

#[test]
fn a_stored_pipeline_can_be_renamed_throughout() {
    let run = Stored::new(1, "run");
    let renamed = run.sandbox.read("triage.toml").replace("nodes.", "nodes.new_");
    let renamed =
        renamed.replace("new_items", "items").replace(r#"s = "gist""#, r#"s = "new_gist""#);
    run.sandbox.write("triage.toml", renamed);
    run.svep("resume DIR").exits(0).says("0 calls sent, 6 replayed");
}

#[test]
fn a_stored_run_can_be_merged() {
    let run = Stored::new(1, "estimate");
    run.svep("merge DIR --out whole").exits(0).says("0 calls sent, 62 replayed");
    run.svep("resume whole").exits(0).says("0 calls sent, 62 replayed");
}

#[test]
fn a_stored_run_can_be_reused() {
    let run = Stored::new(1, "estimate");
    let as_it_was = run.first_protocol();
    run.svep(&format!(
        "run estimate --tickets inputs/tickets.csv {as_it_was} --reuse DIR --out new"
    ))
    .exits(0)
    .says("0 calls sent, 62 replayed");
}

#[test]
fn moved_replies_and_a_yes_stay_in_force() {
    let run = Stored::new(2, "ask-changed");
    run.opens_whole();
    assert_eq!(run.continues(&format!("resume DIR {UNCAPPED}"), 0), 2);
    let model = format!("--variant b=openai:m@{}/v1 --set max_output_tokens=100", run.server.url);
    run.svep(&format!("{ASK} {model}")).exits(0).says("0 calls sent, 4 replayed");
}

#[test]
fn reused_replies_stay_free() {
    let run = Stored::new(2, "ask-reused");
    run.stays(0, "calls", "item_id repeat reply reused cost_usd");
    run.svep("resume DIR").exits(0).says("8 replayed").says("$4.00");
}

#[test]
fn a_users_own_pipeline_opens_and_continues() {
    let run = Stored::new(1, "run");
    run.opens_whole();
    let item = run.sandbox.column("run", "cells", "item_id").remove(0);
    run.svep(&format!("show DIR {item} gist")).exits(0).says("Sum this up:");
    assert_eq!(run.rows("calls").len() - run.replies().len(), 6);

    let tables = ["cells", "calls", "label", "tokens"];
    let before = tables.map(|table| run.rows(table));
    run.svep("resume DIR").exits(0).says("0 calls sent, 6 replayed");
    for (table, rows) in tables.into_iter().zip(before) {
        let now = run.rows(table);
        assert_eq!(now.len(), rows.len());
        // A later release may add columns.
        for (old, new) in rows.iter().zip(now) {
            assert!(
                old.as_object().unwrap().iter().all(|(column, value)| new[column] == *value),
                "{old}\n{new}"
            );
        }
    }

    let server = Server::start(|request| request.completion(r#"{"category": "feature"}"#));
    let variants =
        format!("{} --set a.temperature=0 --variant b=builtin:example", server.variant("a"));
    run.svep(&format!("run triage.toml --tickets tickets.csv {variants} --out DIR"))
        .exits(0)
        .says("3 calls sent, 6 replayed");
}
