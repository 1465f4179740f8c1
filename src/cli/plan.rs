//! `svep plan`.

use std::fmt::Display;

use super::output::{self, notice};
use super::{Exit, Format};
use crate::run::{Plan, PlanRow, plan};
use crate::table::{Row, row};
use crate::{Registry, Result, Tokens, Usd};

/// Say what a run would cost. Takes the arguments of `run`, calls nothing and writes nothing.
#[derive(Debug, clap::Args)]
#[group(id = "plan")]
#[command(
    after_help = "Example:\n  svep plan ask --tickets tickets.csv --set prompt=@prompt.md --variant a=openai:gpt-6.2-sol"
)]
pub struct Args {
    #[command(flatten)]
    run: super::run::Args,
}

row! {
    struct Line {
        variant: String,
        phase: String,
        calls: String,
        prompt_tokens: String,
        output_tokens: String,
        cost: String,
    }
}

impl Args {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let super::run::Args { arguments, out, again } = self.run;
        let plan = plan(&arguments, out.as_deref(), again.retry_failed, registry)?;
        if plan.rows.iter().all(|row| row.calls_high == 0) && format == Format::Table {
            output::print("No model call is needed.")?;
            plan.notices.iter().for_each(|text| notice(format_args!("note: {text}")));
            return Ok(Exit::Success);
        }
        match format {
            Format::Table => output::print(&output::aligned(&Line::to_batch(&lines(&plan.rows))))?,
            _ => format.print(&PlanRow::to_batch(&plan.rows))?,
        }
        explain(&plan);
        Ok(Exit::Success)
    }
}

/// A line per row, then each variant's total if it has several phases, then the total of all.
fn lines(rows: &[PlanRow]) -> Vec<Line> {
    let mut lines = Vec::new();
    let variants = rows.chunk_by(|a, b| a.variant == b.variant);
    for phases in variants.clone() {
        lines.extend(
            phases.iter().map(|row| line(&row.variant, &row.phase, std::slice::from_ref(row))),
        );
        lines.extend((phases.len() > 1).then(|| line(&phases[0].variant, "total", phases)));
    }
    lines.extend((variants.count() > 1).then(|| line("total", "", rows)));
    lines
}

fn line(variant: &str, phase: &str, rows: &[PlanRow]) -> Line {
    let tokens = |of: fn(&PlanRow) -> [Tokens; 3]| {
        range([0, 1, 2].map(|figure| rows.iter().map(|row| of(row)[figure]).sum::<Tokens>()))
    };
    let cost = |of: fn(&PlanRow) -> Option<Usd>| rows.iter().map(of).sum::<Option<Usd>>();
    Line {
        variant: variant.to_owned(),
        phase: phase.to_owned(),
        calls: tokens(|row| [row.calls_low, row.calls, row.calls_high].map(Tokens)),
        prompt_tokens: tokens(|row| {
            [row.prompt_tokens_low, row.prompt_tokens, row.prompt_tokens_high]
        }),
        output_tokens: tokens(|row| {
            [row.output_tokens_low, row.output_tokens, row.output_tokens_high]
        }),
        cost: match (
            cost(|row| row.cost_usd_low),
            cost(|row| row.cost_usd),
            cost(|row| row.cost_usd_high),
        ) {
            (Some(low), Some(likely), Some(high)) => range([low, likely, high]),
            _ => "unknown".to_owned(),
        },
    }
}

fn range<T: Display + PartialEq>([low, likely, high]: [T; 3]) -> String {
    if low == high { likely.to_string() } else { format!("~{likely} ({low} to {high})") }
}

fn explain(plan: &Plan) {
    notice(format_args!(
        "\n{} cells. {} calls are in the journal already, and are left out.",
        plan.cells, plan.replayed
    ));
    let lengths = if plan.learnt {
        "this run's replies"
    } else {
        "a guess, such as 200 tokens of free text; a run with --limit 5 in the same --out gives better ones"
    };
    notice(format_args!(
        "A figure with no range is exact. Low is what is certain; high takes every retry, branch and tool turn, with each \
         reply at its output limit. Likely output lengths come from {lengths}. Tokens are o200k_base counts (estimates for attached files), and costs assume no cache."
    ));
    for row in plan.rows.iter().filter(|row| row.over_window > 0) {
        notice(format_args!(
            "warning: {} prompts of `{}` in `{}` exceed the model's context window",
            row.over_window, row.variant, row.phase
        ));
    }
    plan.notices.iter().for_each(|text| notice(format_args!("note: {text}")));
}
