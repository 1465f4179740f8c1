//! The filters `sort`, `min` and `max`, for which text that spells a number counts as that number.
//!
//! minijinja would put `"10"` before `"9"`. So it is given each member behind its keys, as
//! `[key, ..., member]`, and orders by those. The members come back as they were.

use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

use super::operators::{Number, is_blank, is_null, member};

const ATTRIBUTE: &str = "attribute";

pub(super) fn add_filters(environment: &mut Environment<'_>) {
    environment.add_filter("sort", |state: &State, list: Value, options: Kwargs| {
        let (keyed, options) = keyed(state, list, &options)?;
        let sorted = filters::sort(state, keyed.into(), options)?;
        Ok::<Value, Error>(sorted.try_iter()?.map(unkeyed).collect())
    });
    type Pick = fn(&State, Value, Kwargs) -> Result<Value, Error>;
    for (name, pick) in [("min", filters::min as Pick), ("max", filters::max)] {
        environment.add_filter(name, move |state: &State, list: Value, options: Kwargs| {
            let (mut keyed, options) = keyed(state, list, &options)?;
            let has_key = |it: &Value| it.get_item_by_index(0).is_ok_and(|key| !is_null(&key));
            if keyed.iter().any(has_key) {
                keyed.retain(has_key);
            }
            pick(state, keyed.into(), options).map(unkeyed)
        });
    }
}

/// The members behind their keys, and the options that order by those.
fn keyed(state: &State, list: Value, options: &Kwargs) -> Result<(Vec<Value>, Kwargs), Error> {
    let members = filters::list(state, list)?.try_iter()?.collect_vec();
    let columns: Vec<_> = match options.get::<Option<&str>>(ATTRIBUTE)? {
        Some(paths) => paths.split(',').map(|path| fields(&members, path.trim())).try_collect()?,
        None => vec![members.clone()],
    };
    let columns = columns.into_iter().map(|keys| as_numbers(&keys).unwrap_or(keys)).collect_vec();
    let row = |at: usize| columns.iter().chain([&members]).map(|it| it[at].clone()).collect();
    let others = options.args().filter(|name| *name != ATTRIBUTE);
    let others = others.map(|name| Ok((name, options.get::<Value>(name)?)));
    let options = others.chain([Ok((ATTRIBUTE, (0..columns.len()).join(",").into()))]);
    Ok(((0..members.len()).map(row).collect(), options.collect::<Result<_, Error>>()?))
}

fn unkeyed(row: Value) -> Value {
    row.get_item(&Value::from(-1)).unwrap_or_default()
}

/// Each member's field at a dotted path. One that none has would leave them as they came, so it is refused.
fn fields(members: &[Value], path: &str) -> Result<Vec<Value>, Error> {
    let keys = path.split('.').map(|key| key.parse::<usize>().map_or(key.into(), Value::from));
    let field = |it: &Value| keys.clone().try_fold(it.clone(), |it, key| member(&it, &key).ok());
    let fields = members.iter().map(|it| field(it).unwrap_or_default()).collect_vec();
    if !fields.is_empty() && fields.iter().all(Value::is_undefined) {
        let message = format!("no member of the list has a field `{path}`");
        return Err(Error::new(ErrorKind::InvalidOperation, message));
    }
    Ok(fields)
}

/// The keys as numbers and nulls, if each is blank, a number, or text that spells one.
fn as_numbers(keys: &[Value]) -> Option<Vec<Value>> {
    let number = |key| Number::of(key).map(Value::from).or(is_blank(key).then(|| ().into()));
    keys.iter().map(number).collect()
}
