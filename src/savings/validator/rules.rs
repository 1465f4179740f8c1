//! The validator's parameters.

use std::collections::BTreeMap;

use itertools::chain;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::savings::{Amount, Candidate, letters};
use crate::{Error, Result};

const MAX_DRAWS: usize = 10_000_000;

/// The validator's parameters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The share of the affected lines' cost that a measure can save.
    pub cap: Amount,
    /// Lower caps for measures of certain methods. Those that are read add to the default ones.
    #[serde(deserialize_with = "over_defaults")]
    pub method_caps: BTreeMap<String, Amount>,
    /// How far a candidate's quantity or price may lie from the baseline's, as a share of it.
    pub tolerance: Amount,
    /// How many times the prices are drawn.
    #[serde(deserialize_with = "whole_draws")]
    pub draws: usize,
    /// The correlation between any two lines' prices, as normal scores.
    pub correlation: f64,
    /// Whether a candidate must give its lines' figures after the measure.
    #[serde(default)]
    pub require_arithmetic: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            cap: Amount::percent(30),
            method_caps: [("energy_efficiency".to_owned(), Amount::percent(15))].into(),
            tolerance: Amount::percent(5),
            draws: 10_000,
            correlation: 0.0,
            require_arithmetic: false,
        }
    }
}

impl Rules {
    /// Refuses every parameter that is out of range.
    pub fn check(&self) -> Result<()> {
        let refusal = |name: &str, share: f64| {
            let message = format!("`{name}` is {share}, but must lie between 0 and 1");
            (!(0.0..=1.0).contains(&share)).then(|| Error::new(message).hint("write 30% as 0.3"))
        };
        let general =
            [refusal("cap", self.cap.into()), refusal("tolerance", self.tolerance.into())];
        let by_method =
            |(name, &cap): (_, &Amount)| refusal(&format!("method_caps.{name}"), cap.into());
        let methods = self.method_caps.iter().map(by_method);
        let draws = (!(1..=MAX_DRAWS).contains(&self.draws)).then(|| {
            Error::new(format!("`draws` is {}, but must lie between 1 and {MAX_DRAWS}", self.draws))
        });
        let all = chain!(general, methods, [refusal("correlation", self.correlation), draws]);
        Error::all(all.flatten()).map_err(|error| error.at("the validator's parameters"))
    }

    /// The method that `name` stands for, and its cap. Letter case and the marks between words don't matter.
    pub fn method_cap(&self, name: &str) -> Option<(&str, Amount)> {
        let methods = self.method_caps.iter().map(|(method, cap)| (method.as_str(), *cap));
        methods.filter(|(method, _)| letters(method).eq(letters(name))).min_by_key(|(_, cap)| *cap)
    }

    /// The lowest cap among the methods that a candidate names or inherits.
    pub(super) fn method_cap_of(&self, candidate: &Candidate) -> Option<(&str, Amount)> {
        let own = candidate.method.iter().chain([&candidate.measure]);
        let names = own.chain(&candidate.inherited_methods);
        names.filter_map(|name| self.method_cap(name)).min_by_key(|(_, cap)| *cap)
    }
}

/// Adding a method must not lift the cap of another.
fn over_defaults<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Amount>, D::Error> {
    let given = BTreeMap::<String, Amount>::deserialize(from)?;
    let mut caps = Rules::default().method_caps;
    caps.retain(|method, _| !given.keys().any(|name| letters(name).eq(letters(method))));
    caps.extend(given);
    Ok(caps)
}

/// `1e5` is a float to the parser, and a whole number to whoever wrote it.
fn whole_draws<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    match f64::deserialize(from)? {
        draws if draws >= 0.0 && draws.fract() == 0.0 => Ok(draws as usize),
        draws => Err(D::Error::custom(format!("`draws` is {draws}, but must be a whole number"))),
    }
}
