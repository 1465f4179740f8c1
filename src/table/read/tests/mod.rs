mod damaged;
mod exports;
mod faults;
mod numbers;
mod saved;
mod shapes;
mod trackers;

use serde_json::{Value, json};

use super::*;
use crate::table::json_rows;

fn columns(choices: &[&str]) -> Columns {
    Columns::parse(&choices.iter().map(|&choice| choice.to_owned()).collect::<Vec<_>>()).unwrap()
}

/// Reads `bytes` as a file called `name`. Messages are given without the folder.
fn read(name: &str, bytes: impl AsRef<[u8]>, kind: ItemKind, choices: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let short = |text: String| text.replace(&format!("{}/", folder.path().display()), "");
    Outcome(match items(&path, kind, &columns(choices)) {
        Ok(items) => Ok((json!(json_rows(&items.batch)), short(items.notices.join("\n")))),
        Err(error) => Err(short(error.to_string())),
    })
}

fn tickets(name: &str, bytes: impl AsRef<[u8]>) -> Outcome {
    read(name, bytes, ItemKind::Tickets, &[])
}

fn rows(name: &str, bytes: impl AsRef<[u8]>) -> Outcome {
    read(name, bytes, ItemKind::Rows, &[])
}

struct Outcome(Result<(Value, String), String>);

impl Outcome {
    #[track_caller]
    fn rows(&self) -> Value {
        self.0.as_ref().unwrap().0.clone()
    }

    #[track_caller]
    fn column(&self, name: &str) -> Value {
        self.rows().as_array().unwrap().iter().map(|row| row[name].clone()).collect()
    }

    #[track_caller]
    fn notices(&self) -> &str {
        &self.0.as_ref().unwrap().1
    }

    #[track_caller]
    fn is_refused(&self, start: &str) {
        let error = self.0.as_ref().unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

fn workbook(fill: impl FnOnce(&mut rust_xlsxwriter::Workbook)) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    fill(&mut workbook);
    workbook.save_to_buffer().unwrap()
}
