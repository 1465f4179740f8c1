//! Prompt templates, which render to named blocks.

mod comparisons;
mod splitter;

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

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
            place: source.place.clone(),
            constants: Constants::default(),
            may_attach: source.value.contains(media::FILTER),
        };
        let added = template.environment.add_template_owned(NAME, source.value.clone());
        added.map_err(|error| {
            template.error(&error).hint("templates are Jinja; write {{ '{{' }} for plain braces")
        })?;

        let mut used: Vec<_> = template.compiled().undeclared_variables(true).into_iter().collect();
        used.sort();
        let (mut params, mut problems) = (serde_json::Map::new(), Vec::new());
        for path in &used {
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
        template.rewrite(&source.value).map_err(|error| template.error(&error))?;
        let samples = template.variables().map(|name| (name, "x".into())).collect_vec();
        let trial = template.compiled().render(context(&samples, false));
        trial.map(drop).or_else(|error| template.refuse_if_hopeless(&error))?;
        Ok(template)
    }

    /// Puts in the source's place one that compares as expressions do, and marks its blocks.
    fn rewrite(&mut self, source: &str) -> Result<(), minijinja::Error> {
        let source = edited(source, comparisons::edits(source));
        let marks = self.layout(&source)?.edits(|name| self.variables.contains(name)).collect();
        self.environment.add_function(comparisons::FUNCTION, comparisons::compared);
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

    /// The variables that it uses.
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
    environment.add_filter(media::FILTER, media::filter);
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
fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(stretch, _)| (stretch.start, stretch.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (stretch, replacement) in edits {
        edited.extend([&text[copied..stretch.start], &replacement]);
        copied = stretch.end;
    }
    edited + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tokens::Block;

    fn compile(source: &str) -> Result<Template> {
        let source = Placed { value: source.to_owned(), place: Place::start_of("p.md") };
        Template::compile(&source, &["ticket", "scale", "n"], |name| {
            Err(Error::unknown("parameter", name, [""; 0]))
        })
    }

    #[test]
    fn variables_become_blocks_and_stay_text() {
        let template =
            compile("Use {{ scale }} on {{ ticket }} #{{ n }} {{ ticket | upper }}\n").unwrap();
        let scale = Block::new("anchors", "A1").shared();
        let variables =
            [("ticket", "{{ x }}".into()), ("scale", scale.into()), ("n", Variable::data(2))];
        let Text(blocks) = template.render(&variables, &BlockCache::default()).unwrap();
        let seen: Vec<_> = blocks
            .iter()
            .map(|block| (&**block.name(), &**block.text(), block.is_shared()))
            .collect();
        assert_eq!(
            seen,
            [
                (INSTRUCTIONS, "Use ", true),
                ("anchors", "A1", true),
                (INSTRUCTIONS, " on ", true),
                ("ticket", "{{ x }}", false),
                (INSTRUCTIONS, " #2 {{ X }}\n", false)
            ]
        );
    }

    #[test]
    fn own_words_and_parameters_are_made_into_blocks_once() {
        let source = "Read on.{{ ticket }}{{ params.rules }}{{ ticket }}End{% if n %}!{% endif %}";
        let source = Placed { value: source.to_owned(), place: Place::start_of("p.md") };
        let rules = "Be brief, and be exact about it.";
        let param = |_: &str| Ok(Placed { value: rules.into(), place: Place::named("--set") });
        let template = Template::compile(&source, &["ticket", "n"], param).unwrap();
        let [first, second] = [0, 1].map(|n| {
            let variables = [("ticket", "T".into()), ("n", Variable::data(n))];
            template.render(&variables, &BlockCache::default()).unwrap()
        });
        assert_eq!(first.to_string(), format!("Read on.T{rules}TEnd"));
        assert_eq!(second.to_string(), format!("Read on.T{rules}TEnd!"));
        let pairs = first.0.iter().zip(&second.0);
        let reused = pairs.map(|(a, b)| Arc::ptr_eq(a.text(), b.text()));
        assert_eq!(Vec::from_iter(reused), [true, false, true, false, false]);
    }

    #[test]
    fn a_variable_is_a_block_only_where_it_goes_straight_out() {
        for (source, expected) in [
            (
                "å{{ ticket or 'none' }}{{ scale or 'none' }}",
                "instructions:å ticket:T instructions:none",
            ),
            ("{% for x in [1] %}{{ ticket if x }}{% endfor %}{{ scale }}", "ticket:T"),
            ("{% for ticket in ['U'] %}{{ ticket }}{% endfor %}", "instructions:U"),
            ("{% filter lower %}{{ ticket }}{% endfilter %}", "instructions:t"),
            ("{% set all %}{{ ticket }}!{% endset %}{{ all | length }}", "instructions:2"),
            ("{% raw %}{{ ticket < 1 }}{% endraw %}", "instructions:{{ ticket < 1 }}"),
        ] {
            let variables = [("ticket", "T".into()), ("scale", "".into())];
            let text = compile(source).unwrap().render(&variables, &BlockCache::default());
            let Text(blocks) = text.unwrap();
            let mut seen = blocks.iter().map(|block| format!("{}:{}", block.name(), block.text()));
            assert_eq!(seen.join(" "), expected);
        }
    }

    #[test]
    fn comparisons_mean_what_they_do_in_expressions() {
        let render =
            |source| compile(source)?.render_text(&[("n", "5.50".into()), ("ticket", "T".into())]);
        for (source, expected) in [
            ("{% if n > 100 %}a{% elif not n|float+1 <= 6 and 1<n<6 %}b{% endif %}", "b"),
            ("{% for x in [1, 9] if (x > n) == true %}{{ x }}{% endfor %}", "9"),
            (
                "{% set low = n == 5.5 %}{{ [low, {'a': n >= 6}.a, [] != ''] | tojson }}",
                "[true, false, true]",
            ),
            ("{{ 'x' if ticket is not none == true else 'y' }} 1 < 2", "x 1 < 2"),
        ] {
            assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
        }
        let error = render("\n{{ ticket > 1 }}").unwrap_err().to_string();
        assert!(error.starts_with("p.md:2: the text \"T\" cannot be compared"), "{error}");
    }

    #[test]
    fn text_that_spells_a_number_is_ordered_as_that_number_and_stays_text() {
        let notes =
            r#"[{"by": "b", "n": "10"}, {"by": "A", "n": "9.50"}, {"by": "a", "n": "007"}]"#;
        let render = |filters: &str| {
            let source = format!("{{{{ ticket | fromjson | {filters} }}}}");
            compile(&source)?.render_text(&[("ticket", notes.into())])
        };
        for (filters, expected) in [
            ("map(attribute='n') | sort | join(' ')", "007 9.50 10"),
            ("map(attribute='n') | max", "10"),
            ("map(attribute='n') | list | batch(4, none) | first | min", "007"),
            ("map(attribute='by') | sort | join", "Aab"),
            ("map(attribute='by') | sort(case_sensitive=true, reverse=true) | join", "baA"),
            ("sort(attribute='n', reverse=true) | map(attribute='by') | join", "bAa"),
            ("sort(attribute='by, n') | map(attribute='by') | join", "aAb"),
            ("max(attribute='n') | attr('by')", "b"),
            ("map('tojson') | min(attribute='n') | fromjson | attr('by')", "a"),
        ] {
            assert_eq!(render(filters).as_deref(), Ok(expected), "{filters}");
        }
        let error = render("max(attribute='m')").unwrap_err().to_string();
        assert!(error.contains("no member of the list has a field `m`"), "{error}");
    }

    #[test]
    fn null_renders_as_nothing() {
        let text = compile("[{{ n }}]").unwrap().render_text(&[("n", Variable::data(()))]);
        assert_eq!(text.unwrap(), "[]");
    }

    #[test]
    fn mistakes_have_their_line() {
        let first_line =
            |source| compile(source).unwrap_err().to_string().lines().next().unwrap().to_owned();
        assert_eq!(first_line("tiket\n{{ tiket }}"), "p.md:2: unknown variable `tiket`");
        assert_eq!(first_line("\n\n{{ params.tone }}"), "p.md:3: unknown parameter `tone`");
        assert!(first_line("\n{{ ticket | uper }}").starts_with("p.md:2: unknown filter"));
        assert!(first_line("{{ ticket").starts_with("p.md:1: syntax error"));
    }
}
