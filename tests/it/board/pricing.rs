use std::sync::mpsc;

use serde_json::Value;

use super::Office;
use super::asana::error;
use crate::support::server::Response;

const APPROVED: &str = "Spec approved";

impl Office {
    fn with_specs(tasks: usize) -> Self {
        let office = Self::with_tasks(tasks);
        let run = "run price --tickets asana:project/900 --variant main=builtin:nearest --out run";
        office.svep(run).exits(3);
        office
    }

    fn with_posted_spec() -> Self {
        let office = Self::with_specs(1);
        office.svep("board post-specs run").exits(0);
        office
    }

    fn with_price() -> Self {
        let office = Self::with_posted_spec();
        office.decide(APPROVED);
        office.svep("resume run").exits(0);
        office
    }

    fn decide(&self, status: &str) {
        self.asana.tasks()[0].set_status("Customer", status);
        self.svep("board pull run").exits(0);
    }

    fn price(&self) -> Value {
        self.sandbox.rows("run", "prices").remove(0)
    }
}

#[test]
fn a_ticket_goes_from_request_to_review_with_each_write_once() {
    let office = Office::with_specs(1);
    office.svep("board post-specs run --dry-run").exits(0).says("Offer status = Spec for approval");
    assert_eq!(office.asana.writes(), [""; 0]);
    for _ in 0..2 {
        office.svep("board post-specs run").exits(0);
    }
    assert_eq!(office.asana.tasks()[0].status, Some("Spec for approval"));
    office.decide(APPROVED);
    office.svep("board post-scores run").exits(0).says("it is not priced");
    office.svep("resume run").exits(0);
    for command in ["post-scores", "post-scores", "post-specs", "post-rejections", "pull"] {
        office.svep(&format!("board {command} run")).exits(0);
    }
    assert_eq!(office.asana.writes(), ["POST", "PUT", "POST", "PUT"]);

    let (price, task) = (office.price(), &office.asana.tasks()[0]);
    assert_eq!([&price["approved_by"], &price["approval_source"]], ["Customer", "board"]);
    assert!(price["approved_at"].as_str().unwrap().starts_with("2026-05-04T10:02"));
    assert_eq!((task.status, task.score), (Some("Ready for review"), price["score"].as_f64()));
    for (comment, column) in task.comments().iter().zip(["spec", "customer_text"]) {
        let (text, _) = comment.rsplit_once("\n\nReference: svep").unwrap();
        assert_eq!(text, price[column].as_str().unwrap().trim_end());
    }
}

#[test]
fn a_crash_during_any_write_repeats_none() {
    for (command, before) in [("post-specs", 0), ("post-scores", 2)] {
        for (method, arrives) in [("POST", true), ("POST", false), ("PUT", true), ("PUT", false)] {
            let office = if before == 0 { Office::with_specs(1) } else { Office::with_price() };
            let (reached, has_reached) = mpsc::channel();
            let (killed, is_killed) = mpsc::channel();
            office.asana.interfere(move |request, serve| {
                (request.method == method).then(|| {
                    arrives.then(serve);
                    reached.send(()).unwrap();
                    is_killed.recv().unwrap()
                })
            });
            let mut svep = office.command(&format!("board {command} run")).spawn().unwrap();
            has_reached.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
            svep.kill().and_then(|()| svep.wait()).unwrap();
            killed.send(Response::Broken(Vec::new())).unwrap();
            office.asana.interfere(|_, _| None);

            if !arrives {
                office.svep(&format!("board {command} run")).exits(1).says("may still arrive");
            }
            office.svep(&format!("board {command} run --settle 0")).exits(0);
            let case = format!("{command} {method} {arrives}");
            assert_eq!(office.asana.writes().len(), before + 2 + usize::from(!arrives), "{case}");
            assert_eq!(
                office.asana.tasks()[0].stories.len(),
                if before == 0 { 2 } else { 5 },
                "{case}"
            );
        }
    }
}

#[test]
fn a_write_is_sent_again_only_when_it_surely_was_not_made() {
    let office = Office::with_specs(3);
    let mut limited = false;
    office.asana.interfere(move |request, serve| match request.path.as_str() {
        "/api/1.0/tasks/1/stories" if !std::mem::replace(&mut limited, true) => {
            Some(error(429, "Too many requests").with_header("Retry-After", "0"))
        }
        "/api/1.0/tasks/2/stories" => Some(serve()).and(Some(error(500, "Server Error"))),
        "/api/1.0/tasks/3/stories" => Some(error(403, "Forbidden")),
        _ => None,
    });
    let report = office.svep("board post-specs run --format json").exits(1).json();
    assert_eq!([0, 1, 2].map(|row| &report[row]["outcome"]), ["done", "failed", "failed"]);
    office.asana.interfere(|_, _| None);
    office.svep("board post-specs run").exits(0);
    for task in office.asana.tasks().iter() {
        assert_eq!((task.comments().len(), task.status), (1, Some("Spec for approval")));
    }
}

