//! The bodies that the vendors send.

use serde_json::{Value, json};

use crate::support::server::{Request, Response, Server};

pub fn http(status: u16, body: impl ToString) -> Response {
    Response::text(status, body.to_string())
}

/// Says nothing for longer than any test waits.
pub fn stall() -> Response {
    std::thread::sleep(std::time::Duration::from_secs(120));
    Response::Broken(Vec::new())
}

pub fn completion(model: &Value, text: &str) -> Value {
    json!({
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    })
}

pub fn message(model: &Value, text: &str) -> Value {
    json!({
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 10, "output_tokens": 5},
    })
}

pub fn response(model: &Value, text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({
        "id": "resp_1",
        "object": "response",
        "model": model,
        "status": "completed",
        "error": null,
        "incomplete_details": null,
        "output": [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}],
        "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
    })
}

/// The text of a request's last message, in any format.
pub fn prompt(body: &Value) -> String {
    let last = body.get("input").unwrap_or(&body["messages"]).as_array().unwrap().last().unwrap();
    match last.get("output").unwrap_or(&last["content"]) {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        text => text.as_str().unwrap().to_owned(),
    }
}

/// A good answer in the format of the API that was called. It is billed for its prompt's words.
pub fn answer(request: &Request) -> Response {
    let body = request.json();
    let words = prompt(&body).split(' ').count().max(10);
    let mut reply;
    if request.path.ends_with("/responses") {
        reply = response(&body["model"], "fine");
        reply["usage"] = json!({"input_tokens": words, "output_tokens": 5});
    } else if request.path.ends_with("/messages") || request.path.ends_with("Predict") {
        reply = message(&body["model"], "fine");
        reply["usage"]["input_tokens"] = words.into();
    } else {
        reply = completion(&body["model"], "fine");
        reply["usage"] = json!({"prompt_tokens": words, "completion_tokens": 5});
    }
    http(200, reply)
}

pub fn calm() -> Server {
    Server::start(answer)
}

pub fn always(response: Response) -> Server {
    Server::start(move |_| response.clone())
}

pub fn openai_error(status: u16, code: &str, message: &str) -> Response {
    http(status, json!({"error": {"message": message, "type": "error", "code": code}}))
}

pub fn anthropic_error(status: u16, kind: &str, message: &str) -> Response {
    http(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
}
