//! Reading the `--config` file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use reqwest::Url;
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::{Table, Value, de::DeTable};

use super::settings::variable_name;
use super::target::variant_name;
use super::{Config, EndpointConfig, Provider, Scope, parse_url};
use crate::model::catalogue::Catalogue;
use crate::model::price::UserPrices;
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    set: Table,
    phases: Table,
    variants: IndexMap<String, Table>,
    endpoints: IndexMap<String, EndpointConfig>,
    prices: UserPrices,
    catalogue: Option<PathBuf>,
}

impl Config {
    /// Reads a config file. Paths in it are relative to its folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = crate::table::read::text(path)?;
        let mut reader = Reader { path, text: &text, errors: Vec::new() };
        // The error's own `Display` quotes the line, which may hold a key.
        let file: File = toml::from_str(&text)
            .map_err(|error| Error::new(error.message()).at(reader.place(error.span())))?;

        let mut config = Self { endpoints: file.endpoints, prices: file.prices, ..Self::default() };
        match file.catalogue.map(|name| Catalogue::read(&path.with_file_name("").join(name))) {
            Some(Ok(catalogue)) => config.catalogue = catalogue,
            Some(Err(error)) => reader.refuse(&["catalogue"], error),
            None => {}
        }
        reader.params(&mut config.run, &["set"], &file.set);
        reader.phases(&mut config.run, &["phases"], &file.phases);
        for (name, table) in &file.variants {
            let scope = reader.variant(name, table);
            match variant_name(name) {
                Ok(name) => drop(config.variants.insert(name, scope)),
                Err(error) => reader.refuse(&["variants", name], error),
            }
        }
        for (name, endpoint) in &config.endpoints {
            if endpoint.url.is_none() && name.parse().ok().is_none_or(Provider::is_stand_in) {
                let error = Error::new(format!("the endpoint `{name}` has no `url`"))
                    .hint("only a table that is named after a provider, such as `openai`, can do without one");
                reader.refuse(&["endpoints", name], error);
            }
        }
        Error::all(reader.errors).map(|()| config)
    }
}

/// Walks the tables whose keys serde cannot check, and gathers their errors.
struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    errors: Vec<Error>,
}

impl Reader<'_> {
    fn variant(&mut self, name: &str, table: &Table) -> Scope {
        let mut scope = Scope::default();
        for (key, value) in table {
            let keys = ["variants", name, key];
            match (key.as_str(), value) {
                ("set", Value::Table(params)) => self.params(&mut scope, &keys, params),
                ("phases", Value::Table(phases)) => self.phases(&mut scope, &keys, phases),
                _ => self.setting(&mut scope, &keys, key, value),
            }
        }
        scope
    }

    /// A `set` table takes what `--set` takes: parameters and settings alike.
    fn params(&mut self, scope: &mut Scope, keys: &[&str], table: &Table) {
        for (key, value) in table {
            if Config::is_setting(key) {
                self.setting(scope, &[keys, &[key]].concat(), key, value);
            } else {
                scope.params.insert(key.clone(), value.clone());
            }
        }
    }

    fn phases(&mut self, scope: &mut Scope, keys: &[&str], phases: &Table) {
        for (phase, settings) in phases {
            let Value::Table(settings) = settings else {
                let error = Error::new(format!("the phase `{phase}` must be a table of settings"))
                    .hint(format!("write {phase}.model = \"PROVIDER:MODEL\""));
                self.refuse(&[keys, &[phase]].concat(), error);
                continue;
            };
            for (key, value) in settings {
                let keys = [keys, &[phase, key]].concat();
                self.setting(scope, &keys, &format!("{key}.{phase}"), value);
            }
        }
    }

    fn setting(&mut self, scope: &mut Scope, keys: &[&str], key: &str, value: &Value) {
        let (settings, name) = scope.level(key);
        let text = match value {
            Value::String(text) => text.clone(),
            other => serde_json::json!(other).to_string(),
        };
        if let Err(error) = settings.set(name, &text) {
            self.refuse(keys, error);
        } else if let ("model", Some(target)) = (name, &mut settings.model) {
            target.folder = self.path.parent().unwrap_or(self.path).to_owned();
        }
    }

    fn refuse(&mut self, keys: &[&str], error: Error) {
        self.errors.push(error.at(self.place(self.span(keys))));
    }

    fn span(&self, keys: &[&str]) -> Option<Range<usize>> {
        let root = DeTable::parse(self.text).ok()?;
        let (last, parents) = keys.split_last()?;
        let mut table = root.get_ref();
        for parent in parents {
            table = table.get(*parent)?.get_ref().as_table()?;
        }
        Some(table.get_key_value(*last)?.0.span())
    }

    fn place(&self, span: Option<Range<usize>>) -> String {
        match span.and_then(|span| self.text.get(..span.start)) {
            Some(before) => format!("{}:{}", self.path.display(), before.split('\n').count()),
            None => self.path.display().to_string(),
        }
    }
}

pub(super) fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    parse_url(&String::deserialize(input)?).map(Some).map_err(D::Error::custom)
}

pub(super) fn variable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    variable_name(&String::deserialize(input)?).map(Some).map_err(D::Error::custom)
}
