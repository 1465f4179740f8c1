//! A model-written Asana on loopback: the endpoints, envelopes and paging of its API reference.

use std::sync::{Arc, Mutex, MutexGuard};

use reqwest::Url;
use serde_json::{Value, json};

use crate::support::server::{Request, Response, Server};

pub const TOKEN: &str = "2/1200000000000001/planted-token-5f3a";
pub const PROJECT: &str = "900";
const STATUS: &str = "10";
const SCORE: &str = "20";
const OPTIONS: [&str; 4] =
    ["Spec for approval", "Spec approved", "Spec rejected", "Ready for review"];

#[derive(Default)]
pub struct Task {
    pub gid: String,
    pub name: String,
    pub notes: String,
    pub completed: bool,
    pub status: Option<&'static str>,
    pub score: Option<f64>,
    pub stories: Vec<Value>,
}

/// Answers in the board's place, or passes. It is given the board's own way of answering.
type Interference =
    Box<dyn FnMut(&Request, &mut dyn FnMut() -> Response) -> Option<Response> + Send>;

pub struct Asana {
    pub server: Server,
    tasks: Arc<Mutex<Vec<Task>>>,
    interference: Arc<Mutex<Interference>>,
}

impl Asana {
    /// A project whose tasks have the gids 1, 2, 3 and so on.
    pub fn with_tasks(count: usize) -> Self {
        let task = |gid: usize| Task {
            gid: gid.to_string(),
            name: format!("Change the label of button {gid}"),
            notes: "The button on the order page says Send. It should say Place order.".into(),
            ..Task::default()
        };
        let tasks = Arc::new(Mutex::new((1..=count).map(task).collect::<Vec<_>>()));
        let interference = Arc::new(Mutex::new(Box::new(
            |_: &Request, _: &mut dyn FnMut() -> Response| None,
        ) as Interference));
        let (board, other) = (tasks.clone(), interference.clone());
        let server = Server::start(move |request| {
            let mut serve = || answer(&mut board.lock().unwrap(), request);
            other.lock().unwrap()(request, &mut serve).unwrap_or_else(serve)
        });
        Self { server, tasks, interference }
    }

    pub fn interfere(
        &self,
        with: impl FnMut(&Request, &mut dyn FnMut() -> Response) -> Option<Response> + Send + 'static,
    ) {
        *self.interference.lock().unwrap() = Box::new(with);
    }

    pub fn tasks(&self) -> MutexGuard<'_, Vec<Task>> {
        self.tasks.lock().unwrap()
    }

    /// The method of each request that was no read.
    pub fn writes(&self) -> Vec<String> {
        let methods = self.server.requests().into_iter().map(|request| request.method);
        methods.filter(|method| method != "GET").collect()
    }
}

impl Task {
    pub fn set_status(&mut self, by: &str, option: &str) {
        let option = OPTIONS.into_iter().find(|known| *known == option);
        if std::mem::replace(&mut self.status, option) != option {
            self.record(by, "enum_custom_field_changed", "changed Offer status");
            self.stories.last_mut().unwrap()["custom_field"] =
                json!({"gid": STATUS, "name": "Offer status"});
        }
    }

    pub fn comment(&mut self, by: &str, text: &str) {
        self.record(by, "comment_added", text);
    }

    pub fn comments(&self) -> Vec<String> {
        let comments =
            self.stories.iter().filter(|story| story["resource_subtype"] == "comment_added");
        comments.map(|story| story["text"].as_str().unwrap().to_owned()).collect()
    }

    fn record(&mut self, by: &str, kind: &str, text: &str) {
        let count = self.stories.len();
        self.stories.push(json!({
            "gid": format!("7{count}"), "resource_subtype": kind, "text": text,
            "created_at": format!("2026-05-04T10:{count:02}:00.000Z"),
            "created_by": {"gid": "5", "name": by},
        }));
    }

