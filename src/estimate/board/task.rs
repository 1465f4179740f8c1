//! Tasks, their custom fields and their history, as Asana gives them.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use super::client::{Client, Fault};
use super::names::same;
use crate::{Error, Result};

/// Asana gives only the fields that are asked for, and each object's `gid`.
pub const TASK_FIELDS: &str = "name,notes,completed,permalink_url,custom_fields.name,\
    custom_fields.enabled,custom_fields.type,custom_fields.display_value,custom_fields.number_value,\
    custom_fields.precision,custom_fields.enum_value.name,custom_fields.enum_options.name,\
    custom_fields.enum_options.enabled";
const STORY_FIELDS: &str = "resource_subtype,text,created_at,created_by.name,custom_field.name";

#[derive(Debug, Deserialize)]
pub struct Task {
    pub gid: String,
    pub name: String,
    #[serde(default)]
    pub notes: String,
    #[serde(default)]
    pub completed: bool,
    pub permalink_url: Option<String>,
    #[serde(default, deserialize_with = "enabled_fields")]
    pub custom_fields: Vec<Field>,
}

/// A field that was taken off the task's projects keeps its last value, and cannot be written.
fn enabled_fields<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Field>, D::Error> {
    let fields = Vec::<Field>::deserialize(input)?;
    Ok(fields.into_iter().filter(|field| field.enabled != Some(false)).collect())
}

#[derive(Debug, Deserialize)]
pub struct Field {
    pub gid: String,
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: String,
    enabled: Option<bool>,
    pub display_value: Option<String>,
    pub number_value: Option<serde_json::Number>,
    /// How many decimals a number keeps.
    pub precision: Option<usize>,
    pub enum_value: Option<Named>,
    pub enum_options: Option<Vec<Named>>,
}

/// A user, a field or one of its options.
#[derive(Debug, Deserialize)]
pub struct Named {
    pub gid: String,
    #[serde(default)]
    pub name: String,
    pub enabled: Option<bool>,
}

/// A comment on a task, or a change to it.
#[derive(Debug, Deserialize)]
pub struct Story {
    pub resource_subtype: String,
    pub text: Option<String>,
    pub created_at: DateTime<Utc>,
    /// Null for a rule's doing.
    pub created_by: Option<Named>,
    pub custom_field: Option<Named>,
}

/// Whether text is a gid, and so safe in a path.
pub fn is_gid(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Task {
    pub fn read(client: &Client, gid: &str) -> Result<Self, Fault> {
        if !is_gid(gid) {
            let error = format!("`{gid}` is not the gid of an Asana task");
            return Err(Fault::Task(Error::new(error)));
        }
        client.get(&["tasks", gid], TASK_FIELDS)
    }

    /// Its history, oldest first.
    pub fn stories(&self, client: &Client) -> Result<Vec<Story>, Fault> {
        let mut stories: Vec<Story> =
            client.list(&["tasks", &self.gid, "stories"], &[("opt_fields", STORY_FIELDS)])?;
        stories.sort_by_key(|story| story.created_at);
        Ok(stories)
    }

    /// Values by their fields' gids, in the board's own words.
    pub fn describe(&self, values: &Value) -> String {
        let changes = self.custom_fields.iter().filter_map(|field| {
            let value = values.get(&field.gid)?;
            let option = field.enum_options.iter().flatten().find(|option| *value == option.gid);
            let value = option.map_or_else(|| value.to_string(), |option| option.name.clone());
            Some(format!("{} = {value}", field.name))
        });
        itertools::join(changes, ", ")
    }

    /// The one custom field of this name or gid. Two projects can each give a task a field of one name.
    pub fn field(&self, name: &str) -> Result<&Field> {
        let fields = self.custom_fields.iter();
        let mut named = fields.clone().filter(|field| same(&field.name, name) || field.gid == name);
        match (named.next(), named.next()) {
            (Some(field), None) => Ok(field),
            (Some(one), Some(other)) => Err(Error::new(format!("two fields are named `{name}`"))
                .hint(format!("name it by its gid: {} or {}", one.gid, other.gid))),
            (None, _) => Err(Error::unknown("custom field", name, fields.map(|field| &field.name))),
        }
    }
}

impl Field {
    /// The option of this name that can be chosen.
    pub fn option(&self, name: &str) -> Result<&Named> {
        let options = self.enum_options.iter().flatten();
        let options = options.filter(|option| option.enabled != Some(false));
        options.clone().find(|option| same(&option.name, name)).ok_or_else(|| {
            let kind = format!("`{}` option", self.name);
            Error::unknown(&kind, name, options.map(|option| &option.name))
        })
    }

    /// The name of the option that is chosen, or nothing.
    pub fn chosen(&self) -> &str {
        self.enum_value.as_ref().map_or("", |option| &option.name)
    }
}

impl Story {
    pub fn comment(&self) -> Option<&str> {
        self.text.as_deref().filter(|_| self.resource_subtype == "comment_added")
    }

    pub fn changes(&self, field: &Field) -> bool {
        self.resource_subtype == "enum_custom_field_changed"
            && self.custom_field.as_ref().is_some_and(|changed| changed.gid == field.gid)
    }
}
