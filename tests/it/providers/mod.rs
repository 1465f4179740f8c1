//! Tests of the providers, against loopback servers that speak the vendors' formats.

mod attachments;
mod batch;
mod batch_server;
mod budget;
mod chaos;
mod clouds;
mod command;
mod config;
mod errors;
mod harness;
mod keys;
mod replies;
mod requests;
mod responses;
mod scripted;
mod streams;
mod vendor;
mod whole_runs;
