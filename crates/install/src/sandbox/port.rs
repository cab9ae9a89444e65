//! A port of the sandbox's operator, which stays the same when that is restarted.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    time::{Instant, sleep},
};

const RETRY: Duration = Duration::from_millis(20);

/// A reserved port on the loopback address.
pub struct Port {
    pub address: SocketAddr,
    /// Linux lets the operator listen beside this socket, and gives the port to nobody who asks for any.
    _reservation: Option<TcpSocket>,
}

impl Port {
    pub fn pick() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self {
            address: socket.local_addr()?,
            _reservation: cfg!(target_os = "linux").then_some(socket),
        })
    }

    /// Asks `/readyz`, which has no watch, until it answers 200. Fails with its last answer.
    pub async fn until_ready(&self, timeout: Duration) -> io::Result<()> {
        let deadline = Instant::now() + timeout;
        loop {
            match self.ask().await {
                Err(_) if Instant::now() < deadline => sleep(RETRY).await,
                outcome => return outcome,
            }
        }
    }

    async fn ask(&self) -> io::Result<()> {
        let (mut stream, mut reply) = (TcpStream::connect(self.address).await?, String::new());
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").await?;
        stream.read_to_string(&mut reply).await?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
        match head.split(' ').nth(1) {
            Some("200") => Ok(()),
            _ => Err(io::Error::other(body.trim().to_owned())),
        }
    }
}
