//! Pipelines of a user's own, with no Rust.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{ASK, parrot, with_tickets};
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

const ITEMS: &str = "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'\n";

fn run_own(sandbox: &Sandbox, nodes: &str, arguments: &str) -> crate::support::Output {
    sandbox
        .write("own.toml", format!("{ITEMS}{nodes}"))
        .svep(&format!("run own.toml --tickets t.csv {arguments} --out out"))
}

fn sorted(values: Vec<Value>) -> Vec<String> {
    values.iter().map(|value| value.as_str().unwrap_or("null").to_owned()).sorted().collect()
}

#[test]
fn three_nodes_read_ask_and_count() {
    let (sandbox, server) = (with_tickets(5), parrot());
    sandbox.write("prompts/kind.md", "{{ label }}");
    let nodes = "
        [nodes.kind]
        op = 'model'
        prompt = '@prompts/kind.md'
        [nodes.counts]
        op = 'sql'
        query = 'select variant, answer, count(*) as n from kind group by variant, answer'";
    run_own(&sandbox, nodes, &server.variant("a")).exits(0);
    let expected = json!([{"variant": "a", "answer": "EVEN", "n": 2}, {"variant": "a", "answer": "ODD", "n": 3}]);
    assert_eq!(json!(sandbox.rows("out", "counts")), expected);
    assert_eq!(sandbox.rows("out", "comparison").len(), 5);
}

#[test]
fn a_shared_node_is_billed_once_and_a_chain_hands_its_columns_on() {
    let (sandbox, server) = (with_tickets(2), parrot());
    let nodes = "
        [nodes.gist]
        op = 'model'
        shared = true
        prompt = 'gist of {{ id }}'
        output = 'gist'
        [nodes.verdict]
        op = 'model'
        reads = 'gist'
        prompt = '{{ gist }} is {{ label }}'";
    run_own(
        &sandbox,
        nodes,
        &format!("{} {} --repeats 2", server.variant("a"), server.variant("b")),
    )
    .exits(0)
    .says("10 calls sent");
    let tokens = sandbox
        .rows("out", "tokens")
        .into_iter()
        .map(|row| json!([row["variant"], row["phase"], row["calls"]]));
    assert_eq!(
        Value::from_iter(tokens),
        json!([["shared", "gist", 2], ["a", "verdict", 4], ["b", "verdict", 4]])
    );
    let answers = sorted(sandbox.column("out", "verdict", "answer"))
        .into_iter()
        .dedup_with_count()
        .collect_vec();
    assert_eq!(
        answers,
        [(4, "GIST OF T1 IS ODD".to_owned()), (4, "GIST OF T2 IS EVEN".to_owned())]
    );
}

#[test]
fn a_part_is_used_twice_and_no_rows_means_no_call() {
    let (sandbox, server) = (with_tickets(3), parrot());
    sandbox.write(
        "parts/judge.toml",
        "
        ports = ['rows']
        [params.word]
        [params.phase]
        [params.mark]
        default = '.'
        [nodes.say]
        op = 'model'
        reads = 'rows'
        phase = '$phase'
        prompt = '{{ params.word }} {{ id }}{{ params.mark }}'",
    );
    let nodes = "
        [params.again]
        default = 'T2'
        [nodes.first]
        use = 'parts/judge.toml'
        reads = 'items'
        word = 'first'
        phase = 'once'
        [nodes.second]
        use = 'parts/judge.toml'
        reads = 'first'
        when = 'params.again in answer'
        word = 'second'
        phase = 'twice'
        [tables]
        said = ['first', 'second']";
    run_own(
        &sandbox,
        nodes,
        &format!("{} {} --set b.again=none --set mark=!", server.variant("a"), server.variant("b")),
    )
    .exits(0);
    let of_a = sandbox
        .rows("out", "said")
        .into_iter()
        .filter(|row| row["variant"] == "a")
        .map(|row| row["answer"].clone());
    assert_eq!(sorted(of_a.collect()), ["FIRST T1!", "FIRST T2!", "FIRST T3!", "SECOND T2!"]);
    assert_eq!(sandbox.column("out", "tokens", "calls"), [3, 1, 3, 0]);
}

#[test]
fn a_failed_node_ends_only_what_comes_after_it() {
    let sandbox = with_tickets(2);
    let server = Server::start(|request| {
        request.completion(if request.prompt() == "one T1" { "" } else { "fine" })
    });
    let nodes = "
        [nodes.one]
        op = 'model'
        prompt = 'one {{ id }}'
        [nodes.after]
        op = 'model'
        reads = 'one'
        prompt = 'after {{ id }}'
        [nodes.beside]
        op = 'model'
        prompt = 'beside {{ id }}'";
    run_own(&sandbox, nodes, &server.variant("a")).exits(1).says("one: the reply was empty");
    assert_eq!(sorted(sandbox.column("out", "after", "item_id")), ["T2"]);
    assert_eq!(sorted(sandbox.column("out", "beside", "item_id")), ["T1", "T2"]);
}

