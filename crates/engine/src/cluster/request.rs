//! One HTTP request to the API server.

use http::{Method, header};
use kube::client::Body;

use crate::{Error, Result, schema::packing};

const USER_AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));

/// A request that can be sent more than once.
#[derive(Clone)]
pub(super) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    /// JSON whose schemas are still packed, so that a request that waits for its turn takes little memory.
    pub body: String,
}

/// The last parameter of a request that stores nothing.
pub(super) const DRY_RUN: &str = "dryRun=All";
const JSON: &str = "application/json";

impl Request {
    pub fn get(url: String) -> Self {
        Self {
            method: Method::GET,
            url,
            accept: JSON,
            content_type: JSON,
            body: String::new(),
        }
    }

    pub fn write(method: Method, url: String, body: &serde_json::Value) -> Self {
        Self {
            method,
            body: body.to_string(),
            ..Self::get(url)
        }
    }

    /// Users' text is escaped, so it cannot end a URL like that.
    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.url.ends_with(DRY_RUN)
    }

    /// How many bytes its body has when it is sent.
    pub fn size(&self) -> usize {
        self.body.len() + packing::schema_bytes(&self.body)
    }

    pub fn to_http(&self) -> Result<http::Request<Body>> {
        http::Request::builder()
            .method(&self.method)
            .uri(&self.url)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::USER_AGENT, USER_AGENT)
            .body(as_sent(&self.body).into_bytes().into())
            .map_err(|error| {
                Error::Malformed(format!("cannot build a request for {}: {error}", self.url))
            })
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves bare.
fn as_sent(body: &str) -> String {
    let troubles_yaml = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let json = packing::expand(body);
    if !json.contains(troubles_yaml) {
        return json;
    }
    let escape = |c| match troubles_yaml(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    json.chars().map(escape).collect()
}
