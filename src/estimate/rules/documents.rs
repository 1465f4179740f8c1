//! The spec and the impact analysis: what their agents answer, and the Markdown that code makes of it.

use chrono::NaiveDate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::text::{place_in, single_spaced, without_marker};
use crate::Hash;

/// A section's heading, and the headings that documents in Swedish have for it.
pub(crate) type Heading = &'static [&'static str];

pub(crate) const PROBLEM: Heading = &["Problem"];
pub(crate) const SOLUTION: Heading = &["Solution", "Lösning"];
pub(crate) const DONE_WHEN: Heading = &["Done when", "Klart när", "Klar när"];
pub(crate) const NOT_INCLUDED: Heading = &["Not included", "Ingår inte", "Ingår ej"];
pub(crate) const ASSUMPTIONS: Heading = &["Assumptions", "Antaganden"];
pub(crate) const OPEN_CHOICES: Heading = &["Open choices", "Öppna val"];
pub(crate) const TOUCHED: Heading = &["What is touched", "Vad som berörs", "Berörs"];
pub(crate) const VERIFICATION: Heading = &["Verification", "Verifiering"];
pub(crate) const SPLITTING: Heading = &["How it could be split", "Uppdelning"];
pub(crate) const FAILURE: Heading = &["Consequence of failure", "Konsekvens vid fel"];
pub(crate) const DEPENDENCIES: Heading = &["Dependencies", "Beroenden"];
pub(crate) const CONTRADICTIONS: Heading = &["Contradictions with the spec", "Motsägelser"];

/// Opens the line on which an analysis names the spec that it was made against.
pub(crate) const SPEC_HASH: &str = "Spec hash:";
/// Opens a ruling that is appended to an analysis.
const RULING: &str = "\n## Reviewer's ruling";
const NOTHING: &str = "None.";

/// What the specifier answers: the spec, and one for each further job in the request.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SpecReply {
    spec: Spec,
    other_specs: Option<Vec<Spec>>,
}

impl SpecReply {
    pub fn specs(self) -> Vec<Spec> {
        [self.spec].into_iter().chain(self.other_specs.into_iter().flatten()).collect()
    }
}

/// A spec for each job in the request. The specifier may answer in this form too.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Specs {
    pub specs: Vec<Spec>,
}

impl From<Specs> for SpecReply {
    fn from(Specs { mut specs }: Specs) -> Self {
        Self { spec: specs.remove(0), other_specs: Some(specs).filter(|others| !others.is_empty()) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub title: String,
    pub problem: String,
    pub solution: String,
    pub done_when: Vec<String>,
    pub not_included: Vec<String>,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub open_choices: Vec<String>,
}

impl Spec {
    /// The spec that a customer and the sizing agents read.
    pub fn markdown(&self) -> String {
        let points =
            entries(&self.done_when).zip(1..).map(|(it, number)| format!("{number}. {it}\n"));
        let sections = [
            (PROBLEM, paragraph(&self.problem)),
            (SOLUTION, paragraph(&self.solution)),
            (DONE_WHEN, points.collect()),
            (NOT_INCLUDED, list(&self.not_included)),
        ];
        page(format!("# {}", paragraph(&self.title)), sections)
    }

    /// The block that only the reviewer reads.
    pub fn reviewer_markdown(&self) -> String {
        let sections =
            [(ASSUMPTIONS, list(&self.assumptions)), (OPEN_CHOICES, list(&self.open_choices))];
        page("# For the reviewer\n".to_owned(), sections)
    }
}

/// What the assessor answers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Impact {
    pub files: Vec<String>,
    pub data: Vec<String>,
    pub integrations: Vec<String>,
    pub flows: Vec<String>,
    pub interfaces: Vec<String>,
    pub verification: String,
    pub splitting: String,
    pub consequence_of_failure: String,
    pub assumptions: Vec<String>,
    pub dependencies: Vec<String>,
    pub contradictions: Vec<String>,
}

impl Impact {
    /// The analysis of `spec`, or of one part of it.
    pub fn markdown(&self, spec: &str, part: Option<&str>) -> String {
        const PART: Heading = &["Only this part of the spec is assessed"];
        let line = |kind, touched| match &*entries(touched).join("; ") {
            "" => format!("- {kind}: {NOTHING}\n"),
            touched => format!("- {kind}: {touched}\n"),
        };
        let touched = [
            line("Files", &self.files),
            line("Data", &self.data),
            line("Integrations", &self.integrations),
            line("Flows", &self.flows),
            line("Interfaces", &self.interfaces),
        ];
        let sections = part.map(|part| (PART, paragraph(part))).into_iter().chain([
            (TOUCHED, touched.concat()),
            (VERIFICATION, paragraph(&self.verification)),
            (SPLITTING, paragraph(&self.splitting)),
            (FAILURE, paragraph(&self.consequence_of_failure)),
            (ASSUMPTIONS, list(&self.assumptions)),
            (DEPENDENCIES, list(&self.dependencies)),
            (CONTRADICTIONS, list(&self.contradictions)),
        ]);
        page(format!("# Impact analysis\n\n{SPEC_HASH} {}\n", document_hash(spec)), sections)
    }
}

/// What the assessor answers when a job must be split.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SplitParts {
    pub parts: Vec<SplitPart>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SplitPart {
    pub title: String,
    pub scope: String,
}

impl std::fmt::Display for SplitPart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&one_line(&format!("{}: {}", self.title, self.scope)))
    }
}

