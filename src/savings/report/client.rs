//! The section `savings.client`: what can be saved in each project, for someone who has not seen the run.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use super::measure::{self, Attempt, CAP_ONLY, Measure, Money};
use crate::Result;
use crate::report::document::{Datum, PageTable, Part, Tile, Tone};
use crate::report::figures::{counted, percent};
use crate::report::run::RunView;
use crate::report::sections::headed;
use crate::savings::operators::{CandidateLineRow, CandidateRow};
use crate::savings::verdicts::Decision;
use crate::savings::wording::sum;
use crate::savings::{Amount, Basis};
use crate::table::{Row, row};

/// A project's page describes at most this many measures that count, and as many that do not.
const MOST_SHOWN: usize = 100;

row! {
    /// Whose a row is. The ledger's have no mandate.
    struct Owner {
        /// The mandate.
        item_id: Option<String>,
        /// The bundle.
        bundle_id: Option<String>,
        /// The repeat.
        repeat: Option<u32>,
    }
}

row! {
    struct Unevaluated {
        /// The approach.
        approach_id: String,
        /// Its label.
        label: String,
        /// Why it has no candidate, if it has none.
        cause: Option<String>,
        /// The same in words.
        reason: Option<String>,
        /// Whether it is the model's own, which nobody asked about.
        own: bool,
    }
}

/// One article for each project of each mandate, from the baseline's first repeat.
pub fn page(run: &RunView<'_>) -> Result<Vec<Part>> {
    if run.table("candidates", &["counted_saving"])?.is_none() {
        return Ok(Vec::new());
    }
    let candidates = rows::<CandidateRow>(run, "candidates", "candidate_id", |_| true)?;
    let mut unevaluated = rows::<Unevaluated>(run, "coverage", "approach_id", |_| true)?;
    unevaluated.retain(|(_, it)| it.cause.is_some() && !it.own);
    let owners = candidates.iter().map(|it| &it.0).chain(unevaluated.iter().map(|it| &it.0));
    let owners = owners.unique_by(|it| (&it.item_id, &it.bundle_id)).collect_vec();
    let projects =
        owners.iter().map(|owner| Project::new(owner, of(owner, &candidates))).collect_vec();

    let shown: HashSet<_> =
        projects.iter().flat_map(Project::shown).map(|it| &*it.candidate_id).collect();
    let lines =
        rows::<CandidateLineRow>(run, "candidate_lines", "candidate_id", |id| shown.contains(id))?;
    let attempts = rows::<Attempt>(run, "attempts", "approach_id", |id| shown.contains(id))?;
    let mut parts = Vec::new();
    for project in &projects {
        let (lines, attempts) = (of(project.owner, &lines), of(project.owner, &attempts));
        let entry = |candidate: &CandidateRow| {
            let id = &*candidate.candidate_id;
            let lines = lines.iter().copied().filter(|it| &*it.candidate_id == id).collect();
            let attempts = attempts.iter().copied().filter(|it| it.approach_id == id).collect();
            Measure { candidate, lines, attempts, money: project.money }.entry()
        };
        parts.push(project.title(run));
        parts.extend(cautions(run));
        parts.extend(project.summary());
        parts.extend(listed("The measures", &project.counted, entry));
        parts.extend(listed("Proposals that are not counted", &project.others, entry));
        parts.extend(not_worked_out(&of(project.owner, &unevaluated)));
        parts.extend(project.how_to_read());
    }
    if parts.is_empty() {
        parts.push(Part::Note("There is no proposed saving to report.".to_owned()));
    }
    Ok(parts)
}

/// The baseline's rows of a table, for the wanted values of the column `id`.
fn rows<R: Row>(
    run: &RunView<'_>,
    name: &str,
    id: &str,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(Owner, R)>> {
    let Some(table) = run.table(name, &R::required())? else { return Ok(Vec::new()) };
    let baseline = run.variants().first().copied();
    let found = match table.schema().index_of("variant") {
        Ok(_) => table.find(["variant", id], |[variant, id]| {
            variant == baseline && id.is_some_and(&wanted)
        })?,
        Err(_) => table.find([id], |[id]| id.is_some_and(&wanted))?,
    };
    let rows = table.pick_rows::<Owner>(&found)?.into_iter().zip(table.pick_rows(&found)?);
    Ok(rows.filter(|(owner, _)| owner.repeat.is_none_or(|repeat| repeat == 1)).collect())
}

fn of<'a, R>(owner: &Owner, rows: &'a [(Owner, R)]) -> Vec<&'a R> {
    rows.iter().filter(|(its, _)| its == owner).map(|(_, row)| row).collect()
}

