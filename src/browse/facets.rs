//! The groups that a run's cells fall into. Every filter but the words is a choice of these.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::{CORRECT, Items, flag_at};
use crate::analysis::{CHECK_PREFIX, SliceRow};
use crate::graph::ITEM_ID;
use crate::score::read::bare;
use crate::table::{Table, array, column, nested_value, text_at, text_of};
use crate::{Error, Result, Status};

/// With more or longer values than this, a column holds prose or measures and not classes.
const MOST_VALUES: usize = 50;
const LONGEST_VALUE: usize = 60;
/// The truth and the answers that were read are known to be classes.
const MOST_LABELS: usize = 1_000;
/// The most columns of the items that are offered unasked, besides those of `--by`.
const MOST_COLUMNS: usize = 12;

/// The numbers of the cells that have each value, rising. A cell may have several values, or none.
type Groups = IndexMap<String, Vec<u32>, foldhash::fast::RandomState>;
type Named = Vec<(String, Groups)>;

/// The groups of each facet, such as `outcome` or `check.short`.
#[derive(Debug, Serialize)]
pub struct Facets(IndexMap<String, Groups>);

/// The name of a label's group, which the ways of writing that label share.
pub fn class_of(label: &str) -> String {
    let label = bare(label).to_lowercase();
    label.strip_suffix(".0").map(str::to_owned).unwrap_or(label)
}

impl Facets {
    pub(super) fn of(items: &Items) -> Result<Self> {
        let sources: [fn(&Items) -> Result<Named>; 5] =
            [outcomes, checks, preferences, classes, slices];
        let found: Vec<Named> = sources.par_iter().map(|it| it(items)).collect::<Result<_>>()?;
        Ok(Self(found.into_iter().flatten().filter(|(_, groups)| !groups.is_empty()).collect()))
    }

    /// Each facet's name and its values.
    pub fn values(&self) -> IndexMap<&str, Vec<&str>> {
        let names = self.0.keys().map(String::as_str);
        names.zip(self.0.values().map(|it| it.keys().map(String::as_str).collect())).collect()
    }

    /// The cells that have a value. It is no error that none has.
    pub fn cells(&self, facet: &str, value: &str) -> Result<&[u32]> {
        let unknown = || Error::unknown("filter", facet, self.0.keys());
        Ok(self.0.get(facet).ok_or_else(unknown)?.get(value).map_or(&[], Vec::as_slice))
    }

    /// The facets as they would be if the run had only these rising items, of `width` cells each.
    #[must_use]
    pub fn among(&self, items: &[usize], width: usize) -> Self {
        let places: HashMap<usize, usize> = items.iter().copied().zip(0..).collect();
        let renumber = |cell: &u32| {
            let cell = *cell as usize;
            Some((places.get(&(cell / width))? * width + cell % width) as u32)
        };
        let narrow = |groups: &Groups| {
            let cells = groups.values().map(|it| it.iter().filter_map(renumber).collect());
            groups.keys().cloned().zip(cells).collect()
        };
        Self(self.0.iter().map(|(name, groups)| (name.clone(), narrow(groups))).collect())
    }
}

/// A test of a cell, under the name of the group of those that pass it.
type Test<'a> = (&'a str, &'a dyn Fn(usize) -> bool);

fn passing(items: &Items, tests: &[Test<'_>]) -> Groups {
    let group = |(name, test): &Test<'_>| {
        let cells = (0..items.flags.num_rows()).filter(|cell| test(*cell)).map(|cell| cell as u32);
        ((*name).to_owned(), cells.collect_vec())
    };
    tests.iter().map(group).filter(|(_, cells)| !cells.is_empty()).collect()
}

/// The cells in which something holds that did not for the baseline, and the other way round.
fn changes(items: &Items, holds: impl Fn(usize) -> Option<bool>) -> Groups {
    let became =
        |cell, now| holds(cell) == Some(now) && holds(items.baseline_of(cell)) == Some(!now);
    passing(
        items,
        &[("fixed", &|cell| became(cell, true)), ("broken", &|cell| became(cell, false))],
    )
}

