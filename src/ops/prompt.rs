//! What the `model` operator sends: a system message, a row's own conversation, and the prompt's turns.

use arrow::array::RecordBatch;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::turn::Turn;
use super::variables::Variables;
use crate::graph::{Brief, Cell, Formula, ITEMS, Node, Placed, ROWS, RowAt, Template};
use crate::model::{COLUMNS, Message, Model, Speaker};
use crate::table::Rows;
use crate::{Error, Result, bail};

/// The keys of a `model` node that say what is sent.
pub(super) struct Keys {
    pub system: Option<String>,
    pub messages: Option<String>,
    pub prompt: Option<Value>,
}

pub(super) struct Prompt {
    system: Option<Template>,
    /// Gives the row's conversation.
    messages: Option<Formula>,
    turns: Vec<(Speaker, Template)>,
    variables: Variables,
}

impl Prompt {
    /// `given` are the variables that the node's rules fill.
    pub fn new(node: &Node<'_>, keys: Keys, given: Vec<&'static str>) -> Result<Self> {
        let schemas = [node.schema(ROWS)?, node.schema(ITEMS)?];
        let variables = Variables::new(node, given)?;
        let names = variables.names();

        let written = turns_written(node, keys.prompt, keys.messages.is_some())?;
        let system = keys.system.map(|_| node.template("system", &names)).transpose();
        let turns =
            written.iter().map(|(speaker, text)| Ok((*speaker, node.template_of(text, &names)?)));
        let (turns, errors): (Vec<_>, Vec<Error>) = turns.partition_result();
        let messages = keys.messages.map(|text| {
            let value = if names.contains(&&*text) { format!("row[{text:?}]") } else { text };
            let source = Placed { value, place: node.place_of("messages").clone() };
            node.formula(&source, &schemas)
        });
        let messages = messages.transpose();
        let others = [system.as_ref().err(), messages.as_ref().err()];
        Error::all(others.into_iter().flatten().cloned().chain(errors))?;

        node.gives_columns(&variables.view.names());
        let prompt = Self { system: system?, messages: messages?, turns, variables };
        if !node.is_trial()
            && prompt.messages.is_none()
            && prompt.templates().all(|it| it.variables().next().is_none())
        {
            written.iter().try_for_each(|(_, text)| prompt.refuse_single_braces(text))?;
            let place = node.place_of("prompt");
            node.run
                .notice(format!("{place}: the prompt uses no column, so every row sends the same"));
        }
        if prompt.variables.are_the_items() {
            prompt.rehearse(node, &node.table(ROWS)?.load()?)?;
        }
        Ok(prompt)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        self.system.iter().chain(self.turns.iter().map(|(_, template)| template))
    }

    /// `{text}` is how Python names a column.
    fn refuse_single_braces(&self, text: &Placed<String>) -> Result<()> {
        for (number, line) in text.value.lines().enumerate() {
            let inside = line.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            if let Some(name) = inside.map(str::trim).find(|name| self.variables.view.has(name)) {
                return Err(Error::new(format!(
                    "the prompt uses no column: `{{{name}}}` is sent as it stands"
                ))
                .at(text.place.below(number))
                .hint(format!("write {{{{ {name} }}}}")));
            }
        }
        Ok(())
    }

    /// Tries it on the items, to find before any call what would fail in a cell.
    fn rehearse(&self, node: &Node<'_>, items: &RecordBatch) -> Result<()> {
        let rows = &Rows::from(items.clone());
        let each = || (0..rows.len()).map(|row| RowAt { rows, row, item: None });
        for template in self.templates().filter(|template| !template.is_plain()) {
            template.rehearse(each().map(|at| self.variables.view.variables(template, at)))?;
        }
        for row in (0..items.num_rows()).take_while(|_| self.messages.is_some()) {
            let place = || format!("{}, row {}", node.place_of("messages"), row + 1);
            let item = items.slice(row, 1);
            self.conversation(&item.clone().into(), &item).map_err(|error| error.at(place()))?;
        }
        Ok(())
    }

