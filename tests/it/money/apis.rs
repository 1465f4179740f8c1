//! The cap and the bill through each API, streamed or not, at a priority price and with broken replies.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::till::DOLLARS_PER_MILLION;
use super::{ask_at, with_rows};
use crate::support::server::{Request, Response, Server};

const INPUT: u64 = 20;
const OUTPUT: u64 = 900;

/// The reply in the form that was asked for, as the lines of a stream or as one body.
fn reply(request: &Request, is_aborted: bool) -> Vec<Value> {
    let is_streamed = request.json()["stream"] == true;
    if request.path.ends_with("/responses") {
        let message =
            json!({"type": "message", "content": [{"type": "output_text", "text": "fine"}]});
        let whole = json!({
            "status": if is_aborted { "cancelled" } else { "completed" }, "service_tier": "priority",
            "output": [message], "usage": {"input_tokens": INPUT, "output_tokens": OUTPUT},
        });
        let events = [
            json!({"type": "response.created"}),
            json!({"type": "response.completed", "response": whole}),
        ];
        return if is_streamed { events.into() } else { vec![whole] };
    }
    let (said, reason) = (json!({"content": "fine"}), if is_aborted { "abort" } else { "stop" });
    let last = json!({
        "service_tier": "priority", "usage": {"prompt_tokens": INPUT, "completion_tokens": OUTPUT},
        "choices": [{"index": 0, "finish_reason": reason, "message": said}],
    });
    let first = json!({"choices": [{"index": 0, "delta": said}]});
    is_streamed.then_some(first).into_iter().chain([last]).collect()
}

#[test]
fn every_way_of_calling_stays_under_the_cap_and_accounts_for_the_bill() {
    for (api, stream) in itertools::iproduct!(["chat", "responses"], [false, true]) {
        let bill = Arc::new(Mutex::new(0.0));
        let books = bill.clone();
        let server = Server::start(move |request| {
            *books.lock() += 2.0 * (INPUT + OUTPUT) as f64 * DOLLARS_PER_MILLION / 1e6;
            let mut pieces = reply(request, request.number % 5 == 2);
            pieces.truncate(pieces.len() - usize::from(request.number % 5 == 4));
            let line =
                |piece| if stream { format!("data: {piece}\n\n") } else { format!("{piece}") };
            Response::text(200, pieces.iter().map(line).collect::<String>())
        });
        let flags = format!(
            "--max-cost 0.4 --set max_output_tokens=1000 --set api={api} --set stream={stream} \
             --set 'extra_body={{\"service_tier\": \"priority\"}}'"
        );
        let run = with_rows(40).svep(&format!("{} {flags}", ask_at(&server.url))).exits(3);
        let ((known, greatest), bill) = (run.spend(), *bill.lock());
        assert!(run.cells("done") > 5 && bill <= 0.4, "{api} {stream}: {bill}");
        assert!(
            0.75 * bill < known && known < bill && bill <= greatest,
            "{known} < {bill} <= {greatest}"
        );
    }
}
