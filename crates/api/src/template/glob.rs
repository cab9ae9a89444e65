//! The patterns of `${v#…}` and `${v%…}`: `*`, `?`, `[a-z]` and `\`.

use std::{ops::RangeInclusive, str::Chars};

/// One element of a pattern: `*`, or something that matches a single character.
enum Token {
    Star,
    One {
        ranges: Vec<RangeInclusive<char>>,
        negated: bool,
    },
}

/// A malformed pattern matches nothing.
pub fn trim_prefix<'a>(value: &'a str, pattern: &str, longest: bool) -> &'a str {
    let length = tokens(pattern).and_then(|tokens| matched(&tokens, value.chars(), longest));
    &value[length.unwrap_or(0)..]
}

pub fn trim_suffix<'a>(value: &'a str, pattern: &str, longest: bool) -> &'a str {
    let length = tokens(pattern).and_then(|mut tokens| {
        tokens.reverse();
        matched(&tokens, value.chars().rev(), longest)
    });
    &value[..value.len() - length.unwrap_or(0)]
}

fn tokens(pattern: &str) -> Option<Vec<Token>> {
    let one = |ranges, negated| Token::One { ranges, negated };
    let (mut rest, mut tokens) = (pattern.chars(), Vec::new());
    while let Some(next) = rest.next() {
        tokens.push(match next {
            '*' => Token::Star,
            '?' => one(Vec::new(), true),
            '[' => class(&mut rest)?,
            other => {
                let literal = unescaped(other, &mut rest)?;
                one(vec![literal..=literal], false)
            }
        });
    }
    Some(tokens)
}

fn unescaped(next: char, rest: &mut Chars<'_>) -> Option<char> {
    match next {
        '\\' => rest.next(),
        _ => Some(next),
    }
}

fn class(rest: &mut Chars<'_>) -> Option<Token> {
    let eat = |rest: &mut Chars<'_>, c| rest.as_str().starts_with(c) && rest.next().is_some();
    let negated = eat(rest, '^');
    let mut ranges = Vec::new();
    while ranges.is_empty() || !eat(rest, ']') {
        let low = unescaped(rest.next()?, rest)?;
        let high = match eat(rest, '-') {
            true => unescaped(rest.next()?, rest)?,
            false => low,
        };
        ranges.push(low..=high);
    }
    Some(Token::One { ranges, negated })
}

/// The bytes in the shortest or longest non-empty match. One pass that tracks every reachable token.
fn matched(tokens: &[Token], text: impl Iterator<Item = char>, longest: bool) -> Option<usize> {
    let mut reached = vec![false; tokens.len() + 1];
    reached[0] = true;
    skip_stars(tokens, &mut reached);
    let (mut length, mut found) = (0, None);
    for character in text {
        reached[tokens.len()] = false;
        for (at, token) in tokens.iter().enumerate().rev() {
            if let Token::One { ranges, negated } = token {
                let fits = ranges.iter().any(|range| range.contains(&character)) != *negated;
                reached[at + 1] |= std::mem::take(&mut reached[at]) && fits;
            }
        }
        skip_stars(tokens, &mut reached);
        length += character.len_utf8();
        if reached[tokens.len()] && (longest || found.is_none()) {
            found = Some(length);
        }
    }
    found
}

fn skip_stars(tokens: &[Token], reached: &mut [bool]) {
    for (at, token) in tokens.iter().enumerate() {
        reached[at + 1] |= reached[at] && matches!(token, Token::Star);
    }
}
