//! Flags that every operator built on controller-runtime has. They are taken so that its arguments can stay.

use clap::{ArgAction, Args};

/// Flags that are accepted and have no effect. `WINDLASS_LOG` filters the log, which is always JSON.
#[derive(Args)]
pub struct IgnoredFlags {
    #[arg(long, hide = true, aliases = ["zap-encoder", "zap-stacktrace-level", "zap-time-encoding"], allow_hyphen_values = true)]
    zap_log_level: Vec<String>,
    #[arg(long, hide = true, aliases = ["no-webhook", "enable-http2"], action = ArgAction::Append, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    zap_devel: Vec<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = plain_metrics)]
    metrics_secure: Option<String>,
}

/// To serve in the clear what was asked for over TLS would be worse than not to start.
fn plain_metrics(value: &str) -> Result<String, &'static str> {
    let is_off = value.eq_ignore_ascii_case("false");
    is_off
        .then(|| value.to_owned())
        .ok_or("metrics are served over plain HTTP only; bind them to 127.0.0.1 behind a proxy")
}
