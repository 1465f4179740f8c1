//! From minijinja's syntax tree to terms with types.

use indexmap::IndexSet;
use itertools::Itertools;
use minijinja::Value;
use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};
use minijinja::machinery::parse_expr;
use minijinja::value::{Kwargs, Serde};

use super::function::Function;
use super::library::describe;
use super::operators::{Arithmetic, Comparison, Number, is_null};
use super::{Expression, PARAMS, Term, ValueType, WHOLE_ROW};
use crate::graph::keys::Placed;
use crate::{Error, Result, bail};

/// Bounds the depth of the recursion.
const LONGEST: usize = 2000;

pub(super) fn expression(
    source: &Placed<String>,
    known: &[(&str, ValueType)],
    param: &mut dyn FnMut(&str) -> Result<Placed>,
) -> Result<Expression> {
    if source.value.len() > LONGEST {
        bail!("an expression can have at most {LONGEST} characters");
    }
    let tree = parse_expr(&source.value).map_err(|error| {
        describe(&error).hint("an expression reads like `days >= 5 and label == \"bug\"`")
    })?;
    let mut compiler = Compiler { known, param, variables: IndexSet::new() };
    let (root, value_type) = compiler.term(&tree)?;
    Ok(Expression { source: source.clone(), root, variables: compiler.variables, value_type })
}

type Typed = (Term, ValueType);

struct Compiler<'a> {
    known: &'a [(&'a str, ValueType)],
    param: &'a mut dyn FnMut(&str) -> Result<Placed>,
    variables: IndexSet<String>,
}

