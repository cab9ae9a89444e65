//! Takes each call through the log, the interceptors, the credentials and the throttle.

use std::{error::Error, sync::Arc, time::Instant};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    task::{JoinSet, spawn_blocking},
};

use crate::{Call, Fault, cloudformation::Handler, stack::Location, state::Backend, xml::Xml};

/// An interceptor's decision about a call.
pub enum Verdict {
    /// It is served.
    Forward,
    /// It has no effect, and gets this error.
    Refuse(Fault),
    /// It has no effect, and the connection ends.
    Drop,
    /// It takes effect. Then this runs, and may block, and the connection ends without an answer.
    LoseReply(Box<dyn FnOnce() + Send>),
}

/// A test's function that is asked about each call before it is served.
pub type Interceptor = Arc<dyn Fn(&Call) -> Verdict + Send + Sync>;

/// An error that ends the connection without an answer.
type Hangup = Box<dyn Error + Send + Sync>;

pub async fn serve(listener: TcpListener, backend: Arc<Backend>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let _ = stream.set_nodelay(true);
        let backend = backend.clone();
        let service = service_fn(move |request| receive(backend.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn receive(
    backend: Arc<Backend>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Hangup> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect().await?.to_bytes());
    // In a task of its own, because AWS does not stop when the caller hangs up.
    let reply = tokio::spawn(handle(backend, request)).await??;
    Ok(reply.map(Full::new))
}

async fn handle(backend: Arc<Backend>, request: Request<Bytes>) -> Result<Response<Bytes>, Hangup> {
    let call = Call::parse(request.headers(), request.body());
    let (index, interceptors) = backend.change(|state| {
        state.calls.push(call.clone());
        (state.calls.len() - 1, state.interceptors.clone())
    });
    let intercepted = call.clone();
    let (answer, loss) =
        match spawn_blocking(move || intercept(&interceptors, &intercepted)).await? {
            Verdict::Forward => (answer(&backend, &call, request).await, None),
            Verdict::Refuse(fault) => (Err(fault), None),
            Verdict::Drop => return Err("dropped".into()),
            Verdict::LoseReply(then) => (answer(&backend, &call, request).await, Some(then)),
        };
    if let Err(fault) = &answer {
        backend.change(|state| state.calls[index].error = Some(fault.code.clone()));
    }
    if let Some(then) = loss {
        spawn_blocking(then).await?;
        return Err("lost".into());
    }
    match answer {
        Ok(reply) => Ok(reply),
        Err(fault) => Ok(reply(fault.status.try_into()?, fault.to_xml())),
    }
}

fn intercept(interceptors: &[Interceptor], call: &Call) -> Verdict {
    let mut verdicts = interceptors.iter().map(|interceptor| interceptor(call));
    let objection = verdicts.find(|verdict| !matches!(verdict, Verdict::Forward));
    objection.unwrap_or(Verdict::Forward)
}

async fn answer(
    backend: &Backend,
    call: &Call,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, Fault> {
    let known = backend.state().keys.get(&call.access_key).cloned();
    let account = known.unwrap_or(Some(backend.account.clone()));
    let account = account.ok_or_else(Fault::bad_credentials)?;
    if call.service != "cloudformation" {
        let reply = backend.moto.forward(&account, request).await?;
        learn_assumed_key(backend, call, reply.body());
        return Ok(reply);
    }
    let admitted = backend.change(|state| {
        let throttle = state.throttle.as_mut();
        throttle.is_none_or(|it| it.admits(Instant::now()))
    });
    if !admitted {
        return Err(Fault::throttling());
    }
    let region = call.region.clone();
    let location = Location { account, region };
    let result = Handler {
        backend,
        call,
        location,
    }
    .answer()
    .await?;
    Ok(reply(StatusCode::OK, result.answering(&call.action)))
}

/// The key that `AssumeRole` hands out belongs to the role's account.
fn learn_assumed_key(backend: &Backend, call: &Call, reply: &[u8]) {
    let account = call.field("RoleArn").and_then(|arn| arn.split(':').nth(4));
    let key = Xml(String::from_utf8_lossy(reply).into()).find("AccessKeyId");
    if let (Some(account), Some(key)) = (account, key) {
        backend.change(|state| state.keys.insert(key, Some(account.into())));
    }
}

fn reply(status: StatusCode, body: Xml) -> Response<Bytes> {
    let mut reply = Response::new(body.0.into());
    *reply.status_mut() = status;
    let xml = HeaderValue::from_static("text/xml");
    reply.headers_mut().insert(CONTENT_TYPE, xml);
    reply
}
