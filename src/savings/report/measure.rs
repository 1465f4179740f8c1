//! One measure as a client reads it: its case, its arithmetic, its passage, its range and its verdict.

use itertools::Itertools;

use crate::report::document::{Datum, PageTable, Part, Tone};
use crate::report::figures::{counted, percent};
use crate::savings::operators::{CandidateLineRow, CandidateRow};
use crate::savings::wording::{exactly, sum};
use crate::savings::{Amount, Basis, Gate, NewCost, Validity};
use crate::table::row;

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

row! {
    /// As much of a row of `attempts` as a client is shown.
    pub struct Attempt {
        /// The approach.
        pub approach_id: String,
        /// The attempt, from 1.
        attempt: usize,
        /// The gate that rejected it.
        gate: Option<Gate>,
        /// Why.
        reason: Option<String>,
        /// The saving that it claimed.
        claimed_saving: Option<f64>,
        /// The limit that the claim broke.
        limit: Option<Amount>,
    }
}

pub struct Measure<'a> {
    pub candidate: &'a CandidateRow,
    pub lines: Vec<&'a CandidateLineRow>,
    pub attempts: Vec<&'a Attempt>,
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

fn paragraph(lead: &str, text: String) -> Part {
    Part::Paragraph { lead: format!("{lead}."), text }
}

