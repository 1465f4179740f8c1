//! Where the tokens and the money went.

use itertools::Itertools;

use super::{headed, left_out};
use crate::graph::{BlockRow, TokensRow};
use crate::report::document::{Datum, Graphic, PageTable, Part, Tone};
use crate::report::figures::{UNKNOWN, counted, number, percent};
use crate::report::run::{COST, COST_PER_THOUSAND, RunView};
use crate::{Result, Tokens, Usd};

fn known(value: Option<impl ToString>) -> Datum {
    Datum::number(value.map_or(UNKNOWN.to_owned(), |value| value.to_string()))
}

fn prompt_tokens(row: &TokensRow) -> Option<Tokens> {
    Some(row.total_tokens?.saturating_sub(row.output_tokens?))
}

pub fn phases(run: &RunView<'_>) -> Result<Vec<Part>> {
    let phases: Vec<TokensRow> = run.rows("tokens")?;
    if phases.iter().all(|row| row.calls == 0) {
        return Ok(Vec::new());
    }
    let mut rows = Vec::new();
    for own in phases.chunk_by(|a, b| a.variant == b.variant) {
        let first = rows.len();
        rows.extend(own.iter().map(|row| {
            phase_row(
                run,
                &row.phase,
                std::slice::from_ref(row),
                row.share.filter(|_| own.len() > 1),
            )
        }));
        if own.len() > 1 {
            rows.push(
                phase_row(run, "all", own, None)
                    .into_iter()
                    .map(|cell| cell.marked(true))
                    .collect(),
            );
        }
        rows[first][0] = Datum::text(&own[0].variant);
    }
    let header =
        ["Variant", "Phase", "Calls", "Prompt", "From cache", "Output", "Share", "", "Cost"];
    let mut parts = vec![Part::Table(PageTable::new(header, rows).without_blank_columns())];
    let unpriced: u64 = phases.iter().map(|row| row.unpriced_calls).sum();
    if unpriced > 0 {
        let calls = counted(unpriced as usize, "call");
        parts.push(Part::Note(format!(
            "No cost is known for {calls}. Prices can be given with --config."
        )));
    }
    Ok(headed("Tokens and cost by phase", parts))
}

fn phase_row(run: &RunView<'_>, name: &str, rows: &[TokensRow], share: Option<f64>) -> Vec<Datum> {
    let sum =
        |part: fn(&TokensRow) -> Option<Tokens>| rows.iter().map(part).sum::<Option<Tokens>>();
    let cached: Tokens = rows.iter().filter_map(|row| row.cache_read_tokens).sum();
    let cost: Option<Usd> = rows.iter().map(|row| row.cost_usd).sum();
    let uncached: Option<Usd> = rows.iter().map(|row| row.cost_without_cache_usd).sum();
    let uncached = uncached.filter(|_| cached.0 > 0).map(|cost| format!("{cost} with no cache"));
    let counted: Tokens = rows.iter().map(|row| row.counted_tokens).sum();
    vec![
        Datum::default(),
        Datum::text(name).link(run.behind_phase(&rows[0].variant, name)),
        Datum::number(number(rows.iter().map(|row| row.calls).sum::<u64>() as f64)),
        Datum::number(
            sum(prompt_tokens).map_or(format!("{counted} counted"), |billed| billed.to_string()),
        ),
        if cached.0 > 0 { Datum::number(cached) } else { Datum::default() },
        known(sum(|row| row.output_tokens)),
        Datum::number(share.map(percent).unwrap_or_default()),
        Datum::graphic(share.map(Graphic::Bar)),
        known(cost).detail(uncached).link(cost.and_then(|_| behind_cost(run, &rows[0].variant))),
    ]
}

fn behind_cost(run: &RunView<'_>, variant: &str) -> Option<String> {
    [COST, COST_PER_THOUSAND].iter().find_map(|metric| run.behind(variant, metric, &[]))
}

