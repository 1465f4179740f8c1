//! Rows as people have them: lists, objects, conversations, and schemas that a library wrote.

use serde_json::{Value, json};

use super::{parrot, with_tickets};
use crate::support::Sandbox;
use crate::support::server::Server;

const ECHO: &str = "--variant e=builtin:echo --out out";

fn with_rows(rows: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("r.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    sandbox
}

fn saying(reply: impl ToString) -> Server {
    let reply = reply.to_string();
    Server::start(move |request| request.completion(&reply))
}

/// The roles and texts of the first request.
fn sent(server: &Server) -> Value {
    let messages = server.requests()[0].json()["messages"].take();
    messages.as_array().unwrap().iter().map(|it| json!([it["role"], it["content"]])).collect()
}

#[test]
fn lists_and_objects_are_such_in_prompts_and_conditions() {
    let sandbox = with_rows(&[
        json!({"choices": ["ant", "whale"], "meta": {"n": 2}, "code": "[1]"}),
        json!({"choices": [], "meta": {"n": 1}, "code": "x"}),
    ]);
    sandbox.write(
        "p.md",
        "{{ choices[1] }} {{ choices | join('/') }} {{ meta.n + 1 }} {{ code[0] }} {{ meta | tojson }} {{ choices }}",
    );
    let run = format!("run ask --tickets r.jsonl --set prompt=@p.md --where 'meta.n > 1' {ECHO}");
    sandbox.svep(&run).exits(0);
    let answer = r#"whale ant/whale 3 [ {"n": 2} ["ant","whale"]"#;
    assert_eq!(sandbox.column("out", "results", "answer"), [answer]);
    assert!(sandbox.column("out", "blocks", "block").contains(&json!("choices")));
}

#[test]
fn a_schema_from_pydantic_gives_typed_columns_that_later_nodes_can_use() {
    let sandbox = with_tickets(1);
    let reply = json!({
        "label": "bug", "priority": 2, "days": 10, "sure": true, "parent": null,
        "steps": [{"what": "Find the cause", "hours": 1.5}],
    });
    let server = saying(reply);
    sandbox.write("schema.json", sandbox.read("fixtures/pydantic-schema.json")).write(
        "own.toml",
        "[inputs.tickets]
        [nodes.items]
        op = 'read_table'
        input = 'tickets'
        [nodes.sort]
        op = 'model'
        prompt = '{{ text }}'
        schema = '@schema.json'
        [nodes.next]
        op = 'model'
        reads = 'sort'
        when = 'steps[0].hours > 1'
        prompt = '{{ steps[0].what }} {{ answer.days }}'",
    );
    sandbox
        .svep(&format!("run own.toml --tickets t.csv {} --out out", server.variant("a")))
        .exits(0);
    let row = &sandbox.rows("out", "sort")[0];
    assert_eq!(json!([row["priority"], row["days"], row["sure"]]), json!([2, 10, true]));
    let format = &server.requests()[0].json()["response_format"]["json_schema"];
    assert_eq!(format["strict"], true);
    assert_eq!(format["schema"]["properties"]["label"]["description"], "A crash is always a bug");
    assert_eq!(server.requests()[1].prompt(), "Find the cause 10");

    sandbox.svep("run own.toml --tickets t.csv --variant a=builtin:example --out dry").exits(0);
}

#[test]
fn a_schema_is_taken_out_of_its_wrapper_and_may_say_nullable() {
    let owner = json!({"enum": ["ann"], "type": "string", "nullable": true});
    let schema = json!({"type": "object", "properties": {"owner": owner}, "required": ["owner"]});
    let named = json!({"name": "triage", "strict": true, "schema": schema});
    for wrapped in [json!({"type": "json_schema", "json_schema": named}), named] {
        for (reply, code) in [(json!({"owner": null}), 0), (json!({"anything": 1}), 1)] {
            let (sandbox, server) = (with_tickets(1), saying(reply));
            sandbox.write("s.json", wrapped.to_string());
            let ask = format!("run {} --set schema=@s.json --out out", super::ASK);
            sandbox.svep(&format!("{ask} {}", server.variant("a"))).exits(code);
            assert_eq!(sandbox.column("out", "results", "owner"), [Value::Null]);
        }
    }
}

#[test]
fn two_answers_that_disagree_are_no_answer() {
    for (second, code) in [("bug", 0), ("feature", 1)] {
        let server = saying(format!(r#"{{"label": "bug"}} or {{"label": "{second}", "n": 2}}"#));
        let sandbox = with_tickets(1);
        let ask = format!("run {} --set answer_field=label --out out", super::ASK);
        sandbox.svep(&format!("{ask} {}", server.variant("a"))).exits(code);
        let retried = server.requests().iter().any(|it| it.prompt().contains("that disagree"));
        assert_eq!(retried, code == 1);
    }
}

#[test]
fn a_column_of_messages_is_sent_as_a_conversation() {
    let chat = json!([
        {"role": "system", "content": "Be {{ brief }}"},
        {"from": "human", "value": "Hi"},
        {"role": "assistant", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "user", "content": "Why?"},
        {"role": "assistant", "content": "The reference"},
    ]);
    let (sandbox, server) = (with_rows(&[json!({"the chat": chat})]), parrot());
    let run = |messages| {
        let variant = server.variant("a");
        sandbox.svep(&format!(
            "run ask --tickets r.jsonl --set 'messages={messages}' {variant} --out out"
        ))
    };
    run("the chat").exits(2).says("row 1: the last message is already an answer");
    run("chta").exits(2).says("unknown variable `chta`");
    run("item_id").exits(2).says("this is not a list");
    run("the_chat[:-1]").exits(0);
    let expected = json!([
        ["system", "Be {{ brief }}"],
        ["user", "Hi"],
        ["assistant", "Hello"],
        ["user", "Why?"]
    ]);
    assert_eq!(sent(&server), expected);
}

#[test]
fn a_prompt_file_can_hold_several_turns() {
    let json = r#"[ {"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"},
        {"role": "user", "content": "{{ text }}"} ]"#;
    let yaml = "- role: user\n  content: 2+2?\n- role: assistant\n  content: '4'\n- role: user\n  content: '{{ text }}'";
    for file in [json, yaml] {
        let (sandbox, server) = (with_tickets(1), parrot());
        sandbox.write("p", file);
        let variant = server.variant("a");
        sandbox
            .svep(&format!("run ask --tickets t.csv --set prompt=@p {variant} --out out"))
            .exits(0);
        let expected = json!([["user", "2+2?"], ["assistant", "4"], ["user", "Ticket number 1"]]);
        assert_eq!(sent(&server), expected);
    }
}

#[test]
fn a_prompt_that_uses_no_column_does_not_pass_unseen() {
    let sandbox = with_tickets(2);
    let run =
        |prompt| sandbox.svep(&format!("run ask --tickets t.csv --set 'prompt={prompt}' {ECHO}"));
    run("Classify: {text}").exits(2).says("write {{ text }}");
    run("Give {\"a\": 1}").exits(0).says("the prompt uses no column");
}

#[test]
fn a_template_that_loops_without_end_is_refused() {
    let sandbox = with_tickets(1);
    let loops =
        "{% for a in range(9999) %}".repeat(3) + "{{ text[:0] }}" + &"{% endfor %}".repeat(3);
    let run = format!("run ask --tickets t.csv --set 'prompt={loops}' {ECHO}");
    sandbox.svep(&run).exits(2).says("steps, which is the limit");
}

#[test]
fn the_truth_is_hidden_in_the_items_only() {
    let sandbox = with_tickets(1);
    sandbox.write("ex.csv", "text,label\ncrash,bug\n").write(
        "own.toml",
        "[inputs.tickets]
        [inputs.examples]
        [nodes.items]
        op = 'read_table'
        input = 'tickets'
        [nodes.examples]
        op = 'read_table'
        input = 'examples'
        items = false
        [nodes.copy]
        op = 'sql'
        query = 'select item_id, label from items'
        [nodes.ask]
        op = 'model'
        reads = { examples = 'examples', copy = 'copy' }
        prompt = '{{ examples[0].label }} {{ copy[0].label is defined }} {{ row.label is defined }}'
        [nodes.compare]
        op = 'compare'
        reads = { results = 'ask' }",
    );
    let run = format!("run own.toml --tickets t.csv --input examples=ex.csv --truth label {ECHO}");
    sandbox.svep(&run).exits(0);
    assert_eq!(sandbox.column("out", "ask", "answer"), ["bug False False"]);
}

#[test]
fn text_that_spells_a_number_is_compared_as_one() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "id,amount,note\n1,19.90,x\n2,250.00,y\n3,5.50,z\n4,,\n");
    let run = |condition| {
        let ask = "run ask --tickets t.csv --set 'prompt={{ amount }}'";
        sandbox.svep(&format!("{ask} --where '{condition}' {ECHO}"))
    };
    run("note > 100").exits(2).says("the text \"x\" cannot be compared with the number 100");
    run("amount > 100").exits(0);
    assert_eq!(sandbox.column("out", "results", "item_id"), ["2"]);
}

#[test]
fn a_plan_reckons_with_prose_and_with_a_turn_of_tools() {
    let (sandbox, server) = (with_tickets(2), parrot());
    sandbox.write(
        "own.toml",
        "[inputs.tickets]
        [nodes.items]
        op = 'read_table'
        input = 'tickets'
        [nodes.plain]
        op = 'model'
        prompt = '{{ text }}'
        [nodes.agent]
        op = 'model'
        prompt = '{{ text }}'
        reads = { all = 'items' }
        tools.find = { description = 'Finds a ticket', table = 'all', by = 'id' }",
    );
    let plan = format!("plan own.toml --tickets t.csv {} --format json", server.variant("a"));
    let plan = sandbox.svep(&plan).exits(0).json();
    assert_eq!(json!([plan[0]["output_tokens"], plan[1]["calls"]]), json!([400, 4]));
}
