//! The file of `--mcp-config`, in the `mcpServers` form that MCP's other clients read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use regex::Captures;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::table::read;
use crate::{Error, Result, bail};

/// Other keys are other programs' settings, which such a file often holds too.
#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: IndexMap<String, ServerConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServerConfig {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: IndexMap<String, String>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    tools: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(default)]
    disabled: bool,
    #[serde(rename = "description")]
    _description: Option<IgnoredAny>,
    /// No call waits for approval here.
    #[serde(rename = "autoApprove", alias = "alwaysAllow")]
    _approved: Option<IgnoredAny>,
}

/// How a server is reached. Its texts may hold `${VARIABLE}`.
#[derive(Clone, Serialize)]
pub(super) enum Reach {
    Program(Program),
    Http {
        url: String,
        #[serde(skip)]
        headers: IndexMap<String, String>,
    },
}

#[derive(Clone, Serialize)]
pub(super) struct Program {
    pub command: String,
    pub args: Vec<String>,
    #[serde(skip)]
    pub env: IndexMap<String, String>,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// One server of the file.
pub(super) struct Entry {
    pub name: String,
    pub reach: Reach,
    /// The only tools that models are offered, if not all.
    pub tools: Option<Vec<String>>,
    pub timeout: Option<Duration>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Entry>> {
    let file: File = serde_json::from_str(&read::text(path)?)
        .map_err(|why| Error::new(why).at(path.display()))?;
    let folder = std::path::absolute(path)?.with_file_name("");
    let servers = file.servers.into_iter().filter(|(_, written)| !written.disabled);
    servers
        .map(|(name, written)| {
            let place = format!("{}, server `{name}`", path.display());
            entry(name, written, &folder).map_err(|error| error.at(place))
        })
        .collect()
}

fn entry(name: String, written: ServerConfig, folder: &Path) -> Result<Entry> {
    let ServerConfig { command, args, env, cwd, url, headers, kind, tools, timeout, .. } = written;
    let reach = match (command, url) {
        _ if kind.as_deref() == Some("sse") => {
            bail!(
                "the type `sse` is retired; give the URL of its streamable HTTP, which often ends in /mcp"
            )
        }
        (Some(command), None) => Reach::Program(Program {
            command,
            args,
            env,
            folder: folder.join(cwd.unwrap_or_default()),
        }),
        (None, Some(url)) => Reach::Http { url, headers },
        _ => bail!("it needs either a `command` or a `url`"),
    };
    // Some clients count in seconds and others in milliseconds.
    let seconds = timeout.map(|number| if number < 1000.0 { number } else { number / 1000.0 });
    if seconds.is_some_and(|seconds| seconds <= 0.0 || seconds > 86_400.0) {
        bail!("`timeout` must be above 0, and at most a day");
    }
    Ok(Entry { name, reach, tools, timeout: seconds.map(Duration::from_secs_f64) })
}

impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Program(Program { command, args, .. }) => {
                f.write_str(&itertools::join([command].into_iter().chain(args), " "))
            }
            // The rest of a URL may be its key.
            Self::Http { url, .. } => match reqwest::Url::parse(url) {
                Ok(url) => f.write_str(&url.origin().ascii_serialization()),
                Err(_) => f.write_str(url.split('?').next().unwrap_or_default()),
            },
        }
    }
}

/// `text` with each `${VARIABLE}` or `${VARIABLE:-DEFAULT}` filled in. `found` sees each value.
pub(super) fn expand(text: &str, mut found: impl FnMut(&str, &str)) -> Result<String> {
    let variable = regex::regex!(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}");
    let mut missing = None;
    let filled = variable.replace_all(text, |parts: &Captures| {
        let value = std::env::var(&parts[1]).ok().inspect(|value| found(&parts[1], value));
        value.or_else(|| Some(parts.get(2)?.as_str().to_owned())).unwrap_or_else(|| {
            missing = Some(parts[1].to_owned());
            String::new()
        })
    });
    match missing {
        Some(variable) => bail!("{variable} is not set"),
        None => Ok(filled.into_owned()),
    }
}
