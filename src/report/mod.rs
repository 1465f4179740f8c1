//! What a run found, for people: report.html, two Markdown files and the terminal's last lines.
//!
//! Each of the `sections` reads some of a run's tables and says what they show, as the plain parts
//! of `document`. The modules of `render` write parts in one format each, and are the only places
//! that escape users' text. This file decides which sections go where. What is particular to a
//! pipeline is in the `[report]` of its file, which `listings` shows.

mod diff;
pub(crate) mod document;
pub(crate) mod figures;
mod links;
mod metric;
mod packed;
mod render;
pub(crate) mod run;
pub(crate) mod sections;

use std::path::{Path, PathBuf};

use document::{Datum, Depth, PageTable, Part};
use indexmap::IndexMap;
pub use listings::check;
pub(crate) use metric::label as metric_label;
pub(crate) use packed::Choices;
use rayon::prelude::*;
pub(crate) use render::WEB;
use run::RunView;
use sections::{
    classes, items, judges, labels, listings, metrics, overview, slices, tokens, tradeoff, verdicts,
};

use crate::analysis::{Diff, GuardResult};
use crate::journal::RunFolder;
use crate::{Registry, Result};

type Section = fn(&RunView<'_>) -> Result<Vec<Part>>;

/// What the viewer shows of a run. The page has its items too.
const OVERVIEW: &[Section] = &[
    overview::title,
    overview::caveats,
    verdicts::verdicts,
    judges::cautions,
    tokens::dominant_block,
    listings::headlines,
    metrics::tables,
    tradeoff::cost_against_error,
    judges::preferences,
    overview::variants,
    slices::slices,
    labels::per_class,
    labels::confusion,
    labels::unread,
    listings::results,
    listings::charts,
    listings::details,
    classes::confusion,
    tokens::phases,
    tokens::blocks,
    overview::reasons,
    listings::remarks,
];

const PAGE_END: &[Section] = &[items::browser, overview::sources];

const COMPARISON: &[Section] =
    &[overview::title, overview::caveats, items::side_by_side, listings::remarks];

const SUMMARY: &[Section] = &[
    overview::title,
    overview::caveats,
    verdicts::verdicts,
    judges::cautions,
    tokens::dominant_block,
    overview::variants,
    listings::headlines,
    metrics::tables,
    judges::preferences,
    slices::slices,
    labels::per_class,
    labels::unread,
    listings::results,
    listings::details,
    tokens::phases,
    tokens::blocks,
    overview::reasons,
];

const CLOSING: &[Section] = &[
    verdicts::verdicts,
    judges::cautions,
    listings::results,
    listings::headlines,
    metrics::tables,
    judges::preferences,
    slices::slices,
    labels::per_class,
    items::first_disagreements,
    labels::unread,
    listings::remarks,
    overview::reasons,
    tokens::phases,
    tokens::dominant_block,
    overview::caveats,
];

/// A report on some runs, to be written in any of its forms.
pub struct Report<'a> {
    /// The runs.
    pub runs: &'a [RunFolder],
    /// Another baseline than the runs' own.
    pub baseline: Option<&'a str>,
    /// What the runs' pipelines were made with.
    pub registry: &'a Registry,
}

impl<'a> Report<'a> {
    /// The report on one run, as it is.
    pub fn of(run: &'a RunFolder, registry: &'a Registry) -> Self {
        Self { runs: std::slice::from_ref(run), baseline: None, registry }
    }

    /// Writes one self-contained page.
    pub fn write_html(&self, path: &Path) -> Result<()> {
        Ok(fs_err::write(path, render::page(&self.in_full(&[OVERVIEW, PAGE_END].concat())?))?)
    }

    /// Writes the pages that the pipelines have besides the report, and gives their paths.
    pub fn write_pages(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let mut pages = IndexMap::<_, Vec<_>>::new();
        for run in self.read(Depth::Full { runs: 1 })? {
            for (name, parts) in listings::pages(&run)?.into_iter().filter(|(_, it)| !it.is_empty())
            {
                pages.entry(dir.join(name + ".html")).or_default().extend(parts);
            }
        }
        pages.iter().try_for_each(|(path, parts)| fs_err::write(path, render::handout(parts)))?;
        Ok(pages.into_keys().collect())
    }

    /// The items side by side, as Markdown.
    pub fn comparison_markdown(&self) -> Result<String> {
        Ok(render::markdown(&self.in_full(COMPARISON)?))
    }

    /// The metrics, tokens and cost, as Markdown.
    pub fn summary_markdown(&self) -> Result<String> {
        Ok(render::markdown(&self.in_full(SUMMARY)?))
    }

    /// The summary that a run ends with in the terminal.
    pub fn closing(&self) -> Result<String> {
        Ok(render::terminal(&self.compose(CLOSING, Depth::Brief)?))
    }

    fn in_full(&self, sections: &[Section]) -> Result<Vec<Part>> {
        self.compose(sections, Depth::Full { runs: self.runs.len() })
    }

    fn read(&self, depth: Depth) -> Result<Vec<RunView<'a>>> {
        let read =
            |(folder, name)| RunView::read(folder, name, depth, self.baseline, self.registry);
        self.runs.iter().zip(RunFolder::names(self.runs)).map(read).collect()
    }

    fn compose(&self, sections: &[Section], depth: Depth) -> Result<Vec<Part>> {
        let runs = self.read(depth)?;
        let mut parts = if runs.len() > 1 { metrics::across_runs(&runs) } else { Vec::new() };
        for run in &runs {
            for section in sections.par_iter().map(|section| section(run)).collect::<Vec<_>>() {
                parts.extend(section.map_err(|error| error.at(run.folder.dir.display()))?);
            }
        }
        Ok(parts)
    }
}

/// The overview of a run that the viewer calls `name`, as HTML.
pub(crate) fn overview_html(folder: &RunFolder, name: &str, registry: &Registry) -> Result<String> {
    let run = RunView::read(folder, name.to_owned(), Depth::Full { runs: 1 }, None, registry)?;
    let parts: Vec<_> = OVERVIEW.iter().map(|section| section(&run)).collect::<Result<_>>()?;
    Ok(render::html(&parts.into_iter().flatten().collect::<Vec<_>>()))
}

/// The difference between two runs that the viewer calls by these `names`, as HTML.
pub(crate) fn diff_html(diff: &Diff, runs: [&RunFolder; 2], names: [&str; 2]) -> Result<String> {
    Ok(render::html(&diff::parts(diff, runs, Some(names))?))
}

/// The difference between an old run and a new one, for the terminal.
pub fn diff_text(diff: &Diff, runs: [&RunFolder; 2]) -> Result<String> {
    Ok(render::terminal(&diff::parts(diff, runs, None)?))
}

/// The same for a pull request, with what came of its conditions.
pub fn diff_markdown(diff: &Diff, runs: [&RunFolder; 2], guards: &[GuardResult]) -> Result<String> {
    let guards = sections::headed("Conditions", guards.iter().map(|it| Part::Note(it.to_string())));
    Ok(render::markdown(
        &diff::parts(diff, runs, None)?.into_iter().chain(guards).collect::<Vec<_>>(),
    ))
}

/// Rows of text under a header, as a Markdown table.
pub fn markdown_table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows = rows.map(|row| row.into_iter().map(Datum::text).collect());
    render::markdown(&[Part::Table(PageTable::new(header, rows))])
}
