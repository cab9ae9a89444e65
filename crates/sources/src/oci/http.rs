//! Sends a fetch's HTTP requests. It follows redirects itself, to control where credentials go.

use std::time::Duration;

use reqwest::{
    Client, RequestBuilder, Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
    redirect::Policy,
};
use serde::de::DeserializeOwned;
use windlass_external::http::{self, is_loopback};

use super::retry;
use crate::{Error, error::printable, job::Job};

const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT: usize = 16 << 20;

/// A blocking HTTP client for one registry. Its waits end when the fetch is cancelled.
pub struct Http<'a> {
    client: Client,
    /// The registry is on this machine.
    is_local: bool,
    job: &'a Job<'a>,
}

/// A GET request, or the POST of a form.
pub struct Request<'a> {
    pub url: &'a Url,
    pub accept: &'a str,
    pub authorization: Option<&'a HeaderValue>,
    /// The body of a POST. It holds a credential.
    pub form: Option<&'a str>,
}

impl<'a> Http<'a> {
    pub fn new(is_local: bool, job: &'a Job<'a>) -> Result<Self, Error> {
        let client = http::client(&[], |builder| {
            let builder = builder
                .redirect(Policy::none())
                .connect_timeout(STALL_TIMEOUT)
                .read_timeout(STALL_TIMEOUT);
            // A proxy would carry plain HTTP off this machine.
            match is_local {
                true => builder.no_proxy(),
                false => builder,
            }
        });
        let failed = |why: String| Error::Local(format!("cannot set up HTTP: {}", printable(&why)));
        Ok(Self {
            client: client.map_err(failed)?,
            is_local,
            job,
        })
    }

    /// Follows redirects. Credentials go only to the scheme, host and port that were asked.
    pub fn send(&self, request: &Request) -> Result<Response, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send_retrying(request, &url)?;
            if !reply.status().is_redirection() {
                return Ok(reply);
            }
            url = http::redirect_target(&reply, &url)
                .ok_or_else(|| Error::Malformed("the server redirects to nowhere".to_owned()))?;
        }
        Err(Error::Malformed(format!(
            "the server redirects more than {MAX_REDIRECTS} times"
        )))
    }

    /// Sends one request, and sends it again after a failure that may pass.
    fn send_retrying(&self, request: &Request, url: &Url) -> Result<Response, Error> {
        let mut retries = 0;
        loop {
            let builder = self.build(request, url)?;
            // Its timers must be made inside the runtime.
            let sent = self.job.wait(async { builder.send().await })?;
            let pause = match &sent {
                Ok(reply) if retry::is_transient(reply.status()) => {
                    retry::pause(retries, retry::retry_after(reply.headers()))
                }
                Err(error) if retry::is_cut(error) => retry::pause(retries, None),
                _ => None,
            };
            let Some(pause) = pause else {
                return sent.map_err(|error| {
                    let why = printable(&http::cause(error));
                    Error::unavailable(format!("cannot reach {}: {why}", origin(url)))
                });
            };
            self.job.sleep(pause)?;
            retries += 1;
        }
    }

    fn build(&self, request: &Request, url: &Url) -> Result<RequestBuilder, Error> {
        if !is_allowed(url, self.is_local) {
            let why = format!("the registry leads to {}, which is not HTTPS", origin(url));
            return Err(Error::Malformed(why));
        }
        let is_same = url.origin() == request.url.origin();
        let mut builder = match request.form {
            None => self.client.get(url.clone()),
            Some(form) if is_same => {
                let post = self.client.post(url.clone()).body(form.to_owned());
                post.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            }
            Some(_) => {
                let why = format!("the login is redirected to {}", origin(url));
                return Err(Error::Malformed(why));
            }
        };
        if let Some(authorization) = request.authorization.filter(|_| is_same) {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        Ok(builder.header(ACCEPT, request.accept))
    }

    /// The whole body of a reply that is expected to be small.
    pub fn body(&self, reply: Response) -> Result<Vec<u8>, Error> {
        self.wait(http::body(reply, MAX_DOCUMENT))?
            .ok_or_else(|| Error::Malformed("a reply is over the limit of 16 MiB".to_owned()))
    }

    pub fn wait<T>(&self, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
        let outcome = self.job.wait(work)?;
        outcome.map_err(|it| Error::unavailable(printable(&http::cause(it))))
    }
}

/// Whether a URL may be requested. Plain HTTP must stay on this machine, and a remote registry may not redirect to
/// it.
fn is_allowed(url: &Url, is_local: bool) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_local && is_loopback(url))
}

/// The part of a URL that is safe to show. A redirect's path and query may hold a signature that grants access.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Parses JSON. The error gives only the position, because the parser's own message can quote a token.
pub fn json<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Error::Malformed(format!(
            "the {what} is not valid, at line {line}, column {column}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_stays_on_this_machine() {
        for (url, from_local, from_distant) in [
            ("https://r.test", true, true),
            ("http://localhost:5000", true, false),
            ("http://127.0.0.2", true, false),
            ("http://[::1]:5000", true, false),
            ("http://r.test", false, false),
            ("http://localhost.r.test", false, false),
            ("http://192.0.2.1", false, false),
            ("file:///a", false, false),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!(
                [true, false].map(|it| is_allowed(&url, it)),
                [from_local, from_distant],
                "{url}"
            );
        }
    }
}
