//! Further headers for an endpoint. A run stores its settings, so their values stay in the environment.

use indexmap::IndexMap;
use reqwest::header::HeaderName;
use serde::Deserialize;

use super::settings::is_variable;
use crate::{Error, Result, bail};

/// Each header, with the variable that holds its value.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "IndexMap<String, String>")]
pub(crate) struct Headers(pub Vec<(HeaderName, String)>);

impl Headers {
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, variable)| variable.as_str())
    }
}

impl TryFrom<IndexMap<String, String>> for Headers {
    type Error = Error;

    fn try_from(written: IndexMap<String, String>) -> Result<Self> {
        let header = |(name, variable): (String, String)| {
            let Ok(name) = HeaderName::try_from(name) else {
                bail!("a key of `headers` is not the name of a header");
            };
            let variable = variable.trim_start_matches('$').trim_matches(['{', '}']);
            if !is_variable(variable) {
                bail!(
                    "the header `{name}` takes the name of an environment variable, in capitals, not its value"
                );
            }
            Ok((name, variable.to_owned()))
        };
        written.into_iter().map(header).collect::<Result<_>>().map(Self)
    }
}

impl std::str::FromStr for Headers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wanted =
            |_| Error::new(r#"`headers` must be a JSON object, such as {"x-team": "TEAM_ID"}"#);
        serde_json::from_str::<IndexMap<_, _>>(text).map_err(wanted)?.try_into()
    }
}
