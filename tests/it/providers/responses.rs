//! The Responses API.

use serde_json::{Value, json};
use svep::model::Outcome;

use super::harness::{Ask, Setup, after_tools, counts};
use super::vendor::{always, calm, http, response};

fn at(server: &crate::support::server::Server) -> Setup {
    Setup::at("openai", server).set("api", "responses")
}

#[tokio::test]
async fn nothing_is_stored_and_extra_fields_join_sveps_own() {
    let server = calm();
    let extra = r#"{"text": {"verbosity": "low"}, "reasoning": {"summary": "auto"}}"#;
    let run = at(&server).set("effort", "low").set("extra_body", extra).start();
    run.send(Ask::text("hi").with_schema()).await.unwrap();
    let request = &server.requests()[0];
    let body = request.json();
    assert_eq!((&*request.path, &body["store"]), ("/responses", &json!(false)));
    assert_eq!(body["input"], json!([{"type": "message", "role": "user", "content": "hi"}]));
    assert_eq!(body["reasoning"], json!({"effort": "low", "summary": "auto"}));
    let text = &body["text"];
    assert_eq!((&text["verbosity"], &text["format"]["name"]), (&json!("low"), &json!("answer")));
    assert_eq!(request.body.matches("\"reasoning\"").count(), 1);
}

#[tokio::test]
async fn settings_that_only_chat_has_keep_a_model_there() {
    for (key, value) in
        [("extra_body", r#"{"seed": 1}"#), ("max_output_tokens", "5"), ("api", "chat")]
    {
        let server = calm();
        Setup::at("azure", &server).set(key, value).start().hello().await.unwrap();
        assert_eq!(server.requests()[0].path, "/openai/v1/chat/completions");
    }
}

#[test]
fn how_a_request_travels_is_no_part_of_its_key() {
    let fingerprint = |setup: Setup| setup.start().model("a", "ask", "ask").fingerprint();
    let plain = || Setup::of("openai:m@http://127.0.0.1:1");
    let other =
        plain().set("api", "responses").set("stream", "true").set("headers", r#"{"x": "X"}"#);
    assert_eq!(fingerprint(other.set("logprobs", "false")), fingerprint(plain()));
    assert_ne!(fingerprint(plain().set("logprobs", "true")), fingerprint(plain()));
}

#[tokio::test]
async fn reasoning_and_phases_go_back_with_the_tools_results() {
    let content = json!([{"type": "output_text", "text": "Looking.", "annotations": []}]);
    let output = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"},
        {"type": "message", "id": "m", "role": "assistant", "phase": "commentary", "content": content},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read", "arguments": "{\"id\":7}"},
    ]);
    let mut reply = response(&json!("m"), "");
    reply["output"] = output.clone();
    let server = always(http(200, reply));
    let run = at(&server).start();
    let mut said = run.send(Ask::text("hello").with_tool()).await.unwrap().said;
    run.send(after_tools(&said)).await.unwrap();
    // As a turn that was stored through Chat Completions has it.
    said.native = Some(json!({"reasoning_content": "hm"}));
    run.send(Ask { item: 2, ..after_tools(&said) }).await.unwrap();

    let [echoed, rebuilt] = [1, 2].map(|index| server.requests()[index].json());
    let tool = json!({"type": "function", "name": "read", "description": "Reads.", "parameters": {"type": "object"}, "strict": false});
    assert_eq!(
        (&echoed["tools"], &echoed["include"]),
        (&json!([tool]), &json!(["reasoning.encrypted_content"]))
    );
    let result = json!({"type": "function_call_output", "call_id": "c1", "output": "result of c1"});
    let after_prompt = |body: &Value| json!(body["input"].as_array().unwrap()[1..]);
    assert_eq!(after_prompt(&echoed), json!([output[0], output[1], output[2], result]));
    assert_eq!(
        after_prompt(&rebuilt),
        json!([
            {"type": "message", "role": "assistant", "content": "Looking."},
            {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{\"id\":7}"},
            result,
        ])
    );
}

#[tokio::test]
async fn a_response_is_read_by_its_status_and_its_parts() {
    let message =
        |phase, part: Value| json!({"type": "message", "phase": phase, "content": [part]});
    let says = |phase, text| message(phase, json!({"type": "output_text", "text": text}));
    let incomplete =
        |reason| json!({"status": "incomplete", "incomplete_details": {"reason": reason}});
    let refusal = message("final_answer", json!({"type": "refusal", "refusal": "no"}));
    for (changes, outcome, text) in [
        (
            json!({"output": [says("commentary", "Hm."), says("final_answer", "4")]}),
            Outcome::Ok,
            "4",
        ),
        (json!({"output": [refusal]}), Outcome::Refused, "no"),
        (json!({"output": []}), Outcome::Empty, ""),
        (incomplete("max_output_tokens"), Outcome::CutOff, "fine"),
        (incomplete("reasoning_deadline_exceeded"), Outcome::CutOff, "fine"),
        (incomplete("content_filter"), Outcome::Refused, "fine"),
        (
            json!({"status": "failed", "error": {"code": "bio_policy", "message": "no"}}),
            Outcome::Refused,
            "",
        ),
    ] {
        let mut body = response(&json!("m"), "fine");
        body["usage"] = json!({
            "input_tokens": 100, "output_tokens": 50, "total_tokens": 150,
            "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
            "output_tokens_details": {"reasoning_tokens": 40},
        });
        body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let reply = at(&always(http(200, body))).start().hello().await.unwrap();
        assert_eq!((reply.outcome, &*reply.said.text), (outcome, text), "{changes}");
        assert_eq!(counts(&reply), [10, 60, 30, 50, 40].map(Some));
    }
}

#[tokio::test]
async fn a_completed_response_that_fills_the_output_limit_is_cut_off() {
    for (limit, outcome) in [("5", Outcome::CutOff), ("6", Outcome::Ok)] {
        let server = calm();
        let reply = at(&server).set("max_output_tokens", limit).start().hello().await.unwrap();
        assert_eq!(reply.outcome, outcome);
    }
}
