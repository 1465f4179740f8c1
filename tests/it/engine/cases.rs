//! The behaviour of pipelines, as data. Each folder of `tests/pipelines` is a case:
//!
//! | File | |
//! |---|---|
//! | `pipeline.toml`, and its parts | What is run |
//! | `items.csv` or `items.jsonl` | Its input |
//! | `replies.jsonl` | The script of the variant `a`. Without one, the model echoes its prompt |
//! | `expected/TABLE.csv` | Some columns of a table, with all its rows, by item, variant and repeat |
//! | `case.toml` | See [`Case`] |

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::support::Sandbox;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    /// Further arguments of `svep run`.
    flags: String,
    /// What a person answers to the open questions, in their order.
    answers: Vec<String>,
    /// The exit code, after the last answer.
    exit: i32,
    /// Texts that are printed.
    says: Vec<String>,
}

fn files(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
}

fn check(folder: &Path) {
    let sandbox = Sandbox::new();
    for file in files(folder).filter(|path| path.is_file()) {
        sandbox.write(file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    let has = |name: &str| folder.join(name).exists();
    let case: Case = if has("case.toml") {
        toml::from_str(&sandbox.read("case.toml")).unwrap()
    } else {
        Case::default()
    };
    let items = if has("items.csv") { "items.csv" } else { "items.jsonl" };
    let model = if has("replies.jsonl") { "scripted:replies.jsonl" } else { "builtin:echo" };
    let mut output = sandbox.svep(&format!(
        "run pipeline.toml --tickets {items} --variant a={model} {} --out out",
        case.flags
    ));
    for (position, answer) in case.answers.iter().enumerate() {
        output.exits(3);
        let question = &sandbox.column("out", "questions", "question_id")[position];
        output = sandbox.svep(&format!("answer out {question} {answer} --by tester"));
    }
    case.says.iter().fold(output.exits(case.exit), |output, text| output.says(text));

    for file in files(&folder.join("expected")) {
        let mut expected = csv::Reader::from_path(&file).unwrap();
        let columns = expected.headers().unwrap().clone();
        let mut rows = sandbox.rows("out", file.file_stem().unwrap().to_str().unwrap());
        rows.sort_by_key(|row| ["item_id", "variant", "repeat"].map(|key| row[key].to_string()));
        let shown = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let found = rows
            .iter()
            .map(|row| columns.iter().map(|name| shown(row.get(name).expect(name))).collect_vec());
        let expected = expected.deserialize::<Vec<String>>().map(Result::unwrap);
        assert_eq!(found.collect_vec(), expected.collect_vec(), "{}", file.display());
    }
}

#[test]
fn each_pipeline_gives_its_expected_tables() {
    let folders =
        files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pipelines")).collect_vec();
    assert!(folders.len() > 10);
    let failed =
        folders.par_iter().filter(|folder| std::panic::catch_unwind(|| check(folder)).is_err());
    assert_eq!(failed.collect::<Vec<_>>(), [] as [&std::path::PathBuf; 0]);
}
