//! The name under which a bundle is stored. The server chooses it, so it is never trusted as a path.

use percent_encoding::percent_decode_str;
use windlass_external::http::split_header;

const MAX_BYTES: usize = 200;

pub fn choose(disposition: Option<&str>, url_path: &str) -> String {
    let suggested = disposition.and_then(suggested).and_then(|it| sanitize(&it));
    let last = || sanitize(&percent_decode_str(url_path).decode_utf8_lossy());
    suggested.or_else(last).unwrap_or("download".to_owned())
}

/// The file name in a `Content-Disposition`. `filename*` wins, as RFC 6266 has it.
fn suggested(header: &str) -> Option<String> {
    let parameters = split_header(header, ';');
    let get = |name: &str| {
        let mut pairs = parameters.iter().filter_map(|it| it.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim())
    };
    let extended = get("filename*").and_then(|it| it.splitn(3, '\'').nth(2));
    let extended = extended.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
    extended.or_else(|| get("filename").map(str::to_owned))
}

/// The last part of a path, made neither hidden nor special to a terminal or a shell.
fn sanitize(path: &str) -> Option<String> {
    let last = path.rsplit(['/', '\\']).next()?;
    let last = last.trim().trim_start_matches(['.', '-']);
    let is_safe = |it: char| it.is_alphanumeric() || "._-+".contains(it);
    let name = String::from_iter(last.chars().map(|it| if is_safe(it) { it } else { '_' }));
    // The end is kept: k3s goes by the extension.
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_BYTES))..];
    Some(name.trim_start_matches('.').to_owned()).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_header_wins_and_only_a_plain_name_is_kept() {
        for (header, path, name) in [
            (
                None,
                "/v1/k0s-airgap-v1.34.2%2Bk0s.0-amd64",
                "k0s-airgap-v1.34.2+k0s.0-amd64",
            ),
            (None, "/a/..%2F..%2Fb.tar", "b.tar"),
            (None, "/a/", "download"),
            (Some("attachment; FILENAME=a.tar"), "/b", "a.tar"),
            (
                Some(r#"attachment; filename="../../etc/a;\"b""#),
                "/b",
                "a__b",
            ),
            (
                Some("attachment; filename=a; filename*=UTF-8''%2Fetc%2F%C3%A9.tar"),
                "/b",
                "é.tar",
            ),
            (Some(r#"attachment; filename="..""#), "/b", "b"),
            (Some(r"attachment; filename=C:\a\.hidden"), "/b", "hidden"),
            (Some("inline"), "/b", "b"),
        ] {
            assert_eq!(choose(header, path), name, "{header:?} {path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_name_leaves_the_folder(name in r#"([./\\"; ]|%2[eEfF]|%00|\PC){0,300}"#, key in r"filename(=|\*=UTF-8'')") {
            let chosen = choose(Some(&format!("attachment; {key}{name}")), &name);
            let parts = Vec::from_iter(Path::new(&chosen).components());
            prop_assert!(matches!(parts[..], [Component::Normal(only)] if only == &*chosen));
            prop_assert!(chosen.len() <= MAX_BYTES && !chosen.starts_with('.'));
        }
    }
}
