//! One bundle's run: its agenda, the order of its work, and how it stands from its start to its close.

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;

use super::carried::{Carried, State};
use super::context::Briefing;
use super::debate::{Debate, Group};
use super::explore::Search;
use super::library::PricedBundle;
use super::meter::Meter;
use super::project::Project;
use super::work::Work;
use crate::graph::{Cell, CellOperator, Decided, Node, ROWS, computed};
use crate::savings::verdicts::{Precedents, Verdict};
use crate::savings::{Approach, ApproachRow};
use crate::table::{Row, row};
use crate::tokens::Block;
use crate::{Halt, Result, Tokens};

/// The approaches for one bundle.
pub struct Agenda {
    pub project: Carried<Project>,
    pub briefing: Briefing,
    /// The last one is the model's own.
    pub approaches: Vec<Approach>,
}

impl State for Agenda {
    const COLUMN: &'static str = "agenda";
}

impl Agenda {
    pub fn bundle(&self) -> &PricedBundle {
        &self.project.library.bundles[self.briefing.bundle]
    }

    pub fn is_own(&self, approach: &Approach) -> bool {
        self.approaches.last().is_some_and(|own| own.id == approach.id)
    }

    /// What experts have rejected in its project, with that on these codes first.
    pub fn rejections(&self, cell: &Cell<'_>, codes: &[&str]) -> Option<Block> {
        self.project.rejections(cell, std::slice::from_ref(&self.briefing), codes)
    }

    /// The cost lines for a prompt, with these codes and those that are worded like `subject` first.
    pub fn cost_lines(&self, codes: &[&str], subject: &str) -> String {
        self.bundle().prices.shown(codes, subject, self.project.library.lines_shown)
    }
}

/// Gives an agenda for each bundle that has approaches: those on the port `approaches`, or those that
/// the exploration on the port `search` has found. `explored` lists the latter.
pub fn agenda(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Project::expect(node)?;
    node.expect::<ApproachRow>("approaches").and(node.expect::<Carried<Search>>("search"))?;
    node.despite_halts();
    computed([(ROWS, Carried::<Agenda>::schema()), ("explored", ApproachRow::schema())], |cell| {
        let project = Project::of(cell)?;
        let explored = Search::all(cell, "search")?.pop().map(|search| search.approaches.clone());
        cell.push("explored", explored.iter().flatten().map(ApproachRow::from).collect_vec());
        let given = cell.rows::<ApproachRow>("approaches")?.into_iter().map(Approach::try_from);
        let all = [given.collect::<Result<Vec<_>>>()?, explored.unwrap_or_default()].concat();
        for briefing in project.briefings.iter().cloned() {
            let bundle = &project.library.bundles[briefing.bundle];
            let bundle_id = Some(bundle.id().to_owned());
            let mut approaches =
                all.iter().filter(|it| it.bundle_id == bundle_id).cloned().collect_vec();
            if !approaches.is_empty() || all.is_empty() {
                approaches.push(Approach {
                    id: project.library.own_id(bundle),
                    label: "Another saving".to_owned(),
                    description: Some(
                        "A proposal of your own, unlike the other approaches.".into(),
                    ),
                    bundle_id,
                    ..Approach::default()
                });
                let agenda = Agenda { project: project.clone(), briefing, approaches };
                cell.push(ROWS, [Carried::from(agenda)]);
            }
        }
        Ok(())
    })
}

/// How a bundle's run stands.
#[derive(Clone, Default)]
pub struct Progress {
    /// How many nodes have added to it, which tells the latest from the others.
    steps: usize,
    pub max_attempts: u32,
    pub waits_for_expert: bool,
    pub meter: Meter,
    pub debate: Debate,
    /// The approaches that have had their turn, in the agenda's order.
    pub worked: Vec<Carried<Work>>,
}

impl State for Progress {
    const COLUMN: &'static str = "progress";
}

