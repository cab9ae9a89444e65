//! Decodes a file's bytes into text.

use crate::diagnostic::{Place, Report};

/// A decoded text without byte order marks, and the place where it starts.
#[derive(Clone, Debug)]
pub struct Text {
    /// Where it starts.
    pub place: Place,
    /// The text.
    pub content: String,
}

/// Reads UTF-8, or UTF-16 that starts with a byte order mark.
pub fn decode(bytes: Vec<u8>, place: Place, report: &mut Report) -> Option<Text> {
    let (content, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // The parser would take a NUL for the end of the file, and drop what follows.
    let is_bad = |it: char| it == '\0' || (is_malformed && it == char::REPLACEMENT_CHARACTER);
    if let Some((before, _)) = content.split_once(is_bad) {
        return report.refuse(
            &place.at(before.matches('\n').count() + 1, 0),
            "the text is neither UTF-8 nor UTF-16; save the file as UTF-8",
        );
    }
    let content = without_marks(&content);
    Some(Text { place, content })
}

/// Removes byte order marks. Files that were joined with `cat` have one at the start of each part.
fn without_marks(text: &str) -> String {
    text.trim_start_matches('\u{FEFF}')
        .replace("\n\u{FEFF}", "\n")
}

impl Text {
    /// YAML that is not a file of its own, such as a string in another document. Its lines count from `place`.
    pub fn new(content: &str, place: &Place) -> Self {
        Self {
            place: place.clone(),
            content: content.to_owned(),
        }
    }

    /// Warns of a file with not even a comment, which is more often a failed save than a choice.
    pub fn warn_if_blank(&self, report: &mut Report) {
        if self.content.trim().is_empty() {
            report.warn(&self.place, "the file is empty");
        }
    }
}
