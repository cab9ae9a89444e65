//! Sends requests, with a limit on concurrency, a deadline, and retries when the server throttles.

use std::{sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{Method, header};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    Error, Result,
    backoff::{Backoff, SHORT},
};

/// Requests in flight at once. Watches do not count.
const IN_FLIGHT: usize = 16;
/// The server gives up after 60 s.
const DEADLINE: Duration = Duration::from_secs(65);
const THROTTLED_TRIES: u32 = 5;
const USER_AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));

/// A deadline after which no write is sent. The holder of a Lease extends it at each renewal.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    /// Allows writes until then.
    pub fn open_until(&self, until: Instant) {
        *self.0.lock() = Some(until);
    }

    /// Allows no more writes.
    pub fn close(&self) {
        self.open_until(Instant::now());
    }

    /// Waits until writes are no longer allowed. An early [`Self::close`] is noticed late.
    pub(crate) async fn closed(&self) {
        while self.is_open() {
            let until = *self.0.lock();
            match until {
                Some(until) => sleep_until(until).await,
                None => std::future::pending().await,
            }
        }
    }

    /// Whether writes are allowed right now.
    pub fn is_open(&self) -> bool {
        self.0.lock().is_none_or(|until| Instant::now() < until)
    }
}

/// A request that can be sent more than once.
pub(super) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Vec<u8>,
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
            body: Vec::new(),
        }
    }

    pub fn write(method: Method, url: String, body: &serde_json::Value) -> Self {
        Self {
            method,
            body: to_json(body).into_bytes(),
            ..Self::get(url)
        }
    }

    /// Users' text is escaped, so it cannot end a URL like that.
    fn is_write(&self) -> bool {
        self.method != Method::GET && !self.url.ends_with(DRY_RUN)
    }

    fn request(&self) -> Result<http::Request<Vec<u8>>> {
        http::Request::builder()
            .method(&self.method)
            .uri(&self.url)
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::USER_AGENT, USER_AGENT)
            .body(self.body.clone())
            .map_err(|error| {
                Error::Malformed(format!("cannot build a request for {}: {error}", self.url))
            })
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves bare.
fn to_json(body: &serde_json::Value) -> String {
    let troubles_yaml = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let json = body.to_string();
    if !json.contains(troubles_yaml) {
        return json;
    }
    let escape = |c| match troubles_yaml(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    json.chars().map(escape).collect()
}

/// The HTTP client with its concurrency limit and its [`Fence`].
#[derive(Clone)]
pub(super) struct Transport {
    pub client: kube::Client,
    pub server: Arc<str>,
    permits: Arc<Semaphore>,
    pub fence: Fence,
}

impl Transport {
    pub fn new(client: kube::Client, server: Arc<str>) -> Self {
        Self {
            client,
            server,
            permits: Arc::new(Semaphore::new(IN_FLIGHT)),
            fence: Fence::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.permits.available_permits() == 0
    }

    pub async fn send<T: DeserializeOwned>(&self, call: Request) -> Result<T> {
        // The turn is kept while throttled, so that flow control slows the whole client down.
        let _permit = self.permits.acquire().await;
        let (mut tries, mut warming, started) = (1, Backoff::default(), Instant::now());
        loop {
            match self.send_once(&call).await {
                // The cache of a new kind fills in milliseconds, though the server asks for a second.
                Err(Error::Refused(status))
                    if status.code == 429
                        && status.message.contains("initializing")
                        && started.elapsed() < DEADLINE =>
                {
                    sleep_until(warming.failed(SHORT)).await;
                }
                Err(Error::Refused(status)) if status.code == 429 && tries < THROTTLED_TRIES => {
                    let asked = status.details.map_or(1, |it| it.retry_after_seconds);
                    sleep(Duration::from_secs(asked.clamp(1, 10).into())).await;
                    tries += 1;
                }
                answer => return self.parse(&answer?),
            }
        }
    }

    /// For a request to which 429 is an answer.
    pub async fn send_unrepeated(&self, call: Request) -> Result<()> {
        let _permit = self.permits.acquire().await;
        self.send_once(&call).await.map(drop)
    }

    async fn send_once(&self, call: &Request) -> Result<String> {
        if call.is_write() && !self.fence.is_open() {
            return Err(Error::Fenced);
        }
        let started = Instant::now();
        let request = self.client.request_text(call.request()?);
        let answer = self.in_time(request).await;
        tracing::debug!(method = %call.method, url = call.url, ok = answer.is_ok(), took = ?started.elapsed(), "request");
        answer
    }

    /// Opens a watch, which answers one JSON document a line.
    pub async fn stream<T: DeserializeOwned>(
        &self,
        call: Request,
    ) -> Result<impl Stream<Item = Result<T>> + use<T>> {
        let request = self.client.request_stream(call.request()?);
        let body = self.in_time(request).await?;
        let transport = self.clone();
        Ok(body.lines().map(move |line| {
            transport.parse(&line.map_err(|error| transport.unreachable(&error))?)
        }))
    }

    async fn in_time<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match timeout(DEADLINE, request).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => Err(Error::Refused(status)),
            Ok(Err(error)) => Err(self.unreachable(&error)),
            Err(elapsed) => Err(self.unreachable(&elapsed)),
        }
    }

    // serde's own message can quote the answer, which may be a Secret.
    fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        serde_json::from_str(text).map_err(|error| Error::Unreachable {
            server: self.server.to_string(),
            cause: format!(
                "its answer is not what a Kubernetes API server sends ({:?} error at byte {})",
                error.classify(),
                error.column()
            ),
        })
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Error::Unreachable {
            server: self.server.to_string(),
            cause: causes.last().unwrap_or(error).to_string(),
        }
    }
}
