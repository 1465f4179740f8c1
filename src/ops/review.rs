//! `review`: asks a person about each row.

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use itertools::Itertools;
use serde::Deserialize;

use super::variables::Variables;
use crate::graph::{
    Cell, CellOperator, Decided, Node, Operator, Question, ROWS, Template, Variable, computed,
    question_id,
};
use crate::table::{Row, Rows};
use crate::{Error, Halt, Hash, Result};

pub const OPERATOR: Operator = Operator::row("review", build).with_side_outputs();

/// Every row that was asked about, answered or not.
const ASKED: &str = "asked";
/// The variable with which a `subject` ties an answer to the text that was shown.
const QUESTION_HASH: &str = "question_hash";
/// And with which it tells the cell's rows apart.
const ROW_PATH: &str = "row_path";
const DECISION: &str = "decision";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "question")]
    _question: String,
    choices: Option<Vec<String>>,
    kind: Option<String>,
    subject: Option<String>,
    about: Option<String>,
    wait: Option<bool>,
    waiting: Option<String>,
    assume: Option<String>,
    default: Option<String>,
    output: Option<String>,
}

struct Review {
    kind: String,
    question: Template,
    subject: Option<Template>,
    /// What stands for the question in an inbox.
    about: Option<Template>,
    /// Why the row waits.
    waiting: Option<Template>,
    variables: Variables,
    choices: Vec<String>,
    waits: bool,
    /// The decision that a plan goes on with.
    assumed: Option<String>,
    /// The decision that holds until somebody answers.
    default: Option<String>,
    /// The columns of [`Decided`] under other names, if they were given any.
    renamed: Option<SchemaRef>,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let choices =
        config.choices.unwrap_or_else(|| ["approve", "reject TEXT"].map(String::from).into());
    let words =
        choices.iter().map(|choice| choice.strip_suffix(" TEXT").unwrap_or(choice)).collect_vec();
    let is_word = |word: &&str| {
        !word.is_empty()
            && !word.contains(|c: char| c.is_whitespace() || c.is_uppercase() || c == '|')
    };
    if words.is_empty() || !words.iter().all(is_word) {
        let error = Error::new(
            "each choice must be one word in lower case, with or without ` TEXT` after it",
        );
        return Err(error
            .at(node.place_of("choices"))
            .hint(r#"write choices = ["approve", "revise TEXT"]"#));
    }
    if let Some(assumed) = config.assume.as_deref().filter(|assumed| !words.contains(assumed)) {
        return Err(Error::unknown("choice", assumed, &words).at(node.place_of("assume")));
    }

    let variables = Variables::new(node, vec![QUESTION_HASH, ROW_PATH])?;
    let template = |key| node.template(key, &variables.names());
    let question = template("question")?;
    let subject = config.subject.map(|_| template("subject")).transpose()?;
    let about = config.about.map(|_| template("about")).transpose()?;
    let waiting = config.waiting.map(|_| template("waiting")).transpose()?;
    let renamed = config.output.map(|name| {
        let rename = |field: &FieldRef| {
            field.as_ref().clone().with_name(field.name().replacen(DECISION, &name, 1))
        };
        SchemaRef::from(Schema::new(Decided::schema().fields().iter().map(rename).collect_vec()))
    });
    let columns = node.beside(&renamed.clone().unwrap_or_else(Decided::schema))?;
    let review = Review {
        kind: config.kind.unwrap_or_else(|| node.name().to_owned()),
        variables,
        waits: config.wait.unwrap_or(true),
        assumed: config.assume,
        default: config.default,
        question,
        subject,
        about,
        waiting,
        choices,
        renamed,
    };
    computed([(ROWS, columns.clone()), (ASKED, columns)], move |cell| review.run(cell))
}

impl Review {
    fn run(&self, cell: &Cell<'_>) -> Result<(), Halt> {
        let mut decided = self.ask(cell)?;
        if decided.decision.is_none() && cell.is_planning() && self.assumed.is_some() {
            decided.decision.clone_from(&self.assumed);
            cell.assume();
        }
        let is_open = decided.decision.is_none();
        let decided = match &self.renamed {
            None => Rows::from(vec![decided]),
            Some(names) => {
                let columns = Decided::to_batch(&[decided]).columns().to_vec();
                RecordBatch::try_new(names.clone(), columns).map_err(Error::from)?.into()
            }
        };
        cell.push_beside(ASKED, decided.clone());
        if is_open && self.waits {
            let reason = self
                .waiting
                .as_ref()
                .map(|reason| self.variables.text(cell, reason))
                .transpose()?;
            return Err(Halt::waiting(
                reason.unwrap_or_else(|| format!("`{}` waits for a person", self.kind)),
            ));
        }
        cell.push_beside(ROWS, decided);
        Ok(())
    }

    fn ask(&self, cell: &Cell<'_>) -> Result<Decided> {
        let (kind, text) = (&*self.kind, &self.variables.text(cell, &self.question)?);
        let subject = &match &self.subject {
            Some(subject) => {
                let given = [
                    (QUESTION_HASH, Variable::data(Hash::of(text).to_string())),
                    (ROW_PATH, Variable::data(cell.label().unwrap_or_default())),
                ];
                subject.render_text(&self.variables.of(cell, subject, &given))?
            }
            // With the hash, an answer never settles a question that the person has not seen.
            None => {
                let row = cell.label().map(|label| label + ", ").unwrap_or_default();
                format!("{row}round {} ({})", cell.round(), Hash::of(text))
            }
        };
        let choices = &self.choices.iter().map(String::as_str).collect_vec();
        let about =
            self.about.as_ref().map(|about| self.variables.text(cell, about)).transpose()?;
        let default = self.default.as_deref();
        let answer =
            cell.ask_about(&Question { kind, subject, text, choices, default }, about.as_deref());
        let decided = Decided::new(question_id(cell.key(), kind, subject), answer);
        Ok(Decided { decision: decided.decision.or(default.map(Into::into)), ..decided })
    }
}