struct Project<'a> {
    owner: &'a Owner,
    name: Option<&'a str>,
    money: Money<'a>,
    baseline_total: Option<Amount>,
    /// The measures in the total, the largest first.
    counted: Vec<&'a CandidateRow>,
    others: Vec<&'a CandidateRow>,
}

impl<'a> Project<'a> {
    fn new(owner: &'a Owner, all: Vec<&'a CandidateRow>) -> Self {
        let newest = || all.iter().copied().rev();
        let (mut counted, others): (Vec<&CandidateRow>, _) =
            all.iter().partition(|it| it.counted_saving.is_some());
        counted.sort_by_key(|it| Reverse(it.counted_saving));
        Self {
            owner,
            name: newest().find_map(|it| it.project.as_deref()).or(owner.bundle_id.as_deref()),
            money: Money(newest().find_map(|it| it.currency.as_deref())),
            baseline_total: newest().find_map(|it| it.baseline_total),
            counted,
            others,
        }
    }

    fn shown(&self) -> impl Iterator<Item = &'a CandidateRow> {
        self.counted.iter().take(MOST_SHOWN).chain(self.others.iter().take(MOST_SHOWN)).copied()
    }

    fn total(&self, picks: impl Fn(&CandidateRow) -> bool) -> Amount {
        self.counted.iter().filter(|it| picks(it)).filter_map(|it| it.counted_saving).sum()
    }

    fn title(&self, run: &RunView<'_>) -> Part {
        let manifest = &run.folder.manifest;
        let date =
            manifest.published_at.unwrap_or(manifest.started_at).format("%-d %B %Y").to_string();
        let mandate =
            self.owner.item_id.as_ref().filter(|_| run.items > 1).map(|id| format!("Mandate {id}"));
        let variants = run.variants();
        let variant = (variants.len() > 1).then(|| format!("Variant {}", variants[0]));
        let amounts =
            format!("Amounts in {}", self.money.0.unwrap_or("the currency of the price schedule"));
        Part::Title {
            title: self
                .name
                .map_or("Cost savings".to_owned(), |name| format!("Cost savings: {name}")),
            facts: [Some(date), mandate, variant, Some(amounts)].into_iter().flatten().join(" · "),
            address: [&self.owner.item_id, &self.owner.bundle_id].into_iter().flatten().join("/"),
        }
    }

    fn summary(&self) -> Vec<Part> {
        let (total, money) = (self.total(|_| true), self.money);
        let tile = |label: &str, amount, detail| Tile {
            label: label.to_owned(),
            value: money.of(amount),
            detail,
            link: None,
        };
        let share = self.baseline_total.filter(|whole| *whole > Amount::ZERO).map(|whole| {
            format!(
                "{} of the {} in the price schedule",
                percent(total.to_f64() / whole.to_f64()),
                sum(whole)
            )
        });
        let part = |label, picks: fn(&CandidateRow) -> bool| {
            let count = self.counted.iter().filter(|it| picks(it)).count();
            tile(
                label,
                self.total(picks),
                format!("{count} of {}", counted(self.counted.len(), "measure")),
            )
        };
        let mut parts = vec![Part::Tiles(vec![
            tile("Saving in total", total, share.unwrap_or_default()),
            part("Of it, computed", is_computed),
            part("Of it, approved", |it| it.verdict == Some(Decision::Approved)),
        ])];
        let on_cap = self.total(|it| !is_computed(it));
        if on_cap > Amount::ZERO {
            let lead = format!("{} of the total has not been computed.", money.of(on_cap));
            parts.push(Part::Callout { tone: Tone::Caution, lead, text: CAP_ONLY.to_owned() });
        }
        parts.extend((!self.counted.is_empty()).then(|| Part::Table(self.overview())));
        parts
    }

    fn overview(&self) -> PageTable {
        let row = |it: &&CandidateRow| {
            vec![
                Datum::text(measure::title(it)),
                Datum::text(if is_computed(it) { "Computed" } else { "Cap" }),
                Datum::text(match (it.verdict, &it.warning) {
                    (Some(_), _) => "Approved",
                    (None, Some(_)) => "None, see warning",
                    (None, None) => "None yet",
                }),
                Datum::number(it.claimed_saving.map(sum).unwrap_or_default()),
                Datum::number(it.counted_saving.map(sum).unwrap_or_default()),
            ]
        };
        let last = |name: String, amount: Amount, is_total| {
            let blank = Datum::default;
            vec![
                Datum::text(name).marked(is_total),
                blank(),
                blank(),
                blank(),
                Datum::number(sum(amount)).marked(is_total),
            ]
        };
        let (shown, rest) = self.counted.split_at(self.counted.len().min(MOST_SHOWN));
        let smaller = rest.iter().filter_map(|it| it.counted_saving).sum();
        let rows = (shown.iter().map(row))
            .chain(
                (!rest.is_empty())
                    .then(|| last(counted(rest.len(), "smaller measure"), smaller, false)),
            )
            .chain([last("Total".to_owned(), self.total(|_| true), true)]);
        PageTable::new(["Measure", "Basis", "Expert's verdict", "Claimed", "Counted"], rows)
    }

    fn how_to_read(&self) -> Vec<Part> {
        let notes = [
            "Computed: the saving is the cost of the lines before the measure, less their cost after it and any new costs. \
             The figures before are the price schedule's. Those after are the proposer's, and the arithmetic does not show \
             that they can be reached: that is for the expert's verdict.",
            "Cap: no measure may claim more than a set share of what its lines cost, whatever its figures say.",
            "Counted: where measures save on the same line, the money is counted once. A rejected proposal is in no total.",
            "A passage has been checked to stand, word for word, in its document. A range comes from a simulation of the \
             unit prices that were given as uncertain, and covers no other risk.",
        ];
        let notes = notes.map(|note| Part::Note(note.to_owned()));
        [Part::Heading("How to read this".to_owned())].into_iter().chain(notes).collect()
    }
}

