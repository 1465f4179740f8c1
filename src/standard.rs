//! What svep comes with. This is the one place that names the domains.

use std::path::Path;

use include_dir::{Dir, DirEntry, File, include_dir};

use crate::cli::{self, ExampleInput};
use crate::graph::Shipped;
use crate::run::{Arguments, Run};
use crate::{Registry, Result, analysis, documents, ops, score};

static ASK: Shipped = Shipped {
    name: "ask",
    files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/ask"),
    example: "--tickets fixtures/triage/tickets.csv --config fixtures/triage/sweep.toml --truth label",
};

static TICKETS: ExampleInput = ExampleInput(DirEntry::File(File::new(
    "fixtures/tickets.csv",
    include_bytes!("../fixtures/tickets.csv"),
)));

static TRIAGE: ExampleInput = ExampleInput(DirEntry::Dir(Dir::new(
    "fixtures/triage",
    include_dir!("$CARGO_MANIFEST_DIR/fixtures/triage").entries(),
)));

static DOCUMENTS: ExampleInput = ExampleInput(DirEntry::Dir(Dir::new(
    "fixtures/documents",
    include_dir!("$CARGO_MANIFEST_DIR/fixtures/documents").entries(),
)));

impl Registry {
    /// The general operators, the pipeline `ask`, and the commands that every pipeline has use for.
    pub fn engine() -> Self {
        let mut registry = Self::default();
        registry.add_all(ops::OPERATORS).add_all(analysis::OPERATORS).add_all(documents::OPERATORS);
        registry.add_all(score::judge::OPERATORS);
        registry.add(&documents::TOOLBOX);
        registry.add(&ASK).add(&TICKETS).add(&TRIAGE).add(&DOCUMENTS).add_all(cli::COMMANDS);
        registry
    }

    /// [`Self::engine`], and each domain whose cargo feature is on.
    pub fn standard() -> Self {
        let domains: &[fn(&mut Self)] = &[
            #[cfg(feature = "estimate")]
            crate::estimate::register,
            #[cfg(feature = "savings")]
            crate::savings::register,
        ];
        let mut registry = Self::engine();
        domains.iter().for_each(|register| register(&mut registry));
        registry
    }
}

impl Run {
    /// [`Self::open_with`] what svep comes with.
    pub fn open(arguments: &Arguments, out: Option<&Path>, retry_failed: bool) -> Result<Self> {
        Self::open_with(arguments, out, retry_failed, &Registry::standard())
    }
}
