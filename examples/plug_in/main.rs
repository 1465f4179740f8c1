//! `svep` with one more operator and one more provider. It uses only the crate's public interface.
//!
//! ```text
//! cargo run --example plug_in -- run examples/plug_in/initials.toml \
//!     --tickets fixtures/tickets.csv --variant loud=case:upper --variant quiet=case:lower
//! ```

use std::process::ExitCode;

use futures::FutureExt;
use futures::future::BoxFuture;
use svep::graph::{CellOperator, Node, Operator, ROWS, computed};
use svep::model::{CustomProvider, Request, Said, Usage};
use svep::table::{Row, row};
use svep::{Registry, Result};

fn main() -> ExitCode {
    svep::cli::main(&registry())
}

fn registry() -> Registry {
    const INITIALS: Operator = Operator::row("initials", initials);
    let mut registry = Registry::engine();
    registry.add(&INITIALS).add(&CustomProvider { name: "case", answer: change_case });
    registry
}

row! {
    struct Titled {
        title: String,
    }
}

row! {
    struct Initials {
        /// The first letter of each word in the title.
        initials: String,
    }
}

/// Adds `initials` to each row, with the key `separator` between the letters.
fn initials(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let separator: String = node.key_or_default("separator")?;
    node.expect::<Titled>(ROWS)?;
    computed([(ROWS, node.beside(&Initials::schema())?)], move |cell| {
        let Titled { title } = cell.row()?;
        let letters = title.split(' ').filter_map(|word| word.chars().next().map(String::from));
        cell.push_beside(
            ROWS,
            vec![Initials { initials: Vec::from_iter(letters).join(&separator) }],
        );
        Ok(())
    })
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
    use svep::table::column;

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
    assert_eq!(answers, ["F.T.L", "f.t.l"]);
    assert_eq!((run()?.sent, run()?.replayed), (0, 2));
    let without = open(Registry::engine()).err().expect("it lacks the operator").to_string();
    assert!(without.contains("unknown operator `initials`"), "{without}");
    Ok(())
}