/// A block's rows for one variant, added up over the phases. The costliest come first.
fn by_block(run: &RunView<'_>) -> Result<Vec<BlockRow>> {
    let mut rows: Vec<BlockRow> = run.rows("blocks")?;
    rows.sort_by(|a, b| (&a.variant, &a.block).cmp(&(&b.variant, &b.block)));
    let add = |a: BlockRow, b: BlockRow| BlockRow {
        phase: format!("{}, {}", a.phase, b.phase).into(),
        tokens: a.tokens + b.tokens,
        times_sent: a.times_sent + b.times_sent,
        resent_tokens: a.resent_tokens + b.resent_tokens,
        largest_tokens: a.largest_tokens.max(b.largest_tokens),
        share: a.share.zip(b.share).map(|(a, b)| a + b),
        ..a
    };
    let blocks = rows.chunk_by(|a, b| (&a.variant, &a.block) == (&b.variant, &b.block));
    let sums = blocks.filter_map(|phases| phases.iter().cloned().reduce(add));
    Ok(sums.sorted_by_key(|row| std::cmp::Reverse(row.tokens)).collect())
}

/// Points at a block that is most of a variant's prompts, and is large or sent over and over.
/// That the items themselves are most of a plain sweep is no news.
pub fn dominant_block(run: &RunView<'_>) -> Result<Vec<Part>> {
    const LARGE: Tokens = Tokens(10_000);
    let dominates = |row: &BlockRow| {
        let is_large = row.tokens.0 >= LARGE.0 * row.times_sent;
        let once = row.tokens.saturating_sub(row.resent_tokens);
        let is_repeated = row.tokens.0 > 2 * run.repeats as u64 * once.0;
        (is_large && row.share > Some(0.5)) || (is_repeated && row.share > Some(0.75))
    };
    let callout = |row: BlockRow| {
        let (block, variant, share) =
            (&row.block, &row.variant, percent(row.share.unwrap_or_default()));
        let (largest, times) = (row.largest_tokens, counted(row.times_sent as usize, "time"));
        Part::Callout {
            tone: Tone::Finding,
            lead: format!("The block \"{block}\" is {share} of the prompt tokens of {variant}."),
            text: format!(
                "It is up to {largest} tokens long and was sent {times}, in {}: {} tokens, of which {} had been sent before.",
                row.phase, row.tokens, row.resent_tokens
            ),
        }
    };
    Ok(by_block(run)?
        .into_iter()
        .filter(dominates)
        .unique_by(|row| row.block.clone())
        .map(callout)
        .collect())
}

pub fn blocks(run: &RunView<'_>) -> Result<Vec<Part>> {
    const SHOWN: usize = 8;
    let blocks = by_block(run)?;
    if blocks.is_empty() {
        return Ok(Vec::new());
    }
    let row = |(rank, row): (usize, &BlockRow)| {
        vec![
            Datum::text(&row.block).marked(rank == 0),
            Datum::text(&row.variant),
            Datum::text(&row.phase),
            Datum::number(row.tokens)
                .marked(rank == 0)
                .link(run.behind_phase(&row.variant, &row.phase)),
            Datum::number(row.share.map(percent).unwrap_or_default()),
            Datum::graphic(row.share.map(Graphic::Bar)),
            Datum::number(number(row.times_sent as f64)),
            Datum::number(row.resent_tokens),
        ]
    };
    let header = [
        "Block",
        "Variant",
        "Phases",
        "Tokens",
        "Share of prompts",
        "",
        "Times sent",
        "Resent tokens",
    ];
    let table = Part::Table(PageTable::new(header, blocks.iter().take(SHOWN).enumerate().map(row)));
    let note = Part::Note("A block is a named piece of the prompts. Its tokens are counted the same way for every provider.".to_owned());
    Ok(headed(
        "The costliest blocks",
        [table, note].into_iter().chain(left_out(SHOWN, blocks.len(), "blocks")),
    ))
}
