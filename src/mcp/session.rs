//! One connection to a server, from its start to its end.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};

use super::config::{Program, Reach, expand};
use crate::model::{Secrets, Tool, is_secret};
use crate::{Error, Result, bail};

/// All that a server gets of svep's own environment, which holds the providers' keys.
const INHERITED: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
const KEPT_OF_STDERR: usize = 400;
const LONGEST_RESULT: usize = 200_000;

pub(super) struct Session {
    service: RunningService<RoleClient, ()>,
    last_words: LastWords,
}

/// Why there is no session.
pub(super) enum Failure {
    /// The file's entry cannot work.
    Entry(Error),
    /// The server died, or does not speak MCP.
    Server(String),
}

/// The end of what a program wrote to its standard error.
#[derive(Clone, Default)]
struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    async fn listen(self, mut stderr: ChildStderr) {
        let mut buffer = [0; 4096];
        while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
            let mut kept = self.0.lock();
            kept.extend(&buffer[..read]);
            let excess = kept.len().saturating_sub(KEPT_OF_STDERR);
            kept.drain(..excess);
        }
    }

    fn after(&self, what: impl std::fmt::Display) -> String {
        match String::from_utf8_lossy(&self.0.lock()).trim() {
            "" => what.to_string(),
            words => format!("{what}; it last wrote: {words}"),
        }
    }
}

impl Session {
    /// Starts or calls the server. The keys that it is given join `secrets`.
    pub async fn open(reach: &Reach, secrets: &Secrets) -> Result<Self, Failure> {
        let last_words = LastWords::default();
        let service = match reach {
            Reach::Program(program) => {
                let (process, stderr) = spawn(program, secrets).map_err(Failure::Entry)?;
                if let Some(stderr) = stderr {
                    tokio::spawn(last_words.clone().listen(stderr));
                }
                ().serve(process).await
            }
            Reach::Http { url, headers } => {
                // The client takes the process's cryptography, of which a program may have chosen its own.
                #[expect(deprecated, reason = "it is the one that the other clients bring")]
                let cryptography = rustls::crypto::ring::default_provider();
                _ = cryptography.install_default();
                let config = http(url, headers, secrets).map_err(Failure::Entry)?;
                ().serve(StreamableHttpClientTransport::from_config(config)).await
            }
        };
        let service = service.map_err(|why| Failure::Server(last_words.after(why)))?;
        Ok(Self { service, last_words })
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let listed =
            self.service.list_all_tools().await.map_err(|why| self.last_words.after(why))?;
        let tool = |tool: rmcp::model::Tool| Tool {
            name: tool.name.into_owned(),
            description: tool.description.unwrap_or_default().into_owned(),
            parameters: Value::Object((*tool.input_schema).clone()),
        };
        Ok(listed.into_iter().map(tool).collect())
    }

    /// What the model is told, which may be the tool's own error. `Err` is a fault of the server.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, String> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match self.service.call_tool(request).await {
            Ok(result) => Ok(text_of(&result)),
            Err(ServiceError::McpError(error)) => Ok(format!("Error: {}", error.message)),
            Err(why) => Err(self.last_words.after(why)),
        }
    }

    /// Asks a program to end, and then makes it.
    pub async fn close(mut self) {
        _ = self.service.close_with_timeout(Duration::from_secs(10)).await;
    }
}

fn fill(text: &str, secrets: &Secrets) -> Result<String> {
    expand(text, |variable, value| {
        if is_secret(variable) {
            secrets.add(value);
        }
    })
}

fn spawn(written: &Program, secrets: &Secrets) -> Result<(TokioChildProcess, Option<ChildStderr>)> {
    let Program { command: program, args, env, folder } = written;
    let program = fill(program, secrets)?;
    let mut command = Command::new(if program.contains('/') {
        folder.join(&program)
    } else {
        program.clone().into()
    });
    command.current_dir(folder).env_clear();
    command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    for argument in args {
        command.arg(fill(argument, secrets)?);
    }
    for (name, value) in env {
        let value = fill(value, secrets)?;
        if is_secret(name) {
            secrets.add(&value);
        }
        command.env(name, value);
    }
    let spawned = TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn();
    spawned.map_err(|why| Error::new(format!("`{program}` cannot be run: {why}")))
}

fn http(
    url: &str,
    headers: &indexmap::IndexMap<String, String>,
    secrets: &Secrets,
) -> Result<StreamableHttpClientTransportConfig> {
    let url = fill(url, secrets)?;
    let parsed = reqwest::Url::parse(&url)
        .map_err(|why| Error::new(format!("its URL is invalid: {why}")))?;
    parsed.query().into_iter().chain(parsed.password()).for_each(|secret| secrets.add(secret));
    let header = |(name, value): (&String, &String)| {
        let value = fill(value, secrets)?;
        secrets.add(value.rsplit(' ').next().unwrap_or_default());
        match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            _ => bail!("the header `{name}` holds a character that no header has"),
        }
    };
    let headers: HashMap<_, _> = headers.iter().map(header).collect::<Result<_>>()?;
    Ok(StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers))
}

fn text_of(result: &CallToolResult) -> String {
    let part = |part| {
        let part = json!(part);
        let text =
            part["text"].as_str().or(part["resource"]["text"].as_str()).or(part["uri"].as_str());
        text.map_or_else(
            || format!("[{} left out]", part["type"].as_str().unwrap_or_default()),
            String::from,
        )
    };
    let mut text = match (&result.content[..], &result.structured_content) {
        ([], Some(structured)) => structured.to_string(),
        (parts, _) => itertools::join(parts.iter().map(part), "\n"),
    };
    if text.len() > LONGEST_RESULT {
        let rest = format!("\n[cut here: the result has {} bytes]", text.len());
        text.replace_range(text.floor_char_boundary(LONGEST_RESULT).., &rest);
    }
    if result.is_error == Some(true) && !text.starts_with("Error") {
        text.insert_str(0, "Error: ");
    }
    text
}
