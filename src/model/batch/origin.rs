//! The model that a batch was sent to, so that it can be collected after the variant has changed.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::model::resolve::resolve;
use crate::model::{Config, Limits, Model};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    /// `PROVIDER:MODEL`, with its URL if that is one of the user's own.
    model: String,
    api_key_env: Option<String>,
    stands_for: Option<String>,
}

impl Origin {
    /// A vendor's URL and key are looked up anew, so that the key goes only where it is now meant for.
    pub fn of(model: &Model) -> Self {
        let settings = &model.settings;
        let has_url = settings.model.as_ref().is_some_and(|target| target.url.is_some());
        let own = model.http().filter(|_| has_url || settings.endpoint.is_some());
        let own = own.map(|http| &http.endpoint.address);
        let url = own.map(|address| format!("@{}", address.base)).unwrap_or_default();
        Self {
            model: format!("{}:{}{url}", model.provider, model.name),
            api_key_env: own.map_or(&settings.api_key_env, |address| &address.key_variable).clone(),
            stands_for: settings.stands_for.clone(),
        }
    }

    /// The model, with the endpoints and prices of `config`.
    pub fn resolve(&self, variant: &str, config: &Config) -> Result<Model> {
        let mut config = config.clone();
        config.add_variant(format!("{variant}={}", self.model).parse()?)?;
        for (key, value) in [("api_key_env", &self.api_key_env), ("stands_for", &self.stands_for)] {
            value.iter().try_for_each(|value| config.set(None, key, value))?;
        }
        let limits = Limits { batch: true, ..Limits::default() };
        Ok(resolve(&config, &limits, &[], &crate::model::models::environment)?
            .models
            .swap_remove(0))
    }
}
