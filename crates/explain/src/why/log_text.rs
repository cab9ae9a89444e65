//! Makes a container's log fit to print: short, and without control characters or secret values.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_api::secret_values::SecretValues;
use windlass_engine::{
    Object,
    secret::{HIDDEN, Redactor},
};

use crate::safe;

pub(super) const MOST_LINES: usize = 20;
const MOST_CHARACTERS: usize = 400;
/// The redactor finds any run of this many bytes of a value, but a shorter value only as a whole word.
const FRAGMENT: usize = 8;
/// From this length a value is hidden inside a word too, as in `mysql -pVALUE`.
const DISTINCTIVE: usize = 4;

/// The last lines of a log, with `values`, `known` and anything that looks like a token hidden.
pub(super) fn tail(log: &str, values: &[Vec<u8>], known: &SecretValues) -> Vec<String> {
    // Colours go first, for they can split a value. Lines are cut last, for a cut could leave a value's start.
    let text = printable(log);
    let found = known.found_in(&Object(json!({"log": text})));
    let texts = found.into_iter().chain(tokens(&text)).map(str::as_bytes);
    let hidden = hide(&text, values.iter().map(Vec::as_slice).chain(texts));
    let lines = Vec::from_iter(hidden.trim_end().lines());
    let last = lines.iter().skip(lines.len().saturating_sub(MOST_LINES));
    last.map(|line| shorten(line)).collect()
}

fn printable(text: &str) -> String {
    Vec::from_iter(text.lines().map(safe::stripped)).join("\n")
}

fn hide<'a>(text: &str, values: impl Iterator<Item = &'a [u8]>) -> String {
    let (mut redactor, mut short) = (Redactor::default(), BTreeSet::new());
    for value in values.filter(|it| !it.trim_ascii().is_empty()) {
        let printed = printable(&String::from_utf8_lossy(value));
        redactor.learn(value);
        redactor.learn(printed.trim().as_bytes());
        let parts = parts(&printed).filter(|it| it.len() < FRAGMENT);
        short.extend(parts.map(str::to_owned));
    }
    for part in &short {
        redactor.learn(part.as_bytes());
    }
    let mut hidden = redactor.redact(text);
    short.retain(|it| it.len() >= DISTINCTIVE && !HIDDEN.contains(it.as_str()));
    // A value comes after those that it begins with, and must be replaced before them.
    for part in short.iter().rev() {
        hidden = hidden.replace(part.as_str(), HIDDEN);
    }
    hidden
}

/// What a program may print of a value by itself: each of its lines, and the password of a URL.
fn parts(value: &str) -> impl Iterator<Item = &str> {
    let lines = value.lines().map(str::trim);
    let all = lines.chain(value.split_whitespace().filter_map(url_password));
    all.filter(|it| it.contains(char::is_alphanumeric))
}

fn url_password(url: &str) -> Option<&str> {
    let (credentials, _) = url.split_once("://")?.1.rsplit_once('@')?;
    Some(credentials.split_once(':')?.1)
}

/// The JSON Web Tokens in a text. A pod's ServiceAccount token is one, and is in no Secret.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '.'));
    let encoded = words.filter_map(|word| word.get(word.find("eyJ")?..));
    encoded.filter(|it| it.matches('.').count() >= 2)
}

fn shorten(line: &str) -> String {
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((at, _)) => format!("{}…", &line[..at]),
        None => line.trim_end().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(log: &str) -> Vec<String> {
        let values = [
            "correct-horse",
            "hunter2\n",
            "pin",
            "pg://u:z!q@db",
            "first-of-two\r\nxy=\r\n",
            " ",
        ];
        let known = SecretValues::from_iter(["of-the-run".to_owned()]);
        tail(log, &values.map(|it| it.as_bytes().to_vec()), &known)
    }

    #[test]
    fn a_secret_value_is_hidden_however_it_is_printed() {
        for (log, expected) in [
            ("got correct-horse.", "got <hidden>."),
            ("got Y29ycmVjdC1ob3JzZQ==", "got <hidden>"),
            ("got correct-h…", "got <hidden>…"),
            ("got corr\u{1b}[1mect-ho\u{1b}[0mrse", "got <hidden>"),
            ("mysql -phunter2 -v", "mysql -p<hidden> -v"),
            ("spinning on pin", "spinning on <hidden>"),
            ("z!q was refused", "<hidden> was refused"),
            ("xy=", "<hidden>"),
            ("got of-the-run", "got <hidden>"),
            ("Bearer eyJhbGciOiJ9.eyJzdWIiOiJ9.c2ln!", "Bearer <hidden>!"),
            ("a: [ ] b", "a: [ ] b"),
        ] {
            assert_eq!(shown(log), [expected]);
        }
    }

    #[test]
    fn control_characters_are_removed() {
        let log = "\u{1b}[2J\u{1b}[31mred\u{1b}[0m\r\n\tat\u{7} \u{202e}x\u{0}\n\n";
        assert_eq!(shown(log), ["red", "    at x"]);
    }

    #[test]
    fn only_the_last_lines_are_kept_and_a_cut_shows_no_part_of_a_value() {
        let start = "é".repeat(MOST_CHARACTERS - 3);
        let lines = shown(&format!("{}{start}correct-horse\n", "early\n".repeat(100)));
        assert_eq!(lines.len(), MOST_LINES);
        assert_eq!(lines.last(), Some(&format!("{start}<hi…")));
    }
}
