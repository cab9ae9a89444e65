//! Lines and trees, in colour and wrapped where the output is a terminal.

use console::{Style, measure_text_width};
use textwrap::{Options, WordSplitter};

use crate::safe;

/// Text is never squeezed into fewer columns, however deep it is indented.
const NARROWEST: usize = 30;

/// The abilities of the output that text is written for: colours and width.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// It shows colours.
    pub colors: bool,
    /// Lines are wrapped at this many columns. With none, each stays whole, as a script wants it.
    pub width: Option<usize>,
}

/// A line of a tree. A list of them, each after its parent, is the tree.
pub(crate) struct TreeLine {
    pub depth: usize,
    pub title: String,
    /// Lines below the title.
    pub notes: Vec<String>,
}

impl Screen {
    /// Any text, made safe and then painted.
    pub(crate) fn paint(self, style: Style, text: &str) -> String {
        style
            .force_styling(self.colors)
            .apply_to(safe::line(text))
            .to_string()
    }

    /// Adds painted text behind `first`, and what does not fit on further lines behind `rest`.
    pub(crate) fn put(self, page: &mut String, [first, rest]: [&str; 2], text: &str) {
        let Some(width) = self.width else {
            return *page += &format!("{first}{text}\n");
        };
        let options = Options::new(width.max(measure_text_width(rest) + NARROWEST))
            .initial_indent(first)
            .subsequent_indent(rest)
            .word_splitter(WordSplitter::NoHyphenation)
            // A name that is cut in two cannot be copied.
            .break_words(false);
        *page += &(textwrap::fill(text, options) + "\n");
    }

    /// Adds a line at the left margin.
    pub(crate) fn put_styled(self, page: &mut String, style: Style, text: &str) {
        self.put(page, ["", "  "], &self.paint(style, text));
    }

    pub(crate) fn tree(self, tree_lines: &[TreeLine]) -> String {
        let (mut has_sibling, mut open) = (vec![false; tree_lines.len()], Vec::new());
        for (at, tree_line) in tree_lines.iter().enumerate().rev() {
            open.resize(tree_line.depth + 1, false);
            has_sibling[at] = std::mem::replace(&mut open[tree_line.depth], true);
        }
        let (mut page, mut rails) = (String::new(), Vec::new());
        for (at, tree_line) in tree_lines.iter().enumerate() {
            rails.truncate(tree_line.depth);
            let (fork, rail) = match (tree_line.depth, has_sibling[at]) {
                (0, _) => ("", ""),
                (_, true) => ("├─ ", "│  "),
                (_, false) => ("└─ ", "   "),
            };
            let first = rails.concat() + fork;
            rails.push(rail);
            let has_child = tree_lines
                .get(at + 1)
                .is_some_and(|it| it.depth > tree_line.depth);
            let below = rails.concat() + if has_child { "│  " } else { "   " };
            self.put(&mut page, [&first, &below], &tree_line.title);
            for note in &tree_line.notes {
                self.put(&mut page, [&below, &format!("{below}  ")], note);
            }
        }
        page
    }
}
