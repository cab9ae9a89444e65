//! Tests of the whole program against a real API server.
