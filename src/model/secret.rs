//! Keeping keys out of everything that is stored or shown, even when a server echoes them.

use parking_lot::RwLock;
use serde_json::Value;

use super::Reply;

const REDACTED: &str = "[redacted]";
/// A shorter key is a placeholder such as `ollama`, and answers that use the word must stay whole.
const SHORTEST_IN_ANSWERS: usize = 8;
const SHORTEST_IN_ERRORS: usize = 4;
const LONGEST_ERROR: usize = 600;

/// Whether a variable's name says that it holds a key.
pub(crate) fn is_secret(variable: &str) -> bool {
    const WORDS: &[&str] = &["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PAT"];
    variable.to_uppercase().split('_').any(|word| WORDS.contains(&word))
}

/// The keys that one endpoint or program is given. It has no `Debug`, so it cannot be printed.
#[derive(Default)]
pub(crate) struct Secrets(RwLock<Vec<String>>);

impl FromIterator<String> for Secrets {
    fn from_iter<I: IntoIterator<Item = String>>(keys: I) -> Self {
        Self(RwLock::new(keys.into_iter().filter(|key| key.len() >= SHORTEST_IN_ERRORS).collect()))
    }
}

impl Secrets {
    /// The keys in the environment, for code that is given all of it.
    pub fn of_environment() -> Self {
        let keys = std::env::vars_os().filter(|(name, _)| is_secret(&name.to_string_lossy()));
        let keys = keys.map(|(_, key)| key.to_string_lossy().trim().to_owned());
        keys.filter(|key| key.len() >= SHORTEST_IN_ANSWERS).collect()
    }

    /// `text` without keys.
    pub fn without_keys(&self, text: &str) -> String {
        self.0.read().iter().fold(text.to_owned(), |text, key| text.replace(key, REDACTED))
    }

    /// Adds a token that was made during the run.
    pub fn add(&self, token: &str) {
        let mut known = self.0.write();
        if token.len() >= SHORTEST_IN_ERRORS && !known.iter().any(|key| key == token) {
            known.push(token.to_owned());
        }
    }

    /// `message` without keys, on one line, and then cut short.
    pub fn clean_error(&self, message: &str) -> String {
        let message = self.without_keys(message);
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let mut line = itertools::join(words.filter(|word| !word.is_empty()), " ");
        if line.len() > LONGEST_ERROR {
            line.replace_range(line.floor_char_boundary(LONGEST_ERROR).., "...");
        }
        line
    }

    /// Takes the keys out of a text that is otherwise kept as it is.
    pub fn clean_text(&self, text: &mut String) {
        let keys = self.0.read();
        keys.iter()
            .filter(|key| key.len() >= SHORTEST_IN_ANSWERS)
            .for_each(|key| redact(text, key));
    }

    pub fn clean_reply(&self, reply: &mut Reply) {
        for key in self.0.read().iter().filter(|key| key.len() >= SHORTEST_IN_ANSWERS) {
            let said = &mut reply.said;
            let calls = said.tool_calls.iter_mut();
            let texts = calls.flat_map(|call| [&mut call.id, &mut call.name, &mut call.arguments]);
            let texts = texts
                .chain([&mut said.text])
                .chain(&mut reply.model_reported)
                .chain(&mut reply.error);
            texts.for_each(|text| redact(text, key));
            reply.invoice.raw_usage.iter_mut().for_each(|raw| redact_raw(raw, key));
            said.native.iter_mut().for_each(|value| redact_json(value, key));
        }
    }
}

fn redact(text: &mut String, key: &str) {
    if text.contains(key) {
        *text = text.replace(key, REDACTED);
    }
}

/// JSON text can spell a key with escapes.
fn redact_raw(json: &mut String, key: &str) {
    if json.contains('\\') {
        *json = serde_json::from_str::<Value>(json).unwrap_or_default().to_string();
    }
    redact(json, key);
}

fn redact_json(value: &mut Value, key: &str) {
    match value {
        Value::String(text) => redact(text, key),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(item, key)),
        Value::Object(fields) => {
            fields.retain(|name, _| !name.contains(key));
            fields.values_mut().for_each(|field| redact_json(field, key));
        }
        _ => {}
    }
}
