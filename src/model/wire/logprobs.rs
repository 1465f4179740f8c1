//! The log probabilities of a reply's tokens, lined up with its text.

use serde_json::Value;

/// For each token that spells part of `text`: where in it the token ends, and its log probability.
/// Servers also list the tokens of reasoning and of the stop, which are left out.
pub(super) fn align<'a>(text: &str, tokens: impl Iterator<Item = &'a Value>) -> Vec<(u32, f32)> {
    let (mut spelt, mut spans) = (Vec::new(), Vec::new());
    for token in tokens {
        let start = spelt.len();
        // A token may hold half a character, which only `bytes` can tell.
        match token["bytes"].as_array().filter(|bytes| !bytes.is_empty()) {
            Some(bytes) => spelt.extend(bytes.iter().filter_map(Value::as_u64).map(|b| b as u8)),
            None => spelt.extend(token["token"].as_str().unwrap_or_default().bytes()),
        }
        let Some(logprob) = token["logprob"].as_f64() else { return Vec::new() };
        spans.push((start, spelt.len(), logprob.clamp(-9999.0, 0.0) as f32));
    }
    let Some(first) = memchr::memmem::rfind(&spelt, text.as_bytes()) else { return Vec::new() };
    let last = first + text.len();
    let within = spans.into_iter().filter(|(start, end, _)| *start < last && *end > first);
    within.map(|(_, end, logprob)| ((end.min(last) - first) as u32, logprob)).collect()
}
