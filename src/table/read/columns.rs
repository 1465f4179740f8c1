//! Which column plays which role: by the usual headers, or by the user's choice.

use indexmap::IndexMap;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::{DecimalMark, nested};
use crate::{Error, Result, bail};

/// Something that a reader wants from a table.
#[derive(Debug, Clone, Copy)]
pub struct Role {
    /// What `--column` calls it.
    pub name: &'static str,
    /// The headers that it usually has, best first. Letter case, spaces, punctuation and a unit in
    /// brackets at the end make no difference.
    pub headers: &'static [&'static str],
}

/// The user's `--column ROLE=HEADER` choices.
///
/// `HEADER#2` is the second column with that header, and an empty header means that no column has
/// the role. `sheet=NAME` and `decimal=comma|point` settle the two other things that a file can
/// leave open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Columns {
    headers: IndexMap<String, String>,
    sheet: Option<String>,
    decimal: Option<DecimalMark>,
}

impl Columns {
    /// Reads the values of the `--column` flags.
    pub fn parse(choices: &[String]) -> Result<Self> {
        let mut headers = IndexMap::new();
        for choice in choices {
            let Some((role, header)) = choice.split_once('=') else {
                bail!(
                    "`--column {choice}` is not of the form ROLE=HEADER, such as `title=Summary`"
                );
            };
            let role = role.trim().to_lowercase();
            if headers.insert(role.clone(), header.trim().to_owned()).is_some() {
                bail!("`--column {role}=` is given twice");
            }
        }
        let sheet = headers.shift_remove("sheet");
        let decimal = headers.shift_remove("decimal").map(|mark| mark.parse()).transpose()?;
        Ok(Self { headers, sheet, decimal })
    }

    /// The roles that a header was chosen for.
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.headers.keys().map(String::as_str)
    }

    /// The decimal mark for numbers that could be read either way.
    pub fn decimal(&self) -> Option<DecimalMark> {
        self.decimal
    }

    pub(super) fn sheet(&self) -> Option<&str> {
        self.sheet.as_deref()
    }

    /// The header that was chosen for a role. It is empty if the role is to have no column.
    pub(super) fn chosen(&self, role: &str) -> Option<&str> {
        self.headers.get(role).map(String::as_str)
    }

    /// The headers that were chosen.
    pub(super) fn choices(&self) -> impl Iterator<Item = &str> {
        self.headers.values().map(String::as_str)
    }

    /// What finds, in any row, the columns that have an equal claim to a role.
    pub(super) fn claims(&self, role: &Role) -> impl Fn(&Headers) -> Vec<usize> {
        let chosen = self.chosen(role.name);
        let usual = role.headers.iter().map(|name| fold(name)).collect_vec();
        move |headers| match chosen {
            Some("") => Vec::new(),
            Some(chosen) => headers.named(chosen),
            None => headers.usual(&usual),
        }
    }
}

/// A row of cells, ready to be compared with headers.
pub(super) struct Headers<'a> {
    pub written: Vec<&'a str>,
    folded: Vec<String>,
    without_unit: Vec<String>,
}

impl<'a> Headers<'a> {
    pub(super) fn new(cells: impl Iterator<Item = &'a str>) -> Self {
        let written = cells.collect_vec();
        let folded = written.iter().map(|cell| fold(cell)).collect();
        let without_unit =
            written.iter().map(|cell| fold(without_unit(nested::inside_envelope(cell)))).collect();
        Self { written, folded, without_unit }
    }

    fn usual(&self, folded: &[String]) -> Vec<usize> {
        let claims = folded.iter().cartesian_product([&self.folded, &self.without_unit]);
        let mut claims = claims.map(|(name, cells)| equal(cells, name));
        claims.find(|columns| !columns.is_empty()).unwrap_or_default()
    }

    /// The columns that have any of a role's usual headers.
    pub(super) fn all_usual(&self, role: &Role) -> Vec<usize> {
        role.headers.iter().flat_map(|name| self.usual(&[fold(name)])).sorted().dedup().collect()
    }

    /// The columns whose header has one of a role's usual headers among its words.
    pub(super) fn with_words_of(&self, role: &Role) -> Vec<usize> {
        let usual = role.headers.iter().map(|name| fold(name)).collect_vec();
        let has_usual = |header: &&str| {
            let words = header.split(|c: char| !c.is_alphanumeric()).map(fold).collect_vec();
            let runs = (1..=words.len().min(3)).flat_map(|length| words.windows(length));
            runs.map(<[String]>::concat).any(|run| usual.contains(&run))
        };
        self.written.iter().positions(has_usual).collect()
    }

    fn named(&self, name: &str) -> Vec<usize> {
        let all = |name: &str| match equal(&self.written, name) {
            exact if exact.is_empty() => equal(&self.folded, &fold(name)),
            exact => exact,
        };
        let nth = name.rsplit_once('#').and_then(|(name, nth)| {
            all(name.trim()).get(nth.parse::<usize>().ok()?.checked_sub(1)?).copied()
        });
        match nth {
            Some(column) if !self.written.contains(&name) => vec![column],
            _ => all(name),
        }
    }

    /// The flag that gives a role to this column and no other.
    pub(super) fn flag(&self, role: &Role, column: usize) -> String {
        let (role, header) = (role.name, self.written[column]);
        match self.among_namesakes(column) {
            (_, 1) => format!("`--column '{role}={header}'`"),
            (before, _) => format!("`--column '{role}={header}#{}'`", before + 1),
        }
    }

    /// How many columns with this one's header come before it, and how many there are in all.
    pub(super) fn among_namesakes(&self, column: usize) -> (usize, usize) {
        let same = equal(&self.written, self.written[column]);
        (same.partition_point(|&at| at < column), same.len())
    }
}

fn equal(cells: &[impl AsRef<str>], name: &str) -> Vec<usize> {
    cells.iter().positions(|cell| !name.is_empty() && cell.as_ref() == name).collect()
}

/// A header's letters and digits in lower case. A long text is no header, and is not looked at.
fn fold(header: &str) -> String {
    if header.len() > 200 {
        return String::new();
    }
    if header.is_ascii() {
        return header.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    }
    header.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn without_unit(header: &str) -> &str {
    let name = header.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    name.map_or(header, |(name, _)| name)
}

/// The error for a choice that names no header.
pub(super) fn unknown_header(chosen: &str, headers: &Headers) -> Error {
    let known = headers.written.iter().filter(|header| !header.is_empty());
    Error::unknown("header", chosen, known)
}
