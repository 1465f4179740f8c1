//! A server over a whole run: started when it is first needed, again when it has died, and at last given up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use super::config::Entry;
use super::session::{Failure, Session};
use crate::model::{Secrets, Tool};

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// A call's time starts when it has one of these places.
const CALLS_AT_ONCE: usize = 8;
/// How many starts, or rounds of calls, may come to nothing in a row.
const PATIENCE: u32 = 3;

pub(super) struct Server {
    pub entry: Entry,
    secrets: Secrets,
    places: Semaphore,
    state: Mutex<State>,
    /// Both count from its last result.
    starts: AtomicU32,
    timeouts: AtomicU32,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Open(Arc<Session>),
    GivenUp(String),
}

impl Server {
    pub fn new(entry: Entry) -> Self {
        let (secrets, state, starts, timeouts) = Default::default();
        Self { entry, secrets, places: Semaphore::new(CALLS_AT_ONCE), state, starts, timeouts }
    }

    async fn session(&self) -> Result<Arc<Session>, Failure> {
        let state = &mut *self.state.lock().await;
        match state {
            State::Open(session) if !session.is_closed() => return Ok(session.clone()),
            State::GivenUp(why) => return Err(Failure::Server(why.clone())),
            _ => {}
        }
        let limit = self.entry.timeout.unwrap_or_default().max(USUAL_TIMEOUT);
        let opened = match self.starts.fetch_add(1, Relaxed) < PATIENCE {
            true => timeout(limit, Session::open(&self.entry.reach, &self.secrets)).await,
            false => Ok(Err(Failure::Server("it keeps dying".into()))),
        };
        let opened = opened.unwrap_or_else(|_| Err(Failure::Server(silence(limit)))).map(Arc::new);
        *state = match &opened {
            Ok(session) => State::Open(session.clone()),
            Err(failure) => State::GivenUp(self.explain(failure)),
        };
        opened
    }

    /// The failure, fit to store and show.
    pub fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::Entry(error) => self.secrets.clean_error(&error.to_string()),
            Failure::Server(why) => self.secrets.clean_error(why),
        }
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let session = self.session().await?;
        let listed = timeout(USUAL_TIMEOUT, session.tools()).await;
        listed.unwrap_or_else(|_| Err(silence(USUAL_TIMEOUT))).map_err(Failure::Server)
    }

    /// A call that got no result is not repeated, since the tool may have acted on it.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        limit: Option<Duration>,
    ) -> Result<String, Failure> {
        let _place = self.places.acquire().await;
        if self.timeouts.load(Relaxed) > (PATIENCE - 1) * CALLS_AT_ONCE as u32 {
            return Err(Failure::Server("it has stopped answering".into()));
        }
        let session = self.session().await?;
        let limit = self.entry.timeout.or(limit).unwrap_or(USUAL_TIMEOUT);
        let Ok(result) = timeout(limit, session.call(tool, arguments)).await else {
            self.timeouts.fetch_add(1, Relaxed);
            return Err(Failure::Server(silence(limit)));
        };
        let mut text = result.map_err(Failure::Server)?;
        self.starts.store(0, Relaxed);
        self.timeouts.store(0, Relaxed);
        self.secrets.clean_text(&mut text);
        Ok(text)
    }

    pub async fn close(&self) {
        if let State::Open(session) = std::mem::take(&mut *self.state.lock().await)
            && let Some(session) = Arc::into_inner(session)
        {
            session.close().await;
        }
    }
}

fn silence(limit: Duration) -> String {
    format!("no answer within {} s", limit.as_secs_f64())
}
