//! A template's operators, slices and filters, which take nulls and numbers as expressions do.
//!
//! All else is left to minijinja, so `"-" * 3` is still a rule, and a misspelt field still an error.

use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, Expression, State, UndefinedBehavior, Value};

use crate::graph::expression;

/// The function for operands with signs between them.
pub(super) const OPERATED: &str = "__operated";
/// The method for a slice. Each bound comes in a list, which is empty if it was left out.
pub(super) const SLICED: &str = "__sliced";
/// Starts the name of an adopted filter.
pub(super) const FILTERED: &str = "__";

pub(super) fn add(environment: &mut Environment<'_>) {
    environment.add_function(OPERATED, operated);
    environment.set_unknown_method_callback(|_, whole, name, bounds| match name {
        SLICED => sliced(whole, bounds),
        _ => Err(ErrorKind::UnknownMethod.into()),
    });
}

/// Adds the filter of this name behind [`FILTERED`], and says whether there is one.
pub(super) fn adopt(environment: &mut Environment<'_>, name: &str) -> bool {
    let is_known = environment.empty_state().perform_test("filter", &[name.into()]);
    let (adopted, name) = (format!("{FILTERED}{name}"), name.to_owned());
    environment.add_filter(adopted, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let arguments = arguments.0.into_iter().map(Value::from).collect_vec();
        match arguments.first().is_some_and(Value::is_undefined) {
            true => state.apply_filter(&name, &arguments),
            false => expression::filtered(state, &name, arguments),
        }
    });
    is_known.unwrap_or_default()
}

/// What arithmetic comes to from left to right, or whether all of some comparisons hold.
fn operated(state: &mut State, chain: Rest<Value>) -> Result<Value, Error> {
    let mut result = chain.first().cloned().unwrap_or_default();
    for (a, sign, b) in chain.iter().tuple_windows().step_by(2) {
        let sign = sign.as_str().unwrap_or_default();
        result = match ARITHMETIC.iter().find(|(known, _)| *known == sign) {
            Some((_, jinja)) => calculated(jinja, sign, [&result, b])?,
            None if holds(state, sign, [a.clone(), b.clone()])? => true.into(),
            None => return Ok(false.into()),
        };
    }
    Ok(result)
}

fn holds(state: &mut State, sign: &str, operands: [Value; 2]) -> Result<bool, Error> {
    match sign {
        "not in" => holds(state, "in", operands).map(|is_in| !is_in),
        "in" if operands[1].is_undefined() => Err(ErrorKind::UndefinedError.into()),
        // A template may ask whether a list is `""`.
        "==" | "!=" => Ok(state.perform_test(sign, &operands).unwrap_or(sign == "!=")),
        _ => state.perform_test(sign, &operands),
    }
}

/// Each sign, and minijinja's own `a SIGN b`.
static ARITHMETIC: LazyLock<[(&str, Expression<'static, 'static>); 8]> = LazyLock::new(|| {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = expression::environment();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment
    });
    ["+", "-", "*", "/", "//", "%", "**", "~"].map(|sign| {
        let jinja = ENVIRONMENT.compile_expression_owned(format!("a {sign} b"));
        (sign, jinja.expect("the syntax is right"))
    })
});

fn calculated(jinja: &Expression, sign: &str, operands: [&Value; 2]) -> Result<Value, Error> {
    let [a, b] = match operands.map(expression::number) {
        _ if sign == "~" => operands.map(expression::or_empty),
        _ if operands.iter().any(|it| it.is_none()) => return Ok(().into()),
        [Some(a), Some(b)] => [a, b],
        _ => operands.map(Value::clone),
    };
    jinja.eval(Value::from_pairs([("a", a), ("b", b)])).map_err(unplaced)
}

fn sliced(whole: &Value, bounds: &[Value]) -> Result<Value, Error> {
    if whole.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let bound = |at: usize| bounds.get(at)?.try_iter().ok()?.next();
    let [start, stop, step] = [0, 1, 2].map(|at| Value::from(bound(at)));
    expression::sliced(&[whole.clone(), start, stop, step]).map_err(unplaced)
}

/// An error from another evaluation, which is to get the template's line.
fn unplaced(error: Error) -> Error {
    error.detail().map_or(error.kind().into(), |it| Error::new(error.kind(), it.to_owned()))
}
