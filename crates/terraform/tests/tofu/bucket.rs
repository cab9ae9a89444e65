//! Enough of S3 for its backend, on loopback. The bucket is a folder, and exists while that does.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

/// Gives the URL. It serves until the test's runtime ends.
pub async fn serve(dir: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            exchange(stream, &dir).await.ok();
        }
    });
    url
}

async fn exchange(stream: TcpStream, dir: &Path) -> io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > 2 {}
    let lower = head.to_lowercase();
    let length = lower
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).await?;
    let mut words = head.split([' ', '?']);
    let (method, path) = (words.next().unwrap(), words.next().unwrap_or_default());
    let key = path.splitn(3, '/').nth(2).unwrap_or_default();
    let (status, body) = answer(dir, method, key, &body);
    let length = body.len();
    let body = if method == "HEAD" { "" } else { &body };
    let reply = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(reply.as_bytes()).await
}

fn answer(dir: &Path, method: &str, key: &str, body: &[u8]) -> (u16, String) {
    let error = |status, code| (status, format!("<Error><Code>{code}</Code></Error>"));
    let file = dir.join(key.replace('/', "_"));
    match method {
        _ if !dir.exists() => error(404, "NoSuchBucket"),
        _ if dir.join("denied").exists() => error(403, "AccessDenied"),
        _ if key.is_empty() => (200, "<ListBucketResult></ListBucketResult>".into()),
        "PUT" => fs::write(file, body)
            .map(|()| (200, String::new()))
            .unwrap(),
        _ => fs::read_to_string(file).map_or_else(|_| error(404, "NoSuchKey"), |it| (200, it)),
    }
}
