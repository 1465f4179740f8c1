//! The section `savings.client`: what can be saved in each project, for someone who has not seen the run.

use std::cmp::Reverse;

use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::measure::{self, CAP_ONLY, Measure, Money, sentence, sum_alone};
use super::{caution, figure, tile};
use crate::Result;
use crate::report::document::{Datum, PageTable, Part};
use crate::report::figures::{counted, percent};
use crate::report::run::RunView;
use crate::report::sections::headed;
use crate::savings::agents::{CoverageRow, TryRow};
use crate::savings::operators::{CandidateLineRow, CandidateRow};
use crate::savings::verdicts::Decision;
use crate::savings::wording::sum;
use crate::savings::{Amount, Basis, share};
use crate::table::{Row, row};

/// A project's page describes at most this many measures that count, and as many that do not.
const MOST_SHOWN: usize = 100;

const HOW_TO_READ: [&str; 4] = [
    "Computed: the saving is the cost of the lines before the measure, less their cost after it and any new costs. \
     The figures before are the price schedule's. Those after are the proposer's, and the arithmetic does not show \
     that they can be reached: that is for the expert's verdict.",
    "Cap: no measure may claim more than a set share of what its lines cost, whatever its figures say.",
    "Counted: where measures save on the same line, the money is counted once. A rejected proposal is in no total.",
    "A passage has been checked to stand, word for word, in its document. A range comes from a simulation of the \
     unit prices that were given as uncertain, and covers no other risk.",
];

row! {
    /// Whose a row is. The ledger's have no mandate.
    #[derive(Eq, Hash)]
    struct Owner {
        /// The mandate.
        item_id: Option<String>,
        /// The bundle.
        bundle_id: Option<String>,
        /// The repeat.
        repeat: Option<u32>,
    }
}

/// A table's rows, by their owners.
type Owned<R> = IndexMap<Owner, Vec<R>, RandomState>;

/// One article for each project of each mandate, from the baseline's first repeat.
pub fn page(run: &RunView<'_>) -> Result<Vec<Part>> {
    if run.table("candidates", &["counted_saving"])?.is_none() {
        return Ok(Vec::new());
    }
    let candidates = rows::<CandidateRow>(run, "candidates", "candidate_id", |_| true)?;
    let coverage = rows::<CoverageRow>(run, "coverage", "approach_id", |_| true)?;
    // Nobody asked about the model's own proposal.
    let unevaluated = |owner| of(owner, &coverage).filter(|it| it.cause.is_some() && !it.own);
    let owners = chain(candidates.keys(), coverage.keys().filter(|it| unevaluated(it).count() > 0));
    let articles = owners.unique().map(|owner| Article::new(owner, &candidates)).collect_vec();

    let shown: HashSet<_> = articles.iter().flat_map(Article::shown).collect();
    let is_shown = |id: &str| shown.contains(id);
    let lines = rows::<CandidateLineRow>(run, "candidate_lines", "candidate_id", is_shown)?;
    let attempts = rows::<TryRow>(run, "attempts", "approach_id", is_shown)?;
    let mut parts = Vec::new();
    for article @ &Article { owner, money, .. } in &articles {
        let entry = |candidate: &CandidateRow| {
            let id = &*candidate.candidate_id;
            let lines = of(owner, &lines).filter(|it| &*it.candidate_id == id).collect();
            let attempts = of(owner, &attempts).filter(|it| it.approach_id == id).collect();
            Measure { candidate, lines, attempts, money }.entry()
        };
        let idea = |it: &CoverageRow| Part::Paragraph {
            lead: format!("{}: {}.", it.approach_id, it.label),
            text: sentence(it.reason.as_deref().unwrap_or_default()),
        };
        parts.push(article.title(run));
        parts.extend(cautions(run));
        parts.extend(article.summary());
        parts.extend(listed("The measures", &article.counted, entry));
        parts.extend(listed("Proposals that are not counted", &article.others, entry));
        parts.extend(headed("Ideas that were not worked out", unevaluated(owner).map(idea)));
        parts.extend(headed("How to read this", HOW_TO_READ.map(|note| Part::Note(note.into()))));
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
) -> Result<Owned<R>> {
    let mut owned = Owned::<R>::default();
    let Some(table) = run.table(name, &R::required())? else { return Ok(owned) };
    let baseline = run.variants().first().copied();
    let found = match table.schema().index_of("variant") {
        Ok(_) => table.find(["variant", id], |[of, id]| of == baseline && id.is_some_and(&wanted)),
        Err(_) => table.find([id], |[id]| id.is_some_and(&wanted)),
    }?;
    let rows = table.pick_rows::<Owner>(&found)?.into_iter().zip(table.pick_rows(&found)?);
    for (owner, row) in rows.filter(|(owner, _)| owner.repeat.is_none_or(|repeat| repeat == 1)) {
        owned.entry(owner).or_default().push(row);
    }
    Ok(owned)
}

fn of<'a, R>(owner: &Owner, rows: &'a Owned<R>) -> std::slice::Iter<'a, R> {
    rows.get(owner).map(|rows| rows.iter()).unwrap_or_default()
}

/// The candidates of one project.
struct Article<'a> {
    owner: &'a Owner,
    name: Option<&'a str>,
    money: Money<'a>,
    baseline_total: Option<Amount>,
    /// The measures in the total, the largest first.
    counted: Vec<&'a CandidateRow>,
    others: Vec<&'a CandidateRow>,
}

