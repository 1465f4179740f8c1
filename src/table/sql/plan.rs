//! Three corrections to the plan that polars makes of a query.
//!
//! Every step keeps the order of its input, so ties, groups and limits fall the same way each time.
//! Arithmetic on counts is signed and 64 bits wide. A join is measured before it is run.

use std::sync::Arc;

use polars::prelude::{
    DataType, DslPlan, Expr, JoinType, LazyFrame, MaintainOrderJoin, Operator, PolarsResult,
    SchemaRef, UniqueKeepStrategy, col, len, polars_bail,
};

/// A join may give this many rows, or else as many as its two sides have together.
const MOST_JOINED: f64 = 10e6;

pub(super) fn corrected(frame: LazyFrame) -> PolarsResult<LazyFrame> {
    let mut plan = frame.logical_plan;
    correct(&mut plan)?;
    Ok(plan.into())
}

fn correct(plan: &mut DslPlan) -> PolarsResult<()> {
    let below = |input: &mut Arc<DslPlan>| correct(Arc::make_mut(input));
    match plan {
        DslPlan::IR { dsl, .. } => {
            *plan = DslPlan::clone(dsl);
            correct(plan)
        }
        DslPlan::Filter { input, predicate } => step(input, [predicate]),
        DslPlan::Select { input, expr: all, .. } | DslPlan::HStack { input, exprs: all, .. } => {
            step(input, all)
        }
        DslPlan::GroupBy { input, keys, predicates, aggs, maintain_order, .. } => {
            *maintain_order = true;
            step(input, keys.iter_mut().chain(predicates).chain(aggs))
        }
        DslPlan::Sort { input, by_column, sort_options, .. } => {
            sort_options.maintain_order = true;
            step(input, by_column)
        }
        DslPlan::Distinct { input, options } => {
            options.maintain_order = true;
            if options.keep_strategy == UniqueKeepStrategy::Any {
                options.keep_strategy = UniqueKeepStrategy::First;
            }
            below(input)
        }
        DslPlan::Join { input_left, input_right, left_on, right_on, options, .. } => {
            step(input_left, &mut *left_on)?;
            step(input_right, &mut *right_on)?;
            let join = &mut Arc::make_mut(options).args;
            join.maintain_order = MaintainOrderJoin::LeftRight;
            if matches!(join.how, JoinType::Semi | JoinType::Anti) {
                return Ok(());
            }
            check_size([(input_left, left_on), (input_right, right_on)])
        }
        DslPlan::Union { inputs, args } => {
            args.maintain_order = true;
            inputs.iter_mut().try_for_each(correct)
        }
        DslPlan::HConcat { inputs, .. } => inputs.iter_mut().try_for_each(correct),
        DslPlan::Slice { input, .. }
        | DslPlan::MapFunction { input, .. }
        | DslPlan::Cache { input, .. } => below(input),
        _ => Ok(()),
    }
}

/// Corrects a step's input, and the expressions that it works out from that.
fn step<'a>(
    input: &mut Arc<DslPlan>,
    expressions: impl IntoIterator<Item = &'a mut Expr>,
) -> PolarsResult<()> {
    correct(Arc::make_mut(input))?;
    let schema = std::cell::LazyCell::new(|| frame(input).collect_schema().unwrap_or_default());
    for expression in expressions {
        *expression = expression.clone().map_expr(|mut part| {
            match &mut part {
                Expr::BinaryExpr {
                    left,
                    op: Operator::Plus | Operator::Minus | Operator::Multiply,
                    right,
                } => [left, right].into_iter().for_each(|operand| widen(operand, &schema)),
                Expr::Sort { options, .. } | Expr::Over { order_by: Some((_, options)), .. } => {
                    options.maintain_order = true;
                }
                Expr::SortBy { sort_options, .. } => sort_options.maintain_order = true,
                _ => {}
            }
            part
        });
    }
    Ok(())
}

fn widen(operand: &mut Arc<Expr>, schema: &SchemaRef) {
    let is_narrow = |kind: &DataType| kind.is_unsigned_integer() || *kind == DataType::Int32;
    if operand.to_field(schema).is_ok_and(|field| is_narrow(field.dtype())) {
        *operand = Expr::clone(operand).cast(DataType::Int64).into();
    }
}

fn frame(plan: &DslPlan) -> LazyFrame {
    plan.clone().into()
}

/// Each side is a table and the keys that it is joined on.
fn check_size(sides: [(&DslPlan, &[Expr]); 2]) -> PolarsResult<()> {
    let number = |frame: LazyFrame, figure: Expr| -> PolarsResult<f64> {
        frame.select([figure.cast(DataType::Float64)]).collect()?[0].get(0)?.try_extract()
    };
    let (left, right) = (number(frame(sides[0].0), len())?, number(frame(sides[1].0), len())?);
    let (most, mut rows) = (MOST_JOINED.max(left + right), left * right);
    let names = || (0..sides[0].1.len()).map(|position| format!("key {position}"));
    if rows > most && names().len() > 0 {
        let counted = |(table, keys): (&DslPlan, &[Expr]), count: &str| {
            let keys = keys.iter().zip(names()).map(|(key, name)| key.clone().alias(name));
            let keys = frame(table).select(Vec::from_iter(keys));
            keys.group_by(Vec::from_iter(names().map(col)))
                .agg([len().cast(DataType::Float64).alias(count)])
        };
        let keys = Vec::from_iter(names().map(col));
        let (left, right) = (counted(sides[0], "left"), counted(sides[1], "right"));
        let pairs = left.join(right, &keys, &keys, JoinType::Inner.into());
        rows = number(pairs, (col("left") * col("right")).sum())?;
    }
    if rows > most {
        polars_bail!(
            ComputeError: "a join would pair {rows} rows, and the limit is {MOST_JOINED}; join ON columns that are equal, such as item_id"
        );
    }
    Ok(())
}
