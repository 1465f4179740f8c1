//! The text, regex and JSON functions that polars' SQL lacks, under the names that DuckDB gives them.

use std::ops::RangeInclusive;

use itertools::Itertools;
use polars::prelude::udf::UserDefinedFunction;
use polars::prelude::{
    AnyValue, BaseColumnUdf, Column, DataType, Field, NamedFrom, PolarsResult, Schema, Series,
    polars_bail, polars_ensure, polars_err,
};
use polars::sql::{FunctionOptions, FunctionRegistry};
use regex::Regex;
use serde_json::Value;

use self::Gives::{Count, Flag, List, Text};
use crate::table::json_pointer;

/// Reads a column's JSON as a list, and leaves a list as it is.
pub(super) const FROM_JSON: &str = "from_json";
pub(super) const JSON_EXTRACT: &str = "json_extract";

/// A function of texts. It is not called where an argument is null.
struct Function {
    names: &'static [&'static str],
    arguments: RangeInclusive<usize>,
    gives: Gives,
}

type Answer<T> = PolarsResult<Option<T>>;

#[derive(Clone, Copy)]
enum Gives {
    Flag(fn(&mut Call<'_>) -> Answer<bool>),
    Count(fn(&mut Call<'_>) -> Answer<usize>),
    Text(fn(&mut Call<'_>) -> Answer<String>),
    List(fn(&mut Call<'_>) -> Answer<Vec<Option<String>>>),
}

const fn function(
    names: &'static [&'static str],
    least: usize,
    most: usize,
    gives: Gives,
) -> Function {
    Function { names, arguments: least..=most, gives }
}

static FUNCTIONS: &[Function] = &[
    function(&["contains"], 2, 2, Flag(|it| Ok(Some(it.texts[0].contains(it.texts[1]))))),
    function(&["instr"], 2, 2, Count(position)),
    function(
        &["levenshtein"],
        2,
        2,
        Count(|it| Ok(Some(strsim::levenshtein(it.texts[0], it.texts[1])))),
    ),
    function(&["word_count"], 1, 1, Count(|it| Ok(Some(crate::tokens::words(it.texts[0]))))),
    function(
        &["token_count"],
        1,
        1,
        Count(|it| Ok(Some(crate::tokens::count(it.texts[0]).0 as usize))),
    ),
    function(
        &["string_split", "split"],
        2,
        2,
        List(|it| Ok(Some(list(it.texts[0].split(it.texts[1]))))),
    ),
    function(
        &["regexp_matches"],
        2,
        3,
        Flag(|it| it.search(2, |regex, text| regex.is_match(text))),
    ),
    function(
        &["regexp_count"],
        2,
        3,
        Count(|it| it.search(2, |regex, text| regex.find_iter(text).count())),
    ),
    function(
        &["regexp_extract", "regexp_substr"],
        2,
        3,
        Text(|it| Ok(it.extract(1)?.and_then(|mut all| all.pop()?))),
    ),
    function(&["regexp_extract_all"], 2, 3, List(|it| it.extract(usize::MAX))),
    function(&["regexp_replace"], 3, 4, Text(replace)),
    function(&["json_valid"], 1, 1, Flag(|it| Ok(Some(it.json()?.is_some())))),
    function(
        &[JSON_EXTRACT, "json_extract_string", "json_value"],
        2,
        2,
        Text(|it| Ok(it.json()?.and_then(text))),
    ),
    function(
        &["json_array_length"],
        1,
        2,
        Count(|it| Ok(it.json()?.and_then(|json| Some(json.as_array()?.len())))),
    ),
    function(
        &["json_keys"],
        1,
        2,
        List(|it| Ok(it.json()?.and_then(|json| Some(list(json.as_object()?.keys()))))),
    ),
    function(&[FROM_JSON], 1, 2, List(members)),
];

/// One row's arguments.
#[derive(Default)]
struct Call<'a> {
    texts: Vec<&'a str>,
    /// The last row's regular expression, which is nearly always this row's too.
    regex: Option<Regex>,
}

impl Call<'_> {
    /// Applies the second argument to the first, with the letters of any argument at `flags`.
    fn search<T>(&mut self, flags: usize, apply: impl FnOnce(&Regex, &str) -> T) -> Answer<T> {
        let pattern = match self.texts.get(flags).map(|flags| flags.replace('g', "")) {
            Some(flags) if !flags.is_empty() => format!("(?{flags}){}", self.texts[1]),
            _ => self.texts[1].to_owned(),
        };
        let regex = match self.regex.take().filter(|known| known.as_str() == pattern) {
            Some(known) => known,
            None => Regex::new(&pattern).map_err(|error| polars_err!(ComputeError: "{error}"))?,
        };
        Ok(Some(apply(self.regex.insert(regex), self.texts[0])))
    }

    /// Of the first matches, the group that is asked for, or else the first if there is one.
    fn extract(&mut self, most: usize) -> Answer<Vec<Option<String>>> {
        let group = self.texts.get(2).map(|group| group.parse::<usize>()).transpose();
        let group =
            group.map_err(|_| polars_err!(ComputeError: "a group is given by its number"))?;
        self.search(usize::MAX, |regex, text| {
            let group = group.unwrap_or(usize::from(regex.captures_len() > 1));
            let all = regex.captures_iter(text).take(most);
            all.map(|groups| Some(groups.get(group)?.as_str().to_owned())).collect()
        })
    }

    /// The JSON of the first argument, at the path of any second.
    fn json(&self) -> Answer<Value> {
        let pointer = self.texts.get(1).map_or(Some(String::new()), |path| json_pointer(path));
        let Some(pointer) = pointer else {
            polars_bail!(ComputeError: "`{}` is not a path like '$.steps[0].hours'", self.texts[1]);
        };
        let json = serde_json::from_str::<Value>(self.texts[0]).ok();
        Ok(json.and_then(|mut json| Some(json.pointer_mut(&pointer)?.take())))
    }
}

fn list(members: impl Iterator<Item = impl Into<String>>) -> Vec<Option<String>> {
    members.map(|member| Some(member.into())).collect()
}

fn text(json: Value) -> Option<String> {
    match json {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

fn position(call: &mut Call<'_>) -> Answer<usize> {
    let before = call.texts[0].split_once(call.texts[1]).map(|(before, _)| before);
    Ok(Some(before.map_or(0, |before| before.chars().count() + 1)))
}

fn replace(call: &mut Call<'_>) -> Answer<String> {
    let everywhere = call.texts.get(3).is_some_and(|flags| flags.contains('g'));
    // SQL writes a group as `\1`, and `$` is no sign there.
    let mut with = call.texts[2].replace('$', "$$");
    for group in (0..10).filter(|_| call.texts[2].contains('\\')) {
        with = with.replace(&format!(r"\{group}"), &format!("${{{group}}}"));
    }
    call.search(3, |regex, text| regex.replacen(text, usize::from(!everywhere), with).into_owned())
}

fn members(call: &mut Call<'_>) -> Answer<Vec<Option<String>>> {
    let Some(Value::Array(members)) = call.json()? else { return Ok(None) };
    Ok(Some(members.into_iter().map(text).collect()))
}

impl Function {
    /// Whether this is [`FROM_JSON`] on what is a list already.
    fn keeps(&self, first: &DataType) -> bool {
        self.names == [FROM_JSON] && (first.is_list() || first.is_array())
    }

    fn field(&self, arguments: &[Field]) -> PolarsResult<Field> {
        polars_ensure!(
            self.arguments.contains(&arguments.len()),
            SQLSyntax: "{} takes {} arguments", self.names[0], self.arguments.clone().join(" or ")
        );
        let data_type = match self.gives {
            _ if self.keeps(arguments[0].dtype()) => arguments[0].dtype().clone(),
            Flag(_) => DataType::Boolean,
            Count(_) => DataType::Int64,
            Text(_) => DataType::String,
            List(_) => DataType::List(DataType::String.into()),
        };
        Ok(Field::new(arguments[0].name().clone(), data_type))
    }

    fn apply(&self, arguments: &[Column]) -> PolarsResult<Column> {
        let field =
            self.field(&arguments.iter().map(|it| it.field().into_owned()).collect_vec())?;
        if self.keeps(arguments[0].dtype()) {
            return Ok(arguments[0].clone());
        }
        let arguments: Vec<_> =
            arguments.iter().map(|it| it.cast(&DataType::String)).try_collect()?;
        let columns: Vec<_> = arguments.iter().map(Column::str).try_collect()?;
        // A constant comes as a column of one row.
        let rows = columns.iter().map(|it| it.len()).find(|&rows| rows != 1).unwrap_or(1);
        let mut call = Call::default();
        let value = |row: usize| {
            call.texts.clear();
            call.texts.extend(columns.iter().map_while(|it| it.get(row.min(it.len() - 1))));
            let value = match self.gives {
                _ if call.texts.len() < columns.len() => None,
                Flag(of) => of(&mut call)?.map(AnyValue::Boolean),
                Count(of) => of(&mut call)?.map(|count| AnyValue::Int64(count as i64)),
                Text(of) => of(&mut call)?.map(|text| AnyValue::StringOwned(text.into())),
                List(of) => of(&mut call)?.map(|all| AnyValue::List(Series::new("".into(), all))),
            };
            PolarsResult::Ok(value.unwrap_or(AnyValue::Null))
        };
        let values: Vec<_> = (0..rows).map(value).try_collect()?;
        Ok(Series::from_any_values_and_dtype(field.name, &values, &field.dtype, true)?.into())
    }
}

pub(super) struct Functions;

impl FunctionRegistry for Functions {
    fn register(&mut self, name: &str, _: UserDefinedFunction) -> PolarsResult<()> {
        polars_bail!(SQLInterface: "a query cannot define `{name}`")
    }

    fn get_udf(&self, name: &str) -> PolarsResult<Option<UserDefinedFunction>> {
        Ok(FUNCTIONS.iter().find(|it| it.names.contains(&name)).map(|function| {
            let udf = BaseColumnUdf::new(
                |arguments: &mut [Column]| function.apply(arguments),
                |_: &Schema, arguments: &[Field]| function.field(arguments),
            );
            let udf = UserDefinedFunction::new(name.into(), udf);
            UserDefinedFunction { options: FunctionOptions::elementwise(), ..udf }
        }))
    }

    fn contains(&self, name: &str) -> bool {
        FUNCTIONS.iter().any(|function| function.names.contains(&name))
    }
}
