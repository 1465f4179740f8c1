//! One measure as a client reads it: its case, its arithmetic, its passage, its range and its verdict.

use itertools::{Itertools, chain};

use super::{caution, figure};
use crate::report::document::{Datum, PageTable, Part};
use crate::report::figures::{counted, percent};
use crate::savings::agents::TryRow;
use crate::savings::operators::{CandidateLineRow, CandidateRow};
use crate::savings::wording::{exactly, sum};
use crate::savings::{Amount, Basis, ClaimGate, NewCost, Validity};

pub const CAP_ONLY: &str = "A claim with the basis “cap” gives no quantities or prices after the measure. It has only been held to a cap, \
    which is a fixed share of what its lines cost. That does not show that the measure saves anything, or that it concerns those lines.";

/// The lines of a measure after so many are added up in one row.
const MOST_LINES: usize = 40;

/// Writes sums with their currency, if that is known.
#[derive(Clone, Copy)]
pub struct Money<'a>(pub Option<&'a str>);

impl Money<'_> {
    pub fn of(self, amount: impl Into<f64>) -> String {
        [Some(&*sum(amount)), self.0].into_iter().flatten().join("\u{a0}")
    }
}

pub struct Measure<'a> {
    pub candidate: &'a CandidateRow,
    pub lines: Vec<&'a CandidateLineRow>,
    pub attempts: Vec<&'a TryRow>,
    pub money: Money<'a>,
}

pub fn title(CandidateRow { candidate_id, label, codes, .. }: &CandidateRow) -> String {
    format!("{candidate_id}: {}", if label.is_empty() { codes } else { label })
}

/// A reason as a sentence of its own.
pub fn sentence(reason: &str) -> String {
    let mut letters = reason.trim().chars().filter(|c| *c != '`');
    let text: String =
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    if text.ends_with(char::is_alphanumeric) { text + "." } else { text }
}

/// A row of `width` columns that has only a name and a sum.
pub fn sum_alone(name: &str, width: usize, amount: impl Into<f64>, is_total: bool) -> Vec<Datum> {
    let mut row = vec![Datum::default(); width];
    row[0] = Datum::text(name).marked(is_total);
    row[width - 1] = Datum::number(sum(amount)).marked(is_total);
    row
}

