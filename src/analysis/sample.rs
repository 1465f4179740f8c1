//! A random sample of a finished run's outputs, for people to grade.

use arrow::datatypes::{DataType, Schema};
use itertools::Itertools;
use rayon::prelude::*;

use super::comparison::{CHECK_PREFIX, DECIDES};
use super::measured::Measured;
use crate::journal::RunFolder;
use crate::score::{Config, Results, fingerprint};
use crate::{CellKey, Hash, Result, Status};

/// An output that is to be graded.
#[derive(Debug)]
pub struct Output {
    /// Whose it is.
    pub cell: CellKey,
    /// Its row in the table `items`.
    pub item: usize,
    /// What is graded.
    pub text: String,
    /// What ties a grade to that text.
    pub fingerprint: String,
}

/// The run's judges and checks, each with whether its grades are yes or no.
pub fn gradable(run: &RunFolder) -> Result<Vec<(String, bool)>> {
    let schema = run.table("comparison")?.schema();
    let check = |field: &arrow::datatypes::FieldRef| {
        Some((
            field.name().strip_prefix(CHECK_PREFIX)?.to_owned(),
            *field.data_type() == DataType::Boolean,
        ))
    };
    Ok(schema.fields().iter().filter_map(check).collect())
}

/// The items' columns that a grader sees: a ticket's title and text, or else all but the truth.
pub fn shown_to_graders(
    items: &Schema,
    truth: Option<&str>,
    metrics: &[(String, bool)],
) -> Vec<String> {
    let has_text = items.index_of("text").is_ok();
    let taken =
        ["item_id", "id", "output", "variant", "repeat", "fingerprint"].into_iter().chain(truth);
    let taken: Vec<_> = taken.chain(metrics.iter().map(|(name, _)| &**name)).collect();
    let is_shown = |name: &String| {
        (!has_text || name == "title" || name == "text")
            && !taken.iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    items.fields().iter().map(|field| field.name().clone()).filter(is_shown).collect()
}

/// The first outputs in a seeded order, so that a larger sample extends a smaller one. Each item comes
/// with all its variants, which makes a difference between them more exact, and they come in no fixed order.
pub fn sample(run: &RunFolder, size: usize) -> Result<Vec<Output>> {
    let (measured, comparison) = (Measured::read(run)?, run.table("comparison")?);
    let variants = measured.compared();
    let grid = measured.grid(&variants, &comparison)?;
    let schema = comparison.schema();
    let deciding = schema.fields().iter().filter(|it| it.metadata().contains_key(DECIDES));
    let config = Config {
        columns: Some(deciding.map(|it| it.name().clone()).collect()),
        ..Config::default()
    };
    let results = Results::new(&grid, &config, Some(&comparison))?;

    let rank = |cell: &usize| {
        let CellKey { item_id, variant, repeat } = grid.key(*cell);
        let of_item = Hash::of_json(&("sample", measured.seed, item_id, repeat));
        (of_item.to_u64(), Hash::of_json(&(of_item, variant)).to_u64())
    };
    let done = (0..grid.cells()).filter(|cell| grid.status[*cell] == Status::Done);
    let output = |cell| {
        let text = results.text(cell);
        Output {
            cell: grid.key(cell),
            item: grid.item_of(cell),
            fingerprint: fingerprint(&text),
            text,
        }
    };
    let ranked: Vec<_> = done.collect_vec().into_par_iter().map(|it| (rank(&it), it)).collect();
    Ok(ranked.into_iter().k_smallest(size).map(|(_, cell)| output(cell)).collect())
}
