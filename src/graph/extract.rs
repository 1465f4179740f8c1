//! Finding the answer in a reply: after any thinking, inside a fence, or amid prose.

use serde_json::{Deserializer, Value};

/// A reply is searched from this many opening brackets at most, which keeps the search linear.
const MAX_STARTS: usize = 64;

/// The reply without the `<think>` text that some models put first, and without white space around it.
pub fn without_thinking(reply: &str) -> &str {
    let reply = reply.trim();
    const CLOSING: &str = "</think>";
    let closed = memchr::memmem::find(reply.as_bytes(), CLOSING.as_bytes());
    match (reply.starts_with("<think>"), closed.map(|at| &reply[at + CLOSING.len()..])) {
        (true, answer) => answer.unwrap_or_default().trim_start(),
        // Some chat templates put the opening tag in the prompt. Then the closing one ends a line.
        (false, Some(answer)) if answer.starts_with(['\n', '\r']) => answer.trim_start(),
        (false, _) => reply,
    }
}

/// The JSON in a reply, and the text that follows it.
#[derive(Debug, PartialEq)]
pub struct Extracted<'a> {
    /// The answer.
    pub value: Value,
    /// The stretch of the reply that it was read from.
    pub json: &'a str,
    /// Whatever the model wrote after it.
    pub rest: &'a str,
}

/// The reply itself if it is JSON, and else the longest object or array that stands in it. That holds
/// even when it is broken, so that a piece of a broken answer is never taken for the whole. The error
/// is written for the model to act on.
pub fn extract_json(reply: &str) -> Result<Extracted<'_>, String> {
    let longest = stretches(reply).into_iter().rev().max_by_key(|(length, _)| *length);
    longest.map_or_else(|| Err("the reply holds no JSON".to_owned()), |(_, found)| found)
}

/// Every outermost JSON value in the reply, for a caller who can tell an answer from an aside.
pub fn json_values(reply: &str) -> Vec<Value> {
    stretches(reply).into_iter().filter_map(|(_, found)| Some(found.ok()?.value)).collect()
}

/// Each outermost stretch that is JSON or was meant as such, with its length.
fn stretches(reply: &str) -> Vec<(usize, Result<Extracted<'_>, String>)> {
    let mut rest = without_thinking(reply);
    if let Ok(value) = serde_json::from_str(rest) {
        return vec![(rest.len(), Ok(Extracted { value, json: rest, rest: "" }))];
    }
    let mut stretches = Vec::new();
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let stretch = match values.next() {
            Some(Ok(value)) => {
                let (json, rest) = rest.split_at(values.byte_offset());
                Some((json.len(), Ok(Extracted { value, json, rest })))
            }
            Some(Err(error)) if looks_like_json(rest) => {
                Some((bracketed(rest), Err(format!("the reply's JSON is invalid: {error}"))))
            }
            _ => None,
        };
        rest = &rest[stretch.as_ref().map_or(1, |(length, _)| *length)..];
        stretches.extend(stretch);
    }
    stretches
}

/// Whether an opening bracket starts an attempt at JSON, and not a remark such as `[see above]`.
fn looks_like_json(text: &str) -> bool {
    text[1..].trim_start().starts_with(['"', '\'', '{', '['])
}

/// The length up to the bracket that closes the first one, or of all the text if none does.
fn bracketed(text: &str) -> usize {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i64::from(matches!(byte, b'{' | b'[')) - i64::from(matches!(byte, b'}' | b']'));
        depth == 0
    };
    text.bytes().position(closes).map_or(text.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_answer_is_found_however_it_is_wrapped() {
        for reply in [
            r#"{"a": [1]}"#,
            "```json\n{\"a\": [1]}\n```",
            "<think>maybe {\"a\": [2], \"b\": 3}</think>\n{\"a\": [1]}",
            "hmm {\"b\": 222222}</think>\n{\"a\": [1]}",
            "As in [1] and {this}, [see above]: {\"a\": [1]}. Done.",
        ] {
            assert_eq!(extract_json(reply).unwrap().value, json!({"a": [1]}), "{reply}");
        }
        assert_eq!(extract_json("{}\nMODELL: x").unwrap().rest, "\nMODELL: x");
        assert_eq!(extract_json(r#"{"a": "</think>"}"#).unwrap().value, json!({"a": "</think>"}));
    }

    #[test]
    fn a_piece_of_a_broken_answer_is_no_answer() {
        for reply in [
            r#"{"a": {"b": 1}, "c": "#,
            r#"{"a": 1,, "b": {"c": [1, 2, 3, 4]}}"#,
            r#"<think>{"a": 1}"#,
            "none",
        ] {
            assert!(extract_json(reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn an_answer_may_speak_of_thinking_and_stand_beside_other_json() {
        assert_eq!(without_thinking("It drops </think> tags"), "It drops </think> tags");
        let reply =
            r#"The schema was {"type": "object"}. So: {"n": 3} See ["doc", the other thing]"#;
        assert_eq!(json_values(reply), [json!({"type": "object"}), json!({"n": 3})]);
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn prose_around_an_object_changes_nothing(before in "[^{\\[<\"]{0,20}", text in ".{0,20}", after in "[^{\\[<]{0,20}") {
            let value = json!({"text": text});
            prop_assert_eq!(extract_json(&format!("{before}{value}{after}")).map(|found| found.value), Ok(value));
        }

        #[test]
        fn what_is_found_stands_in_the_reply(reply in "[{}\\[\\]\":,1aå \\\\]{0,40}") {
            if let Ok(found) = extract_json(&reply) {
                prop_assert!(reply.trim_end().ends_with(found.rest));
            }
        }
    }
}
