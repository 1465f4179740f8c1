//! Which items a reader asks for, and in which order.

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Items, search};
use crate::{Error, Result};

/// An item is selected if it holds all the words, and one of its cells has all the values.
#[derive(Debug, Default)]
pub struct Selection {
    /// Each a facet and one of its values.
    pub values: Vec<(String, String)>,
    /// What was typed into the search box.
    pub words: String,
    /// `file` for the input's order, or a metric for its highest values first, with `-` before it for
    /// the lowest. By default, what is most worth a look comes first.
    pub sort: Option<String>,
}

impl Selection {
    /// The variant that it is about, if it is about one.
    pub fn variant(&self) -> Option<&str> {
        self.values.iter().find(|(facet, _)| facet == "variant").map(|(_, name)| name.as_str())
    }
}

impl Items {
    /// The positions of the selected items, in the order that was asked for.
    pub fn select(&self, selection: &Selection) -> Result<Vec<usize>> {
        let mut met = vec![0; self.flags.num_rows()];
        for (facet, value) in &selection.values {
            self.facets()?.cells(facet, value)?.iter().for_each(|it| met[*it as usize] += 1_u16);
        }
        let words = Some(search::words(&selection.words)).filter(|words| !words.is_empty());
        let holding = words.map(|words| self.search.find(self, words)).transpose()?;
        let is_selected = |item: &usize| {
            holding.as_ref().is_none_or(|holding| holding[*item])
                && met[self.cells_of(*item)].contains(&(selection.values.len() as u16))
        };
        let mut items = (0..self.count()).filter(is_selected).collect_vec();
        match selection.sort.as_deref() {
            None => items.sort_by_key(|item| self.interest[*item]),
            Some("file") => {}
            Some(sort) => {
                let (metric, sign) = sort.strip_prefix('-').map_or((sort, -1.0), |it| (it, 1.0));
                let sums = self.sums(metric, selection.variant())?;
                let keyed =
                    items.iter().map(|it| (sums[*it].map_or(f64::MAX, |sum| sign * sum), *it));
                let mut keyed = keyed.collect_vec();
                keyed.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                items = keyed.into_iter().map(|(_, item)| item).collect();
            }
        }
        Ok(items)
    }

    /// Each item's value of a metric: one variant's, or all of them added up.
    fn sums(&self, metric: &str, variant: Option<&str>) -> Result<Vec<Option<f64>>> {
        let batch = self.folder.table("item_metrics")?.select(&[metric])?;
        let values = batch.column(0).as_primitive_opt::<Float64Type>();
        let values = values.ok_or_else(|| Error::new(format!("`{metric}` is not a metric")))?;
        let only = self.variants.iter().position(|name| Some(&**name) == variant);
        let mut sums = vec![None; self.count()];
        for (row, value) in values.iter().enumerate() {
            if let Some(value) = value.filter(|_| only.is_none_or(|it| it == row / self.count())) {
                *sums[row % self.count()].get_or_insert(0.0) += value;
            }
        }
        Ok(sums)
    }
}
