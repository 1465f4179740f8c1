//! What a statement reads, and whether it is a query at all.

use std::ops::ControlFlow;

use indexmap::IndexSet;
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, Query, Select, SelectItem, SetExpr, SetQuantifier, Statement,
    TableFactor, Visit, Visitor,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserOptions};
use sqlparser::tokenizer::Tokenizer;

use super::nested;
use crate::{Error, Result, bail};

const MOST_BYTES: usize = 64 << 10;
/// polars recurses once for each link in a chain such as `a OR b OR c`, which the parser's own
/// limit on nesting does not count.
const MOST_DEPTH: usize = 100;

/// The outline of a query that reads nothing but named tables.
#[derive(Debug)]
pub struct Outline {
    /// The query itself.
    pub query: Query,
    /// The tables that it reads, without those that it defines.
    pub tables: IndexSet<String>,
    /// Every name that may be a column, or `None` if it takes columns without naming them.
    pub columns: Option<IndexSet<String>>,
    /// Whether it groups or joins rows, and leaves their order open.
    pub is_unordered: bool,
}

/// Parses `sql`, as polars will, and refuses all but one query.
pub fn outline(sql: &str) -> Result<Outline> {
    if sql.len() > MOST_BYTES {
        bail!("the query is past the limit of 64 KiB");
    }
    let mut tokens =
        Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(Error::new)?;
    nested::tighten_arrows(&mut tokens)?;
    let statements = Parser::new(&GenericDialect)
        .with_options(ParserOptions::new().with_trailing_commas(true))
        .with_tokens_with_locations(tokens)
        .parse_statements()
        .map_err(Error::new)?;
    let [Statement::Query(query)] = &statements[..] else {
        return Err(Error::new("this is not one query").hint("write a single SELECT"));
    };
    let mut walk = Walk::default();
    if let ControlFlow::Break(error) = query.visit(&mut walk) {
        return Err(error);
    }
    // polars would read the table in both places.
    if let Some(name) = walk.tables.iter().find(|name| walk.defined.contains(*name)) {
        return Err(Error::new(format!("`{name}` names both a table and a part of the query"))
            .hint("give the part another name"));
    }
    Ok(Outline {
        query: Query::clone(query),
        tables: walk.tables,
        columns: (!walk.takes_all).then_some(walk.names),
        is_unordered: walk.shuffles && !walk.sorts,
    })
}

#[derive(Default)]
struct Walk {
    tables: IndexSet<String>,
    /// The queries that are being walked, outermost first.
    scopes: Vec<Scope>,
    defined: IndexSet<String>,
    names: IndexSet<String>,
    depth: usize,
    takes_all: bool,
    shuffles: bool,
    sorts: bool,
}

/// A query's `WITH` names. They are walked first, and each is visible once it has been.
struct Scope {
    names: Vec<String>,
    walked: usize,
}

impl Walk {
    fn read(&mut self, table: &str) {
        let mut visible = self.scopes.iter().flat_map(|s| s.names.iter().take(s.walked));
        if !visible.any(|name| name == table) {
            self.tables.insert(table.to_owned());
        }
    }

    fn name(&mut self, Ident { value, .. }: &Ident) {
        // polars takes `^...$` for a pattern.
        self.takes_all |= value.starts_with('^');
        self.names.insert(value.clone());
    }

    fn body(&mut self, body: &SetExpr, depth: usize) -> ControlFlow<Error> {
        within_depth(depth)?;
        match body {
            SetExpr::Table(table) => {
                self.takes_all = true;
                self.read(table.table_name.as_deref().unwrap_or_default());
            }
            SetExpr::SetOperation { left, right, set_quantifier, .. } => {
                self.shuffles |= *set_quantifier != SetQuantifier::All;
                self.body(left, depth + 1)?;
                self.body(right, depth + 1)?;
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn within_depth(depth: usize) -> ControlFlow<Error> {
    if depth <= MOST_DEPTH {
        return ControlFlow::Continue(());
    }
    let error =
        Error::new(format!("the query is past the limit of {MOST_DEPTH} operators in a chain"));
    ControlFlow::Break(error.hint("for many values, write `x IN (1, 2, 3)`"))
}

impl Visitor for Walk {
    type Break = Error;

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<Error> {
        ControlFlow::Break(Error::new("a query cannot change tables"))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        let parts = query.with.iter().flat_map(|with| &with.cte_tables);
        let names: Vec<_> = parts.map(|part| part.alias.name.value.clone()).collect();
        self.defined.extend(names.iter().cloned());
        self.sorts |= query.order_by.is_some();
        self.scopes.push(Scope { names, walked: 0 });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        self.body(&query.body, 0)?;
        self.scopes.pop();
        if let Some(outer) = self.scopes.last_mut() {
            outer.walked += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        let joins = select.from.len() > 1 || select.from.iter().any(|from| !from.joins.is_empty());
        let groups = !matches!(&select.group_by, GroupByExpr::Expressions(by, _) if by.is_empty());
        let is_named = |item: &SelectItem| {
            matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. })
        };
        self.shuffles |= joins || groups || select.distinct.is_some();
        // `USING` and `NATURAL` joins name their columns in no expression.
        self.takes_all |= joins || !select.projection.iter().all(is_named);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Table { name, args: None, alias, .. } => {
                self.takes_all |= alias.as_ref().is_some_and(|alias| !alias.columns.is_empty());
                match &name.0[..] {
                    [part] if let Some(table) = part.as_ident() => self.read(&table.value),
                    _ => self.read(&name.to_string()),
                }
            }
            TableFactor::Derived { .. }
            | TableFactor::NestedJoin { .. }
            | TableFactor::UNNEST { .. } => {}
            other => {
                let error = Error::new(format!("`{other}` is not a table"));
                return ControlFlow::Break(error.hint("a query reads svep's tables, and no file"));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        match expr {
            Expr::Identifier(name) => self.name(name),
            Expr::CompoundIdentifier(names) => names.iter().for_each(|name| self.name(name)),
            Expr::Function(function) => {
                self.takes_all |= function.name.to_string().eq_ignore_ascii_case("columns");
            }
            _ => {}
        }
        self.depth += 1;
        within_depth(self.depth)
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
