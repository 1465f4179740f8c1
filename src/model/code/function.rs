//! A user's Python function, and the workers that run it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::worker::{Sent, Worker};
use crate::model::Secrets;
use crate::{Error, Hash, Result};

/// Some libraries take minutes to import for the first time.
const LONGEST_IMPORT: Duration = Duration::from_secs(600);

/// A value that a user's code asks for by name.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// False if it has a default.
    pub is_required: bool,
}

#[derive(PartialEq, Deserialize)]
struct Description {
    parameters: Vec<Parameter>,
    digest: String,
}

/// A Python function. Each call in flight has a process to itself, which then waits for the next.
pub struct Function {
    file: PathBuf,
    name: String,
    description: Description,
    idle: Mutex<Vec<Worker>>,
    pub(super) secrets: Secrets,
}

impl Function {
    /// Imports `FILE:FUNCTION`, where the file is relative to `folder`.
    pub fn load(text: &str, folder: &Path) -> Result<Self> {
        let Some((file, name)) = text.rsplit_once(':') else {
            return Err(Error::new(format!("`python:{text}` names no function"))
                .hint("write python:FILE:FUNCTION, as in python:app.py:answer"));
        };
        let (file, secrets) = (fs_err::canonicalize(folder.join(file))?, Secrets::of_environment());
        let (worker, description) = start(&file, name, &secrets)?;
        Ok(Self { file, name: name.to_owned(), description, idle: vec![worker].into(), secrets })
    }

    /// What it asks for.
    pub fn parameters(&self) -> &[Parameter] {
        &self.description.parameters
    }

    /// The hash of its file, and of all the user's own files that this imports.
    pub fn hash(&self) -> Hash {
        Hash::of(&self.description.digest)
    }

    /// Blocks until it gives a value, or the reason why this call has none. The outer error is one that
    /// no further call would be spared.
    pub fn call(
        &self,
        arguments: &Map<String, Value>,
        timeout: Duration,
    ) -> Result<Result<Value, String>> {
        let idle = self.idle.lock().pop();
        let mut worker = idle.map_or_else(|| self.another_worker(), Ok)?;
        let mut line = serde_json::to_vec(arguments)?;
        line.push(b'\n');
        let sent = worker.exchange(&line, timeout).inspect(|_| self.idle.lock().push(worker));
        Ok(match sent {
            Ok(Sent::Value(value)) => Ok(value),
            Ok(Sent::Error(cause)) | Err(cause) => {
                Err(format!("{}() failed: {}", self.name, self.secrets.without_keys(&cause)))
            }
        })
    }

    /// Ends the workers that are waiting.
    pub fn rest(&self) {
        self.idle.lock().clear();
    }

    fn another_worker(&self) -> Result<Worker> {
        let (worker, description) = start(&self.file, &self.name, &self.secrets)?;
        if description != self.description {
            return Err(Error::new(format!("the code of {}() changed during the run", self.name)));
        }
        Ok(worker)
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "python:{}:{}", self.file.display(), self.name)
    }
}

fn start(file: &Path, name: &str, secrets: &Secrets) -> Result<(Worker, Description)> {
    let mut worker = Worker::start(file, name)?;
    match worker.exchange(&[], LONGEST_IMPORT) {
        Ok(Sent::Value(description)) => Ok((worker, serde_json::from_value(description)?)),
        Ok(Sent::Error(cause)) | Err(cause) => {
            Err(Error::new(format!("{name}() cannot be loaded: {}", secrets.without_keys(&cause))))
        }
    }
}
