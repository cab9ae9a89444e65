//! From bytes as editors save them to text.

use super::Node;
use crate::diagnostic::{Place, Report};

/// UTF-8 without byte order marks, and where it came from.
#[derive(Clone, Debug)]
pub struct Text {
    pub place: Place,
    pub content: String,
}

pub fn decode(bytes: Vec<u8>, place: Place, report: &mut Report) -> Option<Text> {
    let decoded = match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] => Err(1),
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes)
            .map_err(|error| line_after(&error.as_bytes()[..error.utf8_error().valid_up_to()])),
    };
    // The parser would take a NUL for the end of the file, and drop what follows.
    let checked = decoded.and_then(|content| match content.find('\0') {
        Some(at) => Err(line_after(&content.as_bytes()[..at])),
        None => Ok(without_marks(content)),
    });
    match checked {
        Ok(content) => Some(Text { place, content }),
        Err(line) => report.refuse(
            &place.at(line, 0),
            "the text is neither UTF-8 nor UTF-16; save the file as UTF-8",
        ),
    }
}

fn line_after(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count() + 1
}

/// The text, or the line on which it breaks.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| line_after(text.as_bytes()))?);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(line_after(text.as_bytes()))
    }
}

/// Files that were joined with `cat` have a mark at the start of each part.
fn without_marks(text: String) -> String {
    if !text.contains('\u{FEFF}') {
        return text;
    }
    text.trim_start_matches('\u{FEFF}')
        .replace("\n\u{FEFF}", "\n")
}

impl Text {
    /// A file with not even a comment is more often a failed save than a choice.
    pub fn warn_if_blank(&self, report: &mut Report) {
        if self.content.trim().is_empty() {
            report.warn(&self.place, "the file is empty");
        }
    }

    /// YAML that is written inside a string. Its lines count from where the string starts.
    pub fn within(node: &Node) -> Self {
        Self {
            place: node.place.clone(),
            content: node.text().to_owned(),
        }
    }
}
