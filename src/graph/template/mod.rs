//! Prompt templates, which render to named blocks.

mod names;
mod operators;
mod rewrite;
mod splitter;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use self::rewrite::Edit;
use self::splitter::{Constant, Constants, Context, Layout, Splitter};
use super::expression::{self, PARAMS};
use super::keys::Placed;
use super::media::{self, MARK};
use super::source::Place;
use super::variable::Variable;
use crate::tokens::{BlockCache, Text};
use crate::{Error, Result};

pub use splitter::INSTRUCTIONS;

const NAME: &str = "template";

/// A checked minijinja template.
#[derive(Debug)]
pub struct Template {
    environment: Environment<'static>,
    variables: IndexSet<String>,
    undeclared: BTreeSet<String>,
    place: Place,
    constants: Constants,
    may_attach: bool,
}

impl Template {
    /// Checks the syntax, and that only `known` variables and existing parameters are used.
    pub fn compile(
        source: &Placed<String>,
        known: &[impl AsRef<str>],
        mut param: impl FnMut(&str) -> Result<Placed>,
    ) -> Result<Self> {
        let mut template = Self {
            environment: environment(),
            variables: IndexSet::new(),
            undeclared: BTreeSet::new(),
            place: source.place.clone(),
            constants: Constants::default(),
            may_attach: source.value.contains(media::FILTER),
        };
        let added = template.environment.add_template_owned(NAME, source.value.clone());
        added.map_err(|error| {
            template.error(&error).hint("templates are Jinja; write {{ '{{' }} for plain braces")
        })?;

        template.rewrite(&source.value).map_err(|error| template.error(&error))?;

        template.undeclared = names::undeclared(&template.compiled());
        let read = names::read(&template.compiled());
        let (mut params, mut problems) = (serde_json::Map::new(), Vec::new());
        for path in template.undeclared.union(&read) {
            let mut names = path.split('.');
            let outcome = match (names.next().unwrap_or_default(), names.next()) {
                (name, _)
                    if known
                        .iter()
                        .any(|known| [name, &name.to_lowercase()].contains(&known.as_ref())) =>
                {
                    template.variables.insert(name.to_owned());
                    Ok(())
                }
                (PARAMS, Some(name)) => {
                    param(name).map(|param| drop(params.insert(name.to_owned(), param.value)))
                }
                _ if !template.undeclared.contains(path) => Ok(()),
                (name, _) if template.environment.globals().any(|(global, _)| global == name) => {
                    Ok(())
                }
                (name, _) => Err(Error::unknown("variable", name, known)),
            };
            let line =
                source.value.lines().position(|line| line.contains(path) && line.contains('{'));
            problems
                .extend(outcome.err().map(|error| error.at(source.place.below(line.unwrap_or(0)))));
        }
        let params = params.into_iter().map(|(name, value)| match value {
            serde_json::Value::String(text) => {
                let text = Arc::<str>::from(text);
                template.constants.params.push(Constant::new(&text));
                (name, text.into())
            }
            other => (name, Value::from(Serde(other))),
        });
        let params = Value::from_pairs(params);
        template.environment.add_global(PARAMS, params);
        Error::all(problems)?;
        template.mark_blocks().map_err(|error| template.error(&error))?;
        let samples = template.variables().map(|name| (name, "x".into())).collect_vec();
        let trial = template.compiled().render(context(&samples, false));
        trial.map(drop).or_else(|error| template.refuse_if_hopeless(&error))?;
        Ok(template)
    }

    /// Puts in the source's place one that takes nulls and numbers as expressions do.
    fn rewrite(&mut self, source: &str) -> Result<(), minijinja::Error> {
        let edits = rewrite::edits(source, |name| operators::adopt(&mut self.environment, name));
        self.environment.add_template_owned(NAME, edited(source, edits))
    }

    fn mark_blocks(&mut self) -> Result<(), minijinja::Error> {
        let source = self.compiled().source().to_owned();
        let marks = self.layout(&source)?.edits(|name| self.variables.contains(name)).collect();
        self.environment.add_template_owned(NAME, edited(&source, marks))?;
        let words =
            self.layout(self.compiled().source())?.words.into_iter().map(Constant::new).collect();
        self.constants.words = words;
        Ok(())
    }

