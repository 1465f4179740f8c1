//! What a run would cost: the real graph, on stand-in replies.
//!
//! The *low* figures are the calls that depend on no reply still to come. The likely ones follow the
//! stand-ins' path, with output lengths learnt from the journal. The *high* ones take every branch,
//! every round, retry and tool turn, and the longest lists, with each reply at its output limit.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Arguments, Found, Prepared, changes, rehearse, runtime};
use crate::graph::{Branches, CellRun, Guess, Mode, Pass, Sink, Sweep};
use crate::model::Model;
use crate::table::row;
use crate::{Registry, Result, Tokens, Usd, VariantName};

/// Providers bill by their own tokenizers, and add framing. The high cost allows for this much more.
const BILLING_ALLOWANCE: f64 = 1.5;

row! {
    /// What one variant would still need in one phase.
    pub struct PlanRow {
        /// The variant, or `shared`.
        pub variant: VariantName,
        /// The phase.
        pub phase: Arc<str>,
        /// The likely number of calls.
        pub calls: u64,
        /// The calls that are certain.
        pub calls_low: u64,
        /// With every branch, retry and tool turn.
        pub calls_high: u64,
        /// The likely `o200k_base` count of the prompts.
        pub prompt_tokens: Tokens,
        /// That of the calls that are certain.
        pub prompt_tokens_low: Tokens,
        /// With every earlier reply at its output limit.
        pub prompt_tokens_high: Tokens,
        /// The likely output.
        pub output_tokens: Tokens,
        /// A token for each call that is certain.
        pub output_tokens_low: Tokens,
        /// With every reply at its output limit.
        pub output_tokens_high: Tokens,
        /// The likely cost with no prompt cache; null if the model is unpriced.
        pub cost_usd: Option<Usd>,
        /// The cost of the low figures.
        pub cost_usd_low: Option<Usd>,
        /// The cost of the high figures, with half as many prompt tokens again for other tokenizers.
        pub cost_usd_high: Option<Usd>,
        /// Whether the calls and their prompt tokens are known exactly.
        pub exact: bool,
        /// How many of the likely prompts exceed the model's context window.
        pub over_window: u64,
    }
}

/// What a run would still need.
#[derive(Debug)]
pub struct Plan {
    /// A row per variant and phase.
    pub rows: Vec<PlanRow>,
    /// How many cells the run has.
    pub cells: u64,
    /// The calls that the journal already holds, which the rows leave out.
    pub replayed: u64,
    /// Whether output lengths were learnt from them.
    pub learnt: bool,
    /// What the user should know.
    pub notices: Vec<String>,
}

/// Plans the run that these arguments would start or continue. Calls nothing, and writes nothing.
pub fn plan(
    arguments: &Arguments,
    out: Option<&Path>,
    retry_failed: bool,
    registry: &Registry,
) -> Result<Plan> {
    let found = Found::locate(arguments, out)?;
    let Prepared { sweep, manifest, reuse, .. } =
        Prepared::new(arguments, &found, retry_failed, registry)?;
    sweep.models.hold_batches(&sweep.run.journal)?;
    let (sweep, runtime) = (Arc::new(sweep), runtime()?);
    let rehearsal = runtime.block_on(rehearse(&sweep, None))?;
    if rehearsal.needs_calls {
        reuse?;
    }
    let mut tally = Tally {
        sweep: sweep.clone(),
        branches: Branches::All,
        now: Utc::now(),
        phases: IndexMap::new(),
        outputs: HashMap::default(),
        halts: IndexMap::new(),
    };
    for (variant, phase) in sweep.billed_phases() {
        tally.phases.entry((variant, phase)).or_default();
    }
    tally = runtime.block_on(Pass::new(&sweep, Mode::Plan(Branches::All)).run(tally))?;
    let pass = Pass::new(&sweep, Mode::Plan(Branches::Likely));
    tally = runtime.block_on(pass.run(Tally { branches: Branches::Likely, ..tally }))?;

    let mut notices = sweep.take_notices();
    notices.extend(sweep.models.check_keys().err().map(|error| error.to_string()));
    notices.extend(sweep.graph.driven_by_stages().map(|node| {
        format!("`{node}` runs once per row of a table that real replies may make longer, so even the high figure can be too low")
    }));
    for (status, (cells, reason)) in &tally.halts {
        let cells = format!("on stand-in replies {cells} cells are {status}");
        notices.push(format!("{cells}, so what follows is left out: {reason}"));
    }
    notices.extend(
        found.run.and_then(|run| changes::concern(&run.manifest, &manifest, &sweep, &rehearsal)),
    );
    Ok(Plan {
        rows: tally
            .phases
            .into_iter()
            .map(|((variant, phase), figures)| figures.row(variant, phase))
            .collect(),
        cells: sweep.cells(),
        replayed: pass.progress.replayed.load(Relaxed),
        learnt: !tally.outputs.is_empty(),
        notices,
    })
}

#[derive(Clone, Copy)]
struct Figure {
    calls: u64,
    prompt: Tokens,
    output: Tokens,
    cost: Option<Usd>,
}

impl Default for Figure {
    fn default() -> Self {
        Self { calls: 0, prompt: Tokens(0), output: Tokens(0), cost: Some(Usd(0.0)) }
    }
}

