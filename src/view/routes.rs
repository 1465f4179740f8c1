//! The viewer's addresses, and how a blocking function becomes the answer to one.

use std::fmt::Display;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Json, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::catalog::{Catalog, Opened};
use super::{grading, items, live, questions, runs};
use crate::Result;
use crate::report::WEB;

/// Where the front end's files are.
pub const FILES: &str = "/web/";

type Shared = State<Arc<Catalog>>;

/// The query of an address that takes none.
#[derive(serde::Deserialize)]
pub struct Nothing {}

pub fn router(catalog: Catalog) -> Router {
    Router::new()
        .route("/", get(|| async { file("viewer/index.html") }))
        .route("/web/{*path}", get(|Path(path): Path<String>| async move { file(&path) }))
        .route("/api/runs", reading(runs::list))
        .route("/api/diff", reading(runs::diff))
        .route("/api/runs/{run}", of_run(runs::about))
        .route("/api/runs/{run}/overview", of_run(runs::overview))
        .route("/api/runs/{run}/graph", of_run(runs::graph))
        .route("/api/runs/{run}/table", of_run(runs::table))
        .route("/api/runs/{run}/choices", of_run(items::choices))
        .route("/api/runs/{run}/items", of_run(items::page))
        .route("/api/runs/{run}/item", of_run(items::one))
        .route("/api/runs/{run}/live", of_run(live::progress))
        .route("/api/runs/{run}/questions", of_run(questions::open))
        .route("/api/runs/{run}/answers", storing(questions::answer))
        .route("/api/runs/{run}/sample", of_run(grading::next))
        .route("/api/runs/{run}/grades", storing(grading::grade))
        .fallback(|| async { refusal(StatusCode::NOT_FOUND, "there is nothing at this address") })
        .with_state(Arc::new(catalog))
}

pub fn refusal(status: StatusCode, reason: impl Display) -> Response {
    (status, Json(json!({ "error": reason.to_string() }))).into_response()
}

fn file(path: &str) -> Response {
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/html; charset=utf-8",
    };
    match WEB.get_file(path) {
        Some(file) => ([(header::CONTENT_TYPE, kind)], file.contents()).into_response(),
        None => refusal(StatusCode::NOT_FOUND, "there is no such file"),
    }
}

/// What is asked of one run, with the catalog for what concerns another.
type Work<Asked> = fn(&Arc<Opened>, &Catalog, Asked) -> Result<Value>;

fn reading<Asked: DeserializeOwned + Send + 'static>(
    work: fn(&Catalog, Asked) -> Result<Value>,
) -> MethodRouter<Arc<Catalog>> {
    get(move |State(catalog): Shared, Query(asked): Query<Asked>| {
        blocking(move || respond(work(&catalog, asked)))
    })
}

fn of_run<Asked: DeserializeOwned + Send + 'static>(
    work: Work<Asked>,
) -> MethodRouter<Arc<Catalog>> {
    get(move |State(catalog): Shared, Path(run): Path<String>, Query(asked): Query<Asked>| {
        blocking(move || with_run(&catalog, &run, work, asked))
    })
}

fn storing<Asked: DeserializeOwned + Send + 'static>(
    work: Work<Asked>,
) -> MethodRouter<Arc<Catalog>> {
    post(move |State(catalog): Shared, Path(run): Path<String>, Json(asked): Json<Asked>| {
        blocking(move || with_run(&catalog, &run, work, asked))
    })
}

fn with_run<Asked>(catalog: &Catalog, run: &str, work: Work<Asked>, asked: Asked) -> Response {
    match catalog.open(run) {
        Ok(run) => respond(work(&run, catalog, asked)),
        Err(error) => refusal(StatusCode::NOT_FOUND, error),
    }
}

fn respond(answer: Result<Value>) -> Response {
    answer
        .map_or_else(|error| refusal(StatusCode::BAD_REQUEST, error), |it| Json(it).into_response())
}

async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    let answer = tokio::task::spawn_blocking(work).await;
    answer.unwrap_or_else(|panic| refusal(StatusCode::INTERNAL_SERVER_ERROR, panic))
}
