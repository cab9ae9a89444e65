//! Logs on stderr, filtered by `WINDLASS_LOG`.

use std::{panic, sync::OnceLock};

use tracing::{Level, Metadata};
use tracing_subscriber::{EnvFilter, filter::filter_fn, prelude::*};

use crate::{args::variable, output::LogWriter};

static REFILTER: OnceLock<Box<dyn Fn(EnvFilter) + Send + Sync>> = OnceLock::new();

/// The AWS SDK and the HTTP libraries below it log whole requests, with parameters and credentials.
fn is_safe(event: &Metadata<'_>) -> bool {
    let libraries = ["aws", "h2", "hyper", "rustls"];
    !libraries.iter().any(|it| event.target().starts_with(it))
}

fn filter() -> Option<EnvFilter> {
    variable("WINDLASS_LOG").map(EnvFilter::new)
}

fn json_filter() -> EnvFilter {
    filter().unwrap_or_else(|| EnvFilter::new("info"))
}

/// Has Windlass's own crates log down to `level` from now on, or with `None` as at the start.
pub fn set_level(level: Option<Level>) {
    let own = level.and_then(|it| format!("windlass={it}").parse().ok());
    let filter = own
        .into_iter()
        .fold(json_filter(), EnvFilter::add_directive);
    if let Some(refilter) = REFILTER.get() {
        refilter(filter);
    }
}

/// Text, and only if it is asked for. Says whether it is.
pub fn start_text() -> bool {
    filter().is_some_and(|filter| {
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(|| LogWriter)
            .with_ansi(false)
            .log_internal_errors(false)
            .finish()
            .with(filter_fn(is_safe))
            .try_init()
            .is_ok()
    })
}

/// One JSON document a line, panics included. Says whether it started.
pub fn start_json() -> bool {
    let builder = tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_env_filter(json_filter())
        .with_writer(|| LogWriter)
        .log_internal_errors(false)
        .with_filter_reloading();
    let handle = builder.reload_handle();
    let _ = REFILTER.set(Box::new(move |filter| drop(handle.reload(filter))));
    let started = builder.finish().with(filter_fn(is_safe)).try_init();
    panic::set_hook(Box::new(|panic| tracing::error!(%panic, "panicked")));
    started.is_ok()
}
