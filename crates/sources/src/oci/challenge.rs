//! Reads `WWW-Authenticate`.

use reqwest::Url;
use windlass_external::http::split_header;

/// The kind of authentication that a registry asks for.
#[derive(Debug, PartialEq)]
pub enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

impl Challenge {
    /// Parses the header. If it offers several challenges, the bearer challenge is preferred.
    pub fn parse(header: &str) -> Option<Self> {
        let (mut scheme, mut has_basic) = (String::new(), false);
        let (mut realm, mut service) = (None, None);
        for item in split_header(header, ',') {
            let (head, value) = match item.split_once('=') {
                Some((head, value)) => (head, Some(value.trim())),
                None => (item.as_str(), None),
            };
            let head = head.to_ascii_lowercase();
            let mut words = head.split_whitespace();
            let name = value.and_then(|_| words.next_back());
            if let Some(word) = words.next() {
                has_basic |= word == "basic";
                word.clone_into(&mut scheme);
            }
            match (scheme.as_str(), name) {
                ("bearer", Some("realm")) => realm = value.and_then(|it| Url::parse(it).ok()),
                ("bearer", Some("service")) => service = value.map(str::to_owned),
                _ => {}
            }
        }
        let bearer = realm.map(|realm| Self::Bearer { realm, service });
        bearer.or(has_basic.then_some(Self::Basic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges() {
        let bearer = |service: Option<&str>| {
            let (realm, service) = (
                Url::parse("https://r.test/t?a=b").unwrap(),
                service.map(str::to_owned),
            );
            Some(Challenge::Bearer { realm, service })
        };
        for (header, expected) in [
            ("Basic", Some(Challenge::Basic)),
            (
                r#"basic realm="a, Bearer realm=https://r.test""#,
                Some(Challenge::Basic),
            ),
            (
                r#"Bearer realm="https://r.test/t?a=b",scope="a:pull,push",service="s \"1\"""#,
                bearer(Some("s \"1\"")),
            ),
            (
                r#"Basic realm="x", BEARER Realm = https://r.test/t?a=b"#,
                bearer(None),
            ),
            (r#"Bearer service="s""#, None),
            ("Negotiate", None),
            (r#"=,"\"#, None),
        ] {
            assert_eq!(Challenge::parse(header), expected, "{header}");
        }
    }
}