fn outcomes(items: &Items) -> Result<Named> {
    let (correct, differs) = (items.flag(CORRECT), items.flag("differs"));
    let statuses = array(&items.flags, "status")?.as_string::<i32>();
    let is = |status: Status| move |cell: usize| statuses.value(cell) == status.as_ref();
    let mut unparsed = Vec::new();
    if let Some(table) = items.folder.table_with("comparison", &["parsed"])? {
        for batch in table.scan(&["parsed"])? {
            let batch = batch?;
            unparsed.extend((0..batch.num_rows()).map(|row| batch.column(0).is_null(row)));
        }
    }
    let outcome = passing(
        items,
        &[
            ("right", &|cell| flag_at(correct, cell) == Some(true)),
            ("wrong", &|cell| flag_at(correct, cell) == Some(false)),
            ("unread", &|cell| unparsed.get(cell) == Some(&true) && is(Status::Done)(cell)),
            ("done", &is(Status::Done)),
            ("failed", &is(Status::Failed)),
            ("stopped", &is(Status::Stopped)),
            ("waiting", &is(Status::Waiting)),
            ("skipped", &is(Status::Skipped)),
            ("pending", &is(Status::Pending)),
        ],
    );
    let mut change = changes(items, |cell| flag_at(correct, cell));
    let compared = |cell| flag_at(differs, cell).filter(|_| items.variant_of(cell) > 0);
    change.extend(passing(
        items,
        &[
            ("differs", &|cell| compared(cell) == Some(true)),
            ("same", &|cell| compared(cell) == Some(false)),
        ],
    ));
    let of_variant = |(place, name): (usize, &crate::VariantName)| {
        passing(items, &[(&**name, &|cell| items.variant_of(cell) == place)])
    };
    let variant = items.variants.iter().enumerate().flat_map(of_variant).collect();
    let named = [("variant", variant), ("outcome", outcome), ("change", change)];
    Ok(named.map(|(name, groups)| (name.to_owned(), groups)).into())
}

/// A judge's grades are among these.
fn checks(items: &Items) -> Result<Named> {
    let schema = items.comparison.schema();
    let mut named = Vec::new();
    for field in schema.fields() {
        let Some(name) = field.name().strip_prefix(CHECK_PREFIX) else { continue };
        let groups = if *field.data_type() == DataType::Boolean {
            let values = items.comparison.select(&[field.name()])?;
            let passed = |cell| flag_at(values.column(0).as_boolean_opt(), cell);
            let (yes, no) = (|it| passed(it) == Some(true), |it| passed(it) == Some(false));
            let mut groups = passing(items, &[("yes", &yes), ("no", &no)]);
            groups.extend(changes(items, passed));
            groups
        } else {
            grouped(&items.comparison, field, class_of, MOST_VALUES)?
        };
        named.push((format!("check.{name}"), groups));
    }
    Ok(named)
}

fn preferences(items: &Items) -> Result<Named> {
    const COLUMNS: [&str; 5] = [ITEM_ID, "variant", "repeat", "metric", "outcome"];
    let Some(table) = items.folder.table_with("preferences", &COLUMNS)? else {
        return Ok(Vec::new());
    };
    let places: HashMap<_, usize> = items.ids.iter().zip(0..).collect();
    let mut named = IndexMap::<String, Groups>::new();
    for batch in table.scan(&COLUMNS)? {
        let batch = batch?;
        let texts: Vec<_> = COLUMNS.iter().map(|name| array(&batch, name)).try_collect()?;
        for (row, repeat) in column::<usize>(&batch, "repeat")?.into_iter().enumerate() {
            let [id, variant, metric, outcome] = [0, 1, 3, 4].map(|it| text_at(texts[it], row));
            let variant = items.variants.iter().position(|name| Some(&**name) == variant);
            if let (Some(item), Some(variant), Some(metric), Some(outcome)) =
                (places.get(&id), variant, metric, outcome)
            {
                let cell = item * items.width() + variant * items.repeats + repeat - 1;
                let groups = named.entry(format!("prefer.{metric}")).or_default();
                groups.entry(outcome.to_owned()).or_default().push(cell as u32);
            }
        }
    }
    named.values_mut().flat_map(Groups::values_mut).for_each(|cells| cells.sort_unstable());
    Ok(named.into_iter().collect())
}

