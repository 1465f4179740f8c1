//! A template's operators, slices and filters, which take nulls and numbers as expressions do.
//!
//! All else is left to minijinja, so `"-" * 3` is still a rule, and a misspelt field still an error.

use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, Expression, State, Value, filters};

use crate::graph::expression;

/// The function for operands with signs between them.
pub(super) const OPERATED: &str = "__operated";
/// The method for a slice. Each bound comes in a list, which is empty if it was left out.
pub(super) const SLICED: &str = "__sliced";
/// Starts the name of an adopted filter.
pub(super) const FILTERED: &str = "__";

/// The filters that find nothing to count in a null.
const COUNTS: &[&str] = &["length", "count", "words", "tokens"];

pub(super) fn add(environment: &mut Environment<'_>) {
    environment.add_function(OPERATED, operated);
    environment.set_unknown_method_callback(|state, whole, name, bounds| match name {
        SLICED => sliced(defined(state, whole)?, bounds),
        _ => Err(ErrorKind::UnknownMethod.into()),
    });
}

/// Adds the filter of this name behind [`FILTERED`], and says whether there is one.
pub(super) fn adopt(environment: &mut Environment<'_>, name: &str) -> bool {
    let is_known = environment.empty_state().perform_test("filter", &[name.into()]);
    let (adopted, name) = (format!("{FILTERED}{name}"), name.to_owned());
    environment.add_filter(adopted, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let arguments = arguments.0.into_iter().map(Value::from).collect_vec();
        match arguments.first() {
            Some(it) if it.is_undefined() => state.apply_filter(&name, &arguments),
            Some(it) if it.is_none() && COUNTS.contains(&&*name) => Ok(0.into()),
            _ => expression::filtered(state, &name, arguments),
        }
    });
    is_known.unwrap_or_default()
}

/// What arithmetic comes to from left to right, or whether all of some comparisons hold.
fn operated(state: &mut State, chain: Rest<Value>) -> Result<Value, Error> {
    let operands = chain.iter().step_by(2);
    let signs = || chain.iter().skip(1).step_by(2).filter_map(Value::as_str);
    if signs().all(|sign| sign == "~") {
        return joined(state, operands);
    }
    let given = operands.clone().filter(|it| !it.is_none());
    let are_texts = given.clone().map(Value::kind).all_equal_value() == Ok(ValueKind::String);
    if are_texts && signs().all(|sign| sign == "+") {
        refuse_if_a_sum(&given.collect_vec())?;
        return joined(state, operands);
    }
    let mut result = chain.first().cloned().unwrap_or_default();
    for ((a, b), sign) in operands.tuple_windows().zip(signs()) {
        result = match ARITHMETIC.iter().find(|(known, _)| *known == sign) {
            Some((_, jinja)) => calculated(jinja, [defined(state, &result)?, defined(state, b)?])?,
            None if holds(state, sign, [a.clone(), b.clone()])? => true.into(),
            None => return Ok(false.into()),
        };
    }
    Ok(result)
}

fn joined<'v>(state: &State, parts: impl Iterator<Item = &'v Value>) -> Result<Value, Error> {
    let texts = parts.map(|part| filters::string(state, &expression::or_empty(part)));
    texts.process_results(|mut texts| texts.join("").into())
}

/// `"5.50" + "1.00"` may be two prices, and `"070" + "1234"` a phone number.
fn refuse_if_a_sum(texts: &[&Value]) -> Result<(), Error> {
    if texts.len() < 2 || texts.iter().any(|it| expression::number(it).is_none()) {
        return Ok(());
    }
    let sum = texts.iter().map(|it| format!("\"{it}\"")).join(" + ");
    let message = format!("{sum} is unclear: `a ~ b` joins texts, and `a | float + b` adds them");
    Err(Error::new(ErrorKind::InvalidOperation, message))
}

fn holds(state: &mut State, sign: &str, operands: [Value; 2]) -> Result<bool, Error> {
    match sign {
        "not in" => holds(state, "in", operands).map(|is_in| !is_in),
        "in" => defined(state, &operands[1]).and_then(|_| state.perform_test(sign, &operands)),
        // A template may ask whether a list is `""`.
        "==" | "!=" => Ok(state.perform_test(sign, &operands).unwrap_or(sign == "!=")),
        _ => state.perform_test(sign, &operands),
    }
}

/// Each sign, and minijinja's own `a SIGN b`.
static ARITHMETIC: LazyLock<[(&str, Expression<'static, 'static>); 7]> = LazyLock::new(|| {
    ["+", "-", "*", "/", "//", "%", "**"].map(|sign| {
        let jinja = expression::SHARED.compile_expression_owned(format!("a {sign} b"));
        (sign, jinja.expect("the syntax is right"))
    })
});

fn calculated(jinja: &Expression, operands: [&Value; 2]) -> Result<Value, Error> {
    let is_number_or_null = |it: &&Value| it.is_none() || expression::number(it).is_some();
    let [a, b] = match operands.map(expression::number) {
        [Some(a), Some(b)] => [a, b],
        _ if operands.iter().all(is_number_or_null) => return Ok(().into()),
        // Beside a list, a null is an empty one.
        _ => operands.map(|it| if it.is_none() { Vec::<Value>::new().into() } else { it.clone() }),
    };
    jinja.eval(Value::from_pairs([("a", a), ("b", b)])).map_err(unplaced)
}

fn sliced(whole: &Value, bounds: &[Value]) -> Result<Value, Error> {
    let bound = |at: usize| bounds.get(at)?.try_iter().ok()?.next();
    let [start, stop, step] = [0, 1, 2].map(|at| Value::from(bound(at)));
    expression::sliced(&[whole.clone(), start, stop, step]).map_err(unplaced)
}

/// The value, or minijinja's error that names what is missing.
fn defined<'v>(state: &State, value: &'v Value) -> Result<&'v Value, Error> {
    if value.is_undefined() {
        filters::string(state, value)?;
    }
    Ok(value)
}

/// An error from another evaluation, which is to get the template's line.
fn unplaced(error: Error) -> Error {
    error.detail().map_or(error.kind().into(), |it| Error::new(error.kind(), it.to_owned()))
}
