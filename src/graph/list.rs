//! A column of lists, taken member by member: by `explode`, and by a loop with `over`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;
use serde_json::Value;

use super::{Formula, Node, Placed, ValueType};
use crate::table::{Column, Rows, SCHEMA, bare, field, is_bare, with_metadata};
use crate::{Error, Halt, Result};

/// A list may have this many members, unless its node says otherwise.
const USUAL_MEMBERS: usize = 1000;
/// No row becomes more rows than this, however its fan-outs are nested. Nor has a loop more rounds.
pub(super) const MOST_ROWS: usize = 10_000;

/// Where the lists are, and the columns that a member gets.
pub(crate) struct ListColumn {
    list: Formula,
    pub name: Arc<str>,
    member_type: ValueType,
    /// The member, its number from 1, and how many there are.
    pub columns: SchemaRef,
    limit: usize,
    /// The most members that a plan must reckon with.
    most: usize,
    /// Whether an expression makes the list, which finds nothing in a plan's made-up reply.
    is_computed: bool,
}

/// The members of one row's list.
pub(crate) struct Members {
    pub rows: Vec<Rows>,
    /// How many each stands for in a plan.
    pub weight: u64,
}

/// How real the values in a row are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Certainty {
    Known,
    /// A plan made them up, and goes the way that they say.
    Likely,
    /// A plan made them up, and looks for the most that a run could need.
    Highest,
}

impl ListColumn {
    /// `column` names a column or is an expression. A member is called `name`, or else as the column is.
    pub fn new(
        node: &Node<'_>,
        schemas: &[SchemaRef],
        column: &Placed<String>,
        name: Option<String>,
        max: Option<usize>,
    ) -> Result<Self> {
        let source = schemas.iter().find_map(|schema| schema.field_with_name(&column.value).ok());
        let quoted =
            |_| Placed { value: format!("row[{:?}]", column.value), place: column.place.clone() };
        let is_plain = super::params::is_name(&column.value);
        let list =
            node.formula(&source.filter(|_| !is_plain).map_or(column.clone(), quoted), schemas)?;
        let name = name.or((is_plain || source.is_some()).then(|| column.value.clone()));
        let name = name.ok_or_else(|| {
            Error::new("a member of this list needs a name").hint("add `as = ...`")
        })?;
        if let wrong @ (ValueType::Bool | ValueType::Integer | ValueType::Number) =
            list.expression().value_type()
        {
            let error = Error::new(format!("`{}` holds {wrong}, and no list", column.value));
            return Err(error.at(&column.place));
        }

        let stated =
            source.and_then(|field| serde_json::from_str(field.metadata().get(SCHEMA)?).ok());
        let stated: Value = stated.unwrap_or_default();
        let member_type = ValueType::of_json_name(stated["items"]["type"].as_str());
        let member = member_type.field(&name, &format!("A member of `{}`.", column.value));
        let member = if source.is_some_and(is_bare) { bare(member) } else { member };
        let columns: [Field; 3] = [
            with_metadata(member, SCHEMA, stated["items"].to_string()),
            field::<usize>(&format!("{name}_number"), "Its place in the list, from 1."),
            field::<usize>(&format!("{name}_count"), "How many members the list has."),
        ];
        let limit = checked_max(node, max)?.unwrap_or(USUAL_MEMBERS);
        let most = stated["maxItems"].as_u64().map_or(limit, |most| limit.min(most as usize));
        let columns = Schema::new(columns.to_vec()).into();
        let is_computed = source.is_none();
        Ok(Self { list, name: name.into(), member_type, columns, limit, most, is_computed })
    }

    /// A null has no members.
    pub fn members(
        &self,
        row: &Rows,
        item: &RecordBatch,
        certainty: Certainty,
    ) -> Result<Members, Halt> {
        let mut members = match (self.read(row, item), certainty) {
            (Ok(members), _) => members,
            (Err(error), Certainty::Known) => return Err(error.into()),
            (Err(_), _) => vec![Value::Null],
        };
        if certainty != Certainty::Known {
            let least = usize::from(certainty == Certainty::Highest || self.is_computed);
            members.resize(members.len().max(least).min(self.most), Value::Null);
        }
        if members.len() > self.limit {
            return Err(Halt::failed(format!(
                "`{}` has {} members, past the limit of {}; raise the node's `max` to take them",
                self.list.expression().source(),
                members.len(),
                self.limit
            )));
        }
        let count = members.len();
        let values =
            members.iter().map(|member| super::Variable::data(member).value()).collect_vec();
        let numbers = (1..=count).map(Some).collect_vec();
        let columns = vec![
            self.member_type.array(&values)?,
            usize::to_array(numbers.iter().map(Option::as_ref)),
            usize::to_array(std::iter::repeat_n(Some(&count), count)),
        ];
        let all =
            Rows::from(RecordBatch::try_new(self.columns.clone(), columns).map_err(Error::from)?);
        let weight =
            if certainty == Certainty::Highest { self.most.div_ceil(count.max(1)) } else { 1 };
        Ok(Members { rows: all.one_by_one().collect(), weight: weight as u64 })
    }

    fn read(&self, row: &Rows, item: &RecordBatch) -> Result<Vec<Value>> {
        let value = match serde_json::to_value(self.list.value(row, item)?)? {
            Value::String(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
            other => other,
        };
        match value {
            Value::Array(members) => Ok(members),
            Value::Null => Ok(Vec::new()),
            other => Err(Error::new(format!(
                "`{}` is no list: {:.80}",
                self.list.expression().source(),
                other.to_string()
            ))),
        }
    }
}

/// A node's `max`, if it is one that can be honoured.
pub(super) fn checked_max(node: &Node<'_>, max: Option<usize>) -> Result<Option<usize>> {
    match max {
        Some(max) if max > MOST_ROWS => {
            let error = Error::new(format!("`max` is {max}, past the limit of {MOST_ROWS}"));
            Err(error
                .at(node.place_of("max"))
                .hint("make items of so many, with `read_table` or `sql`"))
        }
        _ => Ok(max),
    }
}
