//! Mending what servers send in place of JSON. Such a reply has been paid for, and another try would
//! be spoiled in the same way.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// A string, or a number that JSON lacks.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|-?Infinity|-?NaN"#).expect("the pattern is valid")
});

/// Within a string: both halves of a character, one half, a raw control character, or another escape.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pair = r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}";
    let pattern = format!(r"(?is-u){pair}|(\\ud[89a-f][0-9a-f]{{2}})|([\x00-\x1f])|\\.");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// What `read` makes of `json`, or else of `json` without a byte order mark, with U+FFFD for half a
/// character, with control characters escaped, and with null for `NaN` and `Infinity`.
pub(super) fn read<T, E>(json: &[u8], read: impl Fn(&[u8]) -> Result<T, E>) -> Result<T, E> {
    read(json).or_else(|error| match mended(json) {
        mended if *mended == *json => Err(error),
        mended => read(&mended),
    })
}

fn mended(json: &[u8]) -> Cow<'_, [u8]> {
    let escape = |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(_), _) => "\u{fffd}".into(),
        (_, Some(control)) => format!("\\u{:04x}", control.as_bytes()[0]).into_bytes(),
        _ => found[0].to_vec(),
    };
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    TOKEN.replace_all(json, |found: &Captures| match found[0][0] {
        b'"' => ESCAPE.replace_all(&found[0], escape).into_owned(),
        _ => b"null".to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_what_json_lacks_is_changed() {
        let text = "\u{feff}[\"\\ud83d \\uDE00 \\ud83d\\ude00 \\\\ud83d NaN\t\", -Infinity, NaN]";
        let value: Value = read(text.as_bytes(), |json| serde_json::from_slice(json)).unwrap();
        assert_eq!(value, json!(["\u{fffd} \u{fffd} 😀 \\ud83d NaN\t", null, null]));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn json_is_left_as_it_is(texts in prop::collection::vec(r#"(NaN|\\|"|ud83d|\n|.){0,8}"#, 0..4)) {
            let json = serde_json::to_vec_pretty(&texts).unwrap();
            prop_assert_eq!(&*mended(&json), &*json);
        }
    }
}
