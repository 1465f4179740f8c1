//! What each API is sent.

use serde_json::{Value, json};
use svep::model::{Message, Speaker};
use svep::tokens::{Block, Text};

use super::harness::{Ask, Setup, after_tools, assert_says, says};
use super::vendor::{always, calm, completion, http, message};
use crate::support::server::Server;

async fn body(provider: &str, settings: &[(&str, &str)], ask: Ask) -> Value {
    let server = calm();
    let setup = settings.iter().fold(Setup::at(provider, &server), |setup, (k, v)| setup.set(k, v));
    setup.start().send(ask).await.unwrap();
    server.requests()[0].json()
}

#[tokio::test]
async fn nothing_is_sent_that_the_user_did_not_set() {
    let text = "a \"quoted\"\n\\ {{ x }} \u{1} é";
    assert_eq!(
        body("openai", &[], Ask::text(text)).await,
        json!({"model": "m", "messages": [{"role": "user", "content": text}], "max_tokens": 4096})
    );
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": text}]}]);
    assert_eq!(
        body("anthropic", &[], Ask::text(text)).await,
        json!({"model": "m", "max_tokens": 4096, "messages": messages})
    );
}

#[tokio::test]
async fn settings_go_under_each_apis_names() {
    let settings = [
        ("temperature", "0"),
        ("effort", "low"),
        ("max_output_tokens", "99"),
        ("extra_body", r#"{"top_p": 0.5}"#),
    ];
    for (provider, limit, effort) in [
        ("openai", "max_tokens", "/reasoning_effort"),
        ("azure", "max_output_tokens", "/reasoning/effort"),
        ("anthropic", "max_tokens", "/output_config/effort"),
    ] {
        let body = body(provider, &settings, Ask::text("hi")).await;
        assert_eq!(
            (&body[limit], &body["temperature"], &body["top_p"]),
            (&json!(99), &json!(0.0), &json!(0.5))
        );
        assert_eq!(body.pointer(effort), Some(&json!("low")));
        assert_eq!(
            body.as_object().unwrap().keys().filter(|key| *key != "store").count(),
            6,
            "{body}"
        );
    }
}

#[tokio::test]
async fn a_gateway_to_openai_gets_openais_fields() {
    let server = calm();
    let file = format!("[endpoints.gateway]\nurl = '{}'\nforwards_to_openai = true", server.url);
    let run =
        Setup::file(&file).unwrap().variant("a", "openai:m").set("endpoint", "gateway").start();
    run.send(Ask::text("hi").with_schema().with_tool()).await.unwrap();
    let body = server.requests()[0].json();
    assert_eq!(
        (&body["max_completion_tokens"], &body["max_tokens"]),
        (&json!(16_384), &Value::Null)
    );
    assert_eq!(body["response_format"]["type"], "json_schema");
}

#[tokio::test]
async fn urls_are_completed_however_they_were_pasted() {
    for (provider, given, path) in [
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/api/v1/chat/completions", "/api/v1/chat/completions"),
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("openai", "/v1/responses", "/v1/responses"),
        ("gemini", "", "/v1beta/openai/chat/completions"),
        ("azure", "", "/openai/v1/responses"),
        ("azure", "/openai/v1/", "/openai/v1/responses"),
        ("azure", "/openai/v1/chat/completions", "/openai/v1/chat/completions"),
        ("azure", "/openai/responses?api-version=1", "/openai/responses?api-version=1"),
        (
            "azure",
            "?api-version=2024-10-21",
            "/openai/deployments/m/chat/completions?api-version=2024-10-21",
        ),
        (
            "azure",
            "/openai/deployments/m/chat/completions?api-version=1",
            "/openai/deployments/m/chat/completions?api-version=1",
        ),
    ] {
        let server = calm();
        Setup::of(&format!("{provider}:m@{}{given}", server.url)).start().hello().await.unwrap();
        let request = &server.requests()[0];
        assert_eq!((&*request.method, &*request.path), ("POST", path));
        assert_eq!(request.header("content-type").unwrap(), "application/json");
        let version = request.header("anthropic-version");
        assert_eq!(version, (provider == "anthropic").then_some("2023-06-01"));
    }
}

#[tokio::test]
async fn a_schema_is_made_strict_and_keeps_its_order() {
    let openai = body("openai", &[], Ask::text("hi").with_schema()).await;
    let sent = &openai["response_format"]["json_schema"];
    assert_eq!((&sent["name"], &sent["strict"]), (&json!("answer"), &json!(true)));
    assert_eq!(
        sent["schema"].to_string(),
        r#"{"type":"object","properties":{"why":{"type":"string"},"n":{"type":"integer","minimum":1}},"required":["why","n"],"additionalProperties":false}"#
    );
    let anthropic = body("anthropic", &[], Ask::text("hi").with_schema()).await;
    let format = &anthropic["output_config"]["format"];
    assert_eq!(format["type"], "json_schema");
    assert_eq!(
        format["schema"]["properties"]["n"],
        json!({"type": "integer", "description": "(minimum: 1)"})
    );
}

#[tokio::test]
async fn a_schema_that_is_not_enforced_is_told() {
    let off = [("structured_output", "false")];
    for body in [
        body("openai", &off, Ask::text("hi").with_schema()).await,
        body("anthropic", &off, Ask::text("hi").with_schema()).await,
        body("openai", &[], Ask::text("hi").with_schema().with_tool()).await,
    ] {
        assert!(body["response_format"].is_null() && body["output_config"].is_null());
        assert_says(&super::vendor::prompt(&body), r#""minimum":1"#);
    }
}

#[tokio::test]
async fn openai_tool_calls_go_round_even_with_broken_arguments() {
    let mut reply = completion(&json!("m"), "");
    reply["choices"][0] = json!({"finish_reason": "tool_calls", "message": {"content": null, "reasoning_content": "hm", "reasoning": "so", "tool_calls": [
        {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{\"id\":"}},
        {"function": {"name": "read", "arguments": {"id": 7}}},
    ]}});
    let server = always(http(200, reply));
    let run = Setup::at("openai", &server).start();
    let said = run.send(Ask::text("hello").with_tool()).await.unwrap().said;
    assert_eq!(said.tool_calls[0].arguments, "{\"id\":");
    run.send(after_tools(&said)).await.unwrap();

    let body = server.requests()[1].json();
    let function =
        json!({"name": "read", "description": "Reads.", "parameters": {"type": "object"}});
    assert_eq!(body["tools"], json!([{"type": "function", "function": function}]));
    assert_eq!(
        body["messages"],
        json!([
            {"role": "user", "content": "hello"},
            {"role": "assistant", "content": null, "reasoning_content": "hm", "reasoning": "so", "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}},
                {"id": "call_2", "type": "function", "function": {"name": "read", "arguments": "{\"id\":7}"}},
            ]},
            {"role": "tool", "content": "result of c1", "tool_call_id": "c1"},
            {"role": "tool", "content": "result of call_2", "tool_call_id": "call_2"},
        ])
    );
}

#[tokio::test]
async fn anthropic_gets_its_thinking_back_and_all_results_in_one_message() {
    let content = json!([
        {"type": "thinking", "thinking": "hm", "signature": "c2ln"},
        {"type": "tool_use", "id": "t1", "name": "read", "input": {"id": 1}},
        {"type": "tool_use", "id": "t2", "name": "read", "input": {}},
    ]);
    let mut reply = message(&json!("m"), "");
    (reply["content"], reply["stop_reason"]) = (content.clone(), json!("tool_use"));
    let server = always(http(200, reply));
    let run = Setup::at("anthropic", &server).start();
    let mut said = run.send(Ask::text("hello").with_tool()).await.unwrap().said;
    assert_eq!(said.tool_calls[0].arguments, r#"{"id":1}"#);
    run.send(after_tools(&said)).await.unwrap();
    said.native = None;
    run.send(Ask { item: 2, ..after_tools(&said) }).await.unwrap();

    let body = server.requests()[1].json();
    assert_eq!(
        body["tools"],
        json!([{"name": "read", "description": "Reads.", "input_schema": {"type": "object"}}])
    );
    assert_eq!(body["messages"][1], json!({"role": "assistant", "content": content}));
    assert_eq!(
        body["messages"][2],
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "t1", "content": "result of t1"},
            {"type": "tool_result", "tool_use_id": "t2", "content": "result of t2", "cache_control": {"type": "ephemeral"}},
        ]})
    );
    assert_eq!(
        server.requests()[2].json()["messages"][1]["content"],
        json!([content[1], content[2]])
    );
}

