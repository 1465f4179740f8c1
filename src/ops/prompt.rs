//! What the `model` operator sends: a system message, a row's own conversation, and the prompt's turns.

use arrow::array::RecordBatch;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::graph::{
    Cell, Formula, ITEMS, Node, Placed, ROWS, RowView, Template, Variable, no_params,
};
use crate::model::{Message, Speaker, ToolCall};
use crate::table::value_rows;
use crate::tokens::Text;
use crate::{Error, Result, bail};

const SHAPE: &str = r#"messages read like [{"role": "user", "content": "Hello"}]"#;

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
    view: RowView,
    /// Further ports, which templates see as lists of rows.
    lists: Vec<String>,
}

impl Prompt {
    pub fn new(node: &Node<'_>, keys: Keys) -> Result<Self> {
        let schemas = [node.schema(ROWS)?, node.schema(ITEMS)?];
        let view = RowView::new(&schemas);
        let is_list = |port: &&str| ![ROWS, ITEMS].contains(port) && node.has(port);
        let lists = node.ports().filter(is_list).map(String::from).collect_vec();
        let names = view.names().into_iter().chain(lists.iter().map(String::as_str)).collect_vec();

        let written = turns_written(node, keys.prompt, keys.messages.is_some())?;
        let system = keys.system.map(|_| node.template("system", &names)).transpose();
        let turns =
            written.iter().map(|(speaker, text)| Ok((*speaker, node.template_of(text, &names)?)));
        let (turns, errors): (Vec<_>, Vec<Error>) = turns.partition_result();
        let messages = keys.messages.map(|text| {
            let value = if names.contains(&&*text) { format!("row[{text:?}]") } else { text };
            let source = Placed { value, place: node.place_of("messages").clone() };
            Formula::compile(&source, &schemas, no_params)
        });
        let messages = messages.transpose();
        let others = [system.as_ref().err(), messages.as_ref().err()];
        Error::all(others.into_iter().flatten().cloned().chain(errors))?;

        let prompt = Self { system: system?, messages: messages?, turns, view, lists };
        if prompt.messages.is_none() && prompt.templates().all(|it| it.variables().next().is_none())
        {
            written.iter().try_for_each(|(_, text)| prompt.refuse_single_braces(text))?;
            let place = node.place_of("prompt");
            node.run
                .notice(format!("{place}: the prompt uses no column, so every row sends the same"));
        }
        if schemas[0] == schemas[1] && prompt.lists.is_empty() {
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
            if let Some(name) = inside.map(str::trim).find(|name| self.view.has(name)) {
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
        let rows = || (0..items.num_rows()).map(|row| [(items, row); 2]);
        for template in self.templates().filter(|template| !template.is_plain()) {
            template.rehearse(rows().map(|rows| self.view.variables(template, &rows)))?;
        }
        for rows in rows().take_while(|_| self.messages.is_some()) {
            let place = || format!("{}, row {}", node.place_of("messages"), rows[0].1 + 1);
            self.conversation(&rows).map_err(|error| error.at(place()))?;
        }
        Ok(())
    }

    /// The messages for one of the cell's rows.
    pub fn render(&self, cell: &Cell<'_>, row: usize) -> Result<Vec<Message>> {
        let rows = [(cell.batch(ROWS), row), (cell.item(), 0)];
        let render = |speaker, template: &Template| {
            let mut variables = self.view.variables(template, &rows);
            let lists =
                template.variables().filter(|name| self.lists.iter().any(|port| port == name));
            variables
                .extend(lists.map(|port| (port, Variable::data(value_rows(cell.batch(port))))));
            Ok(Message::new(speaker, cell.render(template, &variables)?))
        };
        let system = self.system.iter().map(|template| render(Speaker::System, template));
        let own = self.conversation(&rows)?.into_iter().map(|turn| Ok(turn.message(cell)));
        let turns = self.turns.iter().map(|(speaker, template)| render(*speaker, template));
        system.chain(own).chain(turns).collect()
    }

    fn conversation(&self, rows: &[(&RecordBatch, usize); 2]) -> Result<Vec<Turn>> {
        let Some(messages) = &self.messages else { return Ok(Vec::new()) };
        let turns = match serde_json::to_value(messages.value(rows)?)? {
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

/// A chat message as data sets and the vendors' APIs hold it.
struct Turn {
    speaker: Speaker,
    text: String,
    tool_calls: Vec<ToolCall>,
    tool_call_id: Option<String>,
}

impl Turn {
    fn all(list: &Value) -> Result<Vec<Self>> {
        let list = list.as_array().ok_or_else(|| Error::new("this is not a list").hint(SHAPE))?;
        let numbered = |(index, message)| {
            Self::read(message)
                .map_err(|cause| Error::new(format!("message {}: {cause}", index + 1)).hint(SHAPE))
        };
        list.iter().enumerate().map(numbered).collect()
    }

    fn read(message: &Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Written {
            #[serde(alias = "from")]
            role: String,
            #[serde(alias = "value", default)]
            content: Value,
            tool_calls: Option<Vec<Value>>,
            tool_call_id: Option<String>,
        }

        let Written { role, content, tool_calls, tool_call_id } = Written::deserialize(message)?;
        let speaker = match role.to_lowercase().as_str() {
            "system" | "developer" => Speaker::System,
            "user" | "human" => Speaker::User,
            "assistant" | "gpt" | "ai" | "model" => Speaker::Assistant,
            "tool" if tool_call_id.is_some() => Speaker::Tool,
            "tool" => bail!("a tool's message needs a `tool_call_id`"),
            _ => bail!("the role `{role}` is not system, user, assistant or tool"),
        };
        let tool_calls: Vec<_> = tool_calls.iter().flatten().map(tool_call).try_collect()?;
        let text = match content {
            Value::String(text) => text,
            Value::Null if !tool_calls.is_empty() => String::new(),
            Value::Array(parts) => {
                parts.iter().map(text_part).process_results(|mut it| it.join("\n"))?
            }
            _ => bail!("it has no text under `content`"),
        };
        Ok(Self { speaker, text, tool_calls, tool_call_id })
    }

    fn message(self, cell: &Cell<'_>) -> Message {
        let Self { speaker, text, tool_calls, tool_call_id } = self;
        let block = (!text.is_empty()).then(|| cell.block("messages", text));
        Message {
            tool_calls,
            tool_call_id,
            ..Message::new(speaker, Text(block.into_iter().collect()))
        }
    }
}

fn text_part(part: &Value) -> Result<&str> {
    let other =
        || Error::new(format!("only text can be sent, and it has a part of type {}", part["type"]));
    part.as_str().or(part["text"].as_str()).ok_or_else(other)
}

fn tool_call(call: &Value) -> Result<ToolCall> {
    let (id, function) = (call["id"].as_str(), &call["function"]);
    let (Some(id), Some(name)) = (id, function["name"].as_str()) else {
        bail!("a tool call needs an `id` and a `function` with a `name`");
    };
    let arguments = &function["arguments"];
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
    Ok(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments })
}
