//! The tables that describe bundles.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use itertools::Itertools;

use super::{DocumentRow, Mount, Scope, Survey, Trust};
use crate::table::{Row, array, column, row, stack};
use crate::tokens::count;
use crate::{Error, Hash, Result, Tokens};

row! {
    /// A Markdown file that is neither an `index.md` nor a `log.md`.
    pub struct ConceptRow {
        /// The bundle that it is in.
        pub bundle_id: Arc<str>,
        /// Its path from the bundle's root, without `.md`.
        pub concept_id: Arc<str>,
        /// The frontmatter's `type`.
        pub r#type: Option<String>,
        /// The frontmatter's `title`.
        pub title: Option<String>,
        /// Whether links lead to it from the root index.
        pub reachable: bool,
        /// The size of the file.
        pub bytes: usize,
        /// The `o200k_base` count of the whole file.
        pub tokens: Tokens,
        /// What is wrong with its frontmatter or its encoding.
        pub problem: Option<String>,
        /// The frontmatter's `description`.
        pub description: Option<String>,
        /// The frontmatter's `tags`, separated by commas.
        pub tags: Option<String>,
        /// The frontmatter's `status`, as written.
        pub status: Option<String>,
        /// The frontmatter's `stale_after`, as written.
        pub stale_after: Option<String>,
        /// `unverified`, `machine_confirmed` or `human_reviewed`, by who stands in `verified`.
        pub verified: Trust,
        /// The frontmatter's `generated.at`, or the older `timestamp`, as written.
        pub generated_at: Option<String>,
        /// The frontmatter's `resource`: what the concept describes.
        pub resource: Option<String>,
    }
}

row! {
    /// A link to a place on disk. Links to the web and within a page have no row.
    pub struct LinkRow {
        /// The bundle that it is in.
        pub bundle_id: Arc<str>,
        /// The file that holds it, without `.md`. Indexes and logs are sources too.
        pub source: Arc<str>,
        /// Where it leads, from the bundle's root and without `.md`.
        pub target: Arc<str>,
        /// Whether the bundle has no such file.
        pub broken: bool,
    }
}

row! {
    /// A bundle's totals.
    pub struct BundleRow {
        /// The `bundle_id` of its root index, else its folder's name.
        pub bundle_id: String,
        /// The number of concepts, verdicts included.
        pub concepts: usize,
        /// The concepts that links lead to from the root index.
        pub reachable: usize,
        /// The concepts that have a `problem`.
        pub problems: usize,
        /// The concepts of `type: verdict`, which no agent sees.
        pub verdicts: usize,
        /// The number of links to places on disk.
        pub links: usize,
        /// Those that lead to no file of the bundle.
        pub broken_links: usize,
        /// The size of all concepts.
        pub bytes: usize,
        /// The tokens of all concepts.
        pub tokens: Tokens,
        /// The tokens that the context mode `whole` puts in a prompt.
        pub whole_tokens: Tokens,
        /// The tokens that `navigate` puts in a prompt, before any tool is called.
        pub navigate_tokens: Tokens,
        /// The most that the concepts of a cut can take, in `cut` and `seeded`, at the given budget.
        pub cut_tokens: Tokens,
        /// The distinct identifiers with a digit in the concepts' bodies, which a proposal could cite.
        pub identifiers: usize,
        /// The `project_id` in validator-input.json, else the bundle's id.
        pub project_id: String,
        /// The title of the concept of `type: project`, else the project's id.
        pub project_name: String,
        /// The hash of its content.
        pub r#ref: Hash,
        /// Its folder.
        pub root: String,
    }
}

impl BundleRow {
    fn new(Survey { bundle, concepts, links, .. }: &Survey, cut_budget: Tokens) -> Result<Self> {
        let mount = bundle.mount().clone();
        let flagged = |table, name| array(table, name).map(|flags| flags.as_boolean().true_count());
        Ok(Self {
            bundle_id: mount.bundle_id,
            concepts: concepts.num_rows(),
            reachable: flagged(concepts, "reachable")?,
            problems: concepts.num_rows() - array(concepts, "problem")?.null_count(),
            verdicts: mount.verdicts,
            links: links.num_rows(),
            broken_links: flagged(links, "broken")?,
            bytes: column::<usize>(concepts, "bytes")?.into_iter().sum(),
            tokens: column::<Tokens>(concepts, "tokens")?.into_iter().sum(),
            whole_tokens: bundle.whole_tokens(&Scope::default()),
            navigate_tokens: count(&bundle.pointer(&Scope::default())),
            cut_tokens: cut_budget.min(bundle.concepts().iter().map(|c| c.framed_tokens()).sum()),
            identifiers: bundle.count_identifiers(),
            project_id: mount.project_id,
            project_name: mount.project_name,
            r#ref: mount.r#ref,
            root: mount.root,
        })
    }
}

/// Several bundles as tables, in the order given.
#[derive(Debug)]
pub struct Tables {
    /// Rows of [`ConceptRow`].
    pub concepts: RecordBatch,
    /// Rows of [`LinkRow`].
    pub links: RecordBatch,
    /// Rows of [`BundleRow`].
    pub bundles: RecordBatch,
    /// Rows of [`Mount`], for [`Bundle::from_tables`](super::Bundle::from_tables).
    pub mounts: RecordBatch,
    /// Rows of `DocumentRow`, for the same.
    pub documents: RecordBatch,
    /// What their user should hear.
    pub notices: Vec<String>,
}

impl Tables {
    /// Reads the bundles in these folders. Two with one id are refused.
    pub fn read(roots: &[PathBuf], cut_budget: Tokens) -> Result<Self> {
        let (surveys, errors): (Vec<_>, Vec<_>) =
            roots.iter().map(|root| Survey::read(root)).partition_result();
        Error::all(errors)?;
        let mounts = surveys.iter().map(|survey| survey.bundle.mount().clone()).collect_vec();
        Error::all(mounts.iter().tuple_combinations().filter_map(|(a, b)| same_id(a, b)))?;
        let bundles = surveys.iter().map(|survey| BundleRow::new(survey, cut_budget));
        let of_all = |schema, table: fn(&Survey) -> &RecordBatch| {
            stack(surveys.iter().map(table).cloned(), &schema)
        };
        Ok(Self {
            concepts: of_all(ConceptRow::schema(), |survey| &survey.concepts)?,
            links: of_all(LinkRow::schema(), |survey| &survey.links)?,
            bundles: BundleRow::to_batch(&bundles.collect::<Result<Vec<_>>>()?),
            mounts: Mount::to_batch(&mounts),
            documents: of_all(DocumentRow::schema(), |survey| &survey.documents)?,
            notices: surveys.into_iter().flat_map(|survey| survey.notices).collect(),
        })
    }
}

fn same_id(a: &Mount, b: &Mount) -> Option<Error> {
    (a.bundle_id == b.bundle_id).then(|| {
        Error::new(format!("{} and {} both have the id `{}`", a.root, b.root, a.bundle_id))
            .hint("give one another `bundle_id` in the frontmatter of its root index.md")
    })
}