#[test]
fn a_rejection_on_the_board_gives_its_comments_as_the_reason() {
    let office = Office::with_posted_spec();
    office.asana.tasks()[0].comment("Customer", "It should say Buy.");
    office.decide("Spec rejected");
    office.svep("resume run").exits(3);
    assert_eq!(office.price()["rejection"], "It should say Buy.");
    office.svep("board post-rejections run").exits(0).says("no rejection to post");
    office.decide("Spec rejected");
    office.svep("resume run").exits(3);
    assert_eq!(office.price()["iteration"], 2);
}

#[test]
fn a_rejection_in_the_run_is_posted_and_an_old_approval_passes_no_new_spec() {
    let office = Office::with_posted_spec();
    office.svep("answer run 1 reject Too broad").exits(3);
    for _ in 0..2 {
        office.svep("board post-rejections run").exits(0);
    }
    assert!(
        office.asana.tasks()[0].comments()[1].starts_with("The spec was rejected: Too broad\n")
    );
    office.decide(APPROVED);
    office.svep("resume run").exits(3);

    office.asana.interfere(|request, _| (request.method == "PUT").then(|| error(403, "Forbidden")));
    office.svep("board post-specs run").exits(1);
    office.svep("board pull run").exits(0).says("of another spec");
    office.asana.interfere(|_, _| None);
    office.svep("board post-specs run").exits(0);
    let task = &office.asana.tasks()[0];
    assert_eq!((task.comments().len(), task.status), (3, Some("Spec for approval")));
}

#[test]
fn the_board_decides() {
    let office = Office::with_posted_spec();
    office.svep("answer run 1 approve").exits(0);
    office.svep("board post-scores run").exits(3).says("the board says `Spec for approval`");
    office.decide("Spec rejected");
    office.svep("resume run --yes").exits(3);
    assert_eq!(office.price()["score"], Value::Null);
    assert_eq!(office.asana.tasks()[0].score, None);
}

#[test]
fn an_approval_can_be_taken_back() {
    let office = Office::with_price();
    office.decide("Spec for approval");
    office.svep("board post-scores run").exits(3);
    office.svep("resume run").exits(3);
    office.decide(APPROVED);
    office.svep("resume run").exits(0);
    office.svep("board post-scores run").exits(0).says("Ready for review");
}

#[test]
fn nothing_is_written_to_a_task_that_does_not_fit() {
    let office = Office::with_specs(2);
    office.asana.tasks()[0].notes += " Also rebuild the checkout.";
    office.svep("board post-specs run --item 1").exits(1).says("not the one that the run read");
    office
        .svep("board post-specs run --item 2 --status-field Offer")
        .exits(1)
        .says("`Offer status`?");
    office.svep("board post-specs run --item 2 --awaiting Draft").exits(1).says("option `Draft`");
    office.svep("board post-specs run --item 3").exits(2).says("unknown ticket `3`");
    assert_eq!(office.asana.writes(), [""; 0]);
}

#[test]
fn a_rejection_on_the_board_keeps_the_price_as_a_superseded_version() {
    for statuses in [&["Spec rejected"][..], &["Spec for approval", "Spec rejected"]] {
        let office = Office::with_price();
        let score = office.price()["score"].clone();
        for status in statuses {
            office.decide(status);
            office.svep("resume run").exits(3);
        }
        let versions = office.sandbox.rows("run", "versions");
        let old = versions.iter().find(|row| row["superseded"] == true).unwrap();
        assert_eq!((&old["score"], &old["superseded_by"]), (&score, &"Customer".into()));
        assert_eq!(
            (&office.price()["revision"], &office.price()["score"]),
            (&2.into(), &Value::Null)
        );
    }
}

#[test]
fn the_jobs_of_a_swedish_task_are_posted_together_in_swedish_and_summed() {
    let office = Office::with_tasks(1);
    office.asana.tasks()[0].name = "Orderlistan".into();
    office.asana.tasks()[0].notes = "Vi vill kunna filtrera listan och exportera den.".into();
    let spec = |title| {
        serde_json::json!({
            "title": title, "problem": "Listan är för lång att läsa.", "solution": "Listan får en ny knapp.",
            "done_when": ["Knappen syns i listan.", "Knappen fungerar."], "not_included": [],
        })
    };
    let rules = serde_json::json!([
        {"phase": "spec", "reply": {"specs": [spec("Filter"), spec("Export")]}}, {"builtin": "typical"},
    ]);
    office.sandbox.write("s.json", rules.to_string());
    office
        .svep("run price --tickets asana:project/900 --variant a=scripted:s.json --out run")
        .exits(3);
    office.svep("board post-specs run").exits(0);
    let posted = office.asana.tasks()[0].comments()[0].to_owned();
    assert_eq!(posted.matches("## Klart när").count(), 2, "{posted}");
    assert!(!posted.contains("Solution") && !posted.contains("None."), "{posted}");

    office.decide(APPROVED);
    office.svep("resume run").exits(0);
    office.svep("board post-scores run").exits(0);
    let scores = office.sandbox.column("run", "prices", "score");
    assert_eq!(scores.len(), 2);
    assert_eq!(office.asana.tasks()[0].score, scores.iter().map(Value::as_f64).sum());
}
