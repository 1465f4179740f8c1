//! Going through a run item by item, for the report and the viewer alike.
//!
//! [`Items`] keeps a few bytes for each cell, and leaves the texts on disk until a page of them is
//! asked for. `facets` sorts the cells into named groups, `search` finds words, and a [`Selection`]
//! combines the two. An [`Item`] has what each variant gave, and [`Transcripts`] how it got there.

mod facets;
mod item;
mod search;
mod select;
mod transcript;

use std::sync::OnceLock;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::datatypes::Field;
use itertools::Itertools;

pub use facets::{Facets, class_of};
pub use item::{Item, Output};
pub use select::Selection;
pub use transcript::Transcripts;

use crate::analysis::BASELINE_PREFIX;
use crate::graph::ITEM_ID;
use crate::journal::RunFolder;
use crate::table::{Table, array, text_at};
use crate::{Result, Status, VariantName};

/// The columns of `comparison` without which it is some other table of that name.
const NEEDED: [&str; 6] = [ITEM_ID, "variant", "repeat", "status", "differs", "differing_fields"];
/// Whether a cell is right, under the name that every format has.
const CORRECT: &str = "matches_truth";

/// Why an item is worth a look; the most pressing reason comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Interest {
    /// The variants disagree.
    Differs,
    /// A cell has no result.
    NotDone,
    /// They agree on a wrong answer.
    Wrong,
    /// It is not.
    Plain,
}

/// A run's items. A cell's number is its row in `comparison`, which goes by item, variant and repeat.
pub struct Items {
    folder: RunFolder,
    inputs: Table,
    comparison: Table,
    ids: StringArray,
    /// In the order of an item's cells.
    variants: Vec<VariantName>,
    repeats: usize,
    /// A position in `variants`.
    baseline: usize,
    /// The columns `status`, `differs` and [`CORRECT`].
    flags: RecordBatch,
    interest: Vec<Interest>,
    facets: OnceLock<Result<Facets>>,
    search: search::Search,
}

impl Items {
    /// Whether the run has published items with results to compare.
    pub fn exist_in(folder: &RunFolder) -> bool {
        let has = |table: &str, columns: &[&str]| {
            let table = folder.table_with(table, columns).ok().flatten();
            table.is_some_and(|it| it.num_rows().is_ok_and(|rows| rows > 0))
        };
        let is_sweep = !folder.manifest.phases.is_empty() || folder.manifest.variants.len() > 1;
        is_sweep && has("comparison", &NEEDED) && has("items", &[ITEM_ID])
    }

    /// The items, if they [exist](Self::exist_in). A `baseline` takes the place of the run's own.
    pub fn open(folder: &RunFolder, baseline: Option<&str>) -> Result<Option<Self>> {
        if !Self::exist_in(folder) {
            return Ok(None);
        }
        let (inputs, comparison) = (folder.table("items")?, folder.table("comparison")?);
        let graded = comparison.schema().index_of(CORRECT).is_ok().then_some(CORRECT);
        let flags = ["status", "differs"].into_iter().chain(graded).collect_vec();
        let (ids, flags) = rayon::join(|| inputs.select(&[ITEM_ID]), || comparison.select(&flags));
        let (ids, flags) = (array(&ids?, ITEM_ID)?.as_string::<i32>().clone(), flags?);
        let width = flags.num_rows() / ids.len();
        let first = comparison.pick(&["variant"], &(0..width).collect_vec())?;
        let names = (0..width).filter_map(|row| text_at(first.column(0), row));
        let variants: Vec<VariantName> = names.dedup().map_into().collect();
        let mut items = Self {
            folder: folder.clone(),
            repeats: width / variants.len(),
            baseline: variants.iter().position(|it| Some(&**it) == baseline).unwrap_or(0),
            interest: Vec::new(),
            facets: OnceLock::new(),
            search: search::Search::default(),
            inputs,
            comparison,
            ids,
            variants,
            flags,
        };
        items.interest = items.find_interest()?;
        Ok(Some(items))
    }

