//! The webhook's HTTPS server, with bounds on what a slow or idle client can hold.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::{Semaphore, watch},
    task::{AbortHandle, Id, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{
    Port,
    routes::{HttpError, Route, Routes},
};

const LARGEST_REVIEW: usize = 8 << 20;
/// Reviews above this size are read a few at a time, which bounds memory and never delays the usual ones.
const LARGE_REVIEW: u64 = 128 << 10;
const LARGE_REVIEWS: usize = 4;
const LARGEST_HEAD: usize = 32 << 10;
/// Half the usual limit on open files.
const CONNECTIONS: usize = 512;
/// For a handshake, and for a body.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection: to close first could lose a review on its way.
const IDLE: Duration = Duration::from_secs(120);

/// A connection's activity: whether it has had an answer, and when it last had one or else began.
type Activity = Arc<Mutex<(bool, Instant)>>;

/// The state that all connections share.
struct Server {
    port: Port,
    acceptor: watch::Receiver<Option<TlsAcceptor>>,
    routes: Routes,
    large_reviews: Semaphore,
}

pub(super) async fn serve(
    port: Port,
    acceptor: watch::Receiver<Option<TlsAcceptor>>,
    routes: Routes,
) -> Infallible {
    port.note_use();
    let server = Arc::new(Server {
        port,
        acceptor,
        routes,
        large_reviews: Semaphore::new(LARGE_REVIEWS),
    });
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::new());
    loop {
        let accepted = server.port.accept().await;
        while let Some(ended) = tasks.try_join_next_with_id() {
            open.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
        }
        if open.len() >= CONNECTIONS {
            close_least_useful(&mut open);
        }
        match accepted {
            Ok(stream) => {
                let activity = Arc::new(Mutex::new((false, Instant::now())));
                let task = tasks.spawn(server.clone().serve_connection(stream, activity.clone()));
                open.insert(task.id(), (task, activity));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection to the webhook");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Makes room, so that no number of connections can keep the API server out.
fn close_least_useful(open: &mut HashMap<Id, (AbortHandle, Activity)>) {
    // Some places are always left to newcomers, or each would push out the one before.
    let is_proven = |activity: &Activity| activity.lock().0;
    let proven = open.values().filter(|(_, it)| is_proven(it)).count();
    let among_proven = proven > CONNECTIONS / 2;
    let among = open.iter();
    let among = among.filter(|(_, (_, activity))| is_proven(activity) == among_proven);
    let oldest = among.min_by_key(|(_, (_, activity))| activity.lock().1);
    if let Some((task, _)) = oldest.map(|(id, _)| *id).and_then(|id| open.remove(&id)) {
        task.abort();
    }
}

impl Server {
    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        activity: Activity,
    ) -> Option<()> {
        let handshake = async {
            let mut acceptor = self.acceptor.clone();
            let acceptor = acceptor.wait_for(Option::is_some).await.ok()?.clone()?;
            acceptor.accept(stream).await.ok()
        };
        let stream = timeout(TIMEOUT, handshake).await.ok()??;
        let service = service_fn(|request| {
            let (server, activity) = (self.clone(), activity.clone());
            async move {
                let answer = server.answer(request).await;
                if answer.is_ok() {
                    *activity.lock() = (true, Instant::now());
                }
                Ok::<_, Infallible>(respond(answer, server.port.is_draining()))
            }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE);
        http.max_buf_size(LARGEST_HEAD);
        (http.serve_connection(TokioIo::new(stream), service).await).ok()
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Vec<u8>, HttpError> {
        let (head, body) = request.into_parts();
        let route = Route::at(head.uri.path());
        let route =
            route.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "no such webhook"))?;
        if head.method != Method::POST {
            return Err(HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "use POST"));
        }
        self.port.note_use();
        let is_small = (body.size_hint().upper()).is_some_and(|size| size <= LARGE_REVIEW);
        let reading = async {
            let turn = match is_small {
                true => None,
                false => self.large_reviews.acquire().await.ok(),
            };
            Ok::<_, HttpError>((read(body).await?, turn))
        };
        let late = |_| HttpError::new(StatusCode::REQUEST_TIMEOUT, "the review came too slowly");
        let (review, _turn) = timeout(TIMEOUT, reading).await.map_err(late)??;
        self.routes.answer(route, &review).await
    }
}

/// Reads on past the limit, keeping nothing: a client that is cut off while it sends never sees the refusal.
async fn read(mut body: Incoming) -> Result<Vec<u8>, HttpError> {
    let (mut review, mut size) = (Vec::new(), 0_usize);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| HttpError::new(StatusCode::BAD_REQUEST, error))?;
        let data = frame.into_data().unwrap_or_default();
        size = size.saturating_add(data.len());
        if size <= LARGEST_REVIEW {
            review.extend_from_slice(&data);
        }
    }
    if size > LARGEST_REVIEW {
        let limit = format!("a review may have {} MiB at most", LARGEST_REVIEW >> 20);
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, limit));
    }
    Ok(review)
}

fn respond(answer: Result<Vec<u8>, HttpError>, is_draining: bool) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match answer {
        Ok(review) => (StatusCode::OK, "application/json", review),
        Err(HttpError { status, why }) => (status, "text/plain", (why + "\n").into_bytes()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    // The API server's next connection then goes to a replica that stays.
    if is_draining {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
