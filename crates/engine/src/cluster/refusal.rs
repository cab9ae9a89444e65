//! Reads an HTTP error, which may come from the API server or from a gateway before it.

use std::time::Duration;

use http::{StatusCode, header::RETRY_AFTER, response::Parts};
use kube::core::Status;

use crate::Error;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The error in an answer that is not a success.
pub(super) fn error(server: &str, head: &Parts, body: &[u8]) -> Error {
    let code = head.status;
    let status = serde_json::from_slice::<Status>(body).ok();
    if let Some(status) = status.filter(|it| it.is_failure() && it.code != 0) {
        return Error::Refused(status.boxed());
    }
    // These say that an object is absent or has changed. Only the API server, which marks its answers, can know.
    if matches!(code.as_u16(), 404 | 409 | 410) && !head.headers.contains_key("audit-id") {
        return Error::Unreachable {
            server: server.to_owned(),
            cause: format!("a proxy or another server answered {code}"),
        };
    }
    let text = String::from_utf8_lossy(body);
    let text = text.trim();
    let message = match text.is_empty() || text.starts_with('<') {
        true => format!("the server answered {code}"),
        false => format!("the server answered {code}: {text:.4000}"),
    };
    Error::Refused(
        Status::failure(&message, "")
            .with_code(code.as_u16())
            .boxed(),
    )
}

/// How long the server wants us to wait before the same request, if it wants that request again.
pub(super) fn pause(head: &Parts, error: &Error) -> Option<Duration> {
    let header = head.headers.get(RETRY_AFTER);
    let in_header = header.and_then(|it| it.to_str().ok()?.trim().parse().ok());
    let in_body = || {
        error
            .status()?
            .details
            .as_ref()
            .map(|it| it.retry_after_seconds)
    };
    let seconds: u32 = match head.status {
        // A webhook may deny a request with any code.
        _ if error.is_denial() => return None,
        StatusCode::TOO_MANY_REQUESTS => in_header.or_else(in_body).unwrap_or(1),
        code if code.is_server_error() => in_header?,
        _ => return None,
    };
    Some(Duration::from_secs(seconds.max(1).into()).min(LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(code: u16, header: Option<(&str, &str)>, body: &str) -> (Error, Option<u64>) {
        let response = http::Response::builder().status(code);
        let response = (header.into_iter()).fold(response, |it, (k, v)| it.header(k, v));
        let head = response.body(()).unwrap().into_parts().0;
        let error = error("https://k", &head, body.as_bytes());
        let pause = pause(&head, &error).map(|it| it.as_secs());
        (error, pause)
    }

    #[test]
    fn a_gateways_error_keeps_its_code_and_never_means_that_an_object_is_gone() {
        for body in [r#"{"message":"no upstream"}"#, "<html>", "", "[1]", "busy"] {
            assert!(read(503, None, body).0.is_transient(), "{body}");
            assert!(!read(400, None, body).0.is_transient(), "{body}");
            assert!(!read(404, None, body).0.is_not_found(), "{body}");
            assert!(read(404, Some(("audit-id", "1")), body).0.is_not_found());
        }
    }

    #[test]
    fn the_pause_comes_from_the_header_or_else_the_body() {
        let status = r#"{"status":"Failure","code":429,"details":{"retryAfterSeconds":3}}"#;
        for (code, header, body, expected) in [
            (429, Some("32"), "Too many requests", Some(32)),
            (429, Some("9999"), "", Some(60)),
            (429, Some("Fri, 01 Jan 2027 00:00:00 GMT"), "", Some(1)),
            (429, None, status, Some(3)),
            (503, Some("2"), "", Some(2)),
            (503, None, "", None),
            (403, Some("2"), "", None),
        ] {
            let header = header.map(|it| ("retry-after", it));
            assert_eq!(read(code, header, body).1, expected, "{code} {header:?}");
        }
    }
}