/// Identifies a document, whatever line endings an editor saved it with.
pub(crate) fn document_hash(text: &str) -> Hash {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.contains('\r') { Hash::of(text.replace("\r\n", "\n")) } else { Hash::of(text) }
}

/// A factual ruling as it is appended to the analysis: delimited, and word for word.
pub(crate) fn quoted_ruling(round: u32, date: NaiveDate, text: &str) -> String {
    format!("{RULING}, round {round}, {date}\n\n<ruling>\n{text}\n</ruling>\n")
}

/// An analysis as the assessor wrote it, and the rulings that were appended to it.
pub(crate) fn split_rulings(impact: &str) -> (&str, &str) {
    impact.split_at(impact.find(RULING).unwrap_or(impact.len()))
}

/// The title of a Markdown document.
pub(crate) fn title(document: &str) -> Option<&str> {
    let first =
        document.trim_start_matches('\u{feff}').lines().find(|line| !line.trim().is_empty())?;
    first.strip_prefix("# ").map(str::trim).filter(|title| !title.is_empty())
}

/// The text under a heading, up to the next heading.
pub(crate) fn section(document: &str, heading: Heading) -> Option<&str> {
    section_among(sections(document), heading)
}

/// The same among [`sections`] that have been found already.
pub(crate) fn section_among<'a>(
    sections: impl IntoIterator<Item = (&'a str, &'a str)>,
    heading: Heading,
) -> Option<&'a str> {
    let is_it = |name: &str| heading.iter().any(|it| it.eq_ignore_ascii_case(name));
    sections.into_iter().find(|(name, _)| is_it(name)).map(|(_, text)| text)
}

/// Each heading's name, with the text under it.
pub(crate) fn sections(document: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = document.split_inclusive('\n');
    let headings = lines.filter_map(|line| Some((heading_of(line)?, place_in(document, line))));
    let end = ("", document.len()..document.len());
    let pairs = headings.chain([end]).tuple_windows();
    pairs.map(|((name, own), (_, next))| (name, document[own.end..next.start].trim()))
}

/// The name in a line like `## Problem` or `**Problem**`.
fn heading_of(line: &str) -> Option<&str> {
    let bold = || line.trim_end().strip_prefix("**")?.strip_suffix("**");
    Some(line.strip_prefix("## ").or_else(bold)?.trim().trim_end_matches(':'))
}

/// Agents' text goes on one line, so that it can never open a section of its own.
fn one_line(text: &str) -> String {
    let line = single_spaced(text);
    heading_of(&line).map_or(&*line, |_| line.trim_matches(['#', '*', ' '])).to_owned()
}

fn entries(list: &[String]) -> impl Iterator<Item = String> {
    list.iter().map(|entry| one_line(without_marker(entry))).filter(|entry| !entry.is_empty())
}

fn paragraph(text: &str) -> String {
    one_line(text) + "\n"
}

fn list(list: &[String]) -> String {
    let lines: String = entries(list).map(|entry| format!("- {entry}\n")).collect();
    if lines.is_empty() { paragraph(NOTHING) } else { lines }
}

fn page(top: String, sections: impl IntoIterator<Item = (Heading, String)>) -> String {
    sections
        .into_iter()
        .fold(top, |page, (heading, text)| page + "\n## " + heading[0] + "\n\n" + &text)
}
