//! Checks the URLs and hashes of the files that nodes download.

use reqwest::Url;

/// An http or https URL.
pub fn url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("it is not an http or https URL".to_owned()),
        Err(error) => Err(format!("it is not a URL: {error}")),
    }
}

/// Refuses a file that neither TLS nor a hash vouches for. Anyone on its way could change what a node runs as root.
pub fn check_verifiable(url: &Url, sha256: &str) -> Result<(), String> {
    if url.scheme() == "https" || !sha256.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{} is plain HTTP, and there is no sha256 to verify it by; give the sha256, or use https",
        redacted(url)
    ))
}

/// A URL without the parts that can hold credentials.
pub fn redacted(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether the text is a SHA-256 in hex.
pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|it| it.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_credentials() {
        let url = url("https://ada:secret@example.test:8443/a/k0s?token=secret#b").unwrap();
        assert_eq!(redacted(&url), "https://example.test:8443/a/k0s");
    }

    #[test]
    fn only_the_web_is_reached() {
        assert!(
            ["file:///etc/passwd", "/k0s", ""]
                .iter()
                .all(|it| url(it).is_err())
        );
    }
}
