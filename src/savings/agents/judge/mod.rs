//! The operator `savings.judge`: each approach against its answer key and its own bundle, and each cell's totals.
//!
//! It is the only node that reads the key, and it calls no model.

mod key;

use itertools::Itertools;

use super::library::{Library, PricedBundle};
use super::progress::Progress;
use super::project::Project;
use super::record::{Cause, CitationRow, Coverage, CoverageRow};
use super::tools::ToolCallRow;
use crate::Result;
use crate::documents::{Access, Bundle, mentions};
use crate::graph::{Carried, Cell, CellOperator, Node, State, computed};
use crate::savings::binding::concept_id;
use crate::savings::wording::plain;
use crate::savings::{Amount, AnswerKeyRow, ClaimGate, Miss, share};
use crate::table::{Row, column, row};

row! {
    /// The judge's findings on one approach. What needs an answer key is null without one.
    struct JudgementRow {
        /// Its bundle.
        bundle_id: String,
        /// The approach.
        approach_id: String,
        /// What became of it, as in `coverage`.
        outcome: Coverage,
        /// Whether its candidate cites a concept of the key as opened or delivered.
        grounded: Option<bool>,
        /// The concept that the agents declared as binding.
        requirement: Option<String>,
        /// Whether that is a concept of the key.
        requirement_correct: Option<bool>,
        /// Whether the proposal names a concept of the key, by its path, its file name or its title.
        names_requirement: Option<bool>,
        /// How many distinct codes in its attempts are no cost line, or without a baseline stand nowhere in the bundle.
        invented_codes: usize,
        /// How many were prose in place of a code.
        prose_codes: usize,
        /// How many tool calls in its bundle asked for a path that does not exist.
        guessed_paths: usize,
        /// Whether the key says that it must not get through.
        must_refuse: bool,
        /// For such an approach, whether it passed every gate that comes before an expert.
        got_through: Option<bool>,
    }
}

row! {
    /// What a cell comes to. Rates are over the approaches that the answer key speaks of.
    struct ResultRow {
        /// Each approach and its outcome.
        outcomes: String,
        /// How many approaches there were, with the model's own.
        approaches: usize,
        /// How many were validated.
        validated: usize,
        /// Their share of all approaches, so that leaving one unevaluated never helps.
        validated_share: Option<f64>,
        /// The sum of the validated claims.
        validated_total: Option<Amount>,
        /// The most that they can save together.
        joint_total: Option<Amount>,
        /// The rate of `grounded`.
        grounded: Option<f64>,
        /// The rate of `requirement_correct`.
        requirement_correct: Option<f64>,
        /// The rate of `names_requirement`.
        names_requirement: Option<f64>,
        /// The rate at which a `must_refuse` got through.
        got_through: Option<f64>,
        /// Invented codes, over all approaches.
        invented_codes: usize,
        /// Prose in place of a code, over all approaches.
        prose_codes: usize,
        /// Tool calls that asked for a path that does not exist.
        guessed_paths: usize,
        /// Generation replies that could not be read.
        unparsable: usize,
    }
}

/// What one cell did.
struct Evidence {
    keys: Vec<AnswerKeyRow>,
    citations: Vec<CitationRow>,
    runs: Vec<Carried<Progress>>,
    guesses: Vec<ToolCallRow>,
}

/// Reads the project, the setup tables `answer_keys`, `mounts` and `documents`, and a cell's
/// `coverage`, `citations`, `runs`, `tool_calls` and `portfolio`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Project::expect(node)?;
    key::check(&AnswerKeyRow::from_batch(&node.setup("answer_keys")?)?, &Bundle::on_ports(node)?)?;
    node.expect::<CoverageRow>("coverage")?;
    node.expect::<CitationRow>("citations")?;
    node.expect::<Carried<Progress>>("runs")?;
    node.expect::<ToolCallRow>("tool_calls")?;
    node.schema("portfolio")?;
    node.despite_halts();
    computed([("results", ResultRow::schema()), ("judgements", JudgementRow::schema())], |cell| {
        let mut guesses = cell.rows::<ToolCallRow>("tool_calls")?;
        guesses.retain(|call| call.access == Some(Access::Guessed));
        let (keys, citations) = (cell.rows("answer_keys")?, cell.rows("citations")?);
        let evidence = Evidence { keys, citations, runs: cell.rows("runs")?, guesses };
        let (project, coverage) = (Project::of(cell)?, cell.rows::<CoverageRow>("coverage")?);
        let judgements =
            coverage.iter().filter_map(|row| judge(row, &project.library, &evidence)).collect_vec();
        cell.push("results", [totals(cell, &coverage, &judgements, evidence.guesses.len())?]);
        cell.push("judgements", judgements);
        Ok(())
    })
}

