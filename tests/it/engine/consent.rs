//! A call that would replace a paid one is not sent unless the user has agreed.

use svep::run::{Arguments, Run};

use super::reuse::pipeline;
use super::{ASK, counter, with_tickets};
use crate::support::server::{Response, Server};

fn two_steps(first: &str, second: &str, name: &str) -> String {
    pipeline(&[
        ("gist", &format!("prompt = '{first} {{{{ text }}}}'\noutput = 'gist'")),
        (name, &format!("reads = 'gist'\nprompt = '{second} {{{{ gist }}}}'")),
    ])
}

#[test]
fn a_prompt_that_changes_while_cells_are_half_done_needs_a_yes() {
    let sandbox = with_tickets(3);
    let server = Server::start(|request| match request.prompt().starts_with("Fail") {
        true => Response::text(500, "no").with_header("x-should-retry", "false"),
        false => request.completion("fine"),
    });
    let run = |file: String, more: &str| {
        let rest = format!("--tickets t.csv {} {more} --out out", server.variant("a"));
        sandbox.write("p.toml", file).svep(&format!("run p.toml {rest}"))
    };
    run(two_steps("Sum up", "Fail", "label"), "").exits(3);
    let sent = server.requests().len();
    run(two_steps("Shorten", "Label", "label"), "")
        .exits(2)
        .says("3 unfinished cells would be paid for again, because p.toml changed");
    assert_eq!(server.requests().len(), sent);
    // The second step never had a reply, so changing that one replaces nothing.
    run(two_steps("Sum up", "Label", "label"), "").exits(0).says("3 calls sent, 3 replayed");
}

