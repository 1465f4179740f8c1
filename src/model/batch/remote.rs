//! The two batch APIs' requests and formats.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Batch;
use crate::model::fault::{Class, Fault};
use crate::model::gate::backoff;
use crate::model::http::Http;
use crate::model::wire::Api;
use crate::model::{Model, Reply, lenient};

/// How far the provider's clock may be from ours.
const CLOCK_SLACK: TimeDelta = TimeDelta::days(1);
/// A batch's files are far larger than a reply.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(3600);

/// A batch as its provider describes it.
pub(super) struct Listed {
    pub id: String,
    pub has_ended: bool,
    /// Why requests have no result, such as that the batch expired.
    pub ending: String,
    /// Whether it failed for holding more tokens than the provider lets wait.
    pub is_too_large: bool,
    pub results: Vec<Url>,
    /// Our tag, where the API keeps one.
    tag: Option<String>,
    size: u64,
    created: Option<DateTime<Utc>>,
}

pub(super) struct Remote<'a> {
    model: &'a Model,
    http: &'a Http,
}

impl<'a> Remote<'a> {
    pub fn of(model: &'a Model) -> Self {
        Self { model, http: model.http().expect("only HTTP providers have batches") }
    }

    pub fn api(&self) -> Api {
        self.http.api
    }

    /// Whether the provider's list shows our tags. If not, only the results tell whose a batch is.
    pub fn keeps_tags(&self) -> bool {
        self.api() != Api::Anthropic
    }

    fn batches_url(&self, rest: &[&str]) -> Url {
        let root: &[&str] = if self.keeps_tags() { &["batches"] } else { &["messages", "batches"] };
        self.http.endpoint.url(&[root, rest].concat())
    }

    /// Does all that costs nothing, and gives the body of the request that creates the batch.
    pub async fn prepare(&self, batch: &Batch, mut requests: Vec<u8>) -> Result<Vec<u8>, Fault> {
        if self.api() == Api::Anthropic {
            requests.extend(b"]}");
            return Ok(requests);
        }
        let requests = bytes::Bytes::from(requests);
        let upload = || {
            let file = Part::stream_with_length(requests.clone(), requests.len() as u64);
            let file = file.file_name(format!("svep-{}.jsonl", batch.tag));
            let form = Form::new().text("purpose", "batch").part("file", file);
            let request =
                self.http.endpoint.request(Method::POST, self.http.endpoint.url(&["files"]))?;
            Ok(request.multipart(form).timeout(TRANSFER_TIMEOUT))
        };
        let file = self.json(self.retried(upload).await?).await?;
        let creation = json!({
            "input_file_id": file["id"],
            "endpoint": format!("/v1/{}", self.api().path()),
            "completion_window": "24h",
            "metadata": {"svep": batch.tag},
        });
        Ok(creation.to_string().into_bytes())
    }

    /// Creates the batch and gives its id. This alone is never tried again.
    pub async fn create(&self, creation: Vec<u8>) -> Result<String, Fault> {
        let timeout = self.model.timeout() + Duration::from_secs(creation.len() as u64 / 100_000);
        let request = self.http.endpoint.request(Method::POST, self.batches_url(&[]))?;
        let response =
            self.http.endpoint.check(request.body(creation).timeout(timeout).send().await);
        Ok(self.listed(&self.json(response.await?).await?)?.id)
    }

    pub async fn look_up(&self, id: &str) -> Result<Listed, Fault> {
        self.listed(
            &self.json(self.get(self.batches_url(&[id]), self.model.timeout()).await?).await?,
        )
    }

    /// The provider's batches that could be `batch`. Lists come newest first.
    pub async fn candidates(&self, batch: &Batch) -> Result<Vec<Listed>, Fault> {
        let (mut found, mut after) = (Vec::new(), None::<String>);
        loop {
            let mut url = self.batches_url(&[]);
            let cursor = if self.keeps_tags() { "after" } else { "after_id" };
            url.query_pairs_mut()
                .append_pair("limit", "100")
                .extend_pairs(after.iter().map(|id| (cursor, id)));
            let page = self.json(self.get(url, self.model.timeout()).await?).await?;
            let entries = page["data"]
                .as_array()
                .ok_or_else(|| Fault::garbled(page.to_string().as_bytes()))?;
            let previous = after.take();
            for entry in entries {
                let listed = self.listed(entry)?;
                let is_recent = listed.created.is_none_or(|at| at > batch.at - CLOCK_SLACK);
                after = is_recent.then(|| listed.id.clone());
                let could_be = match self.keeps_tags() {
                    true => listed.tag.as_ref() == Some(&batch.tag),
                    false => is_recent && listed.size == batch.calls.len() as u64,
                };
                found.extend(could_be.then_some(listed));
            }
            if page["has_more"] != true || after.is_none() || after == previous {
                return Ok(found);
            }
        }
    }