    /// The messages for the cell's row.
    pub fn render(&self, cell: &Cell<'_>, brief: &Brief<'_>) -> Result<Vec<Message>> {
        let render = |speaker, template: &Template| {
            let variables = self.variables.of(cell, template, &brief.variables);
            Ok(Message::new(speaker, cell.render(template, &variables)?))
        };
        let system = self.system.iter().map(|template| render(Speaker::System, template));
        let own = self.conversation(cell.current(), cell.item())?.into_iter();
        let turns = self.turns.iter().map(|(speaker, template)| render(*speaker, template));
        let all = system.chain(own.map(|turn| Ok(turn.message(cell)))).chain(turns);
        let mut messages = all.collect::<Result<Vec<_>>>()?;
        if let Some(first) = messages.iter_mut().find(|message| message.speaker == Speaker::User) {
            first.text.0.splice(..0, brief.opening.iter().cloned());
        }
        if let Some(columns) = self.columns_for(cell, cell.model(&brief.step))? {
            messages.insert(0, columns);
        }
        Ok(messages)
    }

    /// The message that gives a user's own code the columns that it asks for.
    fn columns_for(&self, cell: &Cell<'_>, model: &Model) -> Result<Option<Message>> {
        let view = &self.variables.view;
        let mut names = model.columns().map(|it| &it.name).filter(|name| view.has(name)).peekable();
        if names.peek().is_none() {
            return Ok(None);
        }
        let at = RowAt::only(cell.current(), cell.item());
        let values: IndexMap<_, _> = names.map(|name| (name, view.value(name, at))).collect();
        Ok(Some(Message::new(
            Speaker::System,
            cell.block(COLUMNS, serde_json::to_string(&values)?),
        )))
    }

    fn conversation(&self, row: &Rows, item: &RecordBatch) -> Result<Vec<Turn>> {
        let Some(messages) = &self.messages else { return Ok(Vec::new()) };
        let turns = match serde_json::to_value(messages.value(row, item)?)? {
            Value::String(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
            other => other,
        };
        let turns = Turn::all(&turns)?;
        match turns.last().filter(|_| self.turns.is_empty()).map(|last| last.speaker) {
            Some(Speaker::Assistant) => Err(Error::new("the last message is already an answer")
                .hint("leave it out, as in `messages=COLUMN[:-1]`, or add a `prompt`")),
            None if self.turns.is_empty() => bail!("there are no messages"),
            _ => Ok(turns),
        }
    }
}

/// The prompt's templates: one user message, unless it is a list of messages in TOML, JSON or YAML.
fn turns_written(
    node: &Node<'_>,
    prompt: Option<Value>,
    is_optional: bool,
) -> Result<Vec<(Speaker, Placed<String>)>> {
    let place = node.place_of("prompt");
    let placed = |value, line| Placed { value, place: place.below(line) };
    let (turns, source) = match prompt {
        None if is_optional => return Ok(Vec::new()),
        None => {
            return Err(Error::new("there is no `prompt`").at(place).hint(
                "give one, as in --set 'prompt=Classify: {{ text }}', or name a column of chat messages with --set messages=COLUMN",
            ));
        }
        Some(Value::String(text)) if text.trim().is_empty() => {
            return Err(Error::new("the prompt is empty").at(place));
        }
        Some(Value::String(text)) => {
            match list_of_messages(&text).map_err(|error| error.at(place))? {
                Some(turns) => (turns, text),
                None => return Ok(vec![(Speaker::User, placed(text, 0))]),
            }
        }
        Some(turns) => (turns, String::new()),
    };
    let turn = |Turn { speaker, text, tool_calls, .. }| {
        if speaker == Speaker::Tool || !tool_calls.is_empty() {
            return Err(Error::new("a prompt cannot hold tool calls").at(place));
        }
        let opening = text.lines().next().unwrap_or_default();
        let line = source.lines().position(|line| line.contains(opening));
        Ok((speaker, placed(text, line.unwrap_or(0))))
    };
    Turn::all(&turns).map_err(|error| error.at(place))?.into_iter().map(turn).collect()
}

/// The list in a text that opens as a list of messages does.
fn list_of_messages(text: &str) -> Result<Option<Value>> {
    let opening = text.split_whitespace().flat_map(str::chars).take(16).collect::<String>();
    let opens = |with: [&str; 2]| with.iter().any(|with| opening.starts_with(with));
    let list = if opens([r#"[{"role":"#, r#"[{"content":"#]) {
        serde_json::from_str(text).map_err(|error| error.to_string())
    } else if opens(["-role:", "----role:"]) {
        serde_saphyr::from_str(text).map_err(|error| error.to_string())
    } else {
        return Ok(None);
    };
    list.map_err(|cause| Error::new(format!("the prompt's list of messages is broken: {cause}")))
}
