//! Answers that were asked for while the connection was being made, for readers that can do with a hint.

use std::{collections::HashMap, time::Duration};

use futures::future::{BoxFuture, FutureExt, Shared};
use hyper::body::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Cluster, request::Request};
use crate::Result;

const GOOD_FOR: Duration = Duration::from_secs(3);

/// A URL and a media type.
type Key = (String, &'static str);
type Answer = Shared<BoxFuture<'static, Result<Bytes>>>;

/// Where a client's reads come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Live,
    /// They are sent, and their answers kept.
    Ahead,
    /// A kept answer will do.
    Early,
}

/// The kept answers. Any write of this process voids them.
#[derive(Default)]
pub(super) struct ReadAhead(Mutex<HashMap<Key, (Instant, Answer)>>);

impl ReadAhead {
    pub fn keep(&self, call: &Request, answer: BoxFuture<'static, Result<Bytes>>) -> Answer {
        let (key, answer) = ((call.url.clone(), call.accept), answer.shared());
        self.0.lock().insert(key, (Instant::now(), answer.clone()));
        answer
    }

    /// `None` unless a recent request was answered, if only to say that there is no such object.
    pub async fn get(&self, call: &Request) -> Option<Result<Bytes>> {
        let kept = self.0.lock().get(&(call.url.clone(), call.accept)).cloned();
        let answer = kept.filter(|it| it.0.elapsed() < GOOD_FOR)?.1.await;
        answer
            .as_ref()
            .err()
            .is_none_or(|it| it.is_not_found())
            .then_some(answer)
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Cluster {
    /// The same cluster, whose answers are kept for [`Self::early`].
    pub fn reading_ahead(&self) -> Self {
        self.reading(Reads::Ahead)
    }

    /// The same cluster, whose reads may be a few seconds old. No delete may rest on one.
    pub fn early(&self) -> Self {
        self.reading(Reads::Early)
    }

    fn reading(&self, reads: Reads) -> Self {
        let mut cluster = self.clone();
        cluster.transport.reads = reads;
        cluster
    }
}