    fn json(&self) -> Value {
        let option = |name: &str| {
            let gid = OPTIONS.iter().position(|known| *known == name).unwrap().to_string();
            json!({"gid": gid, "name": name, "enabled": true})
        };
        json!({
            "gid": self.gid, "name": self.name, "notes": self.notes, "completed": self.completed,
            "custom_fields": [
                // One that was taken off the project, and was replaced by another of its name.
                {"gid": "99", "name": "Score", "type": "number", "enabled": false, "number_value": 99, "display_value": "99"},
                {"gid": STATUS, "name": "Offer status", "type": "enum", "display_value": self.status,
                 "enum_value": self.status.map(option), "enum_options": OPTIONS.map(option)},
                {"gid": SCORE, "name": "Score", "type": "number", "precision": 2, "number_value": self.score,
                 "display_value": self.score.map(|score| format!("{score:.2}"))},
            ],
        })
    }
}

pub fn error(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"errors": [{"message": message}]}))
}

fn answer(tasks: &mut [Task], request: &Request) -> Response {
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return error(401, "Not Authorized");
    }
    let url = Url::parse(&format!("http://127.0.0.1{}", request.path)).unwrap();
    let query =
        |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    let fields = query("opt_fields").unwrap_or_default();
    let fields: Vec<_> = fields.split(',').collect();
    let one = |status, object: Value| {
        Response::json(status, &json!({"data": asked_for(object, &fields)}))
    };
    let page = |all: Vec<Value>| {
        let Some(limit @ 1..=100) = query("limit").and_then(|limit| limit.parse::<usize>().ok())
        else {
            return error(400, "The result is too large. You should use pagination");
        };
        let start = query("offset").map_or(0, |offset| offset["eyJ+/=".len()..].parse().unwrap());
        let next = (start + limit < all.len())
            .then(|| json!({"offset": format!("eyJ+/={}", start + limit)}));
        let data = asked_for(all.into_iter().skip(start).take(limit).collect(), &fields);
        Response::json(200, &json!({"data": data, "next_page": next}))
    };
    let path: Vec<_> = url.path().strip_prefix("/api/1.0/").unwrap().split('/').collect();
    if path == ["projects", PROJECT, "tasks"] {
        let only_open = query("completed_since").is_some_and(|since| since == "now");
        return page(
            tasks.iter().filter(|task| !(only_open && task.completed)).map(Task::json).collect(),
        );
    }
    let Some(task) = tasks.iter_mut().find(|task| path[0] == "tasks" && task.gid == path[1]) else {
        return error(404, &format!("Unknown object: {}", path[1]));
    };
    match (request.method.as_str(), &path[2..]) {
        ("GET", []) => one(200, task.json()),
        ("GET", ["stories"]) => page(task.stories.clone()),
        ("POST", ["stories"]) => {
            task.comment("svep", request.json()["data"]["text"].as_str().unwrap());
            one(201, task.stories.last().unwrap().clone())
        }
        ("PUT", []) => {
            let values = &request.json()["data"]["custom_fields"];
            task.score = values[SCORE].as_f64().or(task.score);
            task.set_status(
                "svep",
                OPTIONS[values[STATUS].as_str().unwrap().parse::<usize>().unwrap()],
            );
            one(200, task.json())
        }
        _ => error(404, "No matching route for request"),
    }
}

/// Only each object's `gid`, and the dotted paths in `opt_fields`.
fn asked_for(value: Value, fields: &[&str]) -> Value {
    match value {
        Value::Array(all) => all.into_iter().map(|one| asked_for(one, fields)).collect(),
        Value::Object(object) => {
            let kept = object.into_iter().filter_map(|(key, value)| {
                let prefix = format!("{key}.");
                let inner: Vec<_> =
                    fields.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
                let is_asked = key == "gid" || fields.contains(&&*key) || !inner.is_empty();
                is_asked.then(|| (key, asked_for(value, &inner)))
            });
            kept.collect()
        }
        plain => plain,
    }
}