impl Progress {
    /// A copy for the next node to add to.
    pub fn next(&self) -> Self {
        Self { steps: self.steps + 1, ..self.clone() }
    }

    /// What the approaches that are still to come must wait for.
    fn open_halt(&self) -> Option<&Halt> {
        self.worked.last()?.halt.as_ref().filter(|halt| !halt.status().is_finished())
    }
}

/// Approaches that are worked out side by side.
struct Wave(Vec<Approach>);

impl State for Wave {
    const COLUMN: &'static str = "wave";
}

/// The verdicts that the cell has waited for on earlier bundles.
struct Earlier(Vec<Arc<Verdict>>);

impl State for Earlier {
    const COLUMN: &'static str = "earlier_verdicts";
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Schedule {
    debate_size: NonZeroUsize,
    similar_verdicts: usize,
    max_attempts: NonZeroU32,
    max_rounds: Option<u32>,
    token_limit: Option<Tokens>,
    #[serde(default)]
    expert_verdict: bool,
    /// The input that may name a verdict store.
    store: String,
}

row! {
    struct Scheduled {
        /// Whether verdicts are kept, and so are worth asking for even if the run does not wait for them.
        has_store: bool,
    }
}

/// Starts a bundle's run, and divides its agenda into the `groups` that are debated and the `waves`
/// that are worked out. The port `verdicts` has what earlier runs have taught.
pub fn schedule(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Schedule = node.config()?;
    node.expect::<Carried<Agenda>>(ROWS)?;
    let precedents = Precedents::new(Verdict::from_batch(&node.setup("verdicts")?)?);
    let has_store = !node.input(&config.store)?.is_empty() || node.run.inbox.is_some();
    if config.expert_verdict && !has_store {
        node.run.notice("without --verdicts FILE, no later run will see this run's verdicts");
    }
    let outputs = [
        (ROWS, node.beside(&Progress::columns_with::<Scheduled>())?),
        ("groups", Carried::<Group>::schema()),
        ("waves", Carried::<Wave>::schema()),
    ];
    computed(outputs, move |cell| {
        let Schedule { max_rounds, token_limit: max_tokens, .. } = config;
        let (agenda, earlier) = (Agenda::of(cell)?, Earlier::of(cell).ok());
        for (number, approaches) in (1..).zip(groups(&agenda.approaches, config.debate_size)) {
            let given = approaches.iter().filter(|approach| !agenda.is_own(approach));
            let mut verdicts =
                precedents.similar_to(&agenda.project.objective, given, config.similar_verdicts);
            verdicts.extend(earlier.iter().flat_map(|earlier| earlier.0.clone()));
            let group = Group { number, approaches: approaches.to_vec(), verdicts };
            cell.push("groups", [Carried::from(group)]);
        }
        // Under a shared limit they go one by one, so that what each gets never depends on which
        // reply comes first.
        let size = if max_rounds.is_some() || max_tokens.is_some() { 1 } else { usize::MAX };
        let waves = agenda.approaches.chunks(size).map(|wave| Carried::from(Wave(wave.to_vec())));
        cell.push("waves", waves.collect_vec());
        let progress = Progress {
            max_attempts: config.max_attempts.get(),
            waits_for_expert: config.expert_verdict,
            meter: Meter { max_rounds, max_tokens, ..Meter::default() },
            ..Progress::default()
        };
        cell.push_beside(ROWS, progress.into_row_with(Scheduled { has_store }));
        Ok(())
    })
}

/// The agenda in runs of `size`. The model's own proposal, which is last, is never alone in its group
/// unless it is all there is.
fn groups(agenda: &[Approach], size: NonZeroUsize) -> impl Iterator<Item = &[Approach]> {
    let last_start = agenda.len().saturating_sub(2) / size * size.get();
    let (full, last) = agenda.split_at(last_start);
    full.chunks(size.get()).chain([last])
}

row! {
    struct Begun {
        /// Whether the proposer has withdrawn it.
        withdrawn: bool,
    }
}

/// Gives a row for each approach of a wave, unless one of an earlier wave is still open.
pub fn approaches(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Wave::expect(node)?;
    computed([(ROWS, node.beside(&Work::columns_with::<Begun>())?)], |cell| {
        let progress = Progress::of(cell)?;
        if progress.open_halt().is_none() {
            let start = |it: &Approach| {
                let withdrawn = progress.debate.withdrawal(it).is_some();
                (it.id.as_str().into(), Work::on(it, None).into_row_with(Begun { withdrawn }))
            };
            cell.push_each(ROWS, Wave::of(cell)?.0.iter().map(start).collect());
        }
        Ok(())
    })
}

/// Adds what a wave has done and spent, which is on the port `worked`, to its bundle's progress.
pub fn tally(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Progress::expect(node).and(node.expect::<Carried<Work>>("worked"))?;
    node.despite_halts();
    computed([(ROWS, Carried::<Progress>::schema())], |cell| {
        let mut progress = Progress::of(cell)?.next();
        for work in Work::all(cell, "worked")? {
            progress.meter = progress.meter.after(work.spent);
            progress.worked.push(work);
        }
        cell.push(ROWS, [Carried::from(progress)]);
        Ok(())
    })
}

/// All that came of a bundle's run.
pub struct BundleRun {
    pub agenda: Carried<Agenda>,
    /// With every approach of the agenda.
    pub progress: Progress,
    pub verdicts: Vec<Verdict>,
    pub halt: Option<Halt>,
}

impl State for BundleRun {
    const COLUMN: &'static str = "bundle_run";
}

impl BundleRun {
    /// One that came as far as `progress`, and has had no verdict.
    pub fn new(agenda: Carried<Agenda>, mut progress: Progress, halt: Option<&Halt>) -> Self {
        let reason = progress.open_halt().or(halt).cloned();
        let untried = agenda.approaches[progress.worked.len()..].iter();
        progress.worked.extend(untried.map(|it| Carried::from(Work::on(it, reason.clone()))));
        Self { agenda, progress, verdicts: Vec::new(), halt: halt.cloned() }
    }
}

/// Ends a bundle's run however far it came, by the ports `progress` and `verdicts`, and gives it as
/// `runs`. Its first output lets the next bundle start.
pub fn close(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Agenda::expect(node)?;
    node.expect::<Carried<Progress>>("progress").and(node.expect::<Decided>("verdicts"))?;
    node.despite_halts();
    computed(
        [(ROWS, Carried::<Earlier>::schema()), ("runs", Carried::<BundleRun>::schema())],
        |cell| {
            let latest = Progress::all(cell, "progress")?.into_iter().max_by_key(|it| it.steps);
            let progress = latest.as_deref().cloned().unwrap_or_default();
            let mut run = BundleRun::new(Agenda::of(cell)?, progress, cell.halted_upstream());
            let answers =
                Work::all(cell, "verdicts")?.into_iter().zip(cell.rows::<Decided>("verdicts")?);
            let given = answers.filter_map(|(work, decided)| {
                Verdict::given(cell, &work.ruled.as_ref()?.judged, decided)
            });
            run.verdicts = given.collect();

            // The next debate must see every verdict that the cell waits for, so it cannot start before the
            // last. One that it does not wait for must not change that debate when the run continues.
            let waits = run.progress.waits_for_expert;
            if !waits || run.halt.as_ref().is_none_or(|halt| halt.status().is_finished()) {
                let mut earlier =
                    Earlier::of(cell).map(|earlier| earlier.0.clone()).unwrap_or_default();
                earlier.extend(run.verdicts.iter().filter(|_| waits).cloned().map(Arc::new));
                cell.push(ROWS, [Carried::from(Earlier(earlier))]);
            }
            cell.push("runs", [Carried::from(run)]);
            Ok(())
        },
    )
}
