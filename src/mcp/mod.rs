//! Tools from servers that speak the Model Context Protocol.
//!
//! The `config` names the servers. Each `server` is started only when something is asked of it that
//! the caller has not stored, and its `session` runs on a thread of this module's own, so that one
//! process serves a run from before its first pass to its end.

mod config;
mod server;
mod session;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use serde_json::Map;
use tokio::runtime::Runtime;

use crate::model::{Tool, ToolCall};
use crate::{Error, Halt, Hash, Result};
use server::Server;
use session::Failure;

/// The longest name of a tool that the APIs take.
const LONGEST_NAME: usize = 64;

/// The servers of one `--mcp-config`, with their tools.
pub struct Servers {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    servers: Vec<Arc<Server>>,
    /// Each tool as its server lists it, with that server's position.
    listed: Vec<(usize, Tool)>,
    /// Why a server's tools are not known.
    outage: Option<Halt>,
}

/// Gives what is stored under a name, or else what the function finds, which it then stores.
pub type Remember<'a> =
    &'a dyn Fn(&str, &mut dyn FnMut() -> Result<Vec<Tool>>) -> Result<Vec<Tool>>;

impl Servers {
    /// Reads the file, and asks each server for its tools unless they are remembered.
    pub fn open(path: &Path, remember: Remember<'_>) -> Result<Self> {
        let servers: Vec<_> =
            config::read(path)?.into_iter().map(Server::new).map(Arc::new).collect();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut all = Self { runtime: Some(runtime), servers, listed: Vec::new(), outage: None };
        for (position, server) in all.servers.iter().enumerate() {
            let (entry, mut outage) = (&server.entry, None);
            let name = format!("mcp {} {}", entry.name, Hash::of_json(&entry.reach));
            let tools = remember(&name, &mut || {
                all.runtime().block_on(server.tools()).map_err(|failure| {
                    outage = matches!(failure, Failure::Server(_)).then(|| halt(server, &failure));
                    Error::new(server.explain(&failure))
                })
            });
            if outage.is_some() {
                all.outage = outage;
                continue;
            }
            let place = format!("{}, server `{}`", path.display(), entry.name);
            let tools = tools.and_then(|tools| chosen(tools, entry.tools.as_deref()));
            let tools = tools.map_err(|error| error.at(place))?;
            all.listed.extend(tools.into_iter().map(|tool| (position, tool)));
        }
        Ok(all)
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is there until the end")
    }

    /// A line for each server: what is run or called, and the tools that models get from it.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        self.servers.iter().enumerate().map(|(position, server)| {
            let own = self.listed.iter().filter(|(server, _)| *server == position);
            let tools = own.map(|(_, tool)| &tool.name).join(", ");
            let tools = if tools.is_empty() { "no tools" } else { &tools };
            format!("MCP server `{}` ({}) gives {tools}", server.entry.name, server.entry.reach)
        })
    }

    /// The tools as a model is offered them. One whose name is in `taken`, or is another server's
    /// too, is called `SERVER__TOOL`. While a server has not listed its own, there is no offer.
    pub fn tools(&self, taken: &[Tool]) -> Result<Vec<Tool>, Halt> {
        let offer = |listed: &(usize, Tool)| {
            let name = allowed(&listed.1.name);
            let others = self.listed.iter().map(|(_, tool)| tool).chain(taken);
            let is_unique = others.filter(|tool| allowed(&tool.name) == name).count() == 1;
            Tool { name: if is_unique { name } else { self.full_name(listed) }, ..listed.1.clone() }
        };
        self.outage.clone().map_or_else(|| Ok(self.listed.iter().map(offer).collect()), Err)
    }

    fn full_name(&self, (server, tool): &(usize, Tool)) -> String {
        allowed(&format!("{}__{}", self.servers[*server].entry.name, tool.name))
    }

    /// Makes the call, and gives what the model is to be told. `timeout` holds for a server that has none.
    pub async fn call(&self, call: &ToolCall, timeout: Option<Duration>) -> Result<String, Halt> {
        let mut listed = self.listed.iter();
        let by_full_name = listed.clone().find(|listed| self.full_name(listed) == call.name);
        let Some((server, tool)) =
            by_full_name.or_else(|| listed.find(|(_, tool)| allowed(&tool.name) == call.name))
        else {
            return Ok(format!("Error: there is no tool `{}`", call.name));
        };
        let arguments = match serde_json::from_str::<Map<_, _>>(&call.arguments) {
            Ok(arguments) => arguments,
            Err(why) => return Ok(format!("Error: the arguments are no JSON object: {why}")),
        };
        let (server, name) = (self.servers[*server].clone(), tool.name.clone());
        let task = self.runtime().spawn(async move {
            server.call(&name, arguments, timeout).await.map_err(|failure| halt(&server, &failure))
        });
        task.await.map_err(|why| Halt::pending(why.to_string()))?
    }
}

fn halt(server: &Server, failure: &Failure) -> Halt {
    Halt::pending(format!("MCP server `{}`: {}", server.entry.name, server.explain(failure)))
}

fn chosen(mut tools: Vec<Tool>, names: Option<&[String]>) -> Result<Vec<Tool>> {
    let Some(names) = names.filter(|names| *names != ["*"]) else { return Ok(tools) };
    let known = || tools.iter().map(|tool| &tool.name);
    let unknown = names.iter().filter(|name| !known().contains(name));
    Error::all(unknown.map(|name| Error::unknown("tool", name, known())))?;
    tools.retain(|tool| names.contains(&tool.name));
    Ok(tools)
}

/// `name` in the characters that the APIs take. What is too long loses its start, which many share.
fn allowed(name: &str) -> String {
    let fit = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().skip(name.chars().count().saturating_sub(LONGEST_NAME)).map(fit).collect()
}

impl Drop for Servers {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let servers = &self.servers;
        // Waiting is not allowed on a thread that drives a runtime, as the caller's may.
        std::thread::scope(|scope| {
            scope.spawn(move || {
                drop(runtime.block_on(join_all(servers.iter().map(|it| it.close()))))
            });
        });
    }
}

impl std::fmt::Debug for Servers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.describe()).finish()
    }
}
