//! Blocking HTTP that can be cancelled, and that decides itself where credentials go.

use std::{net::IpAddr, pin::pin, time::Duration};

use reqwest::{
    Certificate, Client, Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION},
    redirect::Policy,
};
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Runtime};

use crate::{
    Error,
    error::printable,
    job::{Job, TICK},
};

const STALL: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT: usize = 16 << 20;

pub struct Http<'a> {
    client: Client,
    /// Taken when this is dropped.
    runtime: Option<Runtime>,
    /// The registry is on this machine.
    is_local: bool,
    job: &'a Job<'a>,
}

pub struct Request<'a> {
    pub url: &'a Url,
    pub accept: &'a str,
    pub authorization: Option<&'a HeaderValue>,
    /// Makes it a POST. It holds a credential.
    pub form: Option<&'a str>,
}

impl<'a> Http<'a> {
    pub fn new(is_local: bool, job: &'a Job<'a>) -> Result<Self, Error> {
        let failed = |why: String| Error::Local(format!("cannot set up HTTP: {why}"));
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self {
            client: client(is_local).map_err(|it| failed(cause(it)))?,
            runtime: Some(runtime.map_err(|it| failed(it.to_string()))?),
            is_local,
            job,
        })
    }

    /// Follows redirects. Credentials go only to the scheme, host and port that were asked.
    pub fn send(&self, request: &Request) -> Result<Response, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send_once(request, &url)?;
            if !reply.status().is_redirection() {
                return Ok(reply);
            }
            let location = reply.headers().get(LOCATION);
            let next = location.and_then(|it| url.join(it.to_str().ok()?).ok());
            url =
                next.ok_or_else(|| Error::Malformed("the server redirects to nowhere".to_owned()))?;
        }
        Err(Error::Malformed(format!(
            "the server redirects more than {MAX_REDIRECTS} times"
        )))
    }

    fn send_once(&self, request: &Request, url: &Url) -> Result<Response, Error> {
        if !is_allowed(url, self.is_local) {
            return Err(Error::Malformed(format!(
                "the registry leads to {}, which is not HTTPS",
                origin(url)
            )));
        }
        let is_same = url.origin() == request.url.origin();
        let mut builder = match request.form {
            None => self.client.get(url.clone()),
            Some(form) if is_same => {
                let post = self.client.post(url.clone()).body(form.to_owned());
                post.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            }
            Some(_) => {
                return Err(Error::Malformed(format!(
                    "the login is redirected to {}",
                    origin(url)
                )));
            }
        };
        if let Some(authorization) = request.authorization.filter(|_| is_same) {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        // Its timers must be made inside the runtime.
        let sent = self.wait(async { builder.header(ACCEPT, request.accept).send().await });
        sent.map_err(|error| match error {
            Error::Unavailable { why, .. } => {
                Error::unavailable(format!("cannot reach {}: {why}", origin(url)))
            }
            other => other,
        })
    }

    /// All of a small reply.
    pub fn body(&self, mut reply: Response) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.wait(reply.chunk())? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_DOCUMENT {
                return Err(Error::Malformed(
                    "a reply is over the limit of 16 MiB".to_owned(),
                ));
            }
        }
        Ok(bytes)
    }

    pub fn wait<T>(&self, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
        self.runtime
            .as_ref()
            .ok_or(Error::Cancelled)?
            .block_on(async {
                let mut work = pin!(work);
                loop {
                    self.job.check()?;
                    if let Ok(outcome) = tokio::time::timeout(TICK, &mut work).await {
                        return outcome.map_err(|it| Error::unavailable(cause(it)));
                    }
                }
            })
    }
}

impl Drop for Http<'_> {
    /// A plain drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Trusts the system's authorities, or the usual ones where it has none.
fn client(is_local: bool) -> reqwest::Result<Client> {
    #[allow(deprecated, reason = "ring is the provider that kube is built with")]
    let _already = rustls::crypto::ring::default_provider().install_default();
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(STALL)
            .read_timeout(STALL);
        // A proxy would carry plain HTTP off this machine.
        if is_local {
            builder.no_proxy()
        } else {
            builder
        }
    };
    builder().build().or_else(|_| {
        let usual = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        builder()
            .tls_certs_only(usual.filter_map(|it| Certificate::from_der(it).ok()))
            .build()
    })
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

/// A distant registry cannot send us to a plain service on this machine either.
fn is_allowed(url: &Url, is_local: bool) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_local && is_loopback(url))
}

/// A redirect's path and query may be a signed grant.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// What went wrong at bottom. reqwest's own words hold the whole URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    printable(&chain.last().map(ToString::to_string).unwrap_or_default())
}

/// The parser's own words can quote a token.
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