#[test]
fn a_new_name_hides_no_change() {
    let (sandbox, server) = (with_tickets(2), counter());
    let run = |file: String, variant: &str| {
        let rest =
            format!("--tickets t.csv --variant {variant}=openai:m@{}/v1 --out out", server.url);
        sandbox.write("p.toml", file).svep(&format!("run p.toml {rest}"))
    };
    run(two_steps("Sum up", "Label", "label"), "a").exits(0);
    run(two_steps("Sum up", "Sort", "sort"), "a").exits(2).says("2 finished cells");
    run(two_steps("Shorten", "Label", "label"), "b").exits(2).says("2 finished cells");
    sandbox.write("t.csv", sandbox.read("t.csv").replace("\nT", "\nU"));
    run(two_steps("Sum up", "Sort", "label"), "a").exits(2).says("2 finished cells");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_yes_outlasts_an_interruption_and_covers_no_later_change() {
    let (sandbox, server) = (with_tickets(4), counter());
    let run =
        |more: &str| sandbox.svep(&format!("run {ASK} {} {more} --out out", server.variant("a")));
    run("").exits(0);
    run("--set system=New --yes --max-tokens 1").exits(3).says("0 calls sent");
    sandbox.svep("resume out --max-tokens 1000000").exits(0).says("4 calls sent");
    run("--set system=Newer").exits(2).says("4 finished cells");
    run("").exits(0).says("0 calls sent, 4 replayed");
    run("--set system=Newer").exits(2).says("4 finished cells");
}

#[test]
fn a_further_step_replaces_nothing_whatever_was_tried_before() {
    let (sandbox, server) = (with_tickets(2), counter());
    let run = |file: String, more: &str| {
        let rest = format!("--tickets t.csv {} {more} --out out", server.variant("a"));
        sandbox.write("p.toml", file).svep(&format!("run p.toml {rest}")).exits(0)
    };
    let one_step =
        |words: &str| pipeline(&[("gist", &format!("prompt = '{words} {{{{ text }}}}'"))]);
    run(one_step("Sum up"), "");
    run(one_step("Shorten"), "--yes");
    run(two_steps("Sum up", "Label", "label"), "").says("2 calls sent, 2 replayed");
}

#[test]
fn a_later_stage_is_not_paid_again_unasked_for_a_further_item_or_a_retry() {
    let sandbox = with_tickets(4);
    let server = Server::start(|request| {
        let reply = format!("reply {}", request.number);
        request.completion(if request.number == 0 { "" } else { &reply })
    });
    let stages = pipeline(&[
        ("topic", "prompt = 'Topic: {{ text }}'"),
        ("label", "reads = { all = 'topics' }\nprompt = '{{ all | length }} topics: {{ text }}'"),
    ]) + "[nodes.topics]\nop = 'sql'\nquery = 'select answer from topic where answer is not null'";
    sandbox.write("p.toml", stages);
    let run = |more: &str| {
        sandbox
            .svep(&format!("run p.toml --tickets t.csv {} {more} --out out", server.variant("a")))
    };
    run("--limit 3").exits(1);
    let sent = server.requests().len();
    run("").exits(2).says("would be paid for again");
    run("--limit 3 --retry-failed").exits(2).says("2 finished cells would be paid for again");
    assert_eq!(server.requests().len(), sent);
    run("--limit 3 --retry-failed --yes").exits(0).says("4 calls sent, 2 replayed");
}

#[test]
fn rows_that_tie_in_a_query_reach_the_prompt_in_one_order() {
    let (sandbox, server) = (with_tickets(200), counter());
    let prompt = "prompt = '{% for it in counts %}{{ it.text }}, {% endfor %}{{ text }}'";
    let file = pipeline(&[("ask", &format!("reads = {{ counts = 'counts' }}\n{prompt}"))])
        + "[nodes.counts]\nop = 'sql'\n\
           query = 'select text, count(*) as n from items group by text order by n desc limit 50'";
    let run = format!("run p.toml --tickets t.csv {} --limit 2 --out out", server.variant("a"));
    sandbox.write("p.toml", file).svep(&run).exits(0).says("2 calls sent");
    for _ in 0..3 {
        sandbox.svep("resume out").exits(0).says("0 calls sent");
    }
}

#[test]
fn a_program_that_never_asks_replaces_nothing() {
    let (sandbox, server) = (with_tickets(3), counter());
    let run = |prompt: &str, agrees: bool| {
        let arguments = Arguments {
            pipeline: "ask".into(),
            tickets: Some(sandbox.path("t.csv")),
            set: vec![format!("prompt={prompt} {{{{ text }}}}")],
            variant: vec![format!("a=openai:a@{}/v1", server.url)],
            ..Arguments::default()
        };
        let run = Run::open(&arguments, Some(&sandbox.path("out")), false).unwrap();
        if agrees {
            run.consent();
        }
        run.start().unwrap().execute(&()).unwrap()
    };
    assert_eq!(run("Classify", false).sent, 3);
    let held = run("Sort", false);
    assert_eq!((held.sent, held.folder.manifest.completed), (0, false));
    assert!(held.notices.iter().any(|notice| notice.contains("would replace a reply")));
    assert_eq!(run("Sort", true).sent, 3);
}

#[test]
fn an_input_that_shrinks_gets_a_notice() {
    let (sandbox, server) = (with_tickets(50), counter());
    let first = sandbox.svep(&format!("run {ASK} {} --out out", server.variant("a"))).exits(0);
    sandbox.write("t.csv", with_tickets(3).read("t.csv"));
    let shrunk = sandbox.svep("resume out").exits(0).says("0 calls sent");
    shrunk.says("the run had 50 items and now has 3");
    let again = sandbox.svep("resume out").exits(0);
    assert!(!first.stderr.contains("shrink") && !again.stderr.contains("shrink"));
}

#[test]
fn a_run_keeps_its_caps_until_a_flag_changes_them() {
    let (sandbox, server) = (with_tickets(6), counter());
    let run = |more: &str| {
        let model = format!("{} --set max_output_tokens=10", server.variant("a"));
        sandbox.svep(&format!("run {ASK} {model} --concurrency 1 {more}"))
    };
    run("--max-tokens 150").exits(3);
    let sent = server.requests().len();
    run("").exits(3).says("0 calls sent").says("150 tokens");
    run("--max-tokens 5000").exits(0).says(&format!("{} calls sent", 6 - sent));
}
