//! Knowledge bundles: folders of Markdown in Open Knowledge Format.
//!
//! A folder is read once (`walk`, `folder`, `file`, `read`; its PDF, Word and Excel files by `ingest`)
//! into `tables`. A [`Bundle`] is a cheap view of two
//! of them, and all else works on that view, so nothing that an agent asks for can touch the disk.
//! Agents get it `whole` or as a pointer (`context`), through `tools`, or as a `cut` by `search`;
//! always in a `frame` that marks it as data. A `repository` is any folder of text, with the same tools.

mod context;
mod cut;
mod file;
mod folder;
mod frame;
mod frontmatter;
mod identifiers;
mod ingest;
mod links;
mod operator;
pub(crate) mod quote;
mod read;
mod repository;
pub mod sample;
mod scope;
mod search;
mod tables;
#[cfg(test)]
mod tests;
mod texts;
mod tools;
mod walk;

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;

pub use cut::{Admitted, Cut, Excerpt, Limits, Rest, Rule, Withheld};
pub use folder::ingest;
pub use frame::framed;
pub use frontmatter::Trust;
pub use identifiers::mentions;
pub use ingest::{FileRow, Origin, serve_if_asked};
pub use operator::{OPERATORS, TOOLBOX};
pub use read::Survey;
pub use repository::{Inventory, Listed, Repository, Source};
pub use scope::Scope;
pub use search::{Found, Hit, Query, words};
pub use tables::{BundleRow, ConceptRow, LinkRow, Tables};
use texts::DocumentRow;
pub use texts::{Document, Documents};
pub use tools::{Access, FileTools, ToolUse};
pub(crate) use walk::walk;

use crate::table::{Row, row};
use crate::{Hash, Result};

row! {
    /// What is known of a bundle besides its documents.
    pub struct Mount {
        /// The `bundle_id` of its root index, else its folder's name.
        pub bundle_id: String,
        /// Its folder, as an absolute path.
        pub root: String,
        /// The hash of its content.
        pub r#ref: Hash,
        /// `declared_project_id`, else the bundle's id.
        pub project_id: String,
        /// The `project_id` in validator-input.json.
        pub declared_project_id: Option<String>,
        /// The title of the concept of `type: project`, else the project's id.
        pub project_name: String,
        /// The text of cost-baseline.json, which is valid JSON.
        pub cost_baseline: Option<String>,
        /// How many of its documents are concepts that agents may see. They come first.
        pub concepts: usize,
        /// How many are verdicts, which come next.
        pub verdicts: usize,
        /// How many are indexes, which come last.
        pub indexes: usize,
    }
}

/// A bundle in memory. Cloning copies no document.
#[derive(Debug, Clone)]
pub struct Bundle {
    mount: Mount,
    concepts: Documents,
    verdicts: Documents,
    indexes: Documents,
}

impl Bundle {
    /// Reads the bundle in a folder. [`Survey::read`] also tells what was odd about it.
    pub fn read(root: &Path) -> Result<Self> {
        Ok(Survey::read(root)?.bundle)
    }

    /// The bundles in the tables `mounts` and `documents`, in the order given. No text is copied.
    pub fn from_tables(mounts: &RecordBatch, documents: &RecordBatch) -> Result<Vec<Self>> {
        let mut next = 0;
        let view = |mount: Mount| {
            let start = next;
            next += mount.concepts + mount.verdicts + mount.indexes;
            Self::view(mount, documents, start)
        };
        Mount::from_batch(mounts)?.into_iter().map(view).collect()
    }

    fn view(mount: Mount, documents: &RecordBatch, mut start: usize) -> Result<Self> {
        let mut take = |rows: usize| {
            start += rows;
            Documents::view(documents, start - rows..start)
        };
        Ok(Self {
            concepts: take(mount.concepts)?,
            verdicts: take(mount.verdicts)?,
            indexes: take(mount.indexes)?,
            mount,
        })
    }

    /// The same with no tool `search`, and ranked by whole words in its main language alone.
    #[must_use]
    pub fn without_search(self) -> Self {
        Self { concepts: self.concepts.by_whole_words(), ..self }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.mount.bundle_id
    }

    /// Its `ref`, its project and its cost-baseline.json.
    pub fn mount(&self) -> &Mount {
        &self.mount
    }

    /// The concepts that agents may see: all but the verdicts.
    pub fn concepts(&self) -> &Documents {
        &self.concepts
    }

    /// The concepts of `type: verdict`.
    pub fn verdicts(&self) -> &Documents {
        &self.verdicts
    }

    /// Where a concept stands, for citations and messages: its document and page, or else its file on disk.
    pub fn locate(&self, concept_id: &str) -> PathBuf {
        match self.concepts.get(concept_id).and_then(|concept| concept.origin()) {
            Some(origin) => origin.to_string().into(),
            None => Path::new(&self.mount.root).join(format!("{concept_id}.md")),
        }
    }
}