fn shared(text: &str) -> Block {
    Block::new("shared", text).shared()
}

#[tokio::test]
async fn the_shared_prefix_is_marked_for_the_cache() {
    let user = Text(vec![shared("scale"), shared("\n"), Block::new("ticket", "t"), shared("end")]);
    let ask = Ask::new(vec![
        Message::new(Speaker::System, shared("rules")),
        Message::new(Speaker::User, user),
    ]);
    let body = body("anthropic", &[], ask).await;
    assert_eq!(body["system"], json!([{"type": "text", "text": "rules"}]));
    assert_eq!(
        body["messages"][0]["content"],
        json!([
            {"type": "text", "text": "scale\n", "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": "tend"},
        ])
    );
}

#[tokio::test]
async fn each_model_gets_only_the_marks_that_it_knows() {
    let breakpoint = json!({"prompt_cache_breakpoint": {"mode": "explicit"}});
    for (model, api, kind, mark) in [
        ("azure:gpt-5.6-sol", "responses", "input_text", Some(&breakpoint)),
        ("azure:gpt-6-luna", "chat", "text", Some(&breakpoint)),
        ("openai:openai/gpt-6-luna", "chat", "text", Some(&breakpoint)),
        (
            "openai:anthropic/claude-sonnet-5.6",
            "chat",
            "text",
            Some(&json!({"cache_control": {"type": "ephemeral"}})),
        ),
        ("azure:gpt-5.5", "responses", "", None),
        ("openai:qwen3", "chat", "", None),
    ] {
        let server = calm();
        let run = Setup::of(&format!("{model}@{}", server.url)).set("api", api).start();
        for (item, rules, ticket) in
            [(0, "rules", "one"), (1, "rules", "two"), (2, "others", "one")]
        {
            let text = Text(vec![shared(rules), Block::new("ticket", ticket)]);
            run.send(Ask { item, ..Ask::new(vec![Message::new(Speaker::User, text)]) })
                .await
                .unwrap();
        }
        let [first, second, third] = [0, 1, 2].map(|index| server.requests()[index].json());
        let expected = mark.map_or(json!("rulesone"), |mark| {
            let mut marked = mark.clone();
            (marked["type"], marked["text"]) = (kind.into(), "rules".into());
            json!([marked, {"type": kind, "text": "one"}])
        });
        assert_eq!(
            first.get("input").unwrap_or(&first["messages"])[0]["content"],
            expected,
            "{model}"
        );
        let has_breakpoints = mark == Some(&breakpoint);
        assert_eq!(first["prompt_cache_options"]["mode"] == "explicit", has_breakpoints);
        assert_eq!(first["prompt_cache_key"], second["prompt_cache_key"]);
        assert_eq!(first["prompt_cache_key"] != third["prompt_cache_key"], has_breakpoints);
    }
}