/// The truth, the answer that was read, and each result that is one of a few: the variant's and the baseline's.
fn classes(items: &Items) -> Result<Named> {
    let schema = items.comparison.schema();
    let group = |field: &Field| grouped(&items.comparison, field, class_of, MOST_LABELS);
    let mut named = Vec::new();
    for name in ["truth", "parsed"] {
        named.extend(
            schema
                .field_with_name(name)
                .ok()
                .map(group)
                .transpose()?
                .map(|it| (name.to_owned(), it)),
        );
    }
    for field in items.results() {
        let own = grouped(&items.comparison, &field, class_of, MOST_VALUES)?;
        let beside = |cell: &u32| {
            let cell = *cell as usize;
            let is_baseline = items.variant_of(cell) == items.baseline;
            let first = cell - items.variant_of(cell) * items.repeats;
            let variants = 0..if is_baseline { items.variants.len() } else { 0 };
            variants.map(move |variant| (first + variant * items.repeats) as u32)
        };
        let spread = own.values().map(|it| it.iter().flat_map(beside).sorted_unstable().collect());
        let of_baseline: Groups = own.keys().cloned().zip(spread).collect();
        named.push((format!("result.{}", field.name()), own));
        if items.variants.len() > 1 {
            named.push((format!("baseline.{}", field.name()), of_baseline));
        }
    }
    Ok(named)
}

/// The columns of `--by`, and other columns of the items that put them in a few groups.
fn slices(items: &Items) -> Result<Named> {
    let asked = items
        .folder
        .rows::<SliceRow>("slices")?
        .into_iter()
        .map(|row| row.column)
        .dedup()
        .collect_vec();
    let schema = items.inputs.schema();
    let fields = schema.fields().iter().filter(|field| field.name() != ITEM_ID);
    let (mut named, mut offered) = (Vec::new(), 0);
    for field in fields.sorted_by_key(|field| !asked.contains(field.name())) {
        let is_asked = asked.contains(field.name());
        if !is_asked && offered == MOST_COLUMNS {
            break;
        }
        let most = if is_asked { usize::MAX } else { MOST_VALUES.min(items.count() / 2) };
        let mut groups = grouped(&items.inputs, field, |it| it.trim().to_owned(), most)?;
        if is_asked || groups.len() > 1 {
            let cells = |item: &u32| items.cells_of(*item as usize).map(|cell| cell as u32);
            groups.values_mut().for_each(|it| *it = it.iter().flat_map(cells).collect());
            named.push((format!("item.{}", field.name()), groups));
            offered += usize::from(!is_asked);
        }
    }
    Ok(named)
}

/// The rows that have each value of a column, or none if it has over `most` values. A list is in the
/// group of each member, and a null in the group with no name.
fn grouped(table: &Table, field: &Field, name: fn(&str) -> String, most: usize) -> Result<Groups> {
    let is_prose = |text: &str| most < usize::MAX && text.len() > LONGEST_VALUE;
    let start = table.pick(&[field.name()], &(0..20).collect_vec())?;
    if (0..start.num_rows()).filter_map(|row| text_at(start.column(0), row)).any(is_prose) {
        return Ok(Groups::default());
    }
    let names = |text: &str| match nested_value(field, text) {
        Some(Value::Array(members)) if members.is_empty() => vec![String::new()],
        Some(Value::Array(members)) => {
            members.iter().map(|it| name(&text_of(it))).unique().collect()
        }
        _ => vec![name(text)],
    };
    let (mut groups, mut rows) = (Groups::default(), 0..);
    for batch in table.scan(&[field.name()])? {
        let texts: ArrayRef = cast(batch?.column(0), &DataType::Utf8)?;
        let mut places = HashMap::<&str, Vec<usize>>::default();
        for (text, row) in texts.as_string::<i32>().iter().zip(&mut rows) {
            let text = text.unwrap_or_default();
            let places = places.entry(text).or_insert_with(|| {
                let place = |name| {
                    let entry = groups.entry(name);
                    let place = entry.index();
                    entry.or_default();
                    place
                };
                names(text).into_iter().map(place).collect()
            });
            places.iter().for_each(|place| groups[*place].push(row));
            if groups.len() > most {
                return Ok(Groups::default());
            }
        }
    }
    let number = |name: &str| name.parse().unwrap_or(f64::INFINITY);
    groups.sort_by(|a, _, b, _| number(a).total_cmp(&number(b)).then(a.cmp(b)));
    Ok(if groups.keys().all(String::is_empty) { Groups::default() } else { groups })
}
