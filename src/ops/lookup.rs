//! The tools of the `model` operator: each looks rows up in a setup table.

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::graph::{Cell, Node, Toolbox};
use crate::model::{Step, Tool, ToolCall};
use crate::table::{array, json_at, json_rows};
use crate::tokens::Block;
use crate::{Error, Halt, Result};

const MAX_ROWS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    description: String,
    /// The port that holds the table.
    table: String,
    /// The column that the model gives a value of.
    by: String,
}

/// Tables in which a model can look rows up by the value of one column, in any letter case.
pub(super) struct Lookups {
    tools: Vec<Tool>,
    tables: Vec<Lookup>,
}

struct Lookup {
    by: String,
    batch: RecordBatch,
    rows: foldhash::HashMap<String, Vec<usize>>,
}

fn key(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase())
}

impl Lookups {
    pub fn new(node: &Node<'_>, configs: IndexMap<String, Config>) -> Result<Self> {
        let mut lookups = Self { tools: Vec::new(), tables: Vec::new() };
        for (name, Config { description, table, by }) in configs {
            let batch = node.setup(&table)?;
            let mut rows = foldhash::HashMap::<_, Vec<_>>::default();
            let values = array(&batch, &by)?;
            (0..values.len())
                .for_each(|row| rows.entry(key(&json_at(values, row))).or_default().push(row));
            let parameters = json!({"type": "object", "properties": {&by: {"type": "string"}}, "required": [by]});
            lookups.tools.push(Tool { name, description, parameters });
            lookups.tables.push(Lookup { by, batch, rows });
        }
        Ok(lookups)
    }

    /// The calls that a plan reckons with: each tool once, for a row that it has.
    pub fn likely_calls(&self) -> Vec<ToolCall> {
        let call = |(tool, Lookup { by, rows, .. }): (&Tool, &Lookup)| ToolCall {
            id: tool.name.clone(),
            name: tool.name.clone(),
            arguments: json!({by: rows.keys().min()}).to_string(),
        };
        self.tools.iter().zip(&self.tables).map(call).collect()
    }

    fn look_up(&self, call: &ToolCall) -> Result<Value> {
        let unknown =
            || Error::unknown("tool", &call.name, self.tools.iter().map(|tool| &tool.name));
        let Lookup { by, batch, rows } = &self.tables
            [self.tools.iter().position(|tool| tool.name == call.name).ok_or_else(unknown)?];
        let arguments: Map<String, Value> = serde_json::from_str(&call.arguments)?;
        let value = arguments
            .get(by)
            .ok_or_else(|| Error::new(format!("the argument `{by}` is missing")))?;
        let found = rows.get(&key(value)).map_or(&[][..], Vec::as_slice);
        let shown: Vec<_> =
            found.iter().take(MAX_ROWS).flat_map(|&row| json_rows(&batch.slice(row, 1))).collect();
        Ok(json!({"matches": found.len(), "rows": shown}))
    }
}

impl Toolbox for Lookups {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        &self.tools
    }

    fn call<'a>(
        &'a self,
        _: &'a Cell<'a>,
        _: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        let result = self.look_up(call).unwrap_or_else(|error| json!({"error": error.to_string()}));
        Box::pin(std::future::ready(Ok(Block::new("tool_result", result.to_string()))))
    }
}