impl<'a> Article<'a> {
    fn new(owner: &'a Owner, candidates: &'a Owned<CandidateRow>) -> Self {
        let newest = || of(owner, candidates).rev();
        let (mut counted, others): (Vec<&CandidateRow>, _) =
            of(owner, candidates).partition(|it| it.counted_saving.is_some());
        counted.sort_by_key(|it| Reverse(it.counted_saving));
        let name = newest().find_map(|it| it.project.as_deref()).or(owner.bundle_id.as_deref());
        let money = Money(newest().find_map(|it| it.currency.as_deref()));
        let baseline_total = newest().find_map(|it| it.baseline_total);
        Self { owner, name, money, baseline_total, counted, others }
    }

    /// The ids of those that it describes.
    fn shown(&self) -> impl Iterator<Item = &'a str> {
        let [counted, others] = [&self.counted, &self.others].map(|it| it.iter().take(MOST_SHOWN));
        chain(counted, others).map(|it| &*it.candidate_id)
    }

    fn title(&self, run: &RunView<'_>) -> Part {
        let (manifest, Owner { item_id, bundle_id, .. }) = (&run.folder.manifest, self.owner);
        let date = manifest.published_at.unwrap_or(manifest.started_at).format("%-d %B %Y");
        let mandate = item_id.as_ref().filter(|_| run.items > 1).map(|id| format!("Mandate {id}"));
        let variant = (run.variants().len() > 1).then(|| format!("Variant {}", run.variants()[0]));
        let currency = self.money.0.unwrap_or("the currency of the price schedule");
        let facts =
            [Some(date.to_string()), mandate, variant, Some(format!("Amounts in {currency}"))];
        Part::Title {
            title: chain(["Cost savings"], self.name).join(": "),
            facts: facts.iter().flatten().join(" · "),
            address: chain(item_id, bundle_id).join("/"),
        }
    }

    fn summary(&self) -> impl Iterator<Item = Part> {
        let (all, money) = (&self.counted, self.money);
        let of_the_whole = self.baseline_total.and_then(|whole| {
            let share = percent(share(total(all), whole)?);
            Some(format!("{share} of the {} in the price schedule", sum(whole)))
        });
        let (computed, on_cap): (Vec<_>, Vec<_>) = all.iter().partition(|it| is_computed(it));
        let approved = all.iter().copied().filter(|it| it.verdict == Some(Decision::Approved));
        let part = |label, some: &[_]| {
            let count = format!("{} of {}", some.len(), counted(all.len(), "measure"));
            tile(label, money.of(total(some)), count)
        };
        let tiles = Part::Tiles(vec![
            tile("Saving in total", money.of(total(all)), of_the_whole.unwrap_or_default()),
            part("Of it, computed", &computed),
            part("Of it, approved", &approved.collect_vec()),
        ]);
        let lead = format!("{} of the total has not been computed.", money.of(total(&on_cap)));
        let on_cap = (total(&on_cap) > Amount::ZERO).then(|| caution(&lead, CAP_ONLY));
        chain!([tiles], on_cap, (!all.is_empty()).then(|| overview(all)))
    }
}

fn total(candidates: &[&CandidateRow]) -> Amount {
    candidates.iter().filter_map(|it| it.counted_saving).sum()
}

fn is_computed(candidate: &CandidateRow) -> bool {
    candidate.basis == Some(Basis::Computed)
}

fn overview(all: &[&CandidateRow]) -> Part {
    let row = |it: &&CandidateRow| {
        let basis = if is_computed(it) { "Computed" } else { "Cap" };
        let verdict = match (it.verdict, &it.warning) {
            (Some(_), _) => "Approved",
            (None, Some(_)) => "None, see warning",
            (None, None) => "None yet",
        };
        let sums = [it.claimed_saving.map(sum), it.counted_saving.map(sum)].map(figure);
        chain([&*measure::title(it), basis, verdict].map(Datum::text), sums).collect()
    };
    let (shown, rest) = all.split_at(all.len().min(MOST_SHOWN));
    let mut rows = shown.iter().map(row).collect_vec();
    if !rest.is_empty() {
        rows.push(sum_alone(&counted(rest.len(), "smaller measure"), 5, total(rest), false));
    }
    rows.push(sum_alone("Total", 5, total(all), true));
    Part::Table(PageTable::new(
        ["Measure", "Basis", "Expert's verdict", "Claimed", "Counted"],
        rows,
    ))
}

/// Why the page is not fit to be passed on, if it is not.
fn cautions(run: &RunView<'_>) -> impl Iterator<Item = Part> {
    const DRAFT: &str = "The work is not finished, so measures may be added or rejected.";
    const MADE_UP: &str = "The proposals were made up by a stand-in for a language model.";
    let manifest = &run.folder.manifest;
    let baseline = manifest.variants.iter().find(|it| run.variants().first() == Some(&&*it.name));
    let is_made_up = run.calls_models() && baseline.is_some_and(|it| it.stand_in);
    let draft = (!manifest.completed).then(|| caution("This is a draft.", DRAFT));
    chain(draft, is_made_up.then(|| caution("This is a demonstration.", MADE_UP)))
}

fn listed(
    heading: &str,
    all: &[&CandidateRow],
    entry: impl Fn(&CandidateRow) -> Part,
) -> Vec<Part> {
    let (shown, rest) = all.split_at(all.len().min(MOST_SHOWN));
    let note = (!rest.is_empty()).then(|| format!("{} more are not described here.", rest.len()));
    headed(heading, shown.iter().copied().map(entry).chain(note.map(Part::Note)))
}