fn is_computed(candidate: &CandidateRow) -> bool {
    candidate.basis == Some(Basis::Computed)
}

/// Why the page is not fit to be passed on, if it is not.
fn cautions(run: &RunView<'_>) -> impl Iterator<Item = Part> {
    let manifest = &run.folder.manifest;
    let baseline = manifest.variants.iter().find(|it| run.variants().first() == Some(&&*it.name));
    let cautions = [
        (
            !manifest.completed,
            "This is a draft.",
            "The work is not finished, so measures may be added or rejected.",
        ),
        (
            run.calls_models() && baseline.is_some_and(|it| it.stand_in),
            "This is a demonstration.",
            "The proposals were made up by a stand-in for a language model.",
        ),
    ];
    let caution = |(_, lead, text): (bool, &str, &str)| Part::Callout {
        tone: Tone::Caution,
        lead: lead.into(),
        text: text.into(),
    };
    cautions.into_iter().filter(|(applies, ..)| *applies).map(caution)
}

fn listed(
    heading: &str,
    all: &[&CandidateRow],
    entry: impl Fn(&CandidateRow) -> Part,
) -> Vec<Part> {
    let entries = all.iter().take(MOST_SHOWN).map(|it| entry(it));
    let rest = (all.len() > MOST_SHOWN)
        .then(|| Part::Note(format!("{} more are not described here.", all.len() - MOST_SHOWN)));
    headed(heading, entries.chain(rest))
}

fn not_worked_out(approaches: &[&Unevaluated]) -> Vec<Part> {
    let paragraph = |it: &&Unevaluated| Part::Paragraph {
        lead: format!("{}: {}.", it.approach_id, it.label),
        text: measure::sentence(it.reason.as_deref().unwrap_or_default()),
    };
    headed("Ideas that were not worked out", approaches.iter().map(paragraph))
}
