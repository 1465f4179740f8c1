//! `svep init`: example inputs, and copies of the shipped pipelines to edit.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File};
use itertools::Itertools;

use super::Exit;
use super::output::{self, notice};
use crate::documents::sample::{self, Sample};
use crate::graph::{Pipeline, Shipped};
use crate::{Entry, Registry, Result};

/// A file or a folder that `svep init` writes for the examples that name its path.
pub struct ExampleInput(pub DirEntry<'static>);

impl Entry for ExampleInput {
    const KIND: &'static str = "example input";

    fn name(&'static self) -> &'static str {
        self.0.path().to_str().unwrap_or_default()
    }
}

/// Write example inputs, and copies of the pipelines to edit, into this folder. Overwrites nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  svep init\n  svep init --concepts 630")]
pub struct Args {
    /// Only this pipeline, and what it needs.
    pipeline: Option<String>,
    /// Also generate a bundle of this many concepts, with a mandate, in sample/.
    #[arg(long, value_name = "N")]
    concepts: Option<usize>,
}

impl Args {
    pub fn run(self, registry: &Registry) -> Result<Exit> {
        let pipelines: Vec<&Shipped> = match &self.pipeline {
            Some(name) => vec![registry.get(name)?],
            None => registry.all().collect(),
        };
        let mut files = Vec::new();
        for Shipped { name, example, .. } in &pipelines {
            files.extend(pipeline_files(name, registry)?);
            files.extend(input_files(example, registry));
        }
        files.into_iter().unique().try_for_each(|(path, contents)| write_new(&path, contents))?;

        let mut commands = pipelines.into_iter().map(command).collect_vec();
        if let Some(concepts) = self.concepts {
            let sample = sample::write(Path::new("sample"), concepts, 0)?;
            commands.extend(registry.all().map(command).find_map(|it| on_sample(&it, &sample)));
        }
        notice(
            "Examples are in fixtures/. To change a pipeline, edit its copy and run pipelines/NAME/NAME.toml. Try:",
        );
        output::print(&commands.join("\n"))?;
        Ok(Exit::Success)
    }
}

fn command(Shipped { name, example, .. }: &Shipped) -> String {
    format!("svep run {name} {example}")
}

/// A command with the sample's bundle and mandate in place of its own, if it takes both.
fn on_sample(command: &str, sample: &Sample) -> Option<String> {
    let mut words = command.split(' ').map(String::from).collect_vec();
    for (flag, path) in [("--bundle", &sample.bundle), ("--mandate", &sample.mandate)] {
        let position = words.iter().position(|word| word == flag)?;
        *words.get_mut(position + 1)? = path.display().to_string();
    }
    Some(words.join(" "))
}

/// The folders of a shipped pipeline and of the parts that it uses.
fn pipeline_files(name: &str, registry: &Registry) -> Result<Vec<(PathBuf, &'static [u8])>> {
    let used = Pipeline::load(name, registry)?.files;
    let is_used = |shipped: &&Shipped| {
        used.keys().any(|file| file.starts_with(&format!("svep:{}/", shipped.name)))
    };
    let files = registry.all::<Shipped>().filter(is_used).flat_map(|shipped| {
        let folder = Path::new("pipelines").join(shipped.name);
        files_in(&shipped.files).map(move |file| (folder.join(file.path()), file.contents()))
    });
    Ok(files.collect())
}

/// The example inputs that `arguments` name.
fn input_files(arguments: &str, registry: &Registry) -> Vec<(PathBuf, &'static [u8])> {
    let named = registry.all::<ExampleInput>().filter(|input| arguments.contains(input.name()));
    let files = named.flat_map(|input| match &input.0 {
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
