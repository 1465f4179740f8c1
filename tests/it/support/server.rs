//! An HTTP server on loopback that a closure answers for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Request {
    /// How many requests came before it.
    pub number: usize,
    pub method: String,
    /// With the query string.
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(header, _)| header.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The text of the last message of an OpenAI request.
    pub fn prompt(&self) -> String {
        self.json()["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// An OpenAI reply from the model that was asked for. It bills a token per four bytes, and 7 for the output.
    pub fn completion(&self, text: &str) -> Response {
        let prompt_tokens = self.body.len() / 4;
        let choice = json!({"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}});
        let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 7, "total_tokens": prompt_tokens + 7});
        Response::json(
            200,
            &json!({"model": self.json()["model"], "choices": [choice], "usage": usage}),
        )
    }
}

/// What is written to the connection.
#[derive(Debug, Clone)]
pub enum Response {
    Http {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// These bytes, after which the connection is closed.
    Broken(Vec<u8>),
}

impl Response {
    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self::Http { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::text(status, body.to_string()).with_header("content-type", "application/json")
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.push((name.to_owned(), value.to_owned()));
        }
        self
    }
}

/// Each connection has a thread, so the closure can sleep or block. The threads end with the tests.
pub struct Server {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let (seen, respond) = (server.seen.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, respond) = (seen.clone(), respond.clone());
                std::thread::spawn(move || serve(&stream, &seen, &*respond));
            }
        });
        server
    }

    /// `--variant NAME=openai:NAME@URL`
    pub fn variant(&self, name: &str) -> String {
        format!("--variant {name}=openai:{name}@{}/v1", self.url)
    }

    /// Every request that has arrived, answered or not.
    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }

    /// Waits until this many requests have arrived.
    pub fn wait_for(&self, requests: usize) {
        let arrived = (0..12_000).any(|_| {
            std::thread::sleep(Duration::from_millis(5));
            self.seen.lock().unwrap().len() >= requests
        });
        assert!(arrived, "only {} of {requests} requests arrived", self.requests().len());
    }
}

fn serve(
    mut stream: &TcpStream,
    seen: &Mutex<Vec<Request>>,
    respond: &dyn Fn(&Request) -> Response,
) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut request = read_request(&mut reader)?;
        {
            let mut seen = seen.lock().unwrap();
            request.number = seen.len();
            seen.push(request.clone());
        }
        match respond(&request) {
            Response::Broken(bytes) => return stream.write_all(&bytes).ok(),
            Response::Http { status, headers, body } => {
                let headers: String =
                    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                let message = format!(
                    "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}",
                    body.len()
                );
                stream.write_all(message.as_bytes()).ok()?;
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> Option<Request> {
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let headers = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())))
        .collect();
    let mut request = Request {
        number: 0,
        method: words.next()?,
        path: words.next()?,
        headers,
        body: String::new(),
    };
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    let read = reader.take(length).read_to_string(&mut request.body).ok()?;
    (read as u64 == length).then_some(request)
}
