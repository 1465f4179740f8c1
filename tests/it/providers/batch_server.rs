//! A loopback server with both vendors' batch APIs.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::vendor::{answer, completion, http, message, prompt, stall};
use crate::support::server::{Request, Response, Server};

#[derive(Default)]
pub struct State {
    files: Vec<Vec<Value>>,
    /// Each batch's requests and metadata, oldest first.
    pub batches: Vec<(Vec<Value>, Value)>,
    /// How many of the batches have ended.
    pub ended: usize,
    /// Sent in place of the next creation's response, and whether the batch is made all the same.
    pub creation_fault: Option<(Response, bool)>,
    /// Whether the next batch is made with no response.
    pub stalls_creation: bool,
    /// The prompts that expire, and those that are rejected.
    pub expiring: Vec<String>,
    pub rejected: Vec<String>,
    /// Where Anthropic's results are said to be.
    pub results_url: Option<String>,
}

pub struct BatchServer {
    pub server: Server,
    pub state: Arc<Mutex<State>>,
}

impl BatchServer {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = Server::start(move |request| {
            let mut state = shared.lock();
            let response = state.respond(request);
            let stalls =
                request.path.ends_with("/batches") && std::mem::take(&mut state.stalls_creation);
            drop(state);
            if stalls { stall() } else { response }
        });
        Self { server, state }
    }

    pub fn end_all(&self) {
        let mut state = self.state.lock();
        state.ended = state.batches.len();
    }

    /// How many requests each batch has.
    pub fn sizes(&self) -> Vec<usize> {
        self.state.lock().batches.iter().map(|(requests, _)| requests.len()).collect()
    }
}

impl State {
    fn respond(&mut self, request: &Request) -> Response {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let is_anthropic = path.contains("/messages");
        let parts: Vec<&str> =
            path.split('/').filter(|part| !["", "v1", "messages"].contains(part)).collect();
        let number = |id: &str| id.rsplit('_').next().unwrap().parse::<usize>().unwrap();
        match (&*request.method, &parts[..]) {
            ("POST", ["files"]) => self.upload(request),
            ("POST", ["batches"]) => self.create(&request.json(), is_anthropic),
            ("POST", _) => answer(request),
            ("GET", ["batches"]) => {
                // One to a page, so that every listing must turn pages.
                let cursor = if is_anthropic { "after_id=" } else { "after=" };
                let before =
                    query.split_once(cursor).map_or(self.batches.len(), |(_, id)| number(id));
                let page =
                    Vec::from_iter(before.checked_sub(1).map(|n| self.describe(n, is_anthropic)));
                http(200, json!({"data": page, "has_more": before > 1}))
            }
            ("GET", ["batches", id]) => http(200, self.describe(number(id), is_anthropic)),
            ("GET", ["batches", id, "results"]) => {
                self.results(number(id), |r| Some(self.anthropic_line(r)))
            }
            ("GET", ["files", id, "content"]) => self.results(number(id), |request| {
                let line = self.openai_line(request);
                (id.starts_with("output") == (line["response"]["status_code"] == 200))
                    .then_some(line)
            }),
            _ => http(404, "no such path"),
        }
    }

    fn upload(&mut self, request: &Request) -> Response {
        assert!(request.header("content-type").unwrap().starts_with("multipart/form-data"));
        assert!(request.body.contains("name=\"purpose\"\r\n\r\nbatch\r\n"));
        let lines = request.body.lines().filter(|line| line.starts_with('{'));
        let requests: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(
            requests.iter().all(|r| r["method"] == "POST" && r["url"] == "/v1/chat/completions")
        );
        self.files.push(requests);
        http(200, json!({"id": (self.files.len() - 1).to_string()}))
    }

    fn create(&mut self, body: &Value, is_anthropic: bool) -> Response {
        let requests = if is_anthropic {
            body["requests"].as_array().unwrap().clone()
        } else {
            assert_eq!(
                (&body["endpoint"], &body["completion_window"]),
                (&json!("/v1/chat/completions"), &json!("24h"))
            );
            self.files[body["input_file_id"].as_str().unwrap().parse::<usize>().unwrap()].clone()
        };
        assert!(requests.iter().all(|request| request["custom_id"].as_str().unwrap().len() <= 64));
        let fault = self.creation_fault.take();
        if fault.as_ref().is_none_or(|(_, is_made)| *is_made) {
            self.batches.push((requests, body["metadata"].clone()));
        }
        fault
            .map_or_else(|| http(200, self.describe(self.batches.len() - 1, is_anthropic)), |f| f.0)
    }

    fn describe(&self, number: usize, is_anthropic: bool) -> Value {
        let ((requests, metadata), has_ended) = (&self.batches[number], number < self.ended);
        let (id, now) = (format!("batch_{number}"), chrono::Utc::now());
        if is_anthropic {
            return json!({
                "id": id,
                "created_at": now,
                "processing_status": if has_ended { "ended" } else { "in_progress" },
                "request_counts": {if has_ended { "succeeded" } else { "processing" }: requests.len(), "expired": 0},
                "results_url": self.results_url,
            });
        }
        let file = |kind| has_ended.then(|| format!("{kind}_{number}"));
        json!({
            "id": id,
            "created_at": now.timestamp(),
            "status": if has_ended { "completed" } else { "in_progress" },
            "metadata": metadata,
            "output_file_id": file("output"),
            "error_file_id": file("errors"),
        })
    }

    /// In reverse order.
    fn results(&self, number: usize, line: impl Fn(&Value) -> Option<Value>) -> Response {
        http(200, itertools::join(self.batches[number].0.iter().rev().filter_map(line), "\n"))
    }

    fn openai_line(&self, request: &Value) -> Value {
        let (id, prompt) = (&request["custom_id"], prompt(&request["body"]));
        if self.expiring.contains(&prompt) {
            return json!({"custom_id": id, "response": null, "error": {"code": "batch_expired", "message": "late"}});
        }
        let (status, body) = match self.rejected.contains(&prompt) {
            true => (400, json!({"error": {"message": "bad", "type": "invalid_request_error"}})),
            false => (200, completion(&request["body"]["model"], &format!("re: {prompt}"))),
        };
        json!({"custom_id": id, "response": {"status_code": status, "body": body}, "error": null})
    }

    fn anthropic_line(&self, request: &Value) -> Value {
        let prompt = prompt(&request["params"]);
        let result = if self.expiring.contains(&prompt) {
            json!({"type": "expired"})
        } else if self.rejected.contains(&prompt) {
            let error = json!({"type": "invalid_request_error", "message": "bad"});
            json!({"type": "errored", "error": {"type": "error", "error": error}})
        } else {
            json!({"type": "succeeded", "message": message(&request["params"]["model"], &format!("re: {prompt}"))})
        };
        json!({"custom_id": request["custom_id"], "result": result})
    }
}
