//! What each agent answers with, and the schemas that ask for it.
//!
//! A model writes properties in order, so reasons stand before what they lead to. The bounds on lists
//! keep a small model from listing until it hits its output limit.

use indexmap::IndexMap;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::graph::{State, Variable, extract_json};
use crate::model::OutputSchema;
use crate::savings::wording::plain;
use crate::savings::{AffectedLine, Approach, Band, Candidate, NewCost};
use crate::table::words;

words! {
    #[derive(JsonSchema)]
    pub enum Next { Navigator, Hypothesiser, Done }
}

/// Who works next, and on what.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    #[serde(default)]
    pub instruction: String,
    pub next: Next,
}

/// The approaches that are worth working out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hypotheses {
    #[schemars(length(min = 1))]
    pub approaches: Vec<Hypothesis>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    #[serde(default)]
    pub label: String,
    pub description: Option<String>,
    pub bundle_id: Option<String>,
    #[serde(default)]
    pub codes: Vec<String>,
    pub claimed_saving: Option<f64>,
}

impl Hypothesis {
    pub fn into_approach(self, id: String, bundle_id: &str) -> Approach {
        let Self { label, description, codes, claimed_saving, .. } = self;
        let bundle_id = Some(bundle_id.to_owned());
        Approach { id, label, description, codes, claimed_saving, bundle_id, ..Approach::default() }
    }
}

/// The case for one approach.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub argument: String,
    /// The path of the one document that binds the measure.
    pub requirement: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub codes: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

impl Position {
    /// Its requirement, unless that is blank.
    pub fn declared(&self) -> Option<&str> {
        self.requirement.as_deref().filter(|path| !path.trim().is_empty())
    }
}

/// A check of the case for one approach.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    #[serde(default)]
    pub reason: String,
    /// True if the approach must not go ahead as it is argued.
    pub objects: bool,
}

/// A saving, worked out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    /// What is to be done differently.
    pub measure: String,
    pub method: Option<String>,
    /// Why it saves money, and which requirement binds it.
    #[serde(default)]
    pub rationale: String,
    #[schemars(length(max = 20))]
    pub lines: Vec<ProposedLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 10))]
    pub new_costs: Option<Vec<NewCost>>,
    pub claimed_saving: f64,
    /// True only if no honest proposal can be made. The rationale then says why.
    #[serde(default)]
    pub declined: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ProposedLine {
    pub code: String,
    pub quantity: Option<f64>,
    pub unit_price: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity_after: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit_price_after: Option<f64>,
    pub band: Option<Band>,
}

/// What a generator's reply comes to.
#[derive(Debug, Clone)]
pub enum Offer {
    Made(Proposal),
    Declined(String),
    Unreadable { reply: String, error: String },
}
impl State for Offer {
    const COLUMN: &'static str = "offer";
}

impl Offer {
    /// A reply that declines need not have the rest of the form. A model that is held to no schema may
    /// give its reason in place of `true`, and has more ways to say no than `false`.
    pub fn read(reply: &str) -> Result<Self, Vec<String>> {
        const NO: [&str; 6] = ["", "null", "none", "no", "false", "n a"];
        let mut fields: serde_json::Map<String, Value> = read(reply)?;
        match fields.shift_remove("declined") {
            Some(Value::String(why)) if !NO.contains(&&*plain(&why)) => Ok(Self::Declined(why)),
            Some(Value::Bool(true)) => {
                let why = fields.get("rationale").and_then(Value::as_str);
                Ok(Self::Declined(why.unwrap_or("it gave no reason").to_owned()))
            }
            _ => parse(fields.into()).map(Self::Made),
        }
    }
}

impl Proposal {
    pub fn candidate(&self) -> Candidate {
        let code = |line: &ProposedLine| line.code.trim().to_owned();
        let line = |line| AffectedLine {
            code: code(line),
            quantity: line.quantity,
            unit_price: line.unit_price,
            quantity_after: line.quantity_after,
            unit_price_after: line.unit_price_after,
        };
        Candidate {
            measure: self.measure.clone(),
            method: self.method.clone().filter(|method| !method.trim().is_empty()),
            lines: self.lines.iter().map(line).collect(),
            new_costs: self.new_costs.clone().unwrap_or_default(),
            claimed_saving: self.claimed_saving,
            assumptions: self.lines.iter().filter_map(|l| Some((code(l), l.band?))).collect(),
            inherited_methods: Vec::new(),
        }
    }
}

