//! The docs' commands run, their links lead somewhere, and the reference of columns is current.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use arrow::datatypes::{DataType, Field};
use indexmap::IndexMap;
use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use rayon::prelude::*;
use svep::journal::RunFolder;
use svep::table::DESCRIPTION;

use crate::support::{Output, Sandbox};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let entries = [root().to_owned(), root().join("docs")]
        .into_iter()
        .flat_map(|dir| dir.read_dir().unwrap());
    let paths = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The blocks marked `sh`. Those that need a key, a server or a person are marked `shell`.
fn commands(page: &str) -> String {
    let block = |events| match events {
        (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))), Event::Text(text))
            if &*kind == "sh" =>
        {
            Some(text)
        }
        _ => None,
    };
    pulldown_cmark::TextMergeStream::new(Parser::new(page))
        .tuple_windows()
        .filter_map(block)
        .join("")
}

#[test]
fn the_commands_of_each_page_run() {
    let binary = Path::new(env!("CARGO_BIN_EXE_svep"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let scripts = pages()
        .into_iter()
        .map(|(page, text)| (page, commands(&text)))
        .filter(|(_, script)| !script.is_empty());
    let scripts = scripts.collect_vec();
    assert!(scripts.len() > 5);
    scripts.par_iter().for_each(|(page, script)| {
        let sandbox = Sandbox::new();
        let mut bash = Command::new("bash");
        bash.args(["-exc", script])
            .current_dir(sandbox.path(""))
            .env_clear()
            .env("PATH", &path)
            .env("USER", "reader");
        let output = Output::from(bash.output().unwrap());
        assert_eq!(output.code, 0, "{}:\n{}", page.display(), output.stderr);
    });
}

#[test]
fn each_hosted_model_that_the_docs_name_has_a_price() {
    let model = regex::Regex::new(r"\b(openai:gpt|anthropic:claude)-[\w.-]*\w").unwrap();
    let (pages, sandbox) = (pages(), Sandbox::new());
    let named = pages.iter().flat_map(|(_, page)| model.find_iter(page)).map(|name| name.as_str());
    let variants = named.unique().enumerate().map(|(n, name)| format!("--variant v{n}={name}"));
    // A plan sends nothing, and with this cap it is refused for a model that has no price.
    let plan = "plan ask --tickets fixtures/tickets.csv --set 'prompt={{ text }}' --max-cost 1000";
    sandbox.svep(&format!("{plan} {}", variants.collect_vec().join(" "))).exits(0);
    sandbox.svep(&format!("{plan} --variant a=openai:gpt-0")).exits(2).says("needs a price");
}

#[test]
fn links_lead_to_files_that_exist() {
    for (page, text) in pages() {
        for event in Parser::new_ext(&text, pulldown_cmark::Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                let file = dest_url.split('#').next().unwrap();
                assert!(
                    file.contains("://") || page.with_file_name(".").join(file).exists(),
                    "{}: {file}",
                    page.display()
                );
            }
        }
    }
}

const PREFACE: &str = "# Tables

Every column of the tables that the shipped pipelines leave. Unknown is null, never zero. `items` also has the input's own
columns, and the parquet files carry these descriptions as field metadata. The page is generated from the code:
`UPDATE_DOCS=1 cargo test --test it docs` rewrites it.
";

fn column_line(field: &Field) -> Option<String> {
    let kind = match field.data_type() {
        DataType::Utf8 => "text",
        DataType::Int64 => "integer",
        DataType::Float64 => "number",
        DataType::Boolean => "bool",
        DataType::Timestamp(..) => "time",
        other => panic!("`{}` holds {other}, which is not one of the plain types", field.name()),
    };
    Some(format!(
        "| `{}` | {kind} | {} |\n",
        field.name(),
        field.metadata().get(DESCRIPTION)?.replace('|', "\\|")
    ))
}

#[test]
fn the_reference_of_columns_is_current() {
    let sandbox = Sandbox::new();
    let mut tables = IndexMap::<(String, String), BTreeSet<String>>::new();
    let examples = sandbox.svep("init").exits(0).stdout;
    let ask = examples.lines().find(|line| line.starts_with("svep run ask")).unwrap();
    let judged = format!(
        "{ask} --by team --check any=true --judge polite=Polite? --prefer helpful=Which? --judge-model builtin:example \
         --out judged"
    );
    // Of this run, only the tables that no example has are listed: its others have the judges' own columns.
    for command in examples.lines().chain([&*judged]) {
        let run = sandbox
            .svep(&format!("{} --format json", command.strip_prefix("svep ").unwrap()))
            .json();
        let folder = RunFolder::open(&sandbox.path(run["dir"].as_str().unwrap())).unwrap();
        for name in &folder.manifest.tables {
            if command == judged && tables.keys().any(|(listed, _)| listed == name) {
                continue;
            }
            let schema = folder.table(name).unwrap().schema();
            let undocumented = schema
                .fields()
                .iter()
                .find(|field| column_line(field).is_none_or(|line| line.ends_with("|  |\n")));
            assert!(
                name == "items" || undocumented.is_none(),
                "{name}: {undocumented:?} has no description"
            );
            let columns: String =
                schema.fields().iter().filter_map(|field| column_line(field)).collect();
            tables
                .entry((name.clone(), columns))
                .or_default()
                .insert(folder.manifest.pipeline.clone());
        }
    }

    let mut page = PREFACE.to_owned();
    for ((name, columns), pipelines) in
        tables.into_iter().filter(|((_, columns), _)| !columns.is_empty()).sorted()
    {
        let pipelines = pipelines.iter().join(", ");
        write!(
            page,
            "\n## `{name}` ({pipelines})\n\n| Column | Type | Meaning |\n|---|---|---|\n{columns}"
        )
        .unwrap();
    }
    let path = root().join("docs/tables.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run: UPDATE_DOCS=1 cargo test --test it docs"
    );
}
