//! What a provider's reason for stopping says about the reply. Only a known good one makes an answer.

use crate::model::fault::Fault;
use crate::model::{Outcome, Reply, Said};

const FINISHED: &[&str] = &[
    "stop",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
    "completed",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
];
const AT_LIMIT: &[&str] =
    &["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"];
/// Parts of words, since these come with all kinds of detail.
const DECLINED: &[&str] = &[
    "refusal",
    "content_filter",
    "_policy",
    "safety",
    "recitation",
    "blocklist",
    "prohibited",
    "spii",
    "sensitive",
    "guardrail",
    "toxic",
];
/// The server's own trouble, which another try may not meet.
const BROKEN: &[&str] = &[
    "error",
    "abort",
    "failed",
    "cancelled",
    "in_progress",
    "network_error",
    "insufficient_system_resource",
];

/// The reply that ended for `reason`, which some servers leave out. `complete` adds what it was
/// billed, for a fault too.
pub(super) fn ended(
    reason: Option<&str>,
    said: Said,
    complete: impl FnOnce(Reply) -> Reply,
) -> Result<Reply, Fault> {
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty()).unwrap_or("stop");
    let is = |known: &[&str]| known.iter().any(|word| word.eq_ignore_ascii_case(reason));
    let reply = if is(FINISHED) {
        Reply::saying(Outcome::Ok, said)
    } else if is(AT_LIMIT) {
        Reply::saying(Outcome::CutOff, said)
    } else if DECLINED.iter().any(|word| reason.to_lowercase().contains(word)) {
        Reply::saying(Outcome::Refused, said)
    } else if is(BROKEN) {
        let billed = complete(Reply::saying(Outcome::Error, Said::default()));
        return Err(Fault::unanswered(format!("the reply broke off (`{reason}`)")).billed(billed));
    } else {
        Reply::ending_oddly(reason, said)
    };
    Ok(complete(reply))
}
