//! Sends a request to an update server, and checks the transport of each redirect.

use std::time::Duration;

use reqwest::{Response, Url, redirect::Policy};
use tokio::time::timeout;
use windlass_external::http;

use super::token::Token;
use crate::web;

/// On an UpdateConfig: the network between the operator and its server is trusted.
pub(super) const PLAIN_HTTP_ANNOTATION: &str = "windlass.dev/allow-plain-http";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 10;

/// An `updateServer`, which may leave out `https://`.
pub(super) fn parse_server(text: &str) -> Result<Url, String> {
    match text.contains("://") {
        true => web::url(text),
        false => web::url(&format!("https://{text}")),
    }
}

/// Whether nobody on a network can read the request or change the reply.
pub(super) fn is_protected(url: &Url) -> bool {
    url.scheme() == "https" || http::is_loopback(url)
}

/// One GET request to an update server.
pub(super) struct Request<'a> {
    pub url: Url,
    pub headers: Vec<(&'a str, String)>,
    pub token: Option<&'a Token>,
    pub allows_plain_http: bool,
}

impl Request<'_> {
    /// The body of the reply.
    pub async fn send(self) -> Result<String, String> {
        let asking = async { body(self.follow_redirects().await?).await };
        let late = |_| Err(format!("no answer within {} s", REQUEST_TIMEOUT.as_secs()));
        timeout(REQUEST_TIMEOUT, asking).await.unwrap_or_else(late)
    }

    /// Not left to the client, so that each address is judged before it is asked or gets the token.
    async fn follow_redirects(&self) -> Result<Response, String> {
        let client = http::client(&[], |it| it.redirect(Policy::none()))?;
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            self.check_transport(&url)?;
            let mut request = client.get(url.clone());
            for (name, value) in &self.headers {
                request = request.header(*name, value);
            }
            if let Some(token) = self.token.and_then(|it| it.for_url(&url)) {
                request = request.bearer_auth(token);
            }
            let reply = request.send().await.map_err(http::cause)?;
            match http::redirect_target(&reply, &url) {
                Some(next) => url = next,
                None => return Ok(reply),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    /// The reply names the file that nodes run and its hash, so a hash from plain HTTP proves nothing.
    fn check_transport(&self, url: &Url) -> Result<(), String> {
        let is_downgrade = self.url.scheme() == "https" && url.scheme() != "https";
        if self.allows_plain_http || (is_protected(url) && !is_downgrade) {
            return Ok(());
        }
        Err(format!(
            "{} is plain HTTP, so anyone on the way could choose what the nodes run; use https, \
             or annotate the UpdateConfig {PLAIN_HTTP_ANNOTATION}=true",
            web::redacted(url)
        ))
    }
}

async fn body(reply: Response) -> Result<String, String> {
    if reply.status() != 200 {
        return Err(format!("the server answered {}", reply.status()));
    }
    let body = http::body(reply, MAX_REPLY_BYTES).await;
    let body = body.map_err(http::cause)?;
    let body = body.ok_or("the reply is over the limit of 1 MiB")?;
    String::from_utf8(body).map_err(|_| "the reply is not UTF-8".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_crosses_a_network_only_on_request() {
        for (first, next, is_accepted) in [
            ("https://u.test", "https://v.test", true),
            ("http://127.0.0.1:1", "http://[::1]:2", true),
            ("http://u.test", "http://u.test", false),
            ("http://localhost", "http://localhost.u.test", false),
            ("https://u.test", "http://u.test", false),
            ("https://u.test", "http://127.0.0.1", false),
        ] {
            let check = |allows_plain_http| {
                let request = Request {
                    url: web::url(first).unwrap(),
                    headers: Vec::new(),
                    token: None,
                    allows_plain_http,
                };
                request.check_transport(&web::url(next).unwrap()).is_ok()
            };
            assert_eq!([check(false), check(true)], [is_accepted, true], "{next}");
        }
    }
}
