//! One bundle's run: its agenda, the order of its work, and how it stands from its start to its close.

use std::iter::zip;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use itertools::Itertools;

use super::context::Briefing;
use super::debate::{Debate, Group};
use super::explore::Search;
use super::library::{Config, Library, PricedBundle};
use super::meter::Meter;
use super::project::Project;
use super::work::Work;
use crate::graph::{Brief, Carried, Cell, CellOperator, Decided, Node, ROWS, State, computed};
use crate::savings::verdicts::{Precedents, Verdict};
use crate::savings::{Approach, ApproachRow};
use crate::table::{Row, row};
use crate::{Halt, Result};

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
    pub fn library(&self) -> &Library {
        &self.project.library
    }

    pub fn config(&self) -> &Config {
        &self.library().config
    }

    pub fn bundle(&self) -> &PricedBundle {
        &self.project.library.bundles[self.briefing.bundle]
    }

    pub fn is_own(&self, approach: &Approach) -> bool {
        self.approaches.last().is_some_and(|own| own.id == approach.id)
    }

    /// As [`Project::tell`], of this bundle alone.
    pub fn tell(&self, cell: &Cell<'_>, brief: &mut Brief<'_>, codes: &[&str]) {
        self.project.tell(cell, brief, std::slice::from_ref(&self.briefing), codes);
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
            let own = Approach {
                id: project.library.own_id(bundle),
                label: "Another saving".into(),
                description: Some("A proposal of your own, unlike the other approaches.".into()),
                bundle_id: Some(bundle.id().into()),
                ..Approach::default()
            };
            let routed = all.iter().filter(|it| it.bundle_id == own.bundle_id);
            let approaches = routed.chain([&own]).cloned().collect_vec();
            if approaches.len() > 1 || all.is_empty() {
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
    /// Whether it waits for experts.
    expert_verdict: bool,
    /// The verdicts that the cell has waited for, on this bundle and those before it.
    awaited: Vec<Arc<Verdict>>,
    pub meter: Meter,
    pub debate: Debate,
    /// The approaches that have had their turn, in the agenda's order.
    pub worked: Vec<Carried<Work>>,
    /// The verdicts on their candidates, once it is closed.
    pub verdicts: Vec<Verdict>,
    /// What closed it before its end.
    pub halt: Option<Halt>,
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
        self.worked.last()?.halt.as_ref().filter(|halt| is_open(Some(halt)))
    }

    /// As it is when it goes no further, with every approach of the agenda.
    pub fn closed(mut self, agenda: &Agenda, halt: Option<&Halt>) -> Self {
        let reason = self.open_halt().or(halt).cloned();
        for approach in &agenda.approaches[self.worked.len()..] {
            let work = Work { halt: reason.clone(), ..Work::on(approach, agenda, &self) };
            self.worked.push(work.into());
        }
        Self { halt: halt.cloned(), ..self }
    }
}

/// Whether work is held up by something that continuing the run can end.
pub fn is_open(halt: Option<&Halt>) -> bool {
    halt.is_some_and(|halt| !halt.status().is_finished())
}

/// Approaches that are worked out side by side.
struct Wave(Vec<Approach>);
impl State for Wave {
    const COLUMN: &'static str = "wave";
}

row! {
    struct Scheduled {
        /// Whether verdicts are kept, and so are worth asking for even if the run does not wait for them.
        has_store: bool,
    }
}

/// Starts a bundle's run, and divides its agenda into the `groups` that are debated and the `waves`
/// that are worked out. The port `verdicts` has what earlier runs have taught, and the key `store`
/// names the input that may give a verdict store.
pub fn schedule(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let (debate_size, similar) = (node.key("debate_size")?, node.key("similar_verdicts")?);
    let max_attempts = node.key::<NonZeroU32>("max_attempts")?.get();
    let (max_rounds, max_tokens) = (node.key("max_rounds")?, node.key("token_limit")?);
    let meter = Meter { max_attempts, max_rounds, max_tokens, ..Meter::default() };
    let (expert_verdict, store) =
        (node.key_or_default("expert_verdict")?, node.key::<String>("store")?);
    Agenda::expect(node)?;
    let precedents = Precedents::new(Verdict::from_batch(&node.setup("verdicts")?)?);
    let has_store = !node.input(&store)?.is_empty() || node.run.inbox.is_some();
    if expert_verdict && !has_store {
        node.run.notice("without --verdicts FILE, no later run will see this run's verdicts");
    }
    let outputs = [
        (ROWS, node.beside(&Progress::columns_with::<Scheduled>())?),
        ("groups", Carried::<Group>::schema()),
        ("waves", Carried::<Wave>::schema()),
    ];
    computed(outputs, move |cell| {
        let agenda = Agenda::of(cell)?;
        let awaited = Progress::of(cell).map(|before| before.awaited.clone()).unwrap_or_default();
        for (number, approaches) in (1..).zip(groups(&agenda.approaches, debate_size)) {
            let given = approaches.iter().filter(|approach| !agenda.is_own(approach));
            let mut verdicts = precedents.similar_to(&agenda.project.objective, given, similar);
            verdicts.extend(awaited.clone());
            let group = Group { number, approaches: approaches.to_vec(), verdicts };
            cell.push("groups", [Carried::from(group)]);
        }
        // Under a shared limit they go one by one, so that what each gets never depends on which
        // reply comes first.
        let size = if max_rounds.is_some() || max_tokens.is_some() { 1 } else { usize::MAX };
        let waves = agenda.approaches.chunks(size).map(|wave| Carried::from(Wave(wave.to_vec())));
        cell.push("waves", waves.collect_vec());
        let progress = Progress { expert_verdict, awaited, meter, ..Progress::default() };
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
        let (agenda, progress) = (Agenda::of(cell)?, Progress::of(cell)?);
        if progress.open_halt().is_none() {
            let start = |it: &Approach| {
                let work = Work::on(it, &agenda, &progress);
                let withdrawn = work.case.withdrawal().is_some();
                (it.id.as_str().into(), work.into_row_with(Begun { withdrawn }))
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
            progress.meter.spent.add(work.spent);
            progress.worked.push(work);
        }
        cell.push(ROWS, [Carried::from(progress)]);
        Ok(())
    })
}

/// Ends a bundle's run however far it came, by the ports `progress` and `verdicts`, and gives it as
/// `runs`. Its first output lets the next bundle start.
pub fn close(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Agenda::expect(node)?;
    node.expect::<Carried<Progress>>("progress").and(node.expect::<Decided>("verdicts"))?;
    node.despite_halts();
    computed([ROWS, "runs"].map(|output| (output, Carried::<Progress>::schema())), |cell| {
        let latest = Progress::all(cell, "progress")?.into_iter().max_by_key(|it| it.steps);
        let progress = latest.as_deref().cloned().unwrap_or_default();
        let mut run = progress.closed(&*Agenda::of(cell)?, cell.halted_upstream());
        let answers = zip(Work::all(cell, "verdicts")?, cell.rows("verdicts")?);
        let given = answers.filter_map(|(work, it)| Verdict::given(cell, work.ruled.as_ref()?, it));
        run.verdicts = given.collect();

        // The next debate must see every verdict that the cell waits for, so it cannot start before the
        // last. One that it does not wait for must not change that debate when the run continues.
        let awaited = run.verdicts.iter().filter(|_| run.expert_verdict);
        run.awaited.extend(awaited.cloned().map(Arc::new));
        let run = Carried::from(run);
        if !(run.expert_verdict && is_open(run.halt.as_ref())) {
            cell.push(ROWS, [run.clone()]);
        }
        cell.push("runs", [run]);
        Ok(())
    })
}