#[tokio::test]
async fn embeddings_come_in_the_order_asked_and_are_priced() {
    let data =
        json!([{"index": 1, "embedding": [0.0, 2.5]}, {"index": 0, "embedding": [1, -0.25]}]);
    let usage = json!({"prompt_tokens": 500, "total_tokens": 500});
    let server = always(http(200, json!({"model": "e", "data": data, "usage": usage})));
    let setup = Setup::file("[prices.e]\ninput = 2\noutput = 0").unwrap().variant("a", "builtin:x");
    let run =
        setup.set("effort", "low").set("embedder", &format!("openai:e@{}", server.url)).start();
    let texts = Ask::new(vec![says(Speaker::User, "one"), says(Speaker::User, "two")]);
    let step = svep::model::Step::new("ask", "embedder");
    let reply = run.send(Ask { step, ..texts }).await.unwrap();
    assert_eq!(Vec::from_iter(reply.said.vectors()), [[1.0, -0.25], [0.0, 2.5]]);
    assert_eq!(run.models.spent().cost(), Some(svep::Usd(0.001)));
    let request = &server.requests()[0];
    assert_eq!(request.path, "/embeddings");
    assert_eq!(
        request.json(),
        json!({"model": "e", "input": ["one", "two"], "encoding_format": "float"})
    );
}

#[tokio::test]
async fn there_are_at_most_four_marks_and_no_blank_part() {
    let mut blocks: Vec<Block> = (0..6).map(|n| shared(&"word ".repeat(1100 + n))).collect();
    blocks.extend([shared("\n"), Block::new("ticket", " ")]);
    let whole = Text(blocks.clone()).to_string();
    let messages = vec![
        Message::new(Speaker::User, Text(blocks)),
        says(Speaker::Assistant, ""),
        says(Speaker::User, "again"),
    ];
    let body = body("anthropic", &[], Ask::new(messages).with_tool()).await;
    assert!((2..=4).contains(&body.to_string().matches("cache_control").count()));
    let texts = |turn: usize| {
        body["messages"][turn]["content"]
            .as_array()
            .unwrap()
            .iter()
            .map(|part| part["text"].as_str().unwrap())
    };
    assert_eq!(texts(0).collect::<String>(), whole);
    assert!((0..3).all(
        |turn| texts(turn).next().is_some() && texts(turn).all(|text| !text.trim().is_empty())
    ));
}

#[tokio::test]
async fn one_request_warms_a_large_prefix_before_the_rest_follow() {
    let (answered, together) =
        (std::sync::atomic::AtomicBool::new(false), std::sync::Barrier::new(3));
    let server = Server::start(move |request| {
        use std::sync::atomic::Ordering::SeqCst;
        if request.number == 0 {
            std::thread::sleep(std::time::Duration::from_millis(100));
            answered.store(true, SeqCst);
        } else {
            let was_warm = answered.load(SeqCst);
            together.wait();
            if !was_warm {
                return http(401, "sent before the cache was warm");
            }
        }
        super::vendor::answer(request)
    });
    let bundle = shared(&"word ".repeat(1500));
    let ask = |item| Ask { item, ..Ask::new(vec![Message::new(Speaker::User, bundle.clone())]) };
    let sent = Setup::at("anthropic", &server).start().send_all((0..4).map(ask)).await;
    assert!(sent.iter().all(Result::is_ok), "{sent:?}");
}
