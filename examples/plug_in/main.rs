//! `svep` with one more operator and one more provider. It uses only the crate's public interface.
//!
//! ```text
//! cargo run --example plug_in -- run examples/plug_in/initials.toml \
//!     --tickets fixtures/tickets.csv --variant loud=case:upper --variant quiet=case:lower
//! ```

use std::process::ExitCode;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::Schema;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use svep::graph::{Node, Operator, ROWS, Tables};
use svep::model::{CustomProvider, Request, Said, Usage};
use svep::table::{column, field};
use svep::{Registry, Result};

fn main() -> ExitCode {
    svep::cli::main(&registry())
}

fn registry() -> Registry {
    const INITIALS: Operator = Operator::table("initials", initials);
    let mut registry = Registry::engine();
    registry.add(&INITIALS).add(&CustomProvider { name: "case", answer: change_case });
    registry
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    column: String,
}

/// Adds `initials`: the first letter of each word in a column.
fn initials(node: &Node<'_>) -> Result<Tables> {
    let keys: Keys = node.config()?;
    let rows = node.table(ROWS)?.load()?;
    let of_text = |text: String| text.split(' ').filter_map(|word| word.chars().next()).collect();
    let initials = column(&rows, &keys.column)?.into_iter().map(of_text).collect::<Vec<String>>();

    let added = field::<String>("initials", "The first letter of each word.");
    let schema = Schema::new([&rows.schema().fields()[..], &[added.into()]].concat());
    let columns = [rows.columns(), &[Arc::new(StringArray::from(initials))]].concat();
    Ok(vec![("rows", RecordBatch::try_new(schema.into(), columns)?)])
}

/// Gives the prompt back: `case:upper` in capitals, and any other model in small letters.
fn change_case<'a>(model: &'a str, request: Request<'a>) -> BoxFuture<'a, Result<(Said, Usage)>> {
    async move {
        let text: String = request.messages.iter().map(|it| it.text.to_string()).collect();
        let said =
            Said::from(if model == "upper" { text.to_uppercase() } else { text.to_lowercase() });
        let (input, output) = (Some(request.counted_tokens()), Some(said.tokens()));
        Ok((said, Usage { input, output, ..Usage::default() }))
    }
    .boxed()
}

#[test]
fn the_operator_and_the_provider_work_in_a_run_that_can_be_replayed() -> Result<()> {
    use svep::run::{Arguments, Run};

    let folder = tempfile::tempdir()?;
    let (tickets, out) = (folder.path().join("tickets.csv"), folder.path().join("out"));
    std::fs::write(&tickets, "id,title,text\n1,Fix the login,It hangs.\n")?;
    let arguments = Arguments {
        pipeline: "examples/plug_in/initials.toml".into(),
        tickets: Some(tickets),
        variant: vec!["loud=case:upper".into(), "quiet=case:lower".into()],
        ..Arguments::default()
    };
    let open = |registry| Run::open_with(&arguments, Some(&out), false, &registry);
    let run = || open(registry())?.start()?.execute(&());

    let answers: Vec<String> = column(&run()?.folder.table("results")?.load()?, "answer")?;
    assert_eq!(answers, ["FTL", "ftl"]);
    assert_eq!((run()?.sent, run()?.replayed), (0, 2));
    let without = open(Registry::engine()).err().expect("it lacks the operator").to_string();
    assert!(without.contains("unknown operator `initials`"), "{without}");
    Ok(())
}
