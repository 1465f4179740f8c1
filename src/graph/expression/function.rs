//! The filters, tests and functions as an expression checks and calls them.

use minijinja::{ErrorKind, Value};

use super::ValueType;
use super::library::{Applied, SHARED, compiled_pattern, describe, filtered, numbers, sliced};
use super::operators::is_null;
use crate::{Error, Result};

/// The filters whose first argument is a regular expression.
const PATTERN_FILTERS: &[&str] = &["matches", "extract", "extract_all"];

/// Something that an expression calls by name.
#[derive(Debug)]
pub(super) enum Function {
    Filter(String),
    Test(String),
    Global(Value),
    /// `[start:stop:step]`.
    Slice,
}

impl Function {
    /// What `name(...)` calls: a function such as `range`, or else the filter.
    pub fn named(name: &str) -> Self {
        let global = SHARED.globals().find(|(global, _)| *global == name);
        global.map_or_else(|| Self::Filter(name.to_owned()), |(_, global)| Self::Global(global))
    }

    /// A constant argument, made ready for use on every row.
    pub fn prepare(&self, position: usize, constant: Value) -> Result<Value> {
        match self {
            Self::Filter(name) | Self::Test(name)
                if position == 1 && PATTERN_FILTERS.contains(&&**name) =>
            {
                compiled_pattern(&constant).map_err(|error| describe(&error))
            }
            _ => Ok(constant),
        }
    }

    /// Calls it on samples, to find a wrong name or a wrong number of arguments.
    pub fn rehearse(&self, samples: &[Value]) -> Result<()> {
        use ErrorKind::{MissingArgument, TooManyArguments, UnknownFilter, UnknownTest};
        let (Self::Filter(name) | Self::Test(name)) = self else { return Ok(()) };
        let Err(error) = self.call(samples) else { return Ok(()) };
        let hint =
            "there are Jinja's own, and matches, extract, extract_all, fromjson, words and tokens";
        match error.kind() {
            UnknownFilter | UnknownTest if error.detail().is_none() => {
                Err(Error::new(format!("{} `{name}`", error.kind())).hint(hint))
            }
            UnknownFilter | UnknownTest | MissingArgument | TooManyArguments => {
                Err(Error::new(format!("`{name}`: {}", describe(&error))))
            }
            _ => Ok(()),
        }
    }

    /// What it gives for arguments of these types.
    pub fn value_type(&self, arguments: &[ValueType]) -> ValueType {
        use ValueType::{Any, Bool, Integer, List, Number, Text};
        let name = match self {
            Self::Filter(name) => name.as_str(),
            Self::Test(_) => return Bool,
            Self::Slice => return arguments[0],
            Self::Global(_) => return Any,
        };
        match (name, arguments) {
            ("matches" | "bool", _) => Bool,
            ("length" | "count" | "words" | "tokens" | "int", _) => Integer,
            ("abs" | "round", [Integer, ..]) => Integer,
            ("abs" | "round" | "float" | "sum", _) => Number,
            ("lower" | "upper" | "title" | "capitalize" | "trim" | "replace" | "indent", _) => Text,
            ("string" | "join" | "format" | "tojson" | "extract", _) => Text,
            ("extract_all" | "split" | "lines" | "list" | "sort" | "unique" | "map", _) => List,
            ("select" | "reject" | "selectattr" | "rejectattr", _) => List,
            ("default" | "d", [given, fallback, ..]) => given.or(*fallback),
            _ => Any,
        }
    }

    pub fn apply(&self, mut arguments: Vec<Value>) -> Result<Value> {
        let applied = match (self, arguments.first_mut()) {
            (Self::Filter(name), subject) => {
                // What they find goes into a column, so it is a number and not its spelling.
                if let ("min" | "max", Some(list)) = (name.as_str(), subject) {
                    *list = numbers(list).unwrap_or(list.clone());
                }
                filtered(&mut SHARED.empty_state(), name, arguments)
            }
            (Self::Global(_), Some(first)) if is_null(first) => Ok(().into()),
            _ => self.call(&arguments),
        };
        applied.map_err(|error| describe(&error))
    }

    fn call(&self, arguments: &[Value]) -> Applied {
        let state = &mut SHARED.empty_state();
        match self {
            Self::Filter(name) => state.apply_filter(name, arguments),
            Self::Test(name) => state.perform_test(name, arguments).map(Value::from),
            Self::Global(function) => function.call(state, arguments),
            Self::Slice => sliced(arguments),
        }
    }
}