    fn layout<'s>(&self, source: &'s str) -> Result<Layout<'s>, minijinja::Error> {
        let tree = minijinja::machinery::parse(source, NAME, self.environment.syntax().clone())?;
        Ok(Layout::of(&tree))
    }

    /// Renders with each of these sets of variables, to find the mistakes that minijinja sees only when it
    /// meets them: a misspelt filter or function, and a lookup that no set can answer.
    pub fn rehearse<'a>(
        &self,
        trials: impl Iterator<Item = Vec<(&'a str, Variable)>>,
    ) -> Result<()> {
        let mut undefined = None;
        for (number, variables) in trials.enumerate() {
            match self.compiled().render(context(&variables, false)) {
                Err(error) if error.kind() == ErrorKind::UndefinedError => {
                    undefined = undefined.or((number == 0).then_some(error));
                }
                Err(error) => {
                    self.refuse_if_hopeless(&error)?;
                    undefined = None;
                }
                Ok(_) => undefined = None,
            }
        }
        undefined.map_or(Ok(()), |error| {
            Err(self.error(&error).hint("no row has what it looks up there"))
        })
    }

    /// Whether it only writes variables out whole, and so cannot fail.
    pub fn is_plain(&self) -> bool {
        let template = self.compiled();
        let is_name = |tag: &str| {
            tag.split_once("}}").is_some_and(|(inside, _)| super::params::is_name(inside.trim()))
        };
        !template.source().contains("{%") && template.source().split("{{").skip(1).all(is_name)
    }

    /// Fails on an error that no other row would be spared.
    fn refuse_if_hopeless(&self, error: &minijinja::Error) -> Result<()> {
        use ErrorKind::{
            TemplateNotFound, UnknownFilter, UnknownFunction, UnknownMethod, UnknownTest,
        };
        match error.kind() {
            UnknownFilter | UnknownTest | UnknownFunction | UnknownMethod | TemplateNotFound => {
                let hint = "minijinja's built-in filters are available, as in {{ text | trim }}";
                Err(self.error(error).hint(hint))
            }
            ErrorKind::OutOfFuel => Err(self.error(error)),
            _ => Ok(()),
        }
    }

    fn compiled(&self) -> minijinja::Template<'_, '_> {
        self.environment.get_template(NAME).expect("it was added when this was compiled")
    }

    fn error(&self, error: &minijinja::Error) -> Error {
        expression::describe(error).at(self.place.below(error.line().unwrap_or(1) - 1))
    }

    /// The names that it uses and does not set itself.
    pub(super) fn undeclared(&self) -> impl Iterator<Item = &str> {
        self.undeclared.iter().filter_map(|path| path.split('.').next())
    }

    /// The variables that it is to be given.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// Whether what it writes may name files.
    pub(super) fn may_attach(&self) -> bool {
        self.may_attach
    }

    /// Renders to plain text, in which a file is its path.
    pub fn render_text(&self, variables: &[(&str, Variable)]) -> Result<String> {
        let text = self
            .compiled()
            .render(context(variables, false))
            .map_err(|error| self.error(&error))?;
        Ok(if self.may_attach { text.replace(&*MARK, "") } else { text })
    }

    /// Renders to blocks, which `cache` keeps from being counted again.
    pub fn render(&self, variables: &[(&str, Variable)], cache: &BlockCache) -> Result<Text> {
        let mut splitter = Splitter::new(&self.constants, variables, cache);
        self.compiled()
            .render_captured_to(context(variables, true), &mut splitter)
            .map_err(|error| self.error(&error))?;
        Ok(splitter.finish())
    }
}

fn environment() -> Environment<'static> {
    let mut environment = expression::environment();
    let syntax = minijinja::syntax::SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // So that an error names the field that is missing.
    environment.set_debug(true);
    environment.add_filter(media::FILTER, media::filter);
    operators::add(&mut environment);
    // An empty cell is no text, not the word "None".
    environment.set_formatter(|out, state, value| {
        if value.is_none() { Ok(()) } else { minijinja::escape_formatter(out, state, value) }
    });
    environment
}

fn context(variables: &[(&str, Variable)], marks: bool) -> Value {
    let values = variables.iter().map(|(name, variable)| ((*name).into(), variable.clone()));
    Value::from_object(Context { values: values.collect(), marks })
}

/// The text with each of these stretches replaced.
fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(stretch, _)| (stretch.start, stretch.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (stretch, replacement) in edits {
        edited.extend([&text[copied..stretch.start], &replacement]);
        copied = stretch.end;
    }
    edited + &text[copied..]
}