    fn find_interest(&self) -> Result<Vec<Interest>> {
        let (status, differs) = (array(&self.flags, "status")?, self.flag("differs"));
        let correct = self.flag(CORRECT);
        let of_cell = |cell| match cell {
            _ if flag_at(differs, cell) == Some(true) => Interest::Differs,
            _ if text_at(status, cell) == Some(Status::Skipped.as_ref()) => Interest::Plain,
            _ if text_at(status, cell) != Some(Status::Done.as_ref()) => Interest::NotDone,
            _ if flag_at(correct, cell) == Some(false) => Interest::Wrong,
            _ => Interest::Plain,
        };
        Ok((0..self.count()).filter_map(|item| self.cells_of(item).map(of_cell).min()).collect())
    }

    /// How many items there are.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// How many of them a variant and the baseline have both finished, and so can disagree on.
    pub fn compared(&self) -> usize {
        let differs = self.flag("differs");
        let is_compared =
            |cell| self.variant_of(cell) != self.baseline && flag_at(differs, cell).is_some();
        (0..self.count()).filter(|item| self.cells_of(*item).any(is_compared)).count()
    }

    /// How many cells each has.
    pub fn width(&self) -> usize {
        self.variants.len() * self.repeats
    }

    /// About how many bytes their texts and results have.
    pub fn bytes(&self) -> Result<usize> {
        Ok(self.inputs.bytes()? + self.comparison.bytes()?)
    }

    /// The id of the item at a position.
    pub fn id(&self, item: usize) -> &str {
        self.ids.value(item)
    }

    /// The position of the item with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        self.ids.iter().position(|it| it == Some(id))
    }

    /// The positions of the items that the run started first. It starts them in a random order, so they
    /// are a fair sample, and have their results even if it stopped early.
    pub fn first_started(&self, count: usize) -> Result<Vec<usize>> {
        if count == self.count() {
            return Ok((0..count).collect());
        }
        let cells = (0..count * self.width()).collect_vec();
        let cells = self.folder.table("cells")?.pick(&[ITEM_ID], &cells)?;
        let ids: foldhash::HashSet<_> = array(&cells, ITEM_ID)?.as_string::<i32>().iter().collect();
        Ok(self.ids.iter().positions(|id| ids.contains(&id)).collect())
    }

    /// Why each item is worth a look.
    pub fn interest(&self) -> &[Interest] {
        &self.interest
    }

    /// The groups that the cells fall into, which are found when they are first needed.
    pub fn facets(&self) -> Result<&Facets> {
        self.facets.get_or_init(|| Facets::of(self)).as_ref().map_err(Clone::clone)
    }

    /// The pipeline's results: the columns that stand beside the baseline's.
    pub fn results(&self) -> Vec<Field> {
        let schema = self.comparison.schema();
        let is_result = |field: &Field| {
            let beside = format!("{BASELINE_PREFIX}{}", field.name());
            field.name() != "status" && schema.index_of(&beside).is_ok()
        };
        schema.fields().iter().map(|field| (**field).clone()).filter(is_result).collect()
    }

    fn flag(&self, name: &str) -> Option<&BooleanArray> {
        self.flags.column_by_name(name)?.as_boolean_opt()
    }

    fn cells_of(&self, item: usize) -> std::ops::Range<usize> {
        item * self.width()..(item + 1) * self.width()
    }

    fn variant_of(&self, cell: usize) -> usize {
        cell / self.repeats % self.variants.len()
    }

    /// The baseline's cell for the same item and repeat.
    fn baseline_of(&self, cell: usize) -> usize {
        cell + self.baseline * self.repeats - self.variant_of(cell) * self.repeats
    }
}

fn flag_at(flags: Option<&BooleanArray>, cell: usize) -> Option<bool> {
    flags.filter(|flags| flags.is_valid(cell)).map(|flags| flags.value(cell))
}
