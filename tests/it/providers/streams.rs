//! Replies that come as server-sent events.

use serde_json::{Value, json};
use svep::model::Outcome;

use super::harness::{Ask, Setup, counts};
use super::vendor::{always, calm, http, response};
use crate::support::server::{Response, Server};

fn events(events: &[Value]) -> Response {
    let lines = events.iter().map(|event| format!("data: {event}\r\n\r\n"));
    http(200, format!(": waiting\n\n{}", lines.collect::<String>()))
}

fn chunks() -> Vec<Value> {
    let delta = |delta| json!({"model": "m", "usage": null, "choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let call = |call| delta(json!({"tool_calls": [call]}));
    vec![
        delta(json!({"role": "assistant", "content": "", "reasoning": "h"})),
        delta(json!({"content": "Look", "reasoning": "m"})),
        delta(json!({"content": "ing"})),
        call(json!({"index": 0, "id": "c1", "function": {"name": "read", "arguments": "{\"id\""}})),
        call(json!({"index": 0, "id": "", "function": {"arguments": ":7}"}})),
        call(json!({"index": 0, "id": "c2", "function": {"name": "read", "arguments": "{}"}})),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}),
    ]
}

fn message_events() -> Vec<Value> {
    let start =
        |index, part| json!({"type": "content_block_start", "index": index, "content_block": part});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 10, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"model": "m", "content": [], "stop_reason": null, "usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "hm"})),
        delta(0, json!({"type": "signature_delta", "signature": "c2ln"})),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Look"})),
        delta(1, json!({"type": "text_delta", "text": "ing"})),
        start(2, json!({"type": "tool_use", "id": "c1", "name": "read", "input": {}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "{\"id\""})),
        delta(2, json!({"type": "input_json_delta", "partial_json": ":7}"})),
        start(3, json!({"type": "tool_use", "id": "c2", "name": "read", "input": {}})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ]
}

#[tokio::test]
async fn the_pieces_make_the_reply_that_would_have_come_whole() {
    let thinking = json!({"type": "thinking", "thinking": "hm", "signature": "c2ln"});
    for (provider, sent, pointer, thought) in [
        ("openai", chunks(), "/reasoning", json!("hm")),
        ("anthropic", message_events(), "/0", thinking),
    ] {
        let server = always(events(&sent));
        let run = Setup::at(provider, &server).set("stream", "true").start();
        let reply = run.send(Ask::text("hello").with_tool()).await.unwrap();
        assert_eq!(counts(&reply), [Some(10), None, None, Some(5), None]);
        let said = reply.said;
        let calls: Vec<_> =
            said.tool_calls.iter().map(|call| (&*call.id, &*call.name, &*call.arguments)).collect();
        assert_eq!(calls, [("c1", "read", r#"{"id":7}"#), ("c2", "read", "{}")]);
        assert_eq!(
            (&*said.text, said.native.unwrap().pointer(pointer)),
            ("Looking", Some(&thought))
        );
        let body = server.requests()[0].json();
        assert_eq!(body["stream"], true);
        assert_eq!(body["stream_options"]["include_usage"] == true, provider == "openai");
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_no_answer() {
    let piece = json!({"type": "response.output_text.delta", "delta": "fi"});
    let done = json!({"type": "response.completed", "response": response(&json!("m"), "fine")});
    for (provider, sent, early) in [
        ("openai", chunks(), 3),
        ("anthropic", message_events(), 8),
        ("azure", vec![piece, done], 1),
    ] {
        let server = Server::start(move |request| {
            events(if request.number == 0 { &sent[..early] } else { &sent })
        });
        let run = Setup::at(provider, &server).set("stream", "true").start();
        run.hello().await.unwrap();
        assert_eq!(run.journal.outcomes(), [Outcome::Error, Outcome::Ok], "{provider}");
        assert_eq!(run.models.spent().uncounted_calls(), 1, "the first may have been billed");
    }
}

#[tokio::test]
async fn anthropic_is_streamed_where_a_reply_may_be_long() {
    for (limit, streams) in [("21333", false), ("21334", true)] {
        let server = calm();
        Setup::at("anthropic", &server)
            .set("max_output_tokens", limit)
            .start()
            .hello()
            .await
            .unwrap();
        assert_eq!(server.requests()[0].json()["stream"] == true, streams);
    }
}
