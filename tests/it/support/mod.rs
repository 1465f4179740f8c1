//! Running the real binary in a scratch folder, against servers on loopback.

pub mod server;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use svep::table::{Table, json_rows};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
/// How the names of the fixtures start that only [`Sandbox::of_format`] copies.
const STORED_RUNS: &str = "format-";

/// A scratch folder with a copy of `fixtures/`, in which `svep` runs with an empty environment.
pub struct Sandbox(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Answers the form in `inbox` whose name starts so, as `expert`, and gives its path.
    pub fn fill_form(&self, start: &str, answer: &str) -> String {
        let names = self.path("inbox").read_dir().unwrap().map(|it| it.unwrap().file_name());
        let name = names.filter_map(|it| it.into_string().ok()).find(|it| it.starts_with(start));
        let path = format!("inbox/{}", name.expect(start));
        let filled = format!("answer: {answer}\nby: expert");
        self.write(&path, self.read(&path).replace("answer: \nby: ", &filled));
        path
    }

    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        copy_folder(Path::new(FIXTURES), &sandbox.path("fixtures"));
        sandbox
    }

    /// A scratch folder that holds the stored runs of one format, and their inputs.
    pub fn of_format(format: u32) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        copy_folder(&Path::new(FIXTURES).join(format!("{STORED_RUNS}{format}")), sandbox.0.path());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn copy(&self, from: &str, to: &str) {
        copy_folder(&self.path(from), &self.path(to));
    }

    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    /// `svep` with these arguments, split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_svep"));
        command.args(shlex::split(arguments).expect("balanced quotes")).current_dir(self.0.path());
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("USER", "tester");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn svep(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap().into()
    }

    /// The rows of a table of the run in `dir`, as JSON objects.
    pub fn rows(&self, dir: &str, table: &str) -> Vec<Value> {
        let table = Table::open(&self.path(dir).join(format!("{table}.parquet"))).unwrap();
        json_rows(&table.load().unwrap()).into_iter().map(Value::Object).collect()
    }

    /// One column of such a table.
    pub fn column(&self, dir: &str, table: &str, column: &str) -> Vec<Value> {
        let value = |row: &Value| {
            row.get(column).unwrap_or_else(|| panic!("no `{column}` in {row}")).clone()
        };
        self.rows(dir, table).iter().map(value).collect()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}\n{}", self.stdout, self.stderr))
    }
}

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().starts_with(STORED_RUNS) {
            continue;
        }
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
