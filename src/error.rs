//! The crate's one error type: what is wrong, where, and what to do about it.

use std::fmt;

/// A result whose error is svep's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One or more problems, written for the person who can fix them.
#[derive(Debug, Clone, PartialEq)]
pub struct Error(Vec<Problem>);

#[derive(Debug, Clone, PartialEq)]
struct Problem {
    place: Option<String>,
    message: String,
    hint: Option<String>,
}

impl Error {
    /// An error that says what is wrong.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(vec![Problem { place: None, message: message.to_string(), hint: None }])
    }

    /// An error for a `kind` of thing that has no such `name`. Its hint gives the nearest known name.
    pub fn unknown(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        const LISTED: usize = 20;
        let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let listed = itertools::join(known.iter().take(LISTED), ", ");
        let more = if known.len() > LISTED { ", ..." } else { "" };
        let hint = match nearest(name, &known) {
            Some(nearest) => format!("did you mean `{nearest}`? Known: {listed}{more}"),
            None if known.is_empty() => "there are none here".to_owned(),
            None => format!("known: {listed}{more}"),
        };
        Self::new(format!("unknown {kind} `{name}`")).hint(hint)
    }

    /// An error with nothing to add, for a step that cannot go on because of one that is reported elsewhere.
    pub(crate) fn already_reported() -> Self {
        Self(Vec::new())
    }

    /// Says where the problem is. A place that is already set stays, since it is the more exact one.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        for problem in &mut self.0 {
            problem.place.get_or_insert_with(|| place.to_string());
        }
        self
    }

    /// Says what to do about it. A hint that is already set stays.
    #[must_use]
    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        for problem in &mut self.0 {
            problem.hint.get_or_insert_with(|| hint.to_string());
        }
        self
    }

    /// Puts what `better` knows of each [unknown](Self::unknown) name of this `kind` first in its hint.
    pub(crate) fn hint_unknown(
        mut self,
        kind: &str,
        better: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let start = format!("unknown {kind} `");
        for Problem { message, hint, .. } in &mut self.0 {
            let name = message.strip_prefix(&start).and_then(|rest| rest.strip_suffix('`'));
            if let (Some(better), Some(hint)) = (name.and_then(&better), hint) {
                *hint = format!("{better}; {hint}");
            }
        }
        self
    }

    /// Fails with all the distinct `errors` at once, if there are any.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut problems = Vec::new();
        let mut errors = errors.into_iter().peekable();
        if errors.peek().is_none() {
            return Ok(());
        }
        for problem in errors.flat_map(|error| error.0) {
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        Err(Self(problems))
    }

    /// All the values, or else all the errors at once.
    pub fn each<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (values, errors): (_, Vec<_>) =
            itertools::Itertools::partition_result(results.into_iter());
        Self::all(errors).map(|()| values)
    }

    /// What is wrong, without where and without a hint, for a cell or a line that says those itself.
    pub fn reason(&self) -> String {
        itertools::join(self.0.iter().map(|problem| &problem.message), "; ")
    }

    /// Each problem as an error of its own.
    pub fn split(self) -> impl Iterator<Item = Self> {
        self.0.into_iter().map(|problem| Self(vec![problem]))
    }
}

pub(crate) fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let name = name.to_lowercase();
    // Jaro-Winkler favours a shared start, but misses two swapped letters in a short name.
    let similarity = |other: &str| {
        let one_slip = name.len() > 2 && strsim::osa_distance(&name, other) == 1;
        strsim::jaro_winkler(&name, other) + f64::from(u8::from(one_slip || name == other))
    };
    known
        .iter()
        .map(|candidate| (similarity(&candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { place, message, hint }) in self.0.iter().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            if let Some(place) = place {
                write!(f, "{place}: ")?;
            }
            write!(f, "{message}")?;
            if let Some(hint) = hint {
                write!(f, "\n  hint: {hint}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

macro_rules! from_library_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                Self::new(source)
            }
        }
    )*};
}

from_library_errors!(
    std::io::Error,
    serde_json::Error,
    arrow::error::ArrowError,
    parquet::errors::ParquetError
);

/// Returns early with an [`Error`] made from a format string.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::Error::new(format!($($format)*)).into())
    };
}
pub(crate) use bail;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_suggests_the_nearest() {
        let error = Error::unknown("table", "calsl", ["cells", "calls"]).at("a.toml:3");
        assert_eq!(
            error.at("ignored").to_string(),
            "a.toml:3: unknown table `calsl`\n  hint: did you mean `calls`? Known: cells, calls"
        );
    }

    #[test]
    fn equal_problems_are_reported_once() {
        let errors = ["a", "b", "a"].map(Error::new);
        assert_eq!(Error::all(errors).unwrap_err().to_string(), "a\nb");
        assert_eq!(Error::all([]), Ok(()));
    }
}
