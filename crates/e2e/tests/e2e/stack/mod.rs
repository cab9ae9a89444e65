//! The Stack controller, with the real SDK, against the fake AWS.

mod fake;
