//! An OpenAI server, live and in batches, that keeps its own bill. It bills every request that it has
//! worked on, whether or not the client gets the reply.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::support::server::{Request, Response, Server};

pub const DOLLARS_PER_MILLION: f64 = 10.0;

/// One request for a completion.
#[derive(Debug, Clone)]
pub struct Order {
    /// How many came before it.
    pub number: usize,
    pub item: usize,
    pub body: Value,
    pub is_billed: bool,
}

impl Order {
    pub fn limit(&self) -> u64 {
        self.body["max_tokens"].as_u64().unwrap()
    }

    pub fn prompt(&self) -> &str {
        self.body["messages"][0]["content"].as_str().unwrap()
    }

    /// The text of its answer, which no other has.
    pub fn answer(&self) -> String {
        format!("answer {};", self.number)
    }
}

/// What becomes of an order.
pub enum Fate {
    /// It is billed for so many tokens of output, and its reply is delivered in this way.
    Billed(u64, Delivery),
    /// It is turned away with this status and body.
    Refused(u16, Value),
}

#[derive(Clone, Copy)]
pub enum Delivery {
    Whole,
    After(Duration),
    Dropped,
    GatewayTimeout,
    /// With no `usage`, and all its output as `reasoning_content`.
    Unmetered,
    /// With the first text in its JSON replaced by the second.
    Spoiled(&'static str, &'static str),
}

pub fn answer(output: u64) -> Fate {
    Fate::Billed(output, Delivery::Whole)
}

pub fn refusal(status: u16, code: &str, message: &str) -> Fate {
    Fate::Refused(status, json!({"error": {"code": code, "message": message}}))
}

/// What goes wrong with a request to the batch API.
#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    Refused(u16),
    /// It is carried out, and half of the response arrives.
    CutShort,
}

pub struct Batch {
    pub size: usize,
    results: String,
    /// All that the API says of it once it has ended.
    description: Value,
    pub has_ended: bool,
}

#[derive(Default)]
pub struct Books {
    bill: f64,
    pub orders: Vec<Order>,
    files: Vec<Vec<Value>>,
    pub batches: Vec<Batch>,
    /// The most prompt tokens that a batch may hold, and what is said of one with more.
    pub batch_limit: Option<(u64, &'static str)>,
    #[expect(clippy::type_complexity, reason = "it is one closure")]
    pub mishap: Option<Box<dyn FnMut(&Request) -> Option<Mishap> + Send>>,
}

type Fates = dyn Fn(&Order) -> Fate + Send + Sync;

pub struct Till {
    pub server: Server,
    books: Arc<Mutex<Books>>,
}

impl Till {
    pub fn start(fates: impl Fn(&Order) -> Fate + Send + Sync + 'static) -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let shared = books.clone();
        let server = Server::start(move |request| match request.path.ends_with("/completions") {
            true => live(&shared, request, &fates),
            false => shared.lock().batch_api(request, &fates),
        });
        Self { server, books }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    pub fn bill(&self) -> f64 {
        self.books().bill
    }

    pub fn orders(&self) -> usize {
        self.books().orders.len()
    }

    pub fn end_batches(&self) {
        self.books().batches.iter_mut().for_each(|batch| batch.has_ended = true);
    }

    pub fn batch_sizes(&self) -> Vec<usize> {
        self.books().batches.iter().map(|batch| batch.size).collect()
    }
}

fn live(books: &Mutex<Books>, request: &Request, fates: &Fates) -> Response {
    let (status, body, delivery) = books.lock().serve(request.json(), 1.0, fates);
    match delivery {
        Delivery::After(time) => std::thread::sleep(time),
        Delivery::Dropped => return Response::Broken(Vec::new()),
        _ => {}
    }
    Response::text(status, body)
}

fn prompt_tokens(body: &Value) -> u64 {
    body["messages"][0]["content"].as_str().unwrap().len() as u64 / 4 + 7
}

impl Books {
    fn serve(&mut self, body: Value, discount: f64, fates: &Fates) -> (u16, String, Delivery) {
        let mut order = Order { number: self.orders.len(), item: 0, body, is_billed: false };
        order.item = order.prompt().split(' ').find_map(|word| word.parse().ok()).unwrap_or(0);
        let fate = fates(&order);
        order.is_billed = matches!(fate, Fate::Billed(..));
        self.orders.push(order.clone());
        let (output, delivery) = match fate {
            Fate::Refused(status, body) => return (status, body.to_string(), Delivery::Whole),
            Fate::Billed(output, delivery) => (output, delivery),
        };
        let prompt = prompt_tokens(&order.body);
        self.bill += (prompt + output) as f64 * DOLLARS_PER_MILLION / 1e6 * discount;
        let mut reply = json!({
            "model": order.body["model"],
            "choices": [{"finish_reason": "stop", "message": {"content": order.answer()}}],
            "usage": {"prompt_tokens": prompt, "completion_tokens": output},
        });
        if let Delivery::Unmetered = delivery {
            reply["usage"].take();
            reply["choices"][0]["message"]["reasoning_content"] =
                " so".repeat(output as usize).into();
        }
        match delivery {
            Delivery::GatewayTimeout => (504, json!("upstream timed out").to_string(), delivery),
            Delivery::Spoiled(from, to) => (200, reply.to_string().replacen(from, to, 1), delivery),
            _ => (200, reply.to_string(), delivery),
        }
    }

