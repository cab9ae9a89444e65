//! Tampers with what a proxy's client hears: its watches, its lists and its connections.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

use super::{
    RUNTIME, Request,
    server::{Hangup, OpenConnections, Response},
};

pub struct Tap {
    orders: watch::Sender<Orders>,
    /// The first answer to each list, by URL.
    first_lists: Mutex<HashMap<String, Bytes>>,
    /// Those that are to be given once more.
    stale_lists: Mutex<HashMap<String, Bytes>>,
    open: Arc<OpenConnections>,
}

#[derive(Clone, Copy, Default)]
struct Orders {
    expiries: usize,
    cuts: usize,
    holds: bool,
    merges: bool,
}

impl Tap {
    pub(super) fn new(open: Arc<OpenConnections>) -> Self {
        Self {
            orders: watch::Sender::default(),
            first_lists: Mutex::default(),
            stale_lists: Mutex::default(),
            open,
        }
    }

    pub fn cut_connections(&self) {
        self.open.hang_up.notify_waiters();
    }

    /// As after a change of networks: the open connections carry nothing any more, and new ones work.
    pub fn silence_connections(&self) {
        self.open.go_silent.notify_waiters();
    }

    /// Breaks every watch off, as a load balancer does with an idle one.
    pub fn cut_watches(&self) {
        self.orders.send_modify(|it| it.cuts += 1);
    }

    /// Ends every watch with 410 Gone.
    pub fn expire_watches(&self) {
        self.orders.send_modify(|it| it.expiries += 1);
    }

    /// Answers the next repetition of each list as it was answered the first time.
    pub fn turn_lists_back(&self) {
        *self.stale_lists.lock() = self.first_lists.lock().clone();
    }

    /// For a new process, which could not know that an answer to its predecessor is old.
    pub fn forget_lists(&self) {
        self.first_lists.lock().clear();
        self.stale_lists.lock().clear();
    }

    /// Delivers no event for a while. With `merges`, only the last of each name comes afterwards.
    pub fn hold_events(&self, time: Duration, merges: bool) {
        let orders = self.orders.clone();
        orders.send_modify(|it| (it.holds, it.merges) = (true, merges));
        RUNTIME.spawn(async move {
            sleep(time).await;
            orders.send_modify(|it| it.holds = false);
        });
    }

    pub(super) async fn pass(
        &self,
        request: &Request,
        reply: Response,
    ) -> Result<Response, Hangup> {
        if !reply.status().is_success() {
            return Ok(reply);
        }
        if request.query.contains("watch=true") {
            return Ok(self.relay(reply));
        }
        if !request.query.contains("limit=") {
            return Ok(reply);
        }
        let (mut head, body) = reply.into_parts();
        let (url, fresh) = (
            format!("{}?{}", request.path, request.query),
            body.collect().await?,
        );
        let stale = self.stale_lists.lock().remove(&url);
        let body = stale.unwrap_or(fresh.to_bytes());
        self.first_lists.lock().entry(url).or_insert(body.clone());
        head.headers.remove(http::header::CONTENT_LENGTH);
        let body = Full::new(body).map_err(Hangup::from).boxed_unsync();
        Ok(Response::from_parts(head, body))
    }

    fn relay(&self, reply: Response) -> Response {
        let orders = self.orders.subscribe();
        let Orders { expiries, cuts, .. } = *orders.borrow();
        reply.map(|body| {
            let chunks = body.into_data_stream().map_err(std::io::Error::other);
            let lines = chunks.into_async_read().lines().boxed();
            let texts = stream::unfold(Some((lines, orders)), move |state| async move {
                let ((mut lines, mut orders), mut held) = (state?, Vec::new());
                loop {
                    let now = *orders.borrow_and_update();
                    if now.expiries > expiries {
                        return Some((Ok(expiry()), None));
                    }
                    if now.cuts > cuts {
                        return Some((Err(Hangup::from("cut")), None));
                    }
                    if !now.holds && !held.is_empty() {
                        let held = if now.merges { merged(held) } else { held };
                        return Some((Ok(held.join("\n")), Some((lines, orders))));
                    }
                    tokio::select! {
                        line = lines.next() => held.push(line?.ok()?),
                        changed = orders.changed() => changed.ok()?,
                    }
                }
            });
            StreamBody::new(texts.map_ok(|it| Frame::data((it + "\n").into()))).boxed_unsync()
        })
    }
}

fn expiry() -> String {
    let status =
        json!({"status": "Failure", "reason": "Expired", "code": 410, "message": "too old"});
    json!({"type": "ERROR", "object": status}).to_string()
}

fn merged(events: Vec<String>) -> Vec<String> {
    let name = |event: &String| {
        let event: Value = serde_json::from_str(event).unwrap_or_default();
        ["namespace", "name"].map(|it| event["object"]["metadata"][it].to_string())
    };
    let last = HashMap::<_, _>::from_iter(events.iter().map(name).zip(0..));
    let numbered = events.into_iter().zip(0..);
    numbered
        .filter(|(event, at)| last[&name(event)] == *at)
        .map(|it| it.0)
        .collect()
}