#[test]
fn setup_nodes_filter_and_count_before_any_cell() {
    let sandbox = with_tickets(4);
    sandbox.write(
        "own.toml",
        "
        [inputs.tickets]
        [nodes.all]
        op = 'read_table'
        input = 'tickets'
        [nodes.sized]
        op = 'count_tokens'
        reads = 'all'
        column = 'text'
        [nodes.items]
        op = 'sql'
        query = \"select * from sized where label = 'odd'\"
        [nodes.ask]
        op = 'model'
        prompt = '{{ id }} has {{ text_tokens }}'",
    );
    sandbox.svep("run own.toml --tickets t.csv --variant a=builtin:echo --out out").exits(0);
    assert_eq!(sorted(sandbox.column("out", "ask", "answer")), ["T1 has 4", "T3 has 4"]);
}

#[test]
fn a_model_looks_rows_up_with_a_tool() {
    let sandbox = with_tickets(1);
    sandbox.write("plans.csv", "plan,seats\nGold,50\nBasic,5\n");
    let server = Server::start(|request| {
        if request.json()["messages"].as_array().unwrap().len() > 1 {
            return request.completion(&request.prompt());
        }
        let call = json!({"id": "c1", "type": "function", "function": {"name": "plan", "arguments": r#"{"plan": "gold"}"#}});
        let choice = json!({"finish_reason": "tool_calls", "message": {"content": null, "tool_calls": [call]}});
        Response::json(200, &json!({"model": "a", "choices": [choice]}))
    });
    let nodes = "
        [inputs.plans]
        [nodes.plans]
        op = 'read_table'
        input = 'plans'
        items = false
        [nodes.ask]
        op = 'model'
        reads = { plans = 'plans' }
        prompt = 'One of {{ plans | length }} plans'
        tools.plan = { description = 'A plan by its name.', table = 'plans', by = 'plan' }";
    run_own(&sandbox, nodes, &format!("{} --input plans=plans.csv", server.variant("a"))).exits(0);
    assert_eq!(server.requests()[0].prompt(), "One of 2 plans");
    assert_eq!(
        sandbox.column("out", "ask", "answer"),
        [r#"{"matches":1,"rows":[{"plan":"Gold","seats":50}]}"#]
    );
    assert_eq!(sandbox.column("out", "calls", "turn"), [1, 2]);
    // One reply came with no usage, so the sum is unknown.
    assert_eq!(sandbox.column("out", "tokens", "input_tokens"), [Value::Null]);
}

#[test]
fn a_schema_is_enforced_and_its_properties_become_typed_columns() {
    let sandbox = with_tickets(1);
    let server = Server::start(|request| {
        request.completion(
            [
                r#"{"kind": "other", "sure": 1}"#,
                "Well:\n```json\n{\"kind\": \"bug\", \"sure\": 0.5}\n```",
            ][request.number],
        )
    });
    let schema = json!({"type": "object", "properties": {"kind": {"enum": ["bug"]}, "sure": {"type": "number"}}});
    sandbox.write("schema.json", schema.to_string());
    let more = "--set schema=@schema.json --set answer_field=kind --set 'system=Be brief.'";
    sandbox.svep(&format!("run {ASK} {more} {} --out out", server.variant("a"))).exits(0);
    assert!(server.requests()[1].prompt().contains("/kind"));
    assert_eq!(
        server.requests()[0].json()["messages"][0],
        json!({"role": "system", "content": "Be brief."})
    );
    let expected = json!({"item_id": "T1", "variant": "a", "repeat": 1, "answer": "bug", "kind": "bug", "sure": 0.5});
    assert_eq!(sandbox.rows("out", "results"), [expected]);
}

#[test]
fn any_column_is_usable_by_name_and_the_truth_by_none() {
    let sandbox = with_tickets(0);
    sandbox.write("t.csv", "id,Story Points,Note,label\n1,3,,x\n");
    let run = "run ask --tickets t.csv --variant a=builtin:echo --truth label --out out --set";
    sandbox
        .svep(&format!("{run} 'prompt={{{{ label }}}}'"))
        .exits(2)
        .says("never reaches a prompt");
    sandbox.svep(&format!("{run} 'prompt={{{{ story_points }}}}[{{{{ Note }}}}] {{{{ row | list | sort | join }}}}'")).exits(0);
    assert_eq!(sandbox.column("out", "results", "answer"), ["3[] iditem_idNoteStory Points"]);
}

#[test]
fn a_long_chain_hands_every_column_on() {
    let sandbox = with_tickets(2);
    let node = |n| {
        format!(
            "[nodes.n{n}]\nop = 'derive'\nreads = 'n{}'\ncolumns.c{n} = 'c{} + 1'\n",
            n - 1,
            n - 1
        )
    };
    let first = "[nodes.ask]\nop = 'model'\nprompt = '{{ id }}'\n[nodes.n0]\nop = 'derive'\nreads = 'ask'\ncolumns.c0 = 0\n";
    run_own(
        &sandbox,
        &format!("{first}{}", (1..=95).map(node).join("")),
        "--variant a=builtin:echo",
    )
    .exits(0);
    let rows = sandbox.rows("out", "n95");
    assert!(rows.len() == 2 && rows.iter().all(|row| row["answer"] == row["item_id"]));
    assert!((0..=95).all(|n| rows[0][format!("c{n}")] == n));
}