/// The reply's JSON as a `T`, or what the model must mend.
pub fn read<T: DeserializeOwned>(reply: &str) -> Result<T, Vec<String>> {
    parse(extract_json(reply).map_err(|error| vec![error])?.value)
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Vec<String>> {
    T::deserialize(value).map_err(|error| vec![format!("the JSON has another form: {error}")])
}

/// A reply with a `T` under the id of each approach, in the approaches' order. What it says of the rest
/// of their `group` is passed over.
pub fn read_each<T: DeserializeOwned>(
    reply: &str,
    approaches: &[Approach],
    group: &[Approach],
) -> Result<IndexMap<String, T>, Vec<String>> {
    let mut given: serde_json::Map<String, Value> = read(reply)?;
    let (mut each, mut errors) = (IndexMap::new(), Vec::new());
    for Approach { id, .. } in approaches {
        match given.shift_remove(id).map(T::deserialize) {
            Some(Ok(answer)) => drop(each.insert(id.clone(), answer)),
            Some(Err(error)) => errors.push(format!("under `{id}`: {error}")),
            None => errors.push(format!("the key `{id}` is missing")),
        }
    }
    let strays = given.keys().filter(|id| group.iter().all(|approach| approach.id != **id));
    errors.extend(strays.map(|id| format!("`{id}` is not the id of an approach")));
    if errors.is_empty() { Ok(each) } else { Err(errors) }
}

/// The JSON Schema of a `T`, in one piece.
fn shape<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::default();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    settings.into_generator().into_root_schema_for::<T>().into()
}

pub fn schema<T: JsonSchema>() -> OutputSchema {
    OutputSchema::new("answer", shape::<T>())
}

/// The schema of [`Hypotheses`], with the bounds that a run sets.
pub fn hypotheses_schema(bundle_ids: &[&str], most: usize) -> OutputSchema {
    let mut shape = shape::<Hypotheses>();
    let list = &mut shape["properties"]["approaches"];
    list["maxItems"] = most.into();
    list["items"]["properties"]["bundle_id"] = json!({"type": "string", "enum": bundle_ids});
    list["items"]["required"] = json!(["label", "bundle_id"]);
    OutputSchema::new("answer", shape)
}

/// The schema of a [`Proposal`], with or without the figures after the measure.
pub fn proposal_schema(has_figures: bool) -> OutputSchema {
    let mut shape = shape::<Proposal>();
    ask_for(&mut shape, "new_costs", has_figures);
    let line = &mut shape["properties"]["lines"]["items"];
    for name in ["quantity_after", "unit_price_after"] {
        line["properties"][name] = json!({"type": "number"});
        ask_for(line, name, has_figures);
    }
    OutputSchema::new("answer", shape)
}

/// Makes a property of an object's schema required, or takes it out.
fn ask_for(shape: &mut Value, name: &str, is_asked: bool) {
    if is_asked {
        shape["required"].as_array_mut().into_iter().for_each(|names| names.push(name.into()));
    } else if let Some(properties) = shape["properties"].as_object_mut() {
        properties.shift_remove(name);
    }
}

/// The schema of what [`read_each`] reads. `fields` says of some whether they are asked for.
pub fn schema_each<T: JsonSchema>(asked: &[Approach], fields: &[(&str, bool)]) -> OutputSchema {
    let mut one = shape::<T>();
    fields.iter().for_each(|&(name, is_asked)| ask_for(&mut one, name, is_asked));
    let each: IndexMap<_, _> = asked.iter().map(|approach| (&approach.id, &one)).collect();
    let required: Vec<_> = each.keys().collect();
    OutputSchema::new("answer", json!({"type": "object", "properties": each, "required": required}))
}

/// A value as one line of JSON, in a block with the variable's name.
pub fn json_line(value: &impl Serialize) -> Variable {
    Variable::Text(serde_json::to_string(value).expect("its keys are text").into())
}

/// An approach as a prompt shows it: only what the mandate has said.
pub fn stated(approach: &Approach) -> Value {
    let Value::Object(fields) = json!(approach) else { unreachable!("an approach is a struct") };
    let is_empty = |value: &Value| matches!(&*value.to_string(), "null" | "[]" | "{}");
    fields.into_iter().filter(|(name, value)| name != "bundle_id" && !is_empty(value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_of_hypotheses_admits_only_what_an_exploration_accepts() {
        let schema = hypotheses_schema(&["school", "hall"], 2);
        let admits = |count, bundle_id| {
            let approaches = vec![json!({"label": "Less", "bundle_id": bundle_id}); count];
            jsonschema::is_valid(schema.schema(), &json!({"approaches": approaches}))
        };
        assert!(admits(1, "school") && admits(2, "hall"));
        assert!(!admits(0, "hall") && !admits(3, "hall") && !admits(1, "stadium"));
    }
}