impl Figure {
    fn add(&mut self, times: u64, prompt: Tokens, output: Tokens, cost: Option<Usd>) {
        let add = |sum: u64, each: u64| sum.saturating_add(each.saturating_mul(times));
        self.calls = add(self.calls, 1);
        self.prompt.0 = add(self.prompt.0, prompt.0);
        self.output.0 = add(self.output.0, output.0);
        self.cost = self.cost.zip(cost).map(|(sum, cost)| sum + Usd(cost.0 * times as f64));
    }
}

#[derive(Default)]
struct Figures {
    low: Figure,
    likely: Figure,
    high: Figure,
    over_window: u64,
}

impl Figures {
    fn row(self, variant: VariantName, phase: Arc<str>) -> PlanRow {
        let Self { low, likely, high, over_window } = self;
        PlanRow {
            variant,
            phase,
            calls: likely.calls,
            calls_low: low.calls,
            calls_high: high.calls.max(likely.calls),
            prompt_tokens: likely.prompt,
            prompt_tokens_low: low.prompt,
            prompt_tokens_high: high.prompt.max(likely.prompt),
            output_tokens: likely.output,
            output_tokens_low: low.output,
            output_tokens_high: high.output.max(likely.output),
            cost_usd: likely.cost,
            cost_usd_low: low.cost.filter(|_| likely.cost.is_some()),
            cost_usd_high: high.cost,
            exact: low.calls == high.calls,
            over_window,
        }
    }
}

struct Tally {
    sweep: Arc<Sweep>,
    branches: Branches,
    /// The time whose prices hold.
    now: DateTime<Utc>,
    phases: IndexMap<(VariantName, Arc<str>), Figures>,
    /// The output tokens and the number of the journal's replies, by phase, for each variant and for all.
    outputs: HashMap<(Option<VariantName>, Arc<str>), (Tokens, u64)>,
    /// The cells that fail or wait, and the first one's reason.
    halts: IndexMap<crate::Status, (u64, String)>,
}

impl Sink for Tally {
    fn take(&mut self, cells: Vec<CellRun>) -> Result<()> {
        let sweep = self.sweep.clone();
        for cell in &cells {
            for guess in &cell.guesses {
                let model = sweep.models.model(&cell.models, &guess.step);
                match self.branches {
                    Branches::All => self.add_high(cell, model, guess),
                    Branches::Likely => self.add_likely(cell, model, guess),
                }
            }
            match (self.branches, &cell.halt) {
                (Branches::All, _) => self.learn(cell),
                (_, Some(halt))
                    if halt.status() != crate::Status::Stopped
                        && !cell.is_shared()
                        && cell.before.status != Some(crate::Status::Failed) =>
                {
                    self.halts
                        .entry(halt.status())
                        .or_insert_with(|| (0, halt.reason().to_owned()))
                        .0 += 1;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Tally {
    fn learn(&mut self, cell: &CellRun) {
        for call in cell.calls.iter().filter(|call| call.used) {
            let Some(output) = call.output_tokens else { continue };
            for variant in [Some(call.variant.clone()), None] {
                let (tokens, replies) =
                    self.outputs.entry((variant, call.phase.clone())).or_default();
                (*tokens, *replies) = (*tokens + output, *replies + 1);
            }
        }
    }

    fn figures(&mut self, cell: &CellRun, guess: &Guess) -> &mut Figures {
        self.phases.entry((cell.key.variant.clone(), guess.step.phase.clone())).or_default()
    }

    fn add_high(&mut self, cell: &CellRun, model: &Model, guess: &Guess) {
        let (now, high) = (self.now, &mut self.figures(cell, guess).high);
        // Each further call carries one more reply's worth of errors or tool traffic.
        for further in 0..=u64::from(guess.spare_calls) {
            let prompt = guess.prompt + guess.growth + Tokens(further * guess.output_limit.0);
            let prompt = model
                .context_window()
                .map_or(prompt, |window| prompt.min(window.max(guess.prompt)));
            let billed = Tokens(((prompt + guess.framing).0 as f64 * BILLING_ALLOWANCE) as u64);
            high.add(
                guess.times,
                prompt,
                guess.output_limit,
                model.cost(billed, guess.output_limit, now),
            );
        }
    }

    fn add_likely(&mut self, cell: &CellRun, model: &Model, guess: &Guess) {
        let learnt = |variant| self.outputs.get(&(variant, guess.step.phase.clone()));
        let learnt = learnt(Some(cell.key.variant.clone())).or_else(|| learnt(None));
        let output = learnt
            .map_or(guess.output, |(tokens, replies)| Tokens(tokens.0.div_ceil(*replies)))
            .min(guess.output_limit);
        let (now, figures) = (self.now, self.figures(cell, guess));
        let cost = |output| model.cost(guess.prompt, output, now);
        figures.likely.add(1, guess.prompt, output, cost(output));
        figures.over_window +=
            u64::from(model.context_window().is_some_and(|window| guess.prompt > window));
        if guess.certain {
            let least = output.min(Tokens(1));
            figures.low.add(1, guess.prompt, least, cost(least));
        }
    }
}
