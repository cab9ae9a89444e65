//! Downloads a file once, and verifies its hash.

use std::{io, os::unix::fs::OpenOptionsExt, path::Path};

use reqwest::{Response, StatusCode, header::CONTENT_DISPOSITION, redirect::Policy};
use ring::digest::{Context, SHA256};
use tokio::{fs::File, io::AsyncWriteExt};
use windlass_autopilot::{signal::Order, web};
use windlass_engine::digest::hex;
use windlass_external::http;

use crate::{Downloads, binary::discard, file_name};

/// A file that has been downloaded and verified.
pub struct Fetched {
    pub sha256: String,
    /// What the server calls it, made safe.
    pub name: String,
}

/// The reason that a download failed.
pub struct DownloadError {
    pub why: String,
    /// Another try may work.
    pub is_transient: bool,
}

fn permanent(why: String) -> DownloadError {
    DownloadError {
        why,
        is_transient: false,
    }
}

fn network(error: reqwest::Error) -> DownloadError {
    DownloadError {
        is_transient: !error.is_redirect() && !error.is_builder(),
        why: http::cause(error),
    }
}

/// On a failure, there is no file at `to`.
pub async fn fetch(
    settings: &Downloads,
    order: &Order,
    to: &Path,
) -> Result<Fetched, DownloadError> {
    let url = web::url(&order.url).map_err(|why| permanent(format!("the signal's url: {why}")))?;
    // Preflight has checked this, unless k0s sent the signal.
    web::check_verifiable(&url, &order.sha256).map_err(permanent)?;
    let redacted = web::redacted(&url);
    let fetching = async {
        let stall = settings.stall_timeout;
        let client = http::client(&settings.authorities, |it| {
            // A Referer would pass a signed URL on to the next server.
            let it = it.redirect(verifiable_redirects(order)).referer(false);
            it.connect_timeout(stall).read_timeout(stall)
        });
        let request = client.map_err(permanent)?.get(url);
        let reply = request.send().await.map_err(network)?;
        let fetched = save(accept(reply)?, to).await?;
        if !order.matches_hash(&fetched.sha256) {
            let why = format!("its sha256 is {}, not {}", fetched.sha256, order.sha256);
            return Err(permanent(why));
        }
        Ok(fetched)
    };
    fetching
        .await
        .map_err(|DownloadError { why, is_transient }| {
            discard(to);
            let why = format!("cannot download {redacted}: {why}");
            DownloadError { why, is_transient }
        })
}

fn verifiable_redirects(order: &Order) -> Policy {
    let sha256 = order.sha256.clone();
    Policy::custom(
        move |attempt| match web::check_verifiable(attempt.url(), &sha256) {
            Ok(()) => Policy::default().redirect(attempt),
            Err(why) => attempt.error(format!("it redirects, but {why}")),
        },
    )
}

fn accept(reply: Response) -> Result<Response, DownloadError> {
    match reply.status() {
        StatusCode::OK => Ok(reply),
        status => Err(DownloadError {
            why: format!("the server answered {status}"),
            is_transient: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        }),
    }
}

async fn save(mut reply: Response, to: &Path) -> Result<Fetched, DownloadError> {
    let disposition = reply.headers().get(CONTENT_DISPOSITION);
    let disposition = disposition.map(|it| String::from_utf8_lossy(it.as_bytes()));
    let name = file_name::choose(disposition.as_deref(), reply.url().path());
    let disk = |error: io::Error| permanent(format!("cannot write {}: {error}", to.display()));
    // A new file, so that no link is followed. Made at once, so that none appears after this is dropped.
    discard(to);
    let file = std::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o644)
        .open(to);
    let (mut file, mut hash) = (File::from_std(file.map_err(disk)?), Context::new(&SHA256));
    while let Some(chunk) = reply.chunk().await.map_err(network)? {
        hash.update(&chunk);
        file.write_all(&chunk).await.map_err(disk)?;
    }
    file.flush().await.map_err(disk)?;
    file.sync_all().await.map_err(disk)?;
    // Closed before it is run.
    drop(file.into_std().await);
    let sha256 = hex(hash.finish().as_ref());
    Ok(Fetched { sha256, name })
}
