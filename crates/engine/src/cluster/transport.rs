//! Sends requests, with a limit on concurrency, a deadline, and the retries that client-go makes.

use std::{
    future::ready,
    io,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{AsyncBufReadExt, FutureExt, Stream, StreamExt, TryStreamExt};
use http::{Method, StatusCode, header::AUTHORIZATION};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tower::BoxError;

use super::{
    Fence, client::Client, confinement, connections::WatchSlot, limit::Limit, read_ahead::Reads,
    refusal, request::Request,
};
use crate::{
    Error, Result,
    backoff::{Backoff, SHORT},
};

/// The server gives up after 60 s.
const DEADLINE: Duration = Duration::from_secs(65);
const THROTTLED_RETRIES: u32 = 10;

/// The HTTP client with its concurrency limit and its [`Fence`].
#[derive(Clone)]
pub(super) struct Transport {
    pub client: Arc<Client>,
    pub server: Arc<str>,
    /// Watches do not count.
    pub limit: Arc<Limit>,
    pub reads: Reads,
    pub fence: Fence,
    /// The user as whom writes and dry runs are sent. Reads keep our own identity, so that watches can be shared.
    pub user: Option<Arc<str>>,
    /// The namespace that requests are confined to.
    pub namespace: Option<Arc<str>>,
}

/// A successful answer whose body is still to be read.
struct Answer {
    body: Incoming,
    deadline: Instant,
    slot: Option<WatchSlot>,
}

/// A try that failed.
struct Failed {
    error: Error,
    /// The server asks for the same request after this long.
    pause: Option<Duration>,
    /// Its connection broke, and a new one may work.
    was_cut: bool,
}

impl Failed {
    /// The cache of a new kind fills in milliseconds, though the server asks for a second.
    fn is_warming_up(&self) -> bool {
        self.error.says("initializing")
    }

    fn is_throttled(&self) -> bool {
        self.pause.is_some() && !self.is_warming_up()
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self {
            error,
            pause: None,
            was_cut: false,
        }
    }
}

impl Transport {
    pub fn new(client: Arc<Client>) -> Self {
        let server = client.config.cluster_url.to_string();
        Self {
            server: server.trim_end_matches('/').into(),
            client,
            limit: Arc::default(),
            reads: Reads::Live,
            fence: Fence::default(),
            user: None,
            namespace: None,
        }
    }

    pub async fn send<T: DeserializeOwned>(&self, call: Request) -> Result<T> {
        let ahead = &self.client.read_ahead;
        let kept = match self.reads {
            _ if call.method != Method::GET => None,
            Reads::Live => None,
            Reads::Early => ahead.get(&call).await,
            Reads::Ahead => {
                let (transport, copy) = (self.clone(), call.clone());
                let answer = async move { transport.send_in_turn(&copy).await };
                Some(ahead.keep(&call, answer.boxed()).await)
            }
        };
        let body = match kept {
            Some(answer) => answer?,
            None => self.send_in_turn(&call).await?,
        };
        serde_json::from_slice(&body).map_err(|error| self.unreadable(&error))
    }

    async fn send_in_turn(&self, call: &Request) -> Result<Bytes> {
        // The turn is kept while throttled, so that flow control slows the whole client down.
        let _permit = self.limit.acquire(call.size()).await;
        let once = || async {
            let answer = self.send_once(call).await;
            if answer.as_ref().is_err_and(Failed::is_throttled) {
                self.limit.throttled();
            }
            answer
        };
        repeating(call, once).await
    }

    /// For a request to which 429 is an answer, or that is not worth a wait.
    pub async fn send_unrepeated(&self, call: Request) -> Result<Bytes> {
        let _permit = self.limit.acquire(call.size()).await;
        self.send_once(&call).await.map_err(|it| it.error)
    }

    /// Opens a watch, which answers one JSON document a line. It ends without an error if its connection is cut.
    pub async fn stream<T: DeserializeOwned + Send>(
        &self,
        call: Request,
    ) -> Result<impl Stream<Item = Result<T>> + Send + use<T>> {
        let Answer { body, slot, .. } = repeating(&call, || self.open(&call, true)).await?;
        let bytes = body.into_data_stream().map_err(io::Error::other);
        let lines = bytes.into_async_read().lines();
        Ok(lines.scan((self.clone(), slot), |(transport, _), line| {
            ready(match line.map(|it| serde_json::from_str(&it)) {
                Ok(Ok(event)) => Some(Ok(event)),
                Ok(Err(error)) if !error.is_eof() => Some(Err(transport.unreadable(&error))),
                _ => None,
            })
        }))
    }

    async fn send_once(&self, call: &Request) -> Result<Bytes, Failed> {
        let started = Instant::now();
        let answer = match self.open(call, false).await {
            Ok(answer) => self.read(answer.body, answer.deadline).await,
            Err(failed) => Err(failed),
        };
        tracing::debug!(method = %call.method, url = call.url, ok = answer.is_ok(), took = ?started.elapsed(), "request");
        answer
    }

    /// Sends the request, and again with new credentials if the server no longer takes the old ones.
    async fn open(&self, call: &Request, is_watch: bool) -> Result<Answer, Failed> {
        if let Some(namespace) = &self.namespace {
            confinement::check(namespace, call)?;
        }
        let mut may_log_in = true;
        loop {
            let session = self.client.session().await?;
            // A login can take minutes, so it comes first.
            if call.is_write() && !self.fence.is_open() {
                return Err(Error::Fenced.into());
            }
            let (channel, slot) = match is_watch {
                true => (session.connections.for_watch().map(|it| (it.0, Some(it.1))))
                    .map_err(|error| self.unreachable(&*error))?,
                false => (session.connections.for_request(), None),
            };
            let mut request = call.to_http()?;
            let bearer = session.credentials.bearer.clone();
            (request.headers_mut()).extend(bearer.map(|it| (AUTHORIZATION, it)));
            if let Some(user) = self.user.as_ref().filter(|_| call.method != Method::GET) {
                (request.headers_mut()).insert("impersonate-user", self.impersonation(user)?);
            }
            if call.is_write() {
                self.client.read_ahead.clear();
            }
            channel.follow_first(&mut request).await;
            let (sent, deadline) = (Instant::now(), Instant::now() + DEADLINE);
            let response = self.in_time(deadline, channel.send(request)).await?;
            self.limit.answered(self.client.answered_in(sent.elapsed()));
            let (head, body) = response.into_parts();
            (self.client.is_http2).store(head.version == http::Version::HTTP_2, Ordering::Relaxed);
            if head.status != StatusCode::UNAUTHORIZED {
                session.accepted();
            } else if self.client.rejected(&session) && std::mem::take(&mut may_log_in) {
                continue;
            }
            if head.status.is_success() {
                return Ok(Answer {
                    body,
                    deadline,
                    slot,
                });
            }
            let error = refusal::error(&self.server, &head, &self.read(body, deadline).await?);
            let pause = refusal::pause(&head, &error);
            return Err(Failed {
                pause,
                ..error.into()
            });
        }
    }

    fn impersonation(&self, user: &str) -> Result<http::HeaderValue> {
        // The kubeconfig's header would replace this one, and the write would have more rights than it should.
        if self.client.config.auth_info.impersonate.is_some() {
            let cause =
                format!("cannot act as {user}, for the kubeconfig impersonates another user");
            return Err(Error::Malformed(cause));
        }
        (user.parse()).map_err(|_| Error::Malformed(format!("{user:?} cannot name a user")))
    }

    async fn read(&self, body: Incoming, deadline: Instant) -> Result<Bytes, Failed> {
        Ok(self.in_time(deadline, body.collect()).await?.to_bytes())
    }

    async fn in_time<T, E: Into<BoxError>>(
        &self,
        deadline: Instant,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failed> {
        let ended = timeout_at(deadline, step).await;
        let outcome = ended.map_err(|elapsed| self.unreachable(&elapsed))?;
        outcome.map_err(|error| Failed {
            was_cut: true,
            ..self.unreachable(&*error.into()).into()
        })
    }

    // serde's own message can quote the answer, which may be a Secret.
    fn unreadable(&self, error: &serde_json::Error) -> Error {
        Error::Unreachable {
            server: self.server.to_string(),
            cause: format!(
                "its answer is not what a Kubernetes API server sends ({:?} error at byte {})",
                error.classify(),
                error.column()
            ),
        }
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Error::Unreachable {
            server: self.server.to_string(),
            cause: causes.last().unwrap_or(error).to_string(),
        }
    }
}

async fn repeating<T, F: Future<Output = Result<T, Failed>>>(
    call: &Request,
    once: impl Fn() -> F,
) -> Result<T> {
    let (mut retries, mut warming, started) = (0, Backoff::default(), Instant::now());
    // A write may have been carried out, and only its caller knows what follows from that.
    let mut may_reconnect = call.method == Method::GET;
    loop {
        let failed = match once().await {
            Ok(answer) => return Ok(answer),
            Err(failed) => failed,
        };
        match failed.pause {
            Some(_) if failed.is_warming_up() && started.elapsed() < DEADLINE => {
                sleep_until(warming.failed(SHORT)).await;
            }
            Some(pause) if retries < THROTTLED_RETRIES => {
                retries += 1;
                sleep(pause).await;
            }
            _ if failed.was_cut && may_reconnect => may_reconnect = false,
            _ => return Err(failed.error),
        }
    }
}