impl Compiler<'_> {
    fn term(&mut self, tree: &Expr<'_>) -> Result<Typed> {
        if let Some(variable) = path(tree).and_then(|path| self.variable(&path)) {
            return Ok(variable);
        }
        match tree {
            Expr::Var(variable) => Err(self.unknown(variable.id)),
            Expr::Const(it) => Ok(constant(it.value.clone())),
            Expr::List(list) => self.list(&list.items),
            Expr::Tuple(tuple) => self.list(&tuple.items),
            Expr::Map(map) => {
                let pair = |(key, value)| Ok([self.term(key)?.0, self.term(value)?.0]);
                let pairs = map.keys.iter().zip(&map.values).map(pair).collect::<Result<_>>()?;
                Ok((Term::Object(pairs), ValueType::Object))
            }
            Expr::GetAttr(it) => self.member(&it.expr, constant(it.name.into()).0),
            Expr::GetItem(it) => {
                let (key, _) = self.term(&it.subscript_expr)?;
                self.member(&it.expr, key)
            }
            Expr::Slice(it) => {
                let parts = [Some(&it.expr), it.start.as_ref(), it.stop.as_ref(), it.step.as_ref()];
                let parts = parts.into_iter().map(|part| self.optional(part));
                applied(Function::Slice, parts.try_collect()?)
            }
            Expr::UnaryOp(it) => match (&it.op, self.term(&it.expr)?) {
                (UnaryOpKind::Not, term) => Ok(not(term)),
                (UnaryOpKind::Neg, term) => {
                    calculate(Arithmetic::Subtract, constant(0.into()), term)
                }
            },
            Expr::BinOp(it) => binary(it.op, self.term(&it.left)?, self.term(&it.right)?),
            Expr::Compare(chain) => {
                let lefts = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|it| &it.expr));
                let mut all = constant(true.into());
                for (left, link) in lefts.zip(&chain.ops) {
                    let link = chained(link.op, self.term(left)?, self.term(&link.expr)?)?;
                    all = binary(BinOpKind::ScAnd, all, link)?;
                }
                Ok(all)
            }
            Expr::IfExpr(it) => {
                let (yes, condition) = (self.term(&it.true_expr)?, self.term(&it.test_expr)?);
                let no = self.optional(it.false_expr.as_ref())?;
                let value_type = either(&yes, &no);
                Ok((Term::If([condition.0, yes.0, no.0].into()), value_type))
            }
            Expr::Filter(it) => {
                self.call(Function::Filter(it.name.to_owned()), it.expr.as_ref(), &it.args)
            }
            Expr::Test(it) => {
                self.call(Function::Test(it.name.to_owned()), Some(&it.expr), &it.args)
            }
            Expr::Call(it) => match &it.expr {
                Expr::Var(function) => self.call(Function::named(function.id), None, &it.args),
                _ => Err(Error::new("values have no methods")
                    .hint("write `text | lower`, `text is startingwith('A')` or `object.field`")),
            },
        }
    }

    fn optional(&mut self, tree: Option<&Expr<'_>>) -> Result<Typed> {
        tree.map_or_else(|| Ok(constant(().into())), |tree| self.term(tree))
    }

    fn variable(&mut self, name: &str) -> Option<Typed> {
        let find = |name: &str| self.known.iter().find(|(known, _)| *known == name);
        let &(name, value_type) = find(name).or_else(|| find(&name.to_lowercase()))?;
        Some((Term::Variable(self.variables.insert_full(name.to_owned()).0), value_type))
    }

    fn unknown(&self, name: &str) -> Error {
        Error::unknown("variable", name, self.known.iter().map(|(name, _)| name))
    }

    fn list(&mut self, members: &[Expr<'_>]) -> Result<Typed> {
        let members = members.iter().map(|member| Ok(self.term(member)?.0));
        Ok((Term::List(members.collect::<Result<_>>()?), ValueType::List))
    }

    fn member(&mut self, whole: &Expr<'_>, key: Term) -> Result<Typed> {
        use ValueType::{Any, Bool, Integer, Number, Object};
        let name = if let Term::Constant(key) = &key { key.as_str() } else { None };
        let root = path(whole);
        if let (Some(root), Some(name)) = (&root, name) {
            let known = self.known.iter().find(|(known, _)| known == root);
            match (root.as_str(), known) {
                (PARAMS, None) => return Ok(constant(Serde((self.param)(name)?.value).into())),
                (WHOLE_ROW, Some((_, Object))) => {
                    return self.variable(name).ok_or_else(|| self.unknown(name));
                }
                (_, Some((_, Bool | Integer | Number))) => {
                    return Err(self.unknown(&format!("{root}.{name}")));
                }
                (_, None)
                    if self.known.iter().any(|(it, _)| it.starts_with(&format!("{root}."))) =>
                {
                    return Err(self.unknown(&format!("{root}.{name}")));
                }
                _ => {}
            }
        }
        Ok((Term::Member([self.term(whole)?.0, key].into()), Any))
    }

    fn call(
        &mut self,
        function: Function,
        subject: Option<&Expr<'_>>,
        arguments: &[CallArg<'_>],
    ) -> Result<Typed> {
        let mut terms: Vec<_> = subject.iter().map(|subject| self.term(subject)).try_collect()?;
        let mut keywords = Vec::new();
        for argument in arguments {
            match argument {
                CallArg::Pos(tree) => terms.push(self.term(tree)?),
                CallArg::Kwarg(name, tree) => keywords.push((name.to_string(), self.term(tree)?.0)),
                _ => bail!("arguments cannot be unpacked with `*`"),
            }
        }
        terms.extend((!keywords.is_empty()).then_some((Term::Keywords(keywords), ValueType::Any)));
        applied(function, terms)
    }
}

/// `a.b.c`, if the tree is no more than that.
fn path(tree: &Expr<'_>) -> Option<String> {
    match tree {
        Expr::Var(variable) => Some(variable.id.to_owned()),
        Expr::GetAttr(it) => Some(format!("{}.{}", path(&it.expr)?, it.name)),
        _ => None,
    }
}

fn constant(value: Value) -> Typed {
    let value_type = ValueType::of_value(&value);
    (Term::Constant(value), value_type)
}

fn not((term, _): Typed) -> Typed {
    (Term::Not(term.into()), ValueType::Bool)
}

fn either(a: &Typed, b: &Typed) -> ValueType {
    match (a, b) {
        ((Term::Constant(null), _), (_, other)) | ((_, other), (Term::Constant(null), _))
            if is_null(null) =>
        {
            *other
        }
        _ => a.1.or(b.1),
    }
}

/// A value that the term could have. Where it fails in an operation, so would any other.
fn sample((term, value_type): &Typed) -> Value {
    match (term, value_type) {
        (Term::Constant(value), _) => value.clone(),
        (Term::Keywords(pairs), _) => {
            pairs.iter().map(|(name, _)| (name.clone(), Value::from(1))).collect::<Kwargs>().into()
        }
        (_, ValueType::Bool) => true.into(),
        (_, ValueType::Integer | ValueType::Number) => 1.into(),
        (_, ValueType::List) => vec![1].into(),
        (_, ValueType::Object) => Value::from_pairs([("field", 1)]),
        (_, ValueType::Text | ValueType::Any) => ().into(),
    }
}

fn applied(function: Function, mut arguments: Vec<Typed>) -> Result<Typed> {
    for (position, (term, _)) in arguments.iter_mut().enumerate() {
        if let Term::Constant(value) = term {
            *value = function.prepare(position, value.clone())?;
        }
    }
    function.rehearse(&arguments.iter().map(sample).collect_vec())?;
    let (terms, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
    let value_type = function.value_type(&types);
    Ok((Term::Apply(function, terms), value_type))
}

fn binary(operator: BinOpKind, a: Typed, b: Typed) -> Result<Typed> {
    let is_words = |(term, value_type): &Typed| match term {
        Term::Constant(value) => *value_type == ValueType::Text && Number::of(value).is_none(),
        other => matches!(other, Term::Calculate(Arithmetic::Join, _)),
    };
    // With a condition on one side, the other is one too.
    let logical =
        if [a.1, b.1].contains(&ValueType::Bool) { ValueType::Bool } else { either(&a, &b) };
    match operator {
        BinOpKind::ScAnd => Ok((Term::And([a.0, b.0].into()), logical)),
        BinOpKind::ScOr => Ok((Term::Or([a.0, b.0].into()), logical)),
        BinOpKind::Eq => compare(Comparison::Equal, a, b),
        BinOpKind::Ne => compare(Comparison::Unequal, a, b),
        BinOpKind::Lt => compare(Comparison::Less, a, b),
        BinOpKind::Lte => compare(Comparison::AtMost, a, b),
        BinOpKind::Gt => compare(Comparison::Greater, a, b),
        BinOpKind::Gte => compare(Comparison::AtLeast, a, b),
        BinOpKind::In => compare(Comparison::In, a, b),
        BinOpKind::Concat => calculate(Arithmetic::Join, a, b),
        BinOpKind::Add if is_words(&a) || is_words(&b) => calculate(Arithmetic::Join, a, b),
        BinOpKind::Add => calculate(Arithmetic::Add, a, b),
        BinOpKind::Sub => calculate(Arithmetic::Subtract, a, b),
        BinOpKind::Mul => calculate(Arithmetic::Multiply, a, b),
        BinOpKind::Div => calculate(Arithmetic::Divide, a, b),
        BinOpKind::FloorDiv => calculate(Arithmetic::FloorDivide, a, b),
        BinOpKind::Rem => calculate(Arithmetic::Remainder, a, b),
        BinOpKind::Pow => calculate(Arithmetic::Power, a, b),
    }
}

fn chained(operator: CompareOpKind, a: Typed, b: Typed) -> Result<Typed> {
    match operator {
        CompareOpKind::Eq => compare(Comparison::Equal, a, b),
        CompareOpKind::Ne => compare(Comparison::Unequal, a, b),
        CompareOpKind::Lt => compare(Comparison::Less, a, b),
        CompareOpKind::Lte => compare(Comparison::AtMost, a, b),
        CompareOpKind::Gt => compare(Comparison::Greater, a, b),
        CompareOpKind::Gte => compare(Comparison::AtLeast, a, b),
        CompareOpKind::In => compare(Comparison::In, a, b),
        CompareOpKind::NotIn => compare(Comparison::In, a, b).map(not),
    }
}

/// A term as a message names it.
fn named((term, value_type): &Typed) -> String {
    match term {
        Term::Constant(value) => super::operators::shown(value),
        _ => value_type.to_string(),
    }
}

fn compare(how: Comparison, a: Typed, b: Typed) -> Result<Typed> {
    let (x, y) = (sample(&a), sample(&b));
    let is_never_equal = |number: &Value, other: &Value| {
        number.is_number() && other.as_str().is_some() && Number::of(other).is_none()
    };
    let is_void = how != Comparison::In && (is_never_equal(&x, &y) || is_never_equal(&y, &x));
    if is_void || how.apply(&x, &y).is_err() {
        let verb = if how == Comparison::In { "looked for in" } else { "compared with" };
        bail!("{} cannot be {verb} {}", named(&a), named(&b));
    }
    Ok((Term::Compare(how, [a.0, b.0].into()), ValueType::Bool))
}

fn calculate(how: Arithmetic, a: Typed, b: Typed) -> Result<Typed> {
    use ValueType::{Any, Bool, Integer, List, Text};
    let value_type = match (how, a.1, b.1) {
        (Arithmetic::Join, ..) => Text,
        (Arithmetic::Add, List, List | Any) | (Arithmetic::Add, Any, List) => List,
        (Arithmetic::Add, Any, Any) => Any,
        (Arithmetic::Divide | Arithmetic::Power, ..) => ValueType::Number,
        (_, Integer | Bool, Integer | Bool) => Integer,
        _ => ValueType::Number,
    };
    let is_no_number =
        |side: &&Typed| !is_null(&sample(side)) && Number::needed(&sample(side)).is_err();
    if let (Integer | ValueType::Number, Some(side)) =
        (value_type, [&a, &b].into_iter().find(is_no_number))
    {
        bail!("arithmetic needs numbers, and not {}", named(side));
    }
    Ok((Term::Calculate(how, [a.0, b.0].into()), value_type))
}
