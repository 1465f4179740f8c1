//! The dimension: an optional limit on what a run may read and propose.

use serde::Deserialize;

use crate::savings::wording::plain;
use crate::savings::{Approach, Candidate};

/// What a run is limited to. An empty list is no limit.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Dimension {
    /// The methods that a measure may be of.
    measure_types: Vec<String>,
    /// What the code of every affected line must start with.
    code_prefixes: Vec<String>,
    /// The folders of a bundle that agents may read.
    pub folders: Vec<String>,
}

impl Dimension {
    pub fn holds_code(&self, code: &str) -> bool {
        self.code_prefixes.is_empty()
            || self.code_prefixes.iter().any(|prefix| code.starts_with(prefix))
    }

    /// Why a candidate falls outside it. The approach's method goes before the model's word for it.
    pub fn objection(&self, approach: &Approach, candidate: &Candidate) -> Option<String> {
        let method = approach.method.as_ref().or(candidate.method.as_ref());
        let is_allowed = |name: &String| self.measure_types.iter().any(|t| plain(t) == plain(name));
        let is_of_type = method.into_iter().chain([&approach.label]).any(is_allowed);
        if !self.measure_types.is_empty() && !is_of_type {
            return Some(format!("its method is none of {}", self.measure_types.join(", ")));
        }
        let stray = candidate.lines.iter().find(|line| !self.holds_code(&line.code))?;
        Some(format!("`{}` starts with none of {}", stray.code, self.code_prefixes.join(", ")))
    }

    /// The limits on proposals, for a prompt. The folders are told along with the bundle.
    pub fn in_words(&self) -> String {
        let limits = [
            ("The method of every measure must be one of", &self.measure_types),
            ("Every cost code must start with one of", &self.code_prefixes),
        ];
        let set = limits.into_iter().filter(|(_, names)| !names.is_empty());
        set.map(|(rule, names)| format!("{rule}: {}.\n", names.join(", "))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::savings::AffectedLine;

    fn objection(given: Option<&str>, claimed: Option<&str>, codes: &[&str]) -> Option<String> {
        let dimension = Dimension {
            measure_types: vec!["energy_efficiency".into()],
            code_prefixes: vec!["36".into()],
            ..Dimension::default()
        };
        let approach = Approach { method: given.map(Into::into), ..Approach::default() };
        let lines = codes.iter().copied().map(AffectedLine::named).collect();
        let method = claimed.map(Into::into);
        dimension.objection(&approach, &Candidate { method, lines, ..Candidate::default() })
    }

    #[test]
    fn every_line_and_the_method_must_be_inside() {
        assert_eq!(objection(None, Some("Energy efficiency"), &["36.1"]), None);
        let stray = objection(Some("energy_efficiency"), None, &["36.1", "21.1"]);
        assert_eq!(stray.unwrap(), "`21.1` starts with none of 36");
        assert!(objection(None, None, &["36.1"]).is_some());
    }

    #[test]
    fn a_model_cannot_rename_its_way_in() {
        assert!(objection(Some("redesign"), Some("energy_efficiency"), &["36.1"]).is_some());
    }
}
