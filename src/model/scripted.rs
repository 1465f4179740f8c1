//! Replies from a file of rules. A rule is matched on a call's place, never on the order of arrival.

use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Outcome, Reply, Said, ToolCall};
use crate::table::text_of;
use crate::{Error, Hash, Result, bail};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// Text, or a number for ids that look like one.
    item: Option<Value>,
    variant: Option<String>,
    repeat: Option<u32>,
    node: Option<String>,
    phase: Option<String>,
    role: Option<String>,
    #[serde(alias = "approach")]
    part: Option<String>,
    round: Option<u32>,
    run: Option<u32>,
    attempt: Option<u32>,
    turn: Option<u32>,
    contains: Option<String>,

    reply: Option<Value>,
    #[serde(default)]
    tool_calls: Vec<ScriptedCall>,
    builtin: Option<String>,
    outcome: Option<Outcome>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    arguments: Option<Value>,
}

impl Rule {
    fn check(&self) -> Result<()> {
        let speaks = self.reply.is_some() || !self.tool_calls.is_empty();
        match (speaks, &self.builtin, self.outcome) {
            (false, None, None) => {
                bail!("a rule needs `reply`, `tool_calls`, `builtin` or `outcome`")
            }
            (true, Some(_), _) => bail!("a rule with `builtin` has no `reply` or `tool_calls`"),
            (_, _, Some(outcome)) if outcome > Outcome::Error => {
                bail!("a script cannot give the outcome `{outcome}`")
            }
            _ => Ok(()),
        }
    }

    fn matches(&self, call: &Call) -> bool {
        let (cell, step) = (call.cell, call.step);
        let texts = [
            (&self.variant, Some(&*cell.variant)),
            (&self.node, Some(call.node)),
            (&self.phase, Some(&*step.phase)),
            (&self.role, Some(&*step.role)),
            (&self.part, step.part.as_deref()),
        ];
        let numbers = [
            (self.repeat, cell.repeat),
            (self.round, step.round),
            (self.run, step.run),
            (self.attempt, step.attempt),
            (self.turn, step.turn),
        ];
        let is_in_prompt = |wanted: &String| {
            call.request.messages.iter().any(|message| message.text.to_string().contains(wanted))
        };
        texts.iter().all(|(wanted, actual)| wanted.is_none() || wanted.as_deref() == *actual)
            && numbers.iter().all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == *actual))
            && self.contains.as_ref().is_none_or(is_in_prompt)
    }

    fn said(&self, call: &Call) -> Said {
        if let Some(name) = &self.builtin {
            return (call.request.stand_in)(name, call.request.messages);
        }
        let tool_call = |(index, tool): (usize, &ScriptedCall)| ToolCall {
            id: format!("call_{}_{}_{}", call.step.attempt, call.step.turn, index + 1),
            name: tool.name.clone(),
            arguments: tool.arguments.as_ref().map_or_else(|| "{}".to_owned(), text_of),
        };
        Said {
            text: self.reply.as_ref().map(text_of).unwrap_or_default(),
            tool_calls: self.tool_calls.iter().enumerate().map(tool_call).collect(),
            ..Said::default()
        }
    }
}

pub(super) struct Script {
    rules: Vec<Rule>,
    /// The positions of the rules that name an item, and of those that name none.
    by_item: HashMap<String, Vec<usize>>,
    general: Vec<usize>,
    hash: Hash,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&crate::table::read::text(path)?).map_err(|error| error.at(path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let rules: Vec<Rule> = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(text)?,
            false => serde_json::Deserializer::from_str(text).into_iter().try_collect()?,
        };
        if rules.is_empty() {
            bail!("the script has no rules");
        }
        let (mut by_item, mut general) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, rule) in rules.iter().enumerate() {
            rule.check().map_err(|error| Error::new(format!("rule {}: {error}", index + 1)))?;
            match &rule.item {
                Some(item) => by_item.entry(text_of(item)).or_default().push(index),
                None => general.push(index),
            }
        }
        Ok(Self { rules, by_item, general, hash: Hash::of(text) })
    }

    pub fn hash(&self) -> Hash {
        self.hash
    }

    pub fn builtins(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| rule.builtin.as_deref()).unique()
    }

    /// The reply of the first rule that matches.
    pub fn answer(&self, call: &Call) -> Reply {
        let own = self.by_item.get(&*call.cell.item_id).into_iter().flatten();
        let mut rules = own.merge(&self.general).map(|index| &self.rules[*index]);
        let Some(rule) = rules.find(|rule| rule.matches(call)) else {
            let place = serde_json::json!(call.step);
            let error = format!("no rule of the script matches node `{}` at {place}", call.node);
            return Reply::failure(Outcome::Rejected, error);
        };
        match rule.outcome.unwrap_or(Outcome::Ok) {
            outcome @ (Outcome::Rejected | Outcome::Error) => {
                let error = rule.reply.as_ref().map(text_of);
                Reply::failure(
                    outcome,
                    error.unwrap_or_else(|| format!("the script says `{outcome}`")),
                )
            }
            outcome => Reply::saying(outcome, rule.said(call)),
        }
    }
}
