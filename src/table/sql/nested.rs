//! Lists and objects in SQL, where they are JSON text.

use std::ops::ControlFlow;

use indexmap::IndexSet;
use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, Query, Select, SelectItem, Visit, Visitor,
    visit_expressions, visit_expressions_mut,
};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::functions::{FROM_JSON, JSON_EXTRACT};
use crate::{Error, Result};

/// The parser reads `a -> 'b' = 'c'` as `a -> ('b' = 'c')`. So the arrows borrow the place of `^`, which
/// binds more tightly, and which polars does not have.
pub(super) fn tighten_arrows(tokens: &mut [TokenWithSpan]) -> Result<()> {
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::Caret => return Err(Error::new("there is no `^`").hint("write power(x, 2)")),
            Token::Arrow | Token::LongArrow => *token = Token::Caret,
            _ => {}
        }
    }
    Ok(())
}

/// Rewrites the arrows and the functions of lists so that they read JSON text. Says whether it met any.
pub(super) fn read_as_json(query: &mut Query) -> bool {
    let mut changed = false;
    _ = visit_expressions_mut(query, |expression| {
        match expression {
            Expr::BinaryOp { left, op: BinaryOperator::BitwiseXor, right } => {
                *expression = call(JSON_EXTRACT, [Expr::clone(left), Expr::clone(right)]);
                changed = true;
            }
            Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
                if takes_list(&name.to_string().to_lowercase()) =>
            {
                if let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) =
                    list.args.first_mut()
                {
                    *first = call(FROM_JSON, [first.clone()]);
                    changed = true;
                }
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    changed
}

fn takes_list(function: &str) -> bool {
    function == "unnest" || function.starts_with("array_") && function != "array_agg"
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|it| FunctionArg::Unnamed(it.into())).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The names under which a query may give lists or objects: those of its tables' `columns` that hold
/// such, and whatever it makes from one of them or takes out of JSON.
pub(super) fn names(query: &Query, columns: IndexSet<String>) -> IndexSet<String> {
    let mut names = Names(columns);
    loop {
        let before = names.0.len();
        _ = query.visit(&mut names);
        if names.0.len() == before {
            return names.0;
        }
    }
}

struct Names(IndexSet<String>);

impl Visitor for Names {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        for item in &select.projection {
            let SelectItem::ExprWithAlias { expr, alias } = item else { continue };
            let found = visit_expressions(expr, |part| {
                let is_nested = match part {
                    Expr::Identifier(name) => self.0.contains(&name.value),
                    Expr::CompoundIdentifier(path) => {
                        path.iter().any(|it| self.0.contains(&it.value))
                    }
                    Expr::Function(it) => {
                        [JSON_EXTRACT, FROM_JSON].contains(&&*it.name.to_string().to_lowercase())
                    }
                    _ => false,
                };
                if is_nested { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            self.0.extend(found.is_break().then(|| alias.value.clone()));
        }
        ControlFlow::Continue(())
    }
}
