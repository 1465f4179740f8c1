//! One Python process that has loaded a function, and answers calls to it one at a time.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Result};

/// Python would look for the script's own imports among the user's files first.
const SCRIPT: &str =
    concat!("import sys; sys.path[:] = filter(None, sys.path)\n", include_str!("worker.py"));
const INTERPRETER: &str = "SVEP_PYTHON";
const LARGEST_OUTCOME: u64 = 64 << 20;
/// How long a worker may take to end by itself, as it flushes its logs.
const GRACE: Duration = Duration::from_secs(2);

/// What the script sends back.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sent {
    Value(Value),
    /// An exception, with its traceback.
    Error(String),
}

pub(super) struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    /// Set once it has been waited for, after which its id may be another's.
    ended: Option<ExitStatus>,
}

impl Worker {
    /// The first thing that it sends is the function's description.
    pub fn start(file: &Path, function: &str) -> Result<Self> {
        let python = std::env::var_os(INTERPRETER).unwrap_or_else(|| "python3".into());
        let (ours, theirs) = UnixStream::pair()?;
        // With no bytecode, an edit within a second of the last run is not missed.
        let process = Command::new(&python)
            .args(["-B", "-u", "-c", SCRIPT])
            .arg(file)
            .arg(function)
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr())
            .process_group(0)
            .spawn()
            .map_err(|error| {
                Error::new(format!("`{}` cannot be started: {error}", python.display()))
                    .hint(format!("put python3 on the PATH, or name another with {INTERPRETER}"))
            })?;
        Ok(Self { process, socket: BufReader::new(ours), ended: None })
    }

    /// Sends a line, if there is one, and reads the next. After an error, which says what became of the
    /// process, it is gone.
    pub fn exchange(&mut self, line: &[u8], timeout: Duration) -> Result<Sent, String> {
        let mut outcome = Vec::new();
        let mut talk = || {
            self.socket.get_ref().set_read_timeout(Some(timeout))?;
            self.socket.get_mut().write_all(line)?;
            (&mut self.socket).take(LARGEST_OUTCOME).read_until(b'\n', &mut outcome)
        };
        let cause = match talk() {
            Ok(_) if outcome.ends_with(b"\n") => {
                let unreadable = |error| Sent::Error(format!("its value cannot be read: {error}"));
                return Ok(serde_json::from_slice(&outcome).unwrap_or_else(unreadable));
            }
            Ok(size) if size as u64 == LARGEST_OUTCOME => "it gave more than 64 MiB".to_owned(),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                format!("it did not return within the `timeout` of {} s", timeout.as_secs_f64())
            }
            _ => {
                let status = self.kill().map(|status| format!(" ({status})")).unwrap_or_default();
                format!("its Python process ended{status}")
            }
        };
        self.kill();
        Err(cause)
    }

    /// Ends it and all that it started.
    fn kill(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none() {
            _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
            self.ended = self.process.wait().ok();
        }
        self.ended
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let socket = self.socket.get_mut();
        _ = socket.shutdown(Shutdown::Write);
        _ = socket.set_read_timeout(Some(GRACE)).and_then(|()| socket.read(&mut [0]));
        self.kill();
    }
}