    fn batch_api(&mut self, request: &Request, fates: &Fates) -> Response {
        let mishap = self.mishap.as_mut().and_then(|mishap| mishap(request));
        if let Some(Mishap::Refused(status)) = mishap {
            return Response::text(status, "no").with_header("retry-after-ms", "1");
        }
        let path: Vec<&str> = request.path.split(['/', '?']).skip(2).collect();
        let body = match (&*request.method, &path[..]) {
            ("POST", ["files"]) => {
                let lines = request.body.lines().filter(|line| line.starts_with('{'));
                self.files.push(lines.map(|line| serde_json::from_str(line).unwrap()).collect());
                json!({"id": (self.files.len() - 1).to_string()}).to_string()
            }
            ("POST", ["batches"]) => self.create(&request.json(), fates).describe().to_string(),
            ("GET", ["files", id, "content"]) => {
                self.batches[id.parse::<usize>().unwrap()].results.clone()
            }
            ("GET", ["batches", id]) if !id.contains('=') => {
                self.batches[id.parse::<usize>().unwrap()].describe().to_string()
            }
            _ => json!({"data": Vec::from_iter(self.batches.iter().rev().map(Batch::describe))})
                .to_string(),
        };
        match mishap {
            None => Response::text(200, body),
            Some(_) => {
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
                Response::Broken([head.as_bytes(), &body.as_bytes()[..body.len() / 2]].concat())
            }
        }
    }

    fn create(&mut self, creation: &Value, fates: &Fates) -> &Batch {
        let file: usize = creation["input_file_id"].as_str().unwrap().parse().unwrap();
        let (requests, id) = (self.files[file].clone(), self.batches.len().to_string());
        let tokens: u64 = requests.iter().map(|request| prompt_tokens(&request["body"])).sum();
        let mut description =
            json!({"id": id, "status": "completed", "metadata": creation["metadata"]});
        let mut results = String::new();
        if let Some((_, message)) = self.batch_limit.filter(|(limit, _)| tokens > *limit) {
            let error = json!({"code": "token_limit_exceeded", "message": message});
            (description["status"], description["errors"]) =
                (json!("failed"), json!({"data": [error]}));
        } else {
            description["output_file_id"] = id.into();
            for request in &requests {
                let (status, body, _) = self.serve(request["body"].clone(), 0.5, fates);
                let (id, body) = (&request["custom_id"], body.trim_start_matches('\u{feff}'));
                results += &format!(
                    r#"{{"custom_id":{id},"response":{{"status_code":{status},"body":{body}}}}}"#
                );
                results += "\n";
            }
        }
        self.batches.push_mut(Batch {
            size: requests.len(),
            results,
            description,
            has_ended: false,
        })
    }
}

impl Batch {
    fn describe(&self) -> Value {
        let Self { description, has_ended, .. } = self;
        let open = json!({"id": description["id"], "status": "in_progress", "metadata": description["metadata"]});
        if *has_ended { description.clone() } else { open }
    }
}
