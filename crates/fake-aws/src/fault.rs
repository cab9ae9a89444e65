//! An error as AWS sends it.

use crate::xml::Xml;

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Fault {
    /// The HTTP status.
    pub status: u16,
    /// Such as `ValidationError`.
    pub code: String,
    /// What AWS says.
    pub message: String,
}

impl Fault {
    /// Any error.
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
        }
    }

    /// The code of bad input, of a missing stack and of an update with nothing to do.
    pub fn validation(message: impl Into<String>) -> Self {
        Self::new(400, "ValidationError", message)
    }

    /// Too many calls. It is a 400, not a 429.
    pub fn throttling() -> Self {
        Self::new(400, "Throttling", "Rate exceeded")
    }

    /// A 503.
    pub fn unavailable() -> Self {
        Self::new(503, "ServiceUnavailable", "Service is unavailable")
    }

    /// An access key that AWS does not know.
    pub fn bad_credentials() -> Self {
        let message = "The security token included in the request is invalid.";
        Self::new(403, "InvalidClientTokenId", message)
    }

    /// An action that the caller's policy lacks.
    pub fn denied(action: &str) -> Self {
        let message = format!("User is not authorized to perform: cloudformation:{action}");
        Self::new(403, "AccessDenied", message)
    }

    /// A failure of the proxy itself.
    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::new(500, "InternalFailure", cause.to_string())
    }

    pub(crate) fn to_xml(&self) -> Xml {
        let party = if self.status < 500 {
            "Sender"
        } else {
            "Receiver"
        };
        let error = Xml::default()
            .text("Type", party)
            .text("Code", &self.code)
            .text("Message", &self.message);
        Xml::default().nest("ErrorResponse", Xml::default().nest("Error", error))
    }
}
