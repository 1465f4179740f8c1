//! A program as a model: a fresh process per call, with the prompt on its standard input.
//!
//! `transcript` puts a conversation, its tools and its schema into plain text, and `claude` knows
//! the flags and the output of Claude Code. Any other program's output is its answer.

mod claude;
pub(super) mod transcript;

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::config::{Config, Settings, Target};
use super::fault::{Class, Fault};
use super::secret::{Secrets, is_secret};
use super::{Model, Outcome, Reply, Request};
use crate::{Error, Hash, Result, bail};

const LARGEST_OUTPUT: u64 = 64 << 20;
/// The files among a command's words that are its code or its settings. Others may be what it writes.
const OWN_FILES: &[&str] = &[
    "sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua", "r", "jar", "toml",
    "yaml", "yml",
];

pub(super) struct Program {
    /// The program and its arguments.
    words: Vec<String>,
    /// The hash of its own files, if its words name any.
    pub files: Option<Hash>,
    withheld: Vec<OsString>,
    key_variable: Option<String>,
    pub secrets: Secrets,
}

/// What a process left behind.
struct Ended {
    status: std::process::ExitStatus,
    stdout: String,
    stderr: String,
}

impl Program {
    pub fn new(target: &Target, settings: &Settings, config: &Config) -> Result<Self> {
        let Some(words) = shlex::split(&target.name).filter(|words| !words.is_empty()) else {
            bail!("the command has an unclosed quote");
        };
        let words: Vec<_> = words.into_iter().map(|word| anchored(word, &target.folder)).collect();
        let files = own_files(&words)?;
        let key_variable = settings.api_key_env.clone();
        let mut program =
            Self { words, files, withheld: Vec::new(), key_variable, secrets: Secrets::default() };
        let of_apis = [
            ("extra_body", settings.extra_body.is_some()),
            ("logprobs", settings.logprobs == Some(true)),
            ("api", settings.api.is_some()),
            ("stream", settings.stream == Some(true)),
            ("headers", settings.headers.is_some()),
        ];
        if let Some((key, _)) = of_apis.into_iter().find(|(_, is_given)| *is_given) {
            bail!("a `command` takes no `{key}`");
        }
        if program.is_claude() {
            claude::check(&program.words, settings)?;
        }

        let named: Vec<&str> = config.key_variables().collect();
        let is_secret = |name: &str| named.contains(&name) || is_secret(name);
        let is_its_own = |name: &str| {
            program.key_variable.as_deref() == Some(name)
                || program.is_claude() && claude::needs(name)
        };
        let (given, withheld): (Vec<_>, Vec<_>) = std::env::vars_os()
            .filter(|(name, _)| is_secret(&name.to_string_lossy()))
            .partition(|(name, _)| is_its_own(&name.to_string_lossy()));
        program.secrets =
            given.iter().map(|(_, key)| key.to_string_lossy().trim().to_owned()).collect();
        program.withheld = withheld.into_iter().map(|(name, _)| name).collect();
        Ok(program)
    }

    /// The program, without its arguments.
    pub fn name(&self) -> &str {
        &self.words[0]
    }

    pub fn is_claude(&self) -> bool {
        Path::new(self.name()).file_stem().is_some_and(|stem| stem == "claude")
    }

    /// The model that its arguments ask for.
    pub fn model(&self) -> Option<&str> {
        claude::flag(&self.words, "--model")
    }

    /// Whether `reported` is the model that its arguments ask for, if they do.
    pub fn accepts(&self, reported: &str) -> bool {
        self.model().is_none_or(|asked| claude::is_asked(asked, reported))
    }

    pub fn check(&self) -> Result<()> {
        if let Some(name) =
            self.key_variable.as_ref().filter(|name| std::env::var_os(name).is_none())
        {
            bail!("{name} is not set, and `{}` needs it", self.name());
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&path).chain([PathBuf::from("/")]);
        if places.any(|folder| folder.join(self.name()).is_file()) {
            return Ok(());
        }
        Err(Error::new(format!("there is no program `{}`", self.name()))
            .hint("a command is run with no shell: give a program on the PATH, or its path"))
    }

