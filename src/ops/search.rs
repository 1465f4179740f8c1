//! `search`: gives each row the concepts of the bundles that fit a question best.

use std::num::NonZeroUsize;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::variables::Variables;
use crate::documents::{Bundle, Hit, Scope, framed};
use crate::graph::{Cell, CellOperator, Node, Operator, ROWS, Template};
use crate::model::{EMBEDDER, Step};
use crate::table::{Row, nested, row};
use crate::{Error, Halt, Result};

pub const OPERATOR: Operator = Operator::row("search", build);

const LIMIT: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "query")]
    _query: String,
    limit: Option<NonZeroUsize>,
    #[serde(default)]
    folders: Vec<String>,
}

row! {
    struct Searched {
        /// How many concepts match in all.
        matches: usize,
        /// The best, each with its `bundle_id`, `id`, `title`, `source` and `score`.
        hits: String,
        /// Their texts, each framed as data.
        passages: String,
    }
}

struct Search {
    bundles: Vec<Bundle>,
    scope: Scope,
    limit: usize,
    query: Template,
    variables: Variables,
    step: Step,
    added: SchemaRef,
    columns: SchemaRef,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let (Config { limit, folders, .. }, bundles) = (node.config()?, Bundle::on_ports(node)?);
    let variables = Variables::new(node, Vec::new())?;
    let query = node.template("query", &variables.names())?;
    let marked = |field: Field| if field.name() == "hits" { nested(field) } else { field };
    let fields = Searched::schema().fields().iter().map(|it| marked((**it).clone())).collect_vec();
    let added = SchemaRef::from(Schema::new(fields));
    node.embeds();
    Ok(Box::new(Search {
        scope: Scope::new(&folders, &bundles)?,
        bundles,
        limit: limit.map_or(LIMIT, Into::into),
        variables,
        query,
        step: Step::new(node.own_name(), EMBEDDER),
        columns: node.beside(&added)?,
        added,
    }))
}

impl CellOperator for Search {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(ROWS, self.columns.clone())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let question = self.variables.text(cell, &self.query)?;
            let (mut matches, mut hits) = (0, Vec::new());
            for (bundle, run) in self.bundles.iter().zip(1..) {
                let step = cell.place(&Step { run, ..self.step.clone() });
                let query = bundle.concepts().query_in(cell, &step, &question).await?;
                let found = query.best(self.limit, |id| self.scope.contains(id));
                matches += found.total;
                hits.extend(found.hits.into_iter().map(|hit| (bundle.id(), hit)));
            }
            hits.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
            hits.truncate(self.limit);
            let row = Searched {
                matches,
                hits: Value::from_iter(hits.iter().map(described)).to_string(),
                passages: hits.iter().map(|(_, hit)| passage(hit)).join(""),
            };
            let columns = Searched::to_batch(&[row]).columns().to_vec();
            let added = RecordBatch::try_new(self.added.clone(), columns).map_err(Error::from)?;
            cell.push_beside(ROWS, added);
            Ok(())
        }
        .boxed()
    }
}

fn described((bundle_id, Hit { document, score }): &(&str, Hit<'_>)) -> Value {
    let (id, title, source) = (document.id, document.title, document.source());
    json!({"bundle_id": bundle_id, "id": id, "title": title, "source": source, "score": score})
}

fn passage(Hit { document, .. }: &Hit<'_>) -> String {
    let body = document.body().trim();
    match document.title.filter(|title| !body.lines().take(3).any(|line| line.contains(title))) {
        Some(title) => framed(&document.source(), &format!("{title}\n\n{body}")),
        None => framed(&document.source(), body),
    }
}