    fn listed(&self, batch: &Value) -> Result<Listed, Fault> {
        let id =
            batch["id"].as_str().ok_or_else(|| Fault::garbled(batch.to_string().as_bytes()))?;
        let counts =
            batch["request_counts"].as_object().into_iter().flat_map(|counts| counts.values());
        let status =
            batch["status"].as_str().or(batch["processing_status"].as_str()).unwrap_or_default();
        let results = match self.api() {
            // The key goes along, so a URL that leads to another server is not followed.
            Api::Anthropic => {
                let given = batch["results_url"].as_str().and_then(|url| Url::parse(url).ok());
                let given = given.filter(|url| url.origin() == self.http.url.origin());
                vec![given.unwrap_or_else(|| self.batches_url(&[id, "results"]))]
            }
            _ => ["output_file_id", "error_file_id"]
                .iter()
                .filter_map(|field| batch[field].as_str().filter(|file| !file.is_empty()))
                .map(|file| self.http.endpoint.url(&["files", file, "content"]))
                .collect(),
        };
        let created = &batch["created_at"];
        let as_number = created.as_i64().and_then(|seconds| DateTime::from_timestamp(seconds, 0));
        Ok(Listed {
            id: self.model.clean_error(id),
            has_ended: matches!(status, "ended" | "completed" | "failed" | "expired" | "cancelled"),
            ending: match batch["errors"]["data"][0]["message"].as_str() {
                Some(why) => format!("the batch is {status}: {why}"),
                None => format!("the batch is {status}, with no result for this request"),
            },
            is_too_large: batch["errors"]["data"][0]["code"] == "token_limit_exceeded",
            results,
            tag: batch["metadata"]["svep"].as_str().map(String::from),
            size: counts.filter_map(Value::as_u64).sum(),
            created: as_number.or_else(|| created.as_str()?.parse().ok()),
        })
    }

    /// Reads a file of results a line at a time, and gives `each` its `custom_id` and its result.
    /// Says whether every line could be read.
    pub async fn read_results(
        &self,
        url: &Url,
        mut each: impl FnMut(&str, Result<Reply, Fault>),
    ) -> Result<bool, Fault> {
        let mut response = self.get(url.clone(), TRANSFER_TIMEOUT).await?;
        let (mut rest, mut is_whole) = (Vec::new(), true);
        let mut is_read = |line: &[u8]| {
            let parsed = lenient::read(String::from_utf8_lossy(line).as_bytes(), |line| {
                serde_json::from_slice(line).map(|line: Line| (self.result(&line), line.custom_id))
            });
            parsed.map(|(result, id)| each(&id, result)).is_ok() || line.trim_ascii().is_empty()
        };
        while let Some(chunk) =
            response.chunk().await.map_err(|e| self.http.endpoint.transport_fault(e))?
        {
            let whole = memchr::memrchr(b'\n', &chunk).map(|end| rest.len() + end);
            rest.extend_from_slice(&chunk);
            if let Some(whole) = whole {
                rest[..whole]
                    .split(|byte| *byte == b'\n')
                    .for_each(|line| is_whole &= is_read(line));
                rest.drain(..whole);
            }
        }
        // A last line that is cut short means that the download was.
        if is_read(&rest) { Ok(is_whole) } else { Err(Fault::garbled(&rest)) }
    }

    fn result(&self, line: &Line) -> Result<Reply, Fault> {
        let Some(result) = line.response.as_ref().or(line.result.as_ref()) else {
            return Err(Fault::new(Class::Passing, line.error.to_string()));
        };
        match (result.status_code, result.body.or(result.message)) {
            (Some(status @ 300..), Some(body)) => {
                Err(Fault::of_response(status, &Default::default(), body.get().as_bytes()))
            }
            (_, Some(body)) => lenient::read(body.get().as_bytes(), |body| self.api().read(body)),
            _ if !result.error.is_null() => {
                Err(Fault { maybe_billed: false, ..Fault::of_error(None, &result.error) })
            }
            _ => Err(Fault::new(
                Class::Passing,
                format!("the request was {} in its batch", result.kind),
            )),
        }
    }

    async fn get(&self, url: Url, timeout: Duration) -> Result<Response, Fault> {
        self.retried(|| Ok(self.http.endpoint.request(Method::GET, url.clone())?.timeout(timeout)))
            .await
    }

    /// For requests that cost nothing when they are repeated.
    async fn retried(
        &self,
        request: impl Fn() -> Result<RequestBuilder, Fault>,
    ) -> Result<Response, Fault> {
        const LONGEST: Duration = Duration::from_secs(10);
        let mut tries = 0;
        loop {
            tries += 1;
            match self.http.endpoint.check(request()?.send().await).await {
                Err(Fault { class, wait, .. })
                    if class.may_pass()
                        && class != Class::Unreachable
                        && tries < self.model.tries() =>
                {
                    let usual = || backoff(tries - 1, LONGEST);
                    tokio::time::sleep(wait.unwrap_or_else(usual).min(LONGEST)).await;
                }
                result => return result,
            }
        }
    }

    async fn json(&self, response: Response) -> Result<Value, Fault> {
        let body = self.http.endpoint.read(response).await?;
        serde_json::from_slice(&body).map_err(|_| Fault::garbled(&body))
    }
}

/// One line of results. OpenAI fills `response` or `error`, and Anthropic `result`.
#[derive(Deserialize)]
struct Line<'a> {
    custom_id: String,
    #[serde(borrow)]
    response: Option<LineResult<'a>>,
    #[serde(borrow)]
    result: Option<LineResult<'a>>,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LineResult<'a> {
    status_code: Option<u16>,
    #[serde(borrow)]
    body: Option<&'a RawValue>,
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    error: Value,
}
