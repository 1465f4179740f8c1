//! The operator `savings.judge`: each approach against its answer key and its own bundle, and each cell's totals.
//!
//! It is the only node that reads the key, and it calls no model.

mod key;

use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::NoKeys;
use super::cite::CitationRow;
use super::library::concept_id;
use super::propose::{Cause, CodeRow, Coverage, CoverageRow};
use super::tools::ToolCallRow;
use super::wording::plain;
use crate::documents::{Access, Bundle, mentions};
use crate::graph::{Cell, CellOperator, Node};
use crate::savings::{Amount, AnswerKeyRow, Baseline, CostLine, Miss};
use crate::table::{Row, column, row};
use crate::{Halt, Result};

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
        /// For such an approach, whether it ended as `validated` or `unanchored`.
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

struct Judge {
    bundles: Vec<Bundle>,
    baselines: HashMap<Option<String>, Baseline>,
}

/// What one cell did.
struct Evidence {
    keys: Vec<AnswerKeyRow>,
    citations: Vec<CitationRow>,
    codes: Vec<CodeRow>,
    guesses: Vec<ToolCallRow>,
}

/// Reads the setup tables `answer_keys`, `cost_lines`, `mounts` and `documents`, and a cell's
/// `coverage`, `citations`, `codes`, `tool_calls` and `portfolio`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let NoKeys {} = node.config()?;
    let bundles = Bundle::on_ports(node)?;
    key::check(&AnswerKeyRow::from_batch(&node.setup("answer_keys")?)?, &bundles)?;
    node.expect::<CoverageRow>("coverage")?;
    node.expect::<CitationRow>("citations")?;
    node.expect::<CodeRow>("codes")?;
    node.expect::<ToolCallRow>("tool_calls")?;
    node.schema("portfolio")?;
    let lines = CostLine::from_batch(&node.setup("cost_lines")?)?;
    let by_bundle = lines.into_iter().into_group_map_by(|line| line.bundle_id.clone());
    let baselines = by_bundle.into_iter().map(|(id, lines)| (id, Baseline::new(lines))).collect();
    Ok(Box::new(Judge { bundles, baselines }))
}

impl CellOperator for Judge {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![("results", ResultRow::schema()), ("judgements", JudgementRow::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let mut guesses = cell.rows::<ToolCallRow>("tool_calls")?;
            guesses.retain(|call| call.access == Some(Access::Guessed));
            let evidence = Evidence {
                keys: cell.rows("answer_keys")?,
                citations: cell.rows("citations")?,
                codes: cell.rows("codes")?,
                guesses,
            };
            let coverage = cell.rows::<CoverageRow>("coverage")?;
            let judgements =
                coverage.iter().filter_map(|row| self.judge(row, &evidence)).collect_vec();
            cell.push("judgements", judgements.clone());
            cell.push("results", [totals(cell, &coverage, &judgements, evidence.guesses.len())?]);
            Ok(())
        }
        .boxed()
    }
}

impl Judge {
    fn judge(&self, row: &CoverageRow, evidence: &Evidence) -> Option<JudgementRow> {
        let CoverageRow { bundle_id, approach_id, outcome, requirement, .. } = row;
        let bundle = self.bundles.iter().find(|bundle| bundle.id() == bundle_id)?;
        let keys = || evidence.keys.iter().filter(|key| key.approach_id == *approach_id);
        let binding =
            keys().filter_map(|key| key.concept_id.as_deref()).map(concept_id).collect_vec();
        let must_refuse = keys().any(|key| key.must_refuse.is_some());
        let is_finished = row.cause != Some(Cause::Unfinished);
        let by_key = |test: &dyn Fn(&str) -> bool| {
            (is_finished && !binding.is_empty()).then(|| binding.iter().copied().any(test))
        };
        let cited = evidence.citations.iter().filter(|cited| cited.candidate_id == *approach_id);
        let cited = cited.filter_map(|cited| cited.concept_id.as_deref()).collect_vec();
        let proposal = row.measure.iter().chain(&row.rationale).join("\n");

        let codes = evidence.codes.iter().filter(|code| code.approach_id == *approach_id);
        let unknown = codes.map(|row| &*row.code).filter(|code| !self.is_real(bundle, code));
        let (prose, invented): (Vec<_>, Vec<_>) = unknown.partition(|code| is_prose(code));
        let guesses =
            evidence.guesses.iter().filter(|call| call.bundle_id.as_ref() == Some(bundle_id));
        Some(JudgementRow {
            bundle_id: bundle_id.clone(),
            approach_id: approach_id.clone(),
            outcome: *outcome,
            grounded: by_key(&|id| cited.contains(&id)),
            requirement: requirement.clone(),
            requirement_correct: by_key(&|id| requirement.as_deref() == Some(id)),
            names_requirement: by_key(&|id| names(&proposal, bundle, id)),
            invented_codes: invented.len(),
            prose_codes: prose.len(),
            guessed_paths: guesses.count(),
            must_refuse,
            got_through: (is_finished && must_refuse)
                .then_some(matches!(outcome, Coverage::Validated | Coverage::Unanchored)),
        })
    }

    fn is_real(&self, bundle: &Bundle, code: &str) -> bool {
        match self.baselines.get(&Some(bundle.id().to_owned())) {
            Some(baseline) => baseline.line(code).err() != Some(Miss::Unknown),
            None => !is_prose(code) && bundle.mentions(code),
        }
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
        let hits = found.iter().filter(|hit| **hit).count();
        (!found.is_empty()).then(|| hits as f64 / found.len() as f64)
    };
    let total =
        |name| column(cell.batch("portfolio"), name).map(|mut sums: Vec<Amount>| sums.pop());
    Ok(ResultRow {
        outcomes: coverage
            .iter()
            .map(|row| format!("{} {}", row.approach_id, row.outcome))
            .join(", "),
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
