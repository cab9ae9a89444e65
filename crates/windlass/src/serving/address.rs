//! An address to listen on, spelled as for other Kubernetes controllers.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use rustix::io::Errno;
use tokio::net::TcpListener;

#[derive(Clone, Debug, PartialEq)]
pub enum BindAddress {
    /// `0`.
    Off,
    /// `:8080`.
    Everywhere(u16),
    /// `127.0.0.1:8080`, `[::1]:8080` or `localhost:8080`.
    At(String, u16),
}

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected HOST:PORT, :PORT, or 0 for none";
        if text == "0" {
            return Ok(Self::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or(EXPECTED)?;
        let port = port.parse().map_err(|_| EXPECTED)?;
        let bracketed = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        match bracketed {
            Some(host) => Ok(Self::At(host.to_owned(), port)),
            None if host.is_empty() => Ok(Self::Everywhere(port)),
            None if host.contains(':') => Err(EXPECTED),
            None => Ok(Self::At(host.to_owned(), port)),
        }
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => write!(f, "0"),
            Self::Everywhere(port) => write!(f, ":{port}"),
            Self::At(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::At(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

impl BindAddress {
    pub async fn listen(&self) -> io::Result<Option<TcpListener>> {
        let listener = match self {
            Self::Off => return Ok(None),
            Self::At(host, port) => TcpListener::bind((host.as_str(), *port)).await,
            // This takes both families, and a pod's address may be of either.
            Self::Everywhere(port) => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, *port)).await
            {
                Err(error) if lacks_ipv6(&error) => {
                    TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).await
                }
                bound => bound,
            },
        };
        listener.map(Some)
    }
}

fn lacks_ipv6(error: &io::Error) -> bool {
    let errno = Errno::from_io_error(error);
    matches!(errno, Some(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        let at = |host: &str, port| Ok(BindAddress::At(host.to_owned(), port));
        assert_eq!("0".parse(), Ok(BindAddress::Off));
        assert_eq!(":8080".parse(), Ok(BindAddress::Everywhere(8080)));
        assert_eq!("127.0.0.1:0".parse(), at("127.0.0.1", 0));
        assert_eq!("[::1]:80".parse(), at("::1", 80));
        assert_eq!("localhost:80".parse(), at("localhost", 80));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "8080", ":", ":65536", "localhost", "::1", "a:http"] {
            assert!(text.parse::<BindAddress>().is_err(), "{text}");
        }
    }
}
