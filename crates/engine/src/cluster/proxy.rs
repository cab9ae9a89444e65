//! Chooses the proxy for a cluster, by the rules of Go's `httpproxy`, which kubectl follows.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The kubeconfig's `proxy-url`, or else the proxy that the environment's `variable`s name for `server`.
pub(super) fn choose(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    if let Some(url) = configured {
        return parse("its proxy-url", url).map(Some);
    }
    let either_case = |name: &str| {
        let values = [name, &name.to_lowercase()].map(&variable);
        values.into_iter().flatten().find(|it| !it.is_empty())
    };
    let name = match server.scheme_str() {
        Some("http") => "HTTP_PROXY",
        _ => "HTTPS_PROXY",
    };
    let exceptions = either_case("NO_PROXY").unwrap_or_default();
    let url = either_case(name).filter(|_| !is_exempt(server, &exceptions));
    url.map(|url| parse(name, &url)).transpose()
}

/// The error leaves the URL out, for it may hold a password.
fn parse(source: &str, url: &str) -> Result<Uri, String> {
    let url: Option<Uri> = match url.contains("://") {
        true => url.parse().ok(),
        false => format!("http://{url}").parse().ok(),
    };
    url.filter(|it| {
        matches!(
            it.scheme_str(),
            Some("http" | "https" | "socks5" | "socks5h")
        )
    })
    .ok_or_else(|| format!("{source} is not an http, https or socks5 URL"))
}

fn is_exempt(server: &Uri, exceptions: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let port = server.port_u16().unwrap_or(match server.scheme_str() {
        Some("http") => 80,
        _ => 443,
    });
    // hyper's matcher knows neither ports nor `*.`, and its `*` leaves addresses out.
    let suffix = format!(":{port}");
    let entries = Vec::from_iter(exceptions.split(',').map(|entry| {
        let entry = entry.trim();
        let entry = entry.strip_suffix(&suffix).unwrap_or(entry);
        let entry = entry.strip_prefix("*.").unwrap_or(entry);
        entry.trim_matches(['[', ']'])
    }));
    let matcher = Matcher::builder().all("proxy").no(entries.join(","));
    is_loopback || entries.contains(&"*") || matcher.build().intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, configured: Option<&str>, variables: &str) -> String {
        let variable = |name: &str| {
            let mut all = variables.split(' ').filter_map(|it| it.split_once('='));
            all.find(|it| it.0 == name).map(|it| it.1.to_owned())
        };
        match choose(&server.parse().unwrap(), configured, variable) {
            Ok(proxy) => proxy.map_or("direct".to_owned(), |it| it.to_string()),
            Err(error) => error,
        }
    }

    #[test]
    fn the_environment_is_read_as_go_reads_it() {
        const PROXY: &str = "http://p:3128/";
        for (server, exceptions, expected) in [
            ("https://k.example", "", PROXY),
            ("https://k.example", ",", PROXY),
            ("https://127.0.0.1:6443", "", "direct"),
            ("https://[::1]:6443", "", "direct"),
            ("https://localhost:6443", "", "direct"),
            ("http://k.example", "", "direct"),
            ("https://k.example", "a,example", "direct"),
            ("https://k.example", "*.example", "direct"),
            ("https://k.example", "ample", PROXY),
            ("https://k.example", "k.example:443", "direct"),
            ("https://k.example:6443", "k.example:443", PROXY),
            ("https://10.1.2.3", "10.0.0.0/8", "direct"),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", "direct"),
            ("https://10.1.2.3", "*", "direct"),
        ] {
            let variables = format!("HTTPS_PROXY= https_proxy=p:3128 no_proxy={exceptions}");
            let chosen = chosen(server, None, &variables);
            assert_eq!(chosen, expected, "{server} except {exceptions}");
        }
    }

    #[test]
    fn the_kubeconfig_beats_the_environment() {
        let variables = "HTTPS_PROXY=other NO_PROXY=*";
        let chosen = chosen("https://127.0.0.1", Some("socks5://p:1"), variables);
        assert_eq!(chosen, "socks5://p:1/");
    }

    #[test]
    fn a_bad_proxy_is_named_without_its_password() {
        let said = chosen("https://k.example", None, "HTTPS_PROXY=ftp://u:hush@p");
        assert_eq!(said, "HTTPS_PROXY is not an http, https or socks5 URL");
    }
}