impl Measure<'_> {
    pub fn entry(&self) -> Part {
        let (it, money) = (self.candidate, self.money);
        let quote =
            it.passage.as_ref().zip(it.document.as_ref()).map(|(passage, document)| Part::Quote {
                text: format!("“{passage}”"),
                source: format!("The requirement that binds it, in {document}"),
            });
        let warning = it.warning.clone().map(|text| Part::Callout {
            tone: Tone::Caution,
            lead: "Warning: a similar proposal has been rejected.".to_owned(),
            text,
        });
        let mut parts = vec![
            self.objection(),
            it.rationale.clone().map(|text| paragraph("Why", text)),
            self.arithmetic(),
            quote,
        ];
        if it.counted_saving.is_some() {
            parts.extend([self.range(), self.overlap(), Some(self.verdict()), warning]);
        }
        parts.push(self.earlier_attempts());
        let claim = it.claimed_saving.map(|claim| money.of(claim));
        Part::Entry {
            title: title(it),
            figure: match it.counted_saving {
                Some(_) => claim.unwrap_or_default(),
                None => claim.map(|claim| format!("claimed {claim}")).unwrap_or_default(),
            },
            parts: parts.into_iter().flatten().collect(),
        }
    }

    /// Why it is not counted.
    fn objection(&self) -> Option<Part> {
        let CandidateRow { outcome, gate, limit, reason, verdict_text, .. } = self.candidate;
        let (lead, text) = match (outcome, gate) {
            (Validity::Validated, _) => return None,
            (Validity::Unanchored, _) => {
                let verdict = verdict_text.as_deref().map(sentence).unwrap_or_default();
                ("Not confirmed.", format!("There is no price schedule to hold it to. {verdict}"))
            }
            (_, Some(Gate::Expert)) => {
                ("Rejected.", sentence(verdict_text.as_deref()?.trim_start_matches("rejected ")))
            }
            _ => ("Rejected.", self.why(*gate, *limit, reason)),
        };
        Some(Part::Callout { tone: Tone::Caution, lead: lead.to_owned(), text })
    }

    /// A gate's reason is written for whoever can mend the claim, so a limit is told anew.
    fn why(&self, gate: Option<Gate>, limit: Option<Amount>, reason: &Option<String>) -> String {
        match (gate, limit.map(|limit| self.money.of(limit))) {
            (Some(Gate::Arithmetic), Some(limit)) => {
                format!("Its own figures save {limit}, which is less than the claim.")
            }
            (Some(Gate::MethodCap), Some(limit)) => {
                format!("The cap for a measure of this kind on these lines is {limit}.")
            }
            (Some(Gate::P90 | Gate::Nominal), Some(limit)) => {
                format!("At most {limit} can be claimed on these lines.")
            }
            _ => sentence(reason.as_deref().unwrap_or_default()),
        }
    }

    fn arithmetic(&self) -> Option<Part> {
        let it = self.candidate;
        if self.lines.is_empty() {
            return (!it.codes.is_empty()).then(|| paragraph("Cost lines", it.codes.clone()));
        }
        let cost = |line: &CandidateLineRow, quantity, price, total: Amount| {
            let unit = line.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
            Datum::number(sum(total)).detail(Some(format!(
                "{}{unit} × {}",
                exactly(quantity),
                exactly(price)
            )))
        };
        let row = |line: &&CandidateLineRow| {
            let after = line.quantity_after.zip(line.unit_price_after).zip(line.saving);
            vec![
                Datum::text(format!(
                    "{} {}",
                    line.code,
                    line.description.as_deref().unwrap_or_default()
                )),
                cost(line, line.quantity, line.unit_price, line.total),
                after
                    .map(|((quantity, price), saving)| {
                        cost(line, quantity, price, line.total - saving)
                    })
                    .unwrap_or_default(),
                Datum::number(line.saving.map(sum).unwrap_or_default()),
            ]
        };
        let alone = |name: String, amount: f64, is_total| {
            vec![
                Datum::text(name).marked(is_total),
                Datum::default(),
                Datum::default(),
                Datum::number(sum(amount)).marked(is_total),
            ]
        };
        let (shown, rest) = self.lines.split_at(self.lines.len().min(MOST_LINES));
        let mut rows = shown.iter().map(row).collect_vec();
        if !rest.is_empty() {
            let cost = rest.iter().map(|line| line.total).sum::<Amount>();
            let saving = rest.iter().map(|line| line.saving).sum::<Option<Amount>>();
            let sums = [Some(cost), saving.map(|saving| cost - saving), saving];
            let sums = sums.map(|amount| Datum::number(amount.map(sum).unwrap_or_default()));
            rows.push(
                [Datum::text(counted(rest.len(), "more line"))].into_iter().chain(sums).collect(),
            );
        }
        let new_costs: Vec<NewCost> = it
            .new_costs
            .as_ref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        for NewCost { description, amount } in new_costs {
            let name = if description.is_empty() {
                "New costs".to_owned()
            } else {
                format!("New cost: {description}")
            };
            rows.push(alone(name, 0.0 - amount, false));
        }
        rows.extend(
            it.computed_saving
                .map(|saving| alone("Computed saving".to_owned(), saving.to_f64(), true)),
        );
        let before = if it.computed_saving.is_some() { "Before" } else { "Cost" };
        Some(Part::Table(
            PageTable::new(["Cost line", before, "After", "Saving"], rows).without_blank_columns(),
        ))
    }

    fn range(&self) -> Option<Part> {
        let (it, money) = (self.candidate, self.money);
        Some(match (it.basis, it.degenerate) {
            (None, _) => {
                paragraph("Not computed", "Its figures were not kept with the verdict.".to_owned())
            }
            (Some(Basis::Cap), _) => paragraph(
                "Not computed",
                format!(
                    "The claim is within the cap of {} for these lines. No figures show what it saves.",
                    money.of(it.max_claim?)
                ),
            ),
            (_, Some(true)) => {
                paragraph("Range", "None: no price was given as uncertain.".to_owned())
            }
            _ => paragraph(
                "Range",
                format!(
                    "Eight in ten simulated outcomes lie between {} and {}, and {} reach the claim.",
                    sum(it.p10?.to_f64().round()),
                    money.of(it.p90?.to_f64().round()),
                    percent((it.chance? * 100.0).floor() / 100.0).replace(".0%", "%"),
                ),
            ),
        })
    }

    fn overlap(&self) -> Option<Part> {
        let counted = self
            .candidate
            .counted_saving
            .filter(|it| Some(it.to_f64()) < self.candidate.claimed_saving)?;
        let text = format!(
            "Another measure saves on the same lines, so this one adds {} to the total.",
            self.money.of(counted)
        );
        Some(paragraph("Overlap", text))
    }

    fn verdict(&self) -> Part {
        paragraph(
            "Verdict",
            sentence(
                self.candidate.verdict_text.as_deref().unwrap_or("no expert has given one yet"),
            ),
        )
    }

    fn earlier_attempts(&self) -> Option<Part> {
        let earlier =
            self.attempts.split_last()?.1.iter().filter(|it| {
                it.gate.is_some() && it.claimed_saving != self.candidate.claimed_saving
            });
        let told = earlier.filter_map(|it| {
            Some(format!(
                "A claim of {} was rejected. {}",
                self.money.of(it.claimed_saving?),
                self.why(it.gate, it.limit, &it.reason)
            ))
        });
        let told = told.dedup().join("\n");
        (!told.is_empty()).then(|| paragraph("Earlier attempts", told))
    }
}
