//! `svep view`: a local web application over run folders.
//!
//! `guard` decides who may ask, and `routes` what can be asked. The `catalog` finds the runs and keeps
//! the latest few open. The answers come from `runs`, `items`, `live`, `questions` and
//! `grading`, which are plain blocking functions; the last two store what people say through `answers`.
//! The front end is in the repository's `web/`, and docs/api.md has the API.

mod answers;
mod catalog;
mod grading;
mod guard;
mod items;
mod live;
mod questions;
mod routes;
mod runs;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use catalog::Catalog;
use guard::Token;

use crate::{Error, Registry, Result};

/// A viewer that has its port.
pub struct Viewer {
    listener: TcpListener,
    token: Token,
    catalog: Catalog,
}

impl Viewer {
    /// Checks that the folders hold runs, and takes a port on loopback. Port 0 is any that is free.
    pub fn bind(dirs: Vec<PathBuf>, port: u16, registry: &Registry) -> Result<Self> {
        let catalog = Catalog::new(dirs, registry.clone())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::new(error)
                .at(format_args!("port {port}"))
                .hint("leave out --port to get a free one")
        })?;
        Ok(Self { listener, token: Token::random(), catalog })
    }

    /// What to open in a browser.
    pub fn address(&self) -> Result<String> {
        Ok(format!("http://{}/?token={}", self.listener.local_addr()?, self.token))
    }

    /// Answers requests until the process is ended. Whatever is stored is on the disk before its answer goes.
    pub fn serve(self) -> Result<()> {
        let Self { listener, token, catalog } = self;
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let guard = axum::middleware::from_fn_with_state(token, guard::guard);
            let app = routes::router(catalog).layer(guard);
            Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await?)
        })
    }
}
