//! A TCP relay in front of a sandbox's API server, which delays and counts what passes.
//!
//! TLS passes through, so a client negotiates its protocol with the real server. The handshake of
//! TCP itself is not delayed.

use std::{
    fmt, fs, io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub connections: usize,
    /// In both directions together.
    pub bytes: usize,
}

impl Traffic {
    pub fn megabytes(self) -> f64 {
        self.bytes as f64 / 1e6
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (connections, megabytes) = (self.connections, self.megabytes());
        write!(f, "{connections} connections, {megabytes:.2} MB")
    }
}

/// What all the connections of a relay share.
struct Link {
    one_way: watch::Sender<Duration>,
    traffic: watch::Sender<Traffic>,
}

pub struct Relay {
    kubeconfig: NamedTempFile,
    link: Arc<Link>,
    _server: JoinSet<()>,
}

impl Relay {
    /// Relays to the server of a sandbox's kubeconfig, at first with no delay.
    pub async fn start(kubeconfig: &Path) -> Result<Self> {
        let mut settings: Value = serde_saphyr::from_str(&fs::read_to_string(kubeconfig)?)?;
        let server = settings.pointer_mut("/clusters/0/cluster/server");
        let server = server.context("the sandbox's kubeconfig has no server")?;
        let url = server.as_str().unwrap_or_default();
        let upstream: SocketAddr = url.trim_start_matches("https://").parse()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        *server = json!(format!("https://{}", listener.local_addr()?));
        let kubeconfig = NamedTempFile::with_prefix("windlass-kubeconfig-")?;
        fs::write(kubeconfig.path(), settings.to_string())?;

        let link = Arc::new(Link::new(Duration::ZERO));
        let mut server = JoinSet::new();
        server.spawn(serve(listener, upstream, link.clone()));
        Ok(Self {
            kubeconfig,
            link,
            _server: server,
        })
    }

    /// The same kubeconfig, with the relay as its server.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub fn set_round_trip(&self, round_trip: Duration) {
        self.link.one_way.send_replace(round_trip / 2);
    }

    /// What has passed since the last call.
    pub fn take_traffic(&self) -> Traffic {
        self.link.traffic.send_replace(Traffic::default())
    }
}

async fn serve(listener: TcpListener, upstream: SocketAddr, link: Arc<Link>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        link.traffic.send_modify(|it| it.connections += 1);
        connections.spawn(link.clone().connect(client, upstream));
    }
}

impl Link {
    fn new(one_way: Duration) -> Self {
        Self {
            one_way: watch::Sender::new(one_way),
            traffic: watch::Sender::new(Traffic::default()),
        }
    }

    async fn connect(self: Arc<Self>, mut client: TcpStream, to: SocketAddr) -> io::Result<()> {
        let mut server = TcpStream::connect(to).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let (up, down) = tokio::join!(
            self.carry(from_client, to_server),
            self.carry(from_server, to_client),
        );
        up.and(down)
    }

    /// Reads on while earlier chunks wait, so that the delay does not limit throughput.
    async fn carry(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (queue, mut queued) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
        let read = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            // A reset ends the stream as a close does: what is queued still arrives.
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                self.traffic.send_modify(|it| it.bytes += length);
                let due = Instant::now() + *self.one_way.borrow();
                if queue.send((due, buffer[..length].to_vec())).is_err() {
                    break;
                }
            }
            io::Result::Ok(())
        };
        let write = async move {
            while let Some((due, chunk)) = queued.recv().await {
                // A timer rounds up to the next millisecond, even if it is already due.
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                to.write_all(&chunk).await?;
            }
            to.shutdown().await
        };
        tokio::try_join!(read, write).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn many_chunks_take_one_delay_together() {
        let delay = Duration::from_millis(50);
        let (link, start) = (Link::new(delay), Instant::now());
        let (sent, mut received) = (vec![7_u8; 20 * CHUNK_BYTES], Vec::<u8>::new());
        link.carry(sent.as_slice(), &mut received).await.unwrap();
        assert!((delay..2 * delay).contains(&start.elapsed()));
        assert!(received == sent);
        assert_eq!(link.traffic.borrow().bytes, sent.len());
    }
}
