//! Shell quoting, for the commands that messages suggest.

use std::{ffi::OsStr, path::Path};

/// A path as an argument, which must not be taken for a flag.
pub fn path(path: &Path) -> String {
    match path.to_string_lossy().starts_with('-') {
        true => quote(Path::new(".").join(path)),
        false => quote(path),
    }
}

/// One word, in quotes if it needs them.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-:@,+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_path_is_never_a_flag() {
        assert_eq!(path(Path::new("--yes")), "./--yes");
        assert_eq!(path(Path::new("-a b")), "'./-a b'");
        assert_eq!(path(Path::new("a/-b")), "a/-b");
    }

    #[test]
    #[expect(clippy::disallowed_methods, reason = "the test asks a shell")]
    fn a_shell_reads_a_quoted_word_back() {
        assert_eq!(quote("target/release/windlass"), "target/release/windlass");
        for word in ["", "my files/config", "it's", "$HOME", "~", "a*", "a\\b"] {
            let script = format!("printf '[%s]' {}", quote(word));
            let output = Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, format!("[{word}]").as_bytes());
        }
    }
}
