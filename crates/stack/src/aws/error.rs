//! Classifies the errors of calls to AWS.

use std::error::Error;

use aws_sdk_cloudformation::error::{ProvideErrorMetadata, SdkError};

/// The error of a call to AWS. Only an [`Invalid`](ErrorKind::Invalid) one says anything about a stack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AwsError {
    pub kind: ErrorKind,
    pub code: String,
    /// AWS's words, which may quote a parameter.
    pub message: String,
}

/// The class of an [`AwsError`], which decides whether and how the call is retried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorKind {
    /// AWS understood the request, and refused it.
    Invalid,
    /// AWS asks for fewer calls, and did nothing.
    Throttled,
    /// The caller may not do this.
    Denied,
    /// There was no answer, or a 5xx. A write may have happened.
    Outage,
    /// Credentials, a quota, or anything else.
    Other,
}

impl AwsError {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            code: String::new(),
            message: message.into(),
        }
    }

    pub(super) fn of<E: ProvideErrorMetadata + Error + 'static>(error: &SdkError<E>) -> Self {
        let status = error.raw_response().map(|it| it.status().as_u16());
        if let (Some(status), Some(code)) = (status, error.code()) {
            let (kind, message) = (kind_of(status, code), error.message().unwrap_or(code));
            return Self {
                kind,
                code: code.to_owned(),
                message: message.to_owned(),
            };
        }
        let outage = |message: String| Self::new(ErrorKind::Outage, message);
        match (status, error) {
            (Some(429), _) => Self::new(ErrorKind::Throttled, "AWS answered 429"),
            (Some(status), _) => outage(format!("AWS's answer ({status}) cannot be read")),
            (None, SdkError::TimeoutError(_)) => outage("AWS did not answer in time".into()),
            (None, SdkError::DispatchFailure(cause)) if cause.is_io() || cause.is_timeout() => {
                outage(format!("cannot reach AWS: {}", causes(error)))
            }
            _ => Self::new(
                ErrorKind::Other,
                format!("cannot call AWS: {}", causes(error)),
            ),
        }
    }

    /// "No such stack" and "nothing to do" share their code with real errors.
    pub fn says(&self, text: &str) -> bool {
        self.kind == ErrorKind::Invalid && self.message.contains(text)
    }

    /// Whether the stack that was named is not there. A role, a bucket or a parameter may not exist either.
    pub fn is_no_stack(&self) -> bool {
        self.says("does not exist") && self.message.starts_with("Stack")
    }

    pub fn is_invalid(&self) -> bool {
        self.kind == ErrorKind::Invalid
    }

    pub fn is_denied(&self) -> bool {
        self.kind == ErrorKind::Denied
    }

    /// Whether it is likely to be over in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Outage)
    }
}

fn kind_of(status: u16, code: &str) -> ErrorKind {
    match (status, code) {
        (429, _) | (_, "Throttling" | "ThrottlingException" | "RequestLimitExceeded") => {
            ErrorKind::Throttled
        }
        (500.., _) => ErrorKind::Outage,
        (_, "AccessDenied" | "AccessDeniedException") => ErrorKind::Denied,
        (
            _,
            "ValidationError"
            | "InsufficientCapabilitiesException"
            | "InvalidParameterValue"
            | "InvalidParameterCombination"
            | "MalformedInput",
        ) => ErrorKind::Invalid,
        _ => ErrorKind::Other,
    }
}

fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(error.source(), |it| (*it).source());
    let mut causes = Vec::from_iter(chain.map(ToString::to_string));
    causes.retain(|it| !matches!(it.as_str(), "other" | "io error"));
    causes.dedup();
    causes.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_aws_saying_so_of_the_stack_means_that_it_is_gone() {
        for (status, code, message, is_gone) in [
            (
                400,
                "ValidationError",
                "Stack with id a does not exist",
                true,
            ),
            (400, "ValidationError", "Stack [a] does not exist", true),
            (400, "ValidationError", "Role a does not exist", false),
            (400, "Throttling", "Stack with id a does not exist", false),
            (
                500,
                "ValidationError",
                "Stack with id a does not exist",
                false,
            ),
            (403, "InvalidClientTokenId", "The key does not exist", false),
        ] {
            let error = AwsError::new(kind_of(status, code), message);
            assert_eq!(error.is_no_stack(), is_gone, "{code} {message}");
        }
    }
}
