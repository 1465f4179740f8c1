//! An HTTP endpoint, and the exchange with it.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

use super::address::{Address, Env, is_loopback};
use super::fault::{Class, Fault};
use super::google::Google;
use super::quota::Quota;
use super::secret::Secrets;
use crate::{Error, Result};

const LARGEST_REPLY: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Endpoint {
    pub address: Address,
    pub secrets: Secrets,
    google: Option<Google>,
    /// The headers of every request, unless the key is missing or unfit.
    headers: Result<HeaderMap>,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub fn new(address: Address, env: Env) -> Self {
        Self {
            headers: address.header_map(env),
            secrets: address.secrets(env),
            google: address.google(env),
            address,
            client: OnceLock::new(),
        }
    }

    pub fn check_key(&self) -> Result<()> {
        self.headers.as_ref().map(drop).map_err(Error::clone)
    }

    /// The URL of one of the API's paths.
    pub fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.address.base.clone();
        url.path_segments_mut().expect("it is an HTTP URL").pop_if_empty().extend(segments);
        url
    }

    /// Loading root certificates takes milliseconds, so the client is built for the first request.
    fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            let base = &self.address.base;
            let is_local = is_loopback(base);
            let builder = Client::builder()
                .default_headers(self.headers.clone().map_err(|error| error.to_string())?)
                .redirect(reqwest::redirect::Policy::none())
                // Every try must be in the journal.
                .retry(reqwest::retry::never())
                .referer(false)
                .connect_timeout(CONNECT_TIMEOUT)
                .tls_built_in_root_certs(!is_local || base.scheme() == "https");
            let builder = if is_local { builder.no_proxy() } else { builder };
            builder.build().map_err(|error| causes(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(|why| Fault::new(Class::Access, why))
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Fault> {
        Ok(self.client()?.request(method, url))
    }

    /// Posts `body` from a task of its own, so that the caller's thread is woken only once. Gives
    /// the body of a success, the time that it took, and what was said of rate limits.
    pub async fn post(
        self: &Arc<Self>,
        url: Url,
        body: Vec<u8>,
        timeout: Duration,
    ) -> (Result<Bytes, Fault>, Duration, Quota) {
        let endpoint = self.clone();
        let task = tokio::spawn(async move {
            let (started, mut quota) = (Instant::now(), Quota::default());
            let exchange = async {
                let mut request = reqwest::Request::new(Method::POST, url);
                *request.body_mut() = Some(body.into());
                if let Some(google) = &endpoint.google {
                    let token = Box::pin(google.authorization(&endpoint.secrets)).await?;
                    request.headers_mut().insert(AUTHORIZATION, token);
                }
                let response = endpoint.client()?.execute(request).await;
                quota = response.as_ref().map_or(quota, |response| Quota::of(response.headers()));
                endpoint.read(endpoint.check(response).await?).await
            };
            let result = tokio::time::timeout(timeout, exchange).await;
            (result.unwrap_or_else(|_| Err(Fault::timeout(timeout))), started.elapsed(), quota)
        });
        let _ends_with_us = Abort(task.abort_handle());
        task.await.unwrap_or_else(|why| {
            (Err(Fault::unanswered(why.to_string())), Duration::ZERO, Quota::default())
        })
    }

    /// Lets only a success through.
    pub async fn check(&self, response: reqwest::Result<Response>) -> Result<Response, Fault> {
        let mut response = response.map_err(|error| self.transport_fault(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let body = self.read(response).await.unwrap_or_default();
        Err(Fault::of_response(status.as_u16(), &headers, &body))
    }

    pub async fn read(&self, mut response: Response) -> Result<Bytes, Fault> {
        let (mut chunks, mut size) = (Vec::with_capacity(1), 0);
        while let Some(chunk) = response.chunk().await.map_err(|e| self.transport_fault(e))? {
            size += chunk.len();
            if size > LARGEST_REPLY {
                return Err(Fault::unanswered("the reply is larger than 64 MiB"));
            }
            chunks.push(chunk);
        }
        Ok(if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() })
    }

    pub fn transport_fault(&self, error: reqwest::Error) -> Fault {
        let is_refused = sources(&error)
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.kind() == std::io::ErrorKind::ConnectionRefused);
        if is_refused {
            Fault::new(Class::Unreachable, "nothing is listening there")
        } else if !error.is_connect() {
            Fault::unanswered(format!("the connection broke: {}", causes(&error)))
        } else {
            Fault::new(Class::Unreachable, format!("cannot connect: {}", causes(&error)))
        }
    }
}

struct Abort(tokio::task::AbortHandle);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn sources(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}

/// The innermost cause, since the outer ones only say that a request failed.
pub(crate) fn causes(error: &reqwest::Error) -> String {
    sources(error).last().map(ToString::to_string).unwrap_or_default()
}
