//! `svep init`: example inputs, and copies of the shipped pipelines to edit.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File, include_dir};
use itertools::Itertools;

use super::Exit;
use super::output::{self, notice};
use crate::documents::sample;
use crate::graph::{Pipeline, SHIPPED, shipped_names};
use crate::{Error, Result, run};

/// The example inputs: each is written when a command that names it is suggested.
static INPUTS: [DirEntry<'_>; 3] = [
    DirEntry::File(File::new("fixtures/tickets.csv", include_bytes!("../../fixtures/tickets.csv"))),
    DirEntry::Dir(Dir::new(
        "fixtures/tender",
        include_dir!("$CARGO_MANIFEST_DIR/fixtures/tender").entries(),
    )),
    DirEntry::Dir(Dir::new(
        "fixtures/savings",
        include_dir!("$CARGO_MANIFEST_DIR/fixtures/savings").entries(),
    )),
];

/// Each shipped pipeline with arguments that run it on the examples, with no key.
const EXAMPLES: [(&str, &str); 7] = [
    ("estimate", "--tickets fixtures/tickets.csv"),
    ("price", "--tickets fixtures/tickets.csv --limit 3 --variant nearest=builtin:nearest"),
    (
        "ask",
        "--tickets fixtures/tickets.csv --set 'prompt=Classify: {{ text }}' --variant a=builtin:echo",
    ),
    ("bundle", "--bundle fixtures/tender/bundle"),
    ("validate", "--costs fixtures/tender/costs.csv --mandate fixtures/tender/mandate.json"),
    (
        "savings",
        "--bundle fixtures/tender/bundle --mandate fixtures/tender/mandate.json --config fixtures/savings/contexts.toml",
    ),
    ("ledger", "--verdicts fixtures/savings/verdicts-format-1.jsonl"),
];

/// Write example inputs, and copies of the pipelines to edit, into this folder. Overwrites nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  svep init\n  svep init savings --concepts 630")]
pub struct Args {
    /// Only this pipeline, and what it needs.
    pipeline: Option<String>,
    /// Also generate a bundle of this many concepts, with a mandate, in sample/.
    #[arg(long, value_name = "N")]
    concepts: Option<usize>,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let wanted = |name: &str| self.pipeline.as_deref().is_none_or(|wanted| wanted == name);
        let examples = EXAMPLES.into_iter().filter(|(name, _)| wanted(name)).collect_vec();
        if let Some(name) = self.pipeline.as_deref().filter(|_| examples.is_empty()) {
            return Err(Error::unknown("pipeline", name, shipped_names()));
        }
        let mut files = Vec::new();
        for (name, arguments) in &examples {
            files.extend(pipeline_files(name)?);
            files.extend(input_files(arguments));
        }
        files.into_iter().unique().try_for_each(|(path, contents)| write_new(&path, contents))?;

        let mut commands = examples
            .iter()
            .map(|(name, arguments)| format!("svep run {name} {arguments}"))
            .collect_vec();
        if let Some(concepts) = self.concepts {
            let sample::Sample { bundle, mandate } =
                sample::write(Path::new("sample"), concepts, 0)?;
            commands.push(format!(
                "svep run savings --bundle {} --mandate {} --config fixtures/savings/contexts.toml",
                bundle.display(),
                mandate.display()
            ));
        }
        notice(
            "Examples are in fixtures/. To change a pipeline, edit its copy and run pipelines/NAME/NAME.toml. Try:",
        );
        output::print(&commands.join("\n"))?;
        Ok(Exit::Success)
    }
}

/// The folders of a shipped pipeline and of the parts that it uses.
fn pipeline_files(name: &str) -> Result<Vec<(PathBuf, &'static [u8])>> {
    let pipeline = Pipeline::load(name, &run::operators())?;
    let is_used = |dir: &&Dir<'_>| {
        pipeline
            .files
            .keys()
            .any(|file| file.starts_with(&format!("svep:{}/", dir.path().display())))
    };
    let files = SHIPPED.dirs().filter(is_used).flat_map(files_in);
    Ok(files.map(|file| (Path::new("pipelines").join(file.path()), file.contents())).collect())
}

/// The example inputs that `arguments` name.
fn input_files(arguments: &str) -> Vec<(PathBuf, &'static [u8])> {
    let named = INPUTS.iter().filter(|input| arguments.contains(&*input.path().to_string_lossy()));
    let files = named.flat_map(|input| match input {
        DirEntry::File(file) => vec![(file.path().to_owned(), file.contents())],
        DirEntry::Dir(dir) => {
            files_in(dir).map(|file| (dir.path().join(file.path()), file.contents())).collect()
        }
    });
    files.collect()
}

fn files_in(dir: &'static Dir<'static>) -> Box<dyn Iterator<Item = &'static File<'static>>> {
    Box::new(dir.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(dir) => files_in(dir),
        DirEntry::File(file) => Box::new(std::iter::once(file)),
    }))
}

fn write_new(path: &Path, contents: &[u8]) -> Result<()> {
    if !path.exists() {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        fs_err::write(path, contents)?;
    } else if fs_err::read(path)? != contents {
        notice(format_args!("note: kept your own {}", path.display()));
    }
    Ok(())
}
