//! `--vary`: every variant with every value of a parameter, under readable names.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

use super::arguments::assignment;
use crate::{Error, Result, VariantName};

/// The most variants that a grid may have.
const MOST_VARIANTS: usize = 256;
/// A value that is longer than this goes by its number.
const LONGEST_NAME: usize = 24;

/// One variant of the grid.
#[derive(Debug, PartialEq)]
pub(super) struct Point<'a> {
    pub name: VariantName,
    /// The variant that it is a copy of.
    pub origin: VariantName,
    /// Its value of each varied parameter or setting.
    pub values: Vec<(&'a str, &'a str)>,
}

/// For each axis, the name of one value, and the parameter with that value.
type Corner<'a> = Vec<(String, (&'a str, &'a str))>;

/// The grid of these variants. With no `--vary` it is the variants themselves.
pub(super) fn points<'a>(variants: &[VariantName], vary: &'a [String]) -> Result<Vec<Point<'a>>> {
    let mut axes = IndexMap::<&str, Vec<&str>>::new();
    for text in vary {
        let (key, value) = assignment(text, "--vary", "PARAM=VALUE")?;
        if axes.entry(key).or_default().contains(&value) {
            return Err(Error::new(format!("`{text}` is given twice")).at("--vary"));
        }
        axes[key].push(value);
    }
    let size = axes.values().fold(variants.len(), |size, values| size.saturating_mul(values.len()));
    if size > MOST_VARIANTS && !axes.is_empty() {
        let error =
            Error::new(format!("the grid has {size} variants, and the most is {MOST_VARIANTS}"));
        return Err(error.at("--vary").hint("vary fewer things in one run"));
    }
    let axes = axes.iter().map(|(key, values)| {
        names(key, values)
            .into_iter()
            .zip(values)
            .map(|(name, value)| (name, (*key, *value)))
            .collect_vec()
    });
    let corners = axes.multi_cartesian_product().collect_vec();
    let point = |(origin, corner): (&VariantName, &Corner<'a>)| Point {
        name: [&**origin]
            .into_iter()
            .chain(corner.iter().map(|(name, _)| &**name))
            .join("-")
            .as_str()
            .into(),
        origin: origin.clone(),
        values: corner.iter().map(|(_, value)| *value).collect(),
    };
    let points = variants.iter().cartesian_product(&corners).map(point).collect_vec();
    match points.iter().map(|point| &point.name).duplicates().next() {
        Some(name) => Err(Error::new(format!("two variants would be named `{name}`")).at("--vary")),
        None => Ok(points),
    }
}

/// A file goes by its name, a word by itself, and a number with its key: `brief`, `low`, `temperature-0.7`.
fn names(key: &str, values: &[&str]) -> Vec<String> {
    let is_name = |text: &&str| {
        (1..=LONGEST_NAME).contains(&text.len())
            && text.chars().all(|c| c.is_alphanumeric() || "-_+.".contains(c))
    };
    let name = |value: &&str| {
        let file = value.strip_prefix('@').and_then(|path| Path::new(path).file_stem()?.to_str());
        let word = Some(file.unwrap_or(value)).filter(is_name)?;
        let is_telling = word.starts_with(char::is_alphabetic) && word.parse::<bool>().is_err();
        Some(if is_telling { word.to_owned() } else { format!("{key}-{word}") })
    };
    let own =
        values.iter().map(name).collect::<Option<Vec<_>>>().filter(|it| it.iter().all_unique());
    own.unwrap_or_else(|| (1..=values.len()).map(|number| format!("{key}-{number}")).collect())
}