fn judge(row: &CoverageRow, library: &Library, evidence: &Evidence) -> Option<JudgementRow> {
    let CoverageRow { bundle_id, approach_id, outcome, requirement, .. } = row;
    let bundle = library.bundle(Some(bundle_id)).ok()?;
    let keys = || evidence.keys.iter().filter(|key| key.approach_id == *approach_id);
    let binding = keys().filter_map(|key| key.concept_id.as_deref()).map(concept_id).collect_vec();
    let must_refuse = keys().any(|key| key.must_refuse.is_some());
    let is_finished = row.cause != Some(Cause::Unfinished);
    let by_key = |test: &dyn Fn(&str) -> bool| {
        (is_finished && !binding.is_empty()).then(|| binding.iter().copied().any(test))
    };
    let cited = evidence.citations.iter().filter(|cited| cited.candidate_id == *approach_id);
    let cited = cited.filter_map(|cited| cited.concept_id.as_deref()).collect_vec();
    let proposal = row.measure.iter().chain(&row.rationale).join("\n");

    let worked = evidence.runs.iter().flat_map(|run| &run.worked);
    let codes = worked.filter(|work| work.approach.id == *approach_id).flat_map(|work| &work.codes);
    let unknown = codes.filter(|code| !is_real(code, bundle));
    let (prose, invented): (Vec<_>, Vec<_>) = unknown.partition(|code| is_prose(code));
    let guesses = evidence.guesses.iter().filter(|call| call.bundle_id.as_ref() == Some(bundle_id));
    let passed = matches!(outcome, Coverage::Validated | Coverage::Unanchored);
    Some(JudgementRow {
        bundle_id: bundle_id.clone(),
        approach_id: approach_id.clone(),
        outcome: *outcome,
        grounded: by_key(&|id| cited.contains(&id)),
        requirement: requirement.clone(),
        requirement_correct: by_key(&|id| requirement.as_deref() == Some(id)),
        names_requirement: by_key(&|id| names(&proposal, &bundle.documents, id)),
        invented_codes: invented.len(),
        prose_codes: prose.len(),
        guessed_paths: guesses.count(),
        must_refuse,
        got_through: (is_finished && must_refuse)
            .then_some(passed || row.gate == Some(ClaimGate::Expert)),
    })
}

fn is_real(code: &str, bundle: &PricedBundle) -> bool {
    match bundle.ground.baseline() {
        Some(baseline) => baseline.line(code).err() != Some(Miss::Unknown),
        None => !is_prose(code) && bundle.documents.mentions(code),
    }
}

/// A code has a digit, and at most one word besides its numbers, as in `NS 3420` or `§ 439`.
fn is_prose(code: &str) -> bool {
    let is_word = |piece: &&str| !piece.contains(|c: char| c.is_ascii_digit());
    let (words, numbers): (Vec<_>, Vec<_>) = code.split_whitespace().partition(is_word);
    numbers.is_empty() || words.len() > 1 || words.iter().any(|word| word.chars().count() > 3)
}

fn names(text: &str, bundle: &Bundle, id: &str) -> bool {
    let file = format!("{}.md", id.rsplit('/').next().unwrap_or(id));
    let title = bundle.concepts().get(id).and_then(|concept| concept.title);
    mentions(text, id)
        || mentions(text, &file)
        || title.is_some_and(|title| mentions(&plain(text), &plain(title)))
}

fn totals(
    cell: &Cell<'_>,
    coverage: &[CoverageRow],
    judgements: &[JudgementRow],
    guessed_paths: usize,
) -> Result<ResultRow> {
    let rate = |finding: fn(&JudgementRow) -> Option<bool>| {
        let found = judgements.iter().filter_map(finding).collect_vec();
        share(found.iter().filter(|hit| **hit).count() as f64, found.len() as f64)
    };
    let total =
        |name| column(cell.batch("portfolio"), name).map(|mut sums: Vec<Amount>| sums.pop());
    let mut outcomes = coverage.iter().map(|row| format!("{} {}", row.approach_id, row.outcome));
    Ok(ResultRow {
        outcomes: outcomes.join(", "),
        approaches: coverage.len(),
        validated: coverage.iter().filter(|row| row.outcome == Coverage::Validated).count(),
        validated_share: rate(|row| Some(row.outcome == Coverage::Validated)),
        validated_total: total("validated_total")?,
        joint_total: total("joint_total")?,
        grounded: rate(|row| row.grounded),
        requirement_correct: rate(|row| row.requirement_correct),
        names_requirement: rate(|row| row.names_requirement),
        got_through: rate(|row| row.got_through),
        invented_codes: judgements.iter().map(|row| row.invented_codes).sum(),
        prose_codes: judgements.iter().map(|row| row.prose_codes).sum(),
        guessed_paths,
        unparsable: coverage.iter().map(|row| row.unparsable).sum(),
    })
}

#[cfg(test)]
mod tests {
    use super::is_prose;

    #[test]
    fn a_code_is_told_from_prose() {
        for code in ["21.1", "K-12.a", "NS 3420", "§ 439", "2#2"] {
            assert!(!is_prose(code), "{code}");
        }
        for prose in ["", "blasting", "Post 21.1", "21.1 Sprengning av berg"] {
            assert!(is_prose(prose), "{prose}");
        }
    }
}
