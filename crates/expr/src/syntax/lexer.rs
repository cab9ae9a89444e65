//! Splits an expression's text into tokens.

use std::sync::Arc;

use crate::{Value, error::SpanError};

/// The operators and punctuation. Of two that begin alike, the longer comes first.
const SIGNS: [&str; 35] = [
    "?.", "??", "..", "**", "==", "!=", "<=", ">=", "&&", "||", "::", "?", ":", ".", ",", ";", "(",
    ")", "[", "]", "{", "}", "+", "-", "*", "/", "%", "^", "<", ">", "!", "=", "|", "#", "&",
];

/// A token of an expression.
#[derive(Clone)]
pub enum Token {
    Literal(Value),
    Word(Arc<str>),
    Sign(&'static str),
    End,
}

/// A token, and the byte at which it begins.
pub type PositionedToken = (usize, Token);

impl Token {
    /// The token's text. It is empty for a literal, which may be sensitive.
    pub fn spelling(&self) -> &str {
        match self {
            Self::Word(word) => word,
            Self::Sign(sign) => sign,
            Self::Literal(_) | Self::End => "",
        }
    }
}

/// The tokens from `start` to the brace that closes a `${`, and the byte after that.
pub fn until_brace(text: &str, start: usize) -> Result<(Vec<PositionedToken>, usize), SpanError> {
    let (mut lexer, mut tokens, mut open) = (Lexer { text, at: start }, Vec::new(), 0_usize);
    loop {
        let (at, token) = lexer.next()?;
        match token {
            Token::End => return Err(SpanError::new(start - 2, "this ${ is never closed")),
            Token::Sign("}") if open == 0 => {
                tokens.push((at, Token::End));
                return Ok((tokens, lexer.at));
            }
            Token::Sign("}") => open -= 1,
            Token::Sign("{") => open += 1,
            _ => {}
        }
        tokens.push((at, token));
    }
}

pub fn until_end(text: &str) -> Result<Vec<PositionedToken>, SpanError> {
    let (mut lexer, mut tokens) = (Lexer { text, at: 0 }, Vec::new());
    while !matches!(tokens.last(), Some((_, Token::End))) {
        tokens.push(lexer.next()?);
    }
    Ok(tokens)
}

/// A cursor over an expression's text.
struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|it| !is_wanted(it)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn take_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    fn skip_blanks(&mut self) -> Result<(), SpanError> {
        loop {
            self.take_while(char::is_whitespace);
            if self.rest().starts_with("//") {
                self.take_while(|it| it != '\n' && it != '}');
            } else if let Some(comment) = self.rest().strip_prefix("/*") {
                let length = comment
                    .find("*/")
                    .ok_or(SpanError::new(self.at, "this comment is never closed"))?;
                self.at += length + 4;
            } else {
                return Ok(());
            }
        }
    }

    fn next(&mut self) -> Result<PositionedToken, SpanError> {
        self.skip_blanks()?;
        let (at, rest) = (self.at, self.rest());
        let is_digit = |text: &str| text.starts_with(|it: char| it.is_ascii_digit());
        let is_letter = |it: char| it.is_alphanumeric() || it == '_' || it == '$';
        let token = match rest.chars().next() {
            None => Token::End,
            Some(quote @ ('"' | '\'' | '`')) => Token::Literal(self.string(quote)?.into()),
            _ if is_digit(rest.strip_prefix('.').unwrap_or(rest)) => Token::Literal(
                self.number()
                    .ok_or(SpanError::new(at, "this is not a number that fits 64 bits"))?,
            ),
            Some(first) if is_letter(first) => Token::Word(self.take_while(is_letter).into()),
            Some(other) => {
                let sign = SIGNS.into_iter().find(|it| rest.starts_with(it));
                let sign = sign
                    .ok_or_else(|| SpanError::new(at, format!("{other:?} has no meaning here")))?;
                self.at += sign.len();
                Token::Sign(sign)
            }
        };
        Ok((at, token))
    }

    fn number(&mut self) -> Option<Value> {
        let (start, is_part) = (self.at, |it: char| it.is_ascii_alphanumeric() || it == '_');
        let whole = self.take_while(is_part).replace('_', "").to_lowercase();
        for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
            if let Some(digits) = whole.strip_prefix(prefix) {
                return i64::from_str_radix(digits, radix).ok().map(Value::from);
            }
        }
        // Two dots are a range.
        if self.rest().starts_with('.') && !self.rest().starts_with("..") {
            self.at += 1;
            self.take_while(is_part);
        }
        if self.text[..self.at].ends_with(['e', 'E']) && self.rest().starts_with(['+', '-']) {
            self.at += 1;
            self.take_while(is_part);
        }
        let written = self.text[start..self.at].replace('_', "");
        if !written.contains(['.', 'e', 'E']) {
            return written.parse::<i64>().ok().map(Value::from);
        }
        let float: f64 = written.parse().ok()?;
        float.is_finite().then(|| float.into())
    }

    fn string(&mut self, quote: char) -> Result<String, SpanError> {
        let (start, mut text) = (self.at, String::new());
        self.at += 1;
        loop {
            let at = self.at;
            let next = self.take_char();
            match next.ok_or(SpanError::new(start, "this string is never closed"))? {
                // Between backticks, the only escape is a doubled backtick.
                '`' if quote == '`' && self.rest().starts_with('`') => {
                    text.extend(self.take_char())
                }
                next if next == quote => return Ok(text),
                '\\' if quote != '`' => text.push(
                    self.escape()
                        .ok_or(SpanError::new(at, "this is no escape"))?,
                ),
                next => text.push(next),
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        let (digits, radix) = match self.take_char()? {
            'x' => (2, 16),
            'u' => (4, 16),
            'U' => (8, 16),
            '0'..='3' => {
                self.at -= 1;
                (3, 8)
            }
            letter => {
                return "\x07\x08\x0c\n\r\t\x0b\\'\"`?"
                    .chars()
                    .nth("abfnrtv\\'\"`?".find(letter)?);
            }
        };
        let written = self.rest().get(..digits);
        let written = written.filter(|it| it.chars().all(|it| it.is_digit(radix)))?;
        self.at += digits;
        char::from_u32(u32::from_str_radix(written, radix).ok()?)
    }
}