    pub async fn run(&self, model: &Model, request: &Request<'_>) -> Result<Reply, Fault> {
        if request.has_files() {
            return Ok(Reply::failure(Outcome::Rejected, "a `command` takes no images or PDFs"));
        }
        let cannot_run = |error: std::io::Error| {
            Fault::new(Class::Endpoint, format!("it cannot be run: {error}"))
        };
        let scratch = tempfile::tempdir().map_err(cannot_run)?;
        let folder = scratch.path().join("empty");
        fs_err::create_dir(&folder).map_err(cannot_run)?;

        let mut command = Command::new(self.name());
        command.args(&self.words[1..]).current_dir(&folder).env("PWD", &folder);
        self.withheld.iter().for_each(|name| _ = command.env_remove(name));
        let prompt = match self.is_claude() {
            true => claude::prepare(&mut command, &self.words, model, request, scratch.path())
                .map_err(cannot_run)?,
            false => {
                command.env("SVEP_MAX_OUTPUT_TOKENS", model.output_limit.0.to_string());
                command.envs(model.effort().map(|effort| ("SVEP_EFFORT", effort)));
                command
                    .envs(model.settings.temperature.map(|t| ("SVEP_TEMPERATURE", t.to_string())));
                transcript::write(request.messages, request.tools, &schema_words(model, request))
            }
        };
        let ended = execute(command, &prompt, model.timeout()).await.map_err(cannot_run)??;

        let mut reply = match claude::read(&ended, self.model(), self.is_claude()) {
            Some(result) => result?,
            None if ended.status.success() => {
                Reply::saying(Outcome::Ok, ended.stdout.trim_end().to_owned().into())
            }
            None => return Err(ended.fault()),
        };
        if !request.tools.is_empty() {
            transcript::find_tool_calls(&mut reply.said, request.messages.len());
        }
        Ok(reply)
    }
}

fn schema_words(model: &Model, request: &Request) -> String {
    request.schema.map(|schema| model.learned.schemas.of(schema).words.clone()).unwrap_or_default()
}

/// The program starts in an empty folder, where a relative path would lead nowhere.
fn anchored(word: String, folder: &Path) -> String {
    let path = folder.join(&word);
    let is_path = word.contains(['/', '.']) && path.is_file();
    let absolute = std::path::absolute(path).ok().filter(|_| is_path);
    absolute.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or(word)
}

/// A program that is found on the `PATH` is installed, and not the user's own.
fn own_files(words: &[String]) -> Result<Option<Hash>> {
    let is_own = |path: &&Path| {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_runnable = |file: &Metadata| file.permissions().mode() & 0o111 != 0;
        let is_code = |file: Metadata| {
            file.is_file() && (is_runnable(&file) || OWN_FILES.contains(&&*extension))
        };
        path.is_absolute() && path.metadata().is_ok_and(is_code)
    };
    let files = words.iter().map(Path::new).filter(is_own);
    let hashes = files.map(|file| Ok(Hash::of(fs_err::read(file)?))).collect::<Result<Vec<_>>>()?;
    Ok((!hashes.is_empty()).then(|| Hash::of_json(&hashes)))
}

impl Ended {
    fn fault(&self) -> Fault {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        // The cause is at the end of a trace.
        let lines: Vec<&str> = said.trim_end().lines().collect();
        let last = lines[lines.len().saturating_sub(3)..].join(" ");
        Fault::unanswered(format!("the program gave no answer ({}): {last}", self.status))
    }
}

/// Ends a process and all that it started, when dropped.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.inspect(|leader| _ = kill_process_group(*leader, Signal::KILL));
    }
}

/// The outer error is a failure to start the program at all.
async fn execute(
    mut command: Command,
    prompt: &str,
    timeout: Duration,
) -> std::io::Result<Result<Ended, Fault>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.process_group(0).spawn()?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        // A program may answer without reading all of its input.
        _ = stdin.expect("it is piped").write_all(prompt.as_bytes()).await;
        Ok(())
    };
    let wait = async {
        let status = child.wait().await;
        // What it left running would keep the pipes open.
        drop(group);
        status
    };
    let all = async { tokio::try_join!(feed, drain(stdout), drain(stderr), wait) };
    Ok(match tokio::time::timeout(timeout, all).await {
        Ok(Ok(((), stdout, stderr, status))) => Ok(Ended { status, stdout, stderr }),
        Ok(Err(error)) => Err(Fault::unanswered(error.to_string())),
        Err(_) => Err(Fault::timeout(timeout)),
    })
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    let size = pipe.expect("it is piped").take(LARGEST_OUTPUT).read_to_end(&mut bytes).await?;
    if size as u64 == LARGEST_OUTPUT {
        return Err(std::io::Error::other("the program wrote more than 64 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
