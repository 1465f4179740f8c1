//! How sure a model was of its answer, from the log probabilities of the tokens that spell it.

use std::ops::Range;

use arrow::datatypes::Field;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::graph::{ValueType, without_thinking};
use crate::model::Said;

/// Its column beside `others`, among which a schema may have a `confidence` of its own.
pub(super) fn field(others: &[Field]) -> Field {
    let is_taken = others.iter().any(|field| field.name().eq_ignore_ascii_case("confidence"));
    let about = "The probability that the model gave to the tokens of its answer.";
    ValueType::Number.field(if is_taken { "token_confidence" } else { "confidence" }, about)
}

/// Of the `field` of `reply` if there is one, and else of all that the model said after its thinking.
pub(super) fn of_answer(said: &Said, reply: &Value, field: Option<&str>) -> Option<f64> {
    let text = (!said.logprobs.is_empty()).then_some(&*said.text)?;
    let answer = match field {
        Some(name) => value_of(text, name, &reply[name])?,
        None => without_thinking(text),
    };
    said.confidence(bytes_within(text, answer)?)
}

/// Where `text` last gives the field `name` this value, without the quotes around it.
fn value_of<'a>(text: &'a str, name: &str, value: &Value) -> Option<&'a str> {
    text.rmatch_indices(&Value::from(name).to_string()).find_map(|(start, key)| {
        let rest = text[start + key.len()..].trim_start().strip_prefix(':')?;
        let written =
            serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok()?.get();
        let is_it = serde_json::from_str::<Value>(written).is_ok_and(|read| read == *value);
        is_it.then(|| if written.len() > 2 { written.trim_matches('"') } else { written })
    })
}

fn bytes_within(text: &str, part: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
    Some(start..start + part.len())
}
