//! Which items are part of a run, and in what order they start.

use arrow::array::RecordBatch;
use rayon::prelude::*;

use super::Arguments;
use crate::graph::{Condition, ITEM_ID, Place, Placed, no_params, start_rank};
use crate::table::{array, text_at};
use crate::{Error, Result};

/// The rows of the items to run, in seeded hash order, so that any stop leaves a fair sample and no
/// item's place depends on the others.
pub(super) fn start_order(
    items: Option<&RecordBatch>,
    arguments: &Arguments,
) -> Result<Vec<usize>> {
    let Some(items) = items else { return Ok(Vec::new()) };
    let ids = array(items, ITEM_ID)?;
    let rank = |row| (start_rank(arguments.seed, text_at(ids, row).unwrap_or_default()), row);
    let mut ranked: Vec<_> =
        (0..items.num_rows()).into_par_iter().with_min_len(16_384).map(rank).collect();
    if let Some(text) = &arguments.r#where {
        let expression = Placed { value: text.clone(), place: Place::named("--where") };
        let holds = Condition::compile(&expression, &[items.schema()], no_params)?
            .test(&items.clone().into(), None)?;
        ranked.retain(|&(_, row)| holds[row]);
        if ranked.is_empty() {
            return Err(Error::new("this holds for none of the items").at("--where"));
        }
    }
    ranked.sort_unstable();
    ranked.truncate(arguments.limit.map_or(usize::MAX, Into::into));
    ranked.retain(|&(rank, _)| {
        arguments.shard.is_none_or(|shard| rank % u64::from(shard.count) == u64::from(shard.index))
    });
    Ok(ranked.into_iter().map(|(_, row)| row).collect())
}
