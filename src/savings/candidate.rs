//! A proposed saving, as a person or a model states it. Nothing here is checked yet.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantArray;

use super::letters;
use crate::table::words;

/// A proposed saving.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Candidate {
    /// What is to be done differently.
    pub measure: String,
    /// The method that the measure belongs to, if any, such as `energy_efficiency`.
    pub method: Option<String>,
    /// The cost lines that the measure makes cheaper.
    pub lines: Vec<AffectedLine>,
    /// What the measure costs that no line has.
    pub new_costs: Vec<NewCost>,
    /// The saving, in the currency of the prices.
    pub claimed_saving: f64,
    /// Bands for unit prices that are uncertain, by code.
    pub assumptions: BTreeMap<String, Band>,
    /// The label and method of its approach. Their caps hold whatever the candidate calls itself.
    pub inherited_methods: Vec<String>,
}

impl Candidate {
    /// The codes of its affected lines.
    pub fn codes(&self) -> impl Iterator<Item = &str> + Clone {
        self.lines.iter().map(|line| line.code.as_str())
    }

    /// Whether it says enough for its saving to be computed.
    pub fn basis(&self) -> Basis {
        let says_after =
            |line: &AffectedLine| line.quantity_after.or(line.unit_price_after).is_some();
        match self.lines.iter().any(says_after) || !self.new_costs.is_empty() {
            true => Basis::Computed,
            false => Basis::Cap,
        }
    }
}

words! {
    /// What a claim is held to.
    pub enum Basis {
        /// The saving that its lines' figures before and after the measure come to, and the cap.
        Computed,
        /// Only the cap, since it gives no such figures.
        Cap,
    }
}

/// Something that must be paid for only because of a measure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCost {
    /// What it is.
    #[serde(default)]
    pub description: String,
    /// What it costs in all.
    pub amount: f64,
}

/// A cost line that a measure changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AffectedLine {
    /// The line's code, exactly as the price schedule has it.
    pub code: String,
    /// Its quantity before the measure.
    pub quantity: Option<f64>,
    /// Its unit price before the measure.
    pub unit_price: Option<f64>,
    /// Its quantity after the measure, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity_after: Option<f64>,
    /// Its unit price after the measure, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit_price_after: Option<f64>,
}

impl AffectedLine {
    /// A line that leaves its figures to the baseline.
    pub fn named(code: &str) -> Self {
        Self { code: code.to_owned(), ..Self::default() }
    }
}

/// The range of an uncertain unit price.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a band such as [800, 950]")]
pub struct Band {
    /// The lowest price; for `normal` and `lognormal` the 5th percentile.
    pub low: f64,
    /// The highest price; for `normal` and `lognormal` the 95th percentile.
    pub high: f64,
    /// How prices are spread over the band.
    #[serde(default, deserialize_with = "distribution")]
    #[schemars(schema_with = "distribution_schema")]
    pub distribution: Distribution,
}

/// A plain `enum`. The derived schema has a described alternative per name, which every call would pay for.
fn distribution_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "enum": Distribution::VARIANTS})
}

/// Reads `PERT` and `log-normal` too.
fn distribution<'de, D: Deserializer<'de>>(from: D) -> Result<Distribution, D::Error> {
    let Some(name) = Option::<String>::deserialize(from)? else {
        return Ok(Distribution::default());
    };
    Distribution::deserialize(letters(&name).collect::<String>().into_deserializer())
}

words! {
    /// How prices are spread over a band.
    #[derive(Default)]
    pub enum Distribution {
        /// Straight sides, with the peak at the nominal price.
        #[default]
        Triangular,
        /// A smooth peak at the nominal price, with thinner tails than a triangle.
        Pert,
        /// Every price in the band is equally likely.
        Uniform,
        /// Symmetric about the middle of the band. A draw below zero counts as zero.
        Normal,
        /// Skewed towards high prices.
        Lognormal,
    }
}