impl Measure<'_> {
    pub fn entry(&self) -> Part {
        let (it, is_counted) = (self.candidate, self.candidate.counted_saving.is_some());
        let paragraph = |lead: &str, text: Option<String>| {
            Some(Part::Paragraph { lead: format!("{lead}."), text: text? })
        };
        let codes = Some(it.codes.clone()).filter(|codes| !codes.is_empty());
        let quote = it.passage.as_ref().zip(it.document.as_ref()).map(|(passage, document)| {
            let source = format!("The requirement that binds it, in {document}");
            Part::Quote { text: format!("“{passage}”"), source }
        });
        let mut parts = vec![self.objection(), paragraph("Why", it.rationale.clone())];
        let arithmetic = (!self.lines.is_empty()).then(|| self.arithmetic());
        parts.extend([arithmetic.or_else(|| paragraph("Cost lines", codes)), quote]);
        if is_counted {
            let lead = if it.basis == Some(Basis::Computed) { "Range" } else { "Not computed" };
            let verdict = it.verdict_text.as_deref().unwrap_or("no expert has given one yet");
            let warn = |text| caution("Warning: a similar proposal has been rejected.", text);
            parts.extend([paragraph(lead, self.range()), paragraph("Overlap", self.overlap())]);
            parts.push(paragraph("Verdict", Some(sentence(verdict))));
            parts.push(it.warning.as_deref().map(warn));
        }
        parts.push(paragraph("Earlier attempts", self.earlier_attempts()));
        let only = if is_counted { "" } else { "claimed " };
        let figure = it.claimed_saving.map(|claim| format!("{only}{}", self.money.of(claim)));
        let parts = parts.into_iter().flatten().collect();
        Part::Entry { title: title(it), figure: figure.unwrap_or_default(), parts }
    }

    /// Why it is not counted.
    fn objection(&self) -> Option<Part> {
        let CandidateRow { outcome, gate, limit, reason, verdict_text, .. } = self.candidate;
        let why = match (outcome, gate, verdict_text.as_deref()) {
            (Validity::Validated, ..) => return None,
            (Validity::Unanchored, _, verdict) => {
                let verdict = verdict.map(sentence).unwrap_or_default();
                let text = format!("There is no price schedule to hold it to. {verdict}");
                return Some(caution("Not confirmed.", &text));
            }
            (_, Some(ClaimGate::Expert), verdict) => {
                sentence(verdict?.trim_start_matches("rejected "))
            }
            _ => self.why(*gate, *limit, reason.as_deref()),
        };
        Some(caution("Rejected.", &why))
    }

    /// A gate's reason is written for whoever can mend the claim, so a limit is told anew.
    fn why(&self, gate: Option<ClaimGate>, limit: Option<Amount>, reason: Option<&str>) -> String {
        match (gate, limit.map(|limit| self.money.of(limit))) {
            (Some(ClaimGate::Arithmetic), Some(limit)) => {
                format!("Its own figures save {limit}, which is less than the claim.")
            }
            (Some(ClaimGate::MethodCap), Some(limit)) => {
                format!("The cap for a measure of this kind on these lines is {limit}.")
            }
            (Some(ClaimGate::P90 | ClaimGate::Nominal), Some(limit)) => {
                format!("At most {limit} can be claimed on these lines.")
            }
            _ => sentence(reason.unwrap_or_default()),
        }
    }

    /// Its lines before and after the measure.
    fn arithmetic(&self) -> Part {
        let CandidateRow { new_costs, computed_saving, .. } = self.candidate;
        let row = |line: &&CandidateLineRow| {
            let unit = line.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
            let cost = |[quantity, price, total]: [Amount; 3]| {
                let product = format!("{}{unit} × {}", exactly(quantity), exactly(price));
                Datum::number(sum(total)).detail(Some(product))
            };
            let after = line.after().map(cost).unwrap_or_default();
            vec![Datum::text(line.name()), cost(line.before()), after, figure(line.saving.map(sum))]
        };
        let (shown, rest) = self.lines.split_at(self.lines.len().min(MOST_LINES));
        let mut rows = shown.iter().map(row).collect_vec();
        if !rest.is_empty() {
            let cost = rest.iter().map(|line| line.total).sum::<Amount>();
            let saving = rest.iter().map(|line| line.saving).sum::<Option<Amount>>();
            let sums =
                [Some(cost), saving.map(|it| cost - it), saving].map(|it| figure(it.map(sum)));
            rows.push(chain([Datum::text(counted(rest.len(), "more line"))], sums).collect());
        }
        let costs = new_costs.iter().flat_map(|json| serde_json::from_str::<Vec<_>>(json));
        for NewCost { description: what, amount } in costs.flatten() {
            let name = if what.is_empty() { "New costs" } else { &format!("New cost: {what}") };
            rows.push(sum_alone(name, 4, 0.0 - amount, false));
        }
        rows.extend(computed_saving.map(|saving| sum_alone("Computed saving", 4, saving, true)));
        let before = if computed_saving.is_some() { "Before" } else { "Cost" };
        let table = PageTable::new(["Cost line", before, "After", "Saving"], rows);
        Part::Table(table.without_blank_columns())
    }

    fn range(&self) -> Option<String> {
        let (it, money) = (self.candidate, self.money);
        Some(match (it.basis, it.degenerate) {
            (None, _) => "Its figures were not kept with the verdict.".to_owned(),
            (Some(Basis::Cap), _) => format!(
                "The claim is within the cap of {} for these lines. No figures show what it saves.",
                money.of(it.max_claim?)
            ),
            (_, Some(true)) => "None: no price was given as uncertain.".to_owned(),
            _ => format!(
                "Eight in ten simulated outcomes lie between {} and {}, and {} reach the claim.",
                sum(it.p10?.to_f64().round()),
                money.of(it.p90?.to_f64().round()),
                percent((it.chance? * 100.0).floor() / 100.0).replace(".0%", "%"),
            ),
        })
    }

    fn overlap(&self) -> Option<String> {
        let CandidateRow { counted_saving, claimed_saving, .. } = *self.candidate;
        let added = self.money.of(counted_saving.filter(|it| Some(it.to_f64()) < claimed_saving)?);
        Some(format!(
            "Another measure saves on the same lines, so this one adds {added} to the total."
        ))
    }

    fn earlier_attempts(&self) -> Option<String> {
        let told = self.attempts.split_last()?.1.iter().filter_map(|it| {
            let claim =
                it.claimed_saving.filter(|&it| Some(it) != self.candidate.claimed_saving)?;
            let why = self.why(Some(it.gate?), it.limit, it.reason.as_deref());
            Some(format!("A claim of {} was rejected. {why}", self.money.of(claim)))
        });
        Some(told.dedup().join("\n")).filter(|told| !told.is_empty())
    }
}
