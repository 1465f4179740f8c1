//! What a listing shows of a folder, and pages of long texts.

use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use crate::documents::{Document, Documents, Scope};

const SUMMARY_BYTES: usize = 160;
const PAGE_BYTES: usize = 24_000;
const NUMBERED_BYTES: usize = 6000;

/// A line of a listing.
pub(super) enum Entry<'a> {
    Folder { path: &'a str, concepts: usize },
    Concept(Document<'a>),
}

impl Entry<'_> {
    /// The path comes first and ends at a tab, as it may hold spaces.
    pub fn line(&self, noun: &str) -> String {
        match self {
            Self::Folder { path, concepts } => format!("{path}/\t{concepts} {noun}s"),
            Self::Concept(concept) => {
                let about = [concept.r#type, concept.title, concept.description];
                let about = about.into_iter().flatten().map(summary).join(" | ");
                format!("{}\t{about}", concept.path())
            }
        }
    }
}

fn summary(text: &str) -> String {
    let end = text.floor_char_boundary(SUMMARY_BYTES);
    text[..end].split_whitespace().join(" ") + if end < text.len() { "..." } else { "" }
}

/// The folders and then the concepts that lie directly in `folder`.
pub(super) fn children<'a>(all: &'a Documents, scope: &Scope, folder: &str) -> Vec<Entry<'a>> {
    let name_start = if folder.is_empty() { 0 } else { folder.len() + 1 };
    let (mut folders, mut concepts) = (Vec::new(), Vec::new());
    let mut left = all.under(folder);
    while !left.is_empty() {
        let concept = all.at(left.start);
        let Some(slash) = concept.id[name_start..].find('/') else {
            concepts.extend(scope.contains(concept.id).then_some(Entry::Concept(concept)));
            left.start += 1;
            continue;
        };
        let path = &concept.id[..name_start + slash];
        let below = all.under(path);
        left.start = below.end;
        let shown = if scope.contains(&format!("{path}/")) {
            below.len()
        } else {
            below.filter(|&at| scope.contains(all.at(at).id)).count()
        };
        folders.extend((shown > 0).then_some(Entry::Folder { path, concepts: shown }));
    }
    folders.append(&mut concepts);
    folders
}

/// The concepts in and below `folder` that have every word of `filter`, in any letter case, in their
/// path, type, title or description.
pub(super) fn matches<'a>(
    all: &'a Documents,
    scope: &Scope,
    folder: &str,
    filter: &str,
) -> Result<Vec<Entry<'a>>, regex::Error> {
    let pattern = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
    let words: Vec<Regex> = filter.split_whitespace().map(pattern).try_collect()?;
    let fits = |concept: &Document| {
        let fields = [Some(concept.id), concept.r#type, concept.title, concept.description];
        words.iter().all(|word| fields.iter().flatten().any(|field| word.is_match(field)))
    };
    let below = all.under(folder).map(|at| all.at(at));
    Ok(below.filter(|c| scope.contains(c.id)).filter(fits).map(Entry::Concept).collect())
}

/// A text in one or more pages, which end at a line's end where there is one.
pub(super) fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let (page, rest) = text.split_at(text[..most].rfind('\n').map_or(most, |at| at + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}

/// A page of lines with their numbers, and the number of the next line if the text goes on.
pub(super) fn numbered(text: &str, from_line: usize) -> (String, Option<usize>) {
    let mut page = Vec::new();
    let mut bytes = 0;
    for (line, number) in text.lines().zip(1..).skip(from_line.saturating_sub(1)) {
        if bytes >= NUMBERED_BYTES {
            return (page.join("\n"), Some(number));
        }
        let shown = &line[..line.floor_char_boundary(NUMBERED_BYTES)];
        let cut = if shown.len() < line.len() { " (the line is cut here)" } else { "" };
        page.push(format!("{number}\t{shown}{cut}"));
        bytes += shown.len() + 1;
    }
    (page.join("\n"), None)
}
