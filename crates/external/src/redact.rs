//! Finds secret values in text, and replaces them with a mask.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::{Arc, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, engine::general_purpose::STANDARD};

/// A value with fewer bytes is short, and may occur by chance inside an ordinary word.
pub const SHORT: usize = 8;
/// Only this many bytes of a value are indexed, because a value can be a megabyte long.
const INDEXED: usize = 128;

/// What counts as an occurrence of a secret value.
#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    /// The whole value, however short, even inside a word.
    Anywhere,
    /// The whole value. A [`SHORT`] one counts only as a whole word, or "a" would be found everywhere.
    Words,
    /// Like `Words`, and also any run of [`SHORT`] bytes of a value, for text that may quote only part of it.
    Fragments,
}

/// A set of secret values to remove from text. It has no `Debug`, so that it cannot be printed.
#[derive(Clone)]
pub struct Redactor {
    mask: &'static str,
    matching: Matching,
    values: BTreeSet<Arc<str>>,
    /// Built by the first search, and shared by the clones that have the same values.
    index: Arc<OnceLock<Index>>,
}

/// An automaton that searches for many values at once.
struct Index {
    values: Vec<Arc<str>>,
    /// `None` if there are no values, or too many to index. Then every text counts as each of them.
    automaton: Option<AhoCorasick>,
}

impl Redactor {
    /// A redactor without values, which writes `mask` in place of each occurrence.
    pub fn new(mask: &'static str, matching: Matching) -> Self {
        Self {
            mask,
            matching,
            values: BTreeSet::new(),
            index: Arc::default(),
        }
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Adds a value exactly as it is written. An empty one is ignored.
    pub fn insert(&mut self, value: &str) {
        if !value.is_empty() && self.values.insert(value.into()) {
            self.index = Arc::default();
        }
    }

    /// Adds a value in each way that a Go program prints it: plain, quoted, in base64 and as a list of bytes.
    pub fn insert_encodings(&mut self, value: &[u8]) {
        let plain = String::from_utf8_lossy(value);
        let quoted = serde_json::Value::from(&*plain).to_string();
        self.insert(&plain);
        self.insert(quoted.trim_matches('"'));
        self.insert(&STANDARD.encode(value));
        if value.len() > 1 {
            self.insert(&Vec::from_iter(value.iter().map(u8::to_string)).join(" "));
        }
    }

    /// The text, with the mask in place of each occurrence.
    pub fn redact(&self, text: &str) -> String {
        // All are found first, so that masking one value cannot leave part of another visible.
        let mut places = Vec::from_iter(self.find(text).into_iter().map(|it| it.0));
        places.sort_by_key(|it| it.start);
        // Adjacent occurrences share one mask, except that `Words` shows how many there are.
        let joins_masks = self.matching != Matching::Words;
        let (mut shown, mut done) = (String::new(), 0);
        for place in places {
            if place.start >= done {
                shown.push_str(&text[done..place.start]);
                if !(joins_masks && shown.ends_with(self.mask)) {
                    shown.push_str(self.mask);
                }
            }
            done = done.max(place.end);
        }
        shown + &text[done..]
    }

    /// Each occurrence in `text` and its value, in no particular order. Occurrences may overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut found = self.find_whole(text);
        if self.matching == Matching::Fragments && !self.is_empty() {
            found.extend(self.find_fragments(text));
        }
        found
    }

    fn find_whole(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let Index { values, automaton } = self.index.get_or_init(|| self.build_index());
        let Some(automaton) = automaton else {
            return Vec::from_iter(values.iter().map(|it| (0..text.len(), &**it)));
        };
        let confirm = |found: aho_corasick::Match| {
            let value = &**values.get(found.pattern().as_usize())?;
            let place = found.start()..found.start() + value.len();
            let counts = self.matching == Matching::Anywhere
                || value.len() >= SHORT
                || word_around(text, place.clone()) == place;
            (counts && text.get(place.clone()) == Some(value)).then_some((place, value))
        };
        let candidates = automaton.find_overlapping_iter(text);
        candidates.filter_map(confirm).collect()
    }

    fn build_index(&self) -> Index {
        // The search for fragments already finds all of a long value.
        let is_needed = |it: &&Arc<str>| self.matching != Matching::Fragments || it.len() < SHORT;
        let values = Vec::from_iter(self.values.iter().filter(is_needed).cloned());
        let build = || {
            let heads = (values.iter()).map(|it| &it.as_bytes()[..it.len().min(INDEXED)]);
            let mut builder = AhoCorasick::builder();
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA));
            builder.build(heads).ok()
        };
        Index {
            automaton: (!values.is_empty()).then(build).flatten(),
            values,
        }
    }

    fn find_fragments(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let windows = text.as_bytes().windows(SHORT);
        let present: HashSet<&[u8]> = windows.clone().collect();
        let mut leaked = HashMap::new();
        for value in &self.values {
            let fragments = value.as_bytes().windows(SHORT);
            leaked.extend(fragments.filter_map(|it| Some((*present.get(it)?, &**value))));
        }
        // A character belongs to the fragment that holds its first byte.
        let place = |at| text.ceil_char_boundary(at)..text.ceil_char_boundary(at + SHORT);
        let occurrence = |(at, window)| leaked.get(window).map(|value| (place(at), *value));
        windows.enumerate().filter_map(occurrence).collect()
    }
}

/// `place`, and the letters and digits that adjoin it in `text`.
pub fn word_around(text: &str, place: Range<usize>) -> Range<usize> {
    let is_letter = |it: &&u8| it.is_ascii_alphanumeric();
    let bytes = text.as_bytes();
    let before = bytes.get(..place.start).unwrap_or_default().iter().rev();
    let after = bytes.get(place.end..).unwrap_or_default().iter();
    place.start - before.take_while(is_letter).count()
        ..place.end + after.take_while(is_letter).count()
}

#[cfg(test)]
mod tests {
    use super::{Matching::*, *};

    #[test]
    fn each_kind_of_matching_finds_its_own_occurrences() {
        for (text, expected) in [
            ("pin spinning", ["* s*ning", "* spinning", "* spinning"]),
            ("a correct-h…", ["a correct-h…", "a correct-h…", "a *…"]),
            ("correct-horsecorrect-horse", ["*", "**", "*"]),
            ("ɩéééè", ["ɩéééè", "ɩéééè", "ɩ*"]),
        ] {
            let redacted = [Anywhere, Words, Fragments].map(|matching| {
                let mut redactor = Redactor::new("*", matching);
                for value in ["pin", "correct-horse", "ééééé", ""] {
                    redactor.insert(value);
                }
                redactor.redact(text)
            });
            assert_eq!(redacted, expected);
        }
    }

    #[test]
    fn a_value_added_after_a_search_is_found_and_does_not_reach_a_clone() {
        let mut redactor = Redactor::new("*", Words);
        redactor.insert("a");
        assert_eq!(redactor.redact("a b"), "* b");
        let clone = redactor.clone();
        redactor.insert("b");
        assert_eq!(redactor.redact("a b"), "* *");
        assert_eq!(clone.redact("a b"), "* b");
    }
}
