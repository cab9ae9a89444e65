//! Evaluates each form of `${…}`.

use super::{
    FillError, Filled, MAX_STEPS, Slot, glob, is_written_plain,
    parse::{Expression, Operator, Part, Template, escape},
};

/// Gives a variable's value, or `None` if it is not set.
pub type Lookup<'f, 'v> = &'f dyn Fn(&str) -> Option<&'v str>;

/// A value as it is filled in. One of several lines is left whole.
///
/// A single line loses its line ending, which an editor or `echo` adds to a password that is kept in a file.
pub fn without_line_ending(value: &str) -> &str {
    let line = value.trim_end_matches(['\r', '\n']);
    match value.ends_with('\n') && !line.contains('\n') {
        true => line,
        false => value,
    }
}

impl Template<'_> {
    /// The text, with every expression replaced.
    pub fn expand(&self, lookup: Lookup<'_, '_>) -> Result<String, FillError> {
        Expansion::new(lookup).parts(&self.parts)
    }

    /// What each part gives, with the variables that it mentions. A part that cannot be filled gives nothing.
    pub fn pieces(&self, lookup: Lookup<'_, '_>) -> Vec<(Vec<&str>, Option<String>)> {
        let mut expansion = Expansion::new(lookup);
        let mut pieces = Vec::new();
        for part in &self.parts {
            let mut names = Vec::new();
            part.each(&mut |expression| names.push(expression.name));
            pieces.push((names, expansion.parts(std::slice::from_ref(part)).ok()));
        }
        pieces
    }

    /// Whether some values of its variables would give `text`.
    pub fn could_give(&self, text: &str) -> bool {
        let mut literals = vec![String::new()];
        for part in &self.parts {
            match (part, literals.last_mut()) {
                (Part::Text(literal), Some(last)) => last.push_str(literal),
                _ => literals.push(String::new()),
            }
        }
        let [first, between @ .., last] = &literals[..] else {
            return literals == [text];
        };
        let inner = || text.strip_prefix(first)?.strip_suffix(last);
        let after = |rest, literal: &String| Some(str::split_once(rest, literal)?.1);
        inner().is_some_and(|it| between.iter().try_fold(it, after).is_some())
    }

    /// Whether the result is read as YAML again, and so may be something other than a string.
    fn is_read_again(&self) -> bool {
        let is_expression = |part: &Part<'_>| matches!(part, Part::Expression(_));
        self.parts.iter().any(is_expression) && is_written_plain(self.source)
    }

    /// The scalar that it gives in `slot`.
    pub fn value(&self, slot: Slot, lookup: Lookup<'_, '_>) -> Result<Filled, FillError> {
        let text = self.expand(lookup)?;
        Ok(match self.is_read_again() {
            true => slot.read(text),
            false => Filled::string(text),
        })
    }

    /// An equivalent template, in which the expressions that need no open variable are replaced.
    pub fn narrow(
        &self,
        is_open: &dyn Fn(&str) -> bool,
        lookup: Lookup<'_, '_>,
    ) -> Result<String, FillError> {
        let mut expansion = Expansion::new(lookup);
        let mut narrowed = String::new();
        for part in &self.parts {
            let mut needs_open = false;
            part.each(&mut |expression| needs_open |= is_open(expression.name));
            match part {
                Part::Expression(open) if needs_open => narrowed.push_str(open.source),
                _ => narrowed.push_str(&escape(&expansion.parts(std::slice::from_ref(part))?)),
            }
        }
        // `${quote}${n}${quote}` must still lose its quotes when it is filled.
        let reads_alike = is_written_plain(&narrowed) == is_written_plain(self.source);
        Ok(match reads_alike {
            true => narrowed,
            false => self.source.to_owned(),
        })
    }
}

/// One evaluation of a template, with a limit on the work that it may take.
struct Expansion<'f, 'v> {
    lookup: Lookup<'f, 'v>,
    steps_left: usize,
}

impl<'f, 'v> Expansion<'f, 'v> {
    fn new(lookup: Lookup<'f, 'v>) -> Self {
        Self {
            lookup,
            steps_left: MAX_STEPS,
        }
    }

    fn spend(&mut self, steps: usize) -> Result<(), FillError> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.ok_or(FillError::TooLong)?;
        Ok(())
    }

    fn parts(&mut self, parts: &[Part<'_>]) -> Result<String, FillError> {
        let mut text = String::new();
        for part in parts {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Expression(expression) => text.push_str(&self.expression(expression)?),
            }
        }
        Ok(text)
    }

    fn expression(&mut self, expression: &Expression<'_>) -> Result<String, FillError> {
        let has_default = expression.operator == Operator::Default;
        let value = (self.lookup)(expression.name)
            .or(has_default.then_some(""))
            .ok_or_else(|| FillError::Unset(expression.name.to_owned()))?;
        self.spend(value.len())?;
        let value = without_line_ending(value).to_owned();
        if has_default && !value.is_empty() {
            return Ok(value);
        }
        let first = self.parts(&expression.first)?;
        let second = self.parts(&expression.second)?;
        self.spend(first.len() + second.len())?;
        self.spend(match expression.operator {
            Operator::TrimPrefix { .. } | Operator::TrimSuffix { .. } => {
                value.len().saturating_mul(first.len())
            }
            Operator::Replace { all: true } => {
                value.matches(&first).count().saturating_mul(second.len())
            }
            _ => 0,
        })?;
        Ok(apply(expression.operator, value, first, &second))
    }
}

fn apply(operator: Operator, value: String, first: String, second: &str) -> String {
    let head = value.chars().next().map_or(0, char::len_utf8);
    match operator {
        Operator::Value => value,
        Operator::Length => value.len().to_string(),
        Operator::Default => first,
        Operator::Substring => substring(&value, &first, second).unwrap_or(value),
        Operator::Upper { all: true } => value.to_uppercase(),
        Operator::Upper { all: false } => value[..head].to_uppercase() + &value[head..],
        Operator::Lower { all: true } => value.to_lowercase(),
        Operator::Lower { all: false } => value[..head].to_lowercase() + &value[head..],
        Operator::TrimPrefix { longest } => glob::trim_prefix(&value, &first, longest).to_owned(),
        Operator::TrimSuffix { longest } => glob::trim_suffix(&value, &first, longest).to_owned(),
        Operator::Replace { all: true } => value.replace(&first, second),
        Operator::Replace { all: false } => value.replacen(&first, second, 1),
        Operator::ReplacePrefix => match value.strip_prefix(&first) {
            Some(rest) => format!("{second}{rest}"),
            None => value,
        },
        Operator::ReplaceSuffix => match value.strip_suffix(&first) {
            Some(rest) => format!("{rest}{second}"),
            None => value,
        },
    }
}

/// Counts bytes, as Flux does. `None` when a bound is not a number.
fn substring(value: &str, position: &str, length: &str) -> Option<String> {
    let offset = |from: usize, by: isize| {
        let from = if by < 0 { value.len() } else { from };
        from.saturating_add_signed(by).min(value.len())
    };
    let start = offset(0, position.parse().ok()?);
    let end = match length {
        "" => value.len(),
        length => offset(start, length.parse().ok()?).max(start),
    };
    Some(String::from_utf8_lossy(&value.as_bytes()[start..end]).into_owned())
}
