//! Keeps a client's credentials current, together with the connections that depend on them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    connections::Connections,
    credentials::{self, Credentials},
    read_ahead::ReadAhead,
};
use crate::{Error, Result};

/// A plugin that fails, or whose credentials are of no use, is not run again sooner than this.
const LOGIN_PAUSE: Duration = Duration::from_secs(2);

/// A kubeconfig's settings, and the [`Session`] that was last made from them.
pub(super) struct Client {
    pub config: kube::Config,
    /// The shortest time in which the server, or something before it, has answered a request.
    pub round_trip: Mutex<Option<Duration>>,
    /// The latest answer came over HTTP/2.
    pub is_http2: AtomicBool,
    pub read_ahead: ReadAhead,
    session: Mutex<Option<Arc<Session>>>,
    /// Held during a login. It keeps the last one's failure.
    login: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

/// One reading of the credentials, with the connections that present them.
pub(super) struct Session {
    pub credentials: Credentials,
    pub connections: Arc<Connections>,
    began: Instant,
    was_accepted: AtomicBool,
    is_rejected: AtomicBool,
}

impl Session {
    /// Notes that the server has taken the credentials.
    pub fn accepted(&self) {
        self.was_accepted.store(true, Relaxed);
    }

    fn is_valid(&self) -> bool {
        let expires = self.credentials.expires;
        !self.is_rejected.load(Relaxed) && expires.is_none_or(|at| Timestamp::now() < at)
    }
}

impl Client {
    pub fn new(config: kube::Config) -> Self {
        Self {
            config,
            round_trip: Mutex::default(),
            is_http2: AtomicBool::default(),
            read_ahead: Default::default(),
            session: Mutex::default(),
            login: Default::default(),
        }
    }

    /// The session for the next request. Concurrent callers share one login.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>> {
        if let Some(session) = self.valid_session() {
            return Ok(session);
        }
        // A request that gives up must not kill a plugin while somebody answers its prompt.
        let client = self.clone();
        let login = tokio::spawn(async move { client.log_in().await });
        login.await.map_err(|it| Error::Unknown(it.to_string()))?
    }

    /// Notes how long an answer took, and gives the shortest time so far.
    pub fn answered_in(&self, time: Duration) -> Duration {
        let mut shortest = self.round_trip.lock();
        let time = shortest.map_or(time, |it| it.min(time));
        *shortest.insert(time)
    }

    /// Notes a 401. Says whether the next session may fare better.
    pub fn rejected(&self, session: &Session) -> bool {
        let is_worth_it = credentials::can_change(&self.config.auth_info)
            && (session.was_accepted.load(Relaxed) || session.began.elapsed() > LOGIN_PAUSE);
        session.is_rejected.fetch_or(is_worth_it, Relaxed);
        is_worth_it
    }

    fn valid_session(&self) -> Option<Arc<Session>> {
        self.session.lock().clone().filter(|it| it.is_valid())
    }

    async fn log_in(&self) -> Result<Arc<Session>> {
        let mut failure = self.login.lock().await;
        if let Some(session) = self.valid_session() {
            return Ok(session);
        }
        if let Some((_, error)) = failure.as_ref().filter(|it| it.0.elapsed() < LOGIN_PAUSE) {
            return Err(error.clone());
        }
        let previous = self.session.lock().clone();
        match self.session_after(previous.as_deref()).await {
            Ok(session) => Ok(self.session.lock().insert(Arc::new(session)).clone()),
            Err(cause) => {
                let message = format!("cannot use the kubeconfig: {cause}");
                // What has worked once is likely to work again.
                let error = match previous {
                    Some(_) => Error::Unknown(message),
                    None => Error::Malformed(message),
                };
                Err(failure.insert((Instant::now(), error)).1.clone())
            }
        }
    }

    async fn session_after(&self, previous: Option<&Session>) -> Result<Session, String> {
        let known = previous.map(|it| &it.credentials);
        let credentials = Credentials::read(&self.config.auth_info, known).await?;
        // A connection keeps the certificate of its handshake.
        let connections = match previous {
            Some(it) if it.credentials.certificate == credentials.certificate => {
                it.connections.clone()
            }
            _ => Connections::new(&self.config, credentials.certificate.as_ref())
                .map_err(|error| error.to_string())?
                .into(),
        };
        Ok(Session {
            credentials,
            connections,
            began: Instant::now(),
            was_accepted: AtomicBool::new(false),
            is_rejected: AtomicBool::new(false),
        })
    }
}
