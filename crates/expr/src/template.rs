//! Expands the `${…}` placeholders in strings.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
};

use crate::{
    Data, Error, Host, Map, Value,
    error::SpanError,
    eval::{EvalError, Evaluation},
    syntax::{self, Placeholder},
    value::cost_of,
};

/// The parsed placeholders of one string.
type Placeholders = Arc<[Placeholder]>;

/// An evaluator of expressions, with a cache so that each text is parsed once. Threads can share it.
#[derive(Default)]
pub struct Evaluator {
    parsed: RwLock<HashMap<Arc<str>, Placeholders>>,
}

impl Evaluator {
    /// Replaces the expressions in every string of a value, and those in their results.
    ///
    /// A string that is one expression takes the type of its result. What the host does not know yet
    /// stays as it is, which [`Value::has_expression`] then shows.
    pub fn expand(&self, value: &Value, host: &dyn Host) -> Result<Value, Error> {
        self.run(host).expand(value)
    }

    /// Whether a `when` holds. It needs no braces, null is false, and so is any string but `true`.
    pub fn holds(&self, condition: &Value, host: &dyn Host) -> Result<bool, Error> {
        let value = match condition.as_text().filter(|_| !condition.has_expression()) {
            Some(text) => {
                let placeholders = self.parse(text, condition, |it| Ok(vec![syntax::bare(it)?]))?;
                self.run(host).fill(condition, text, &placeholders)?
            }
            None => self.expand(condition, host)?,
        };
        let refuse = |message: String| Err(SpanError::new(0, message).within(condition));
        match value.data() {
            _ if value.has_expression() => refuse(LATE_CONDITION.to_owned()),
            Data::Null => Ok(false),
            Data::Bool(it) => Ok(*it),
            Data::Text(text) => Ok(&**text == "true"),
            _ => refuse(format!(
                "a condition must be true or false, and this is {}",
                value.kind()
            )),
        }
    }

    fn run<'a>(&'a self, host: &'a dyn Host) -> Evaluation<'a> {
        Evaluation {
            evaluator: self,
            host,
            budget: Default::default(),
            open: Vec::new(),
            bindings: Vec::new(),
            iteration: Default::default(),
        }
    }

    pub(crate) fn placeholders(&self, text: &str, string: &Value) -> Result<Placeholders, Error> {
        self.parse(text, string, syntax::template)
    }

    /// Parses a text, or takes it from the cache. Only a template has a `${`, so one cache serves both templates
    /// and bare conditions.
    fn parse(
        &self,
        text: &str,
        string: &Value,
        parse: fn(&str) -> Result<Vec<Placeholder>, SpanError>,
    ) -> Result<Placeholders, Error> {
        let parsed = self.parsed.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(placeholders) = parsed.get(text) {
            return Ok(placeholders.clone());
        }
        drop(parsed);
        let placeholders = Placeholders::from(parse(text).map_err(|it| it.within(string))?);
        let mut parsed = self.parsed.write().unwrap_or_else(PoisonError::into_inner);
        parsed.insert(text.into(), placeholders.clone());
        Ok(placeholders)
    }
}

const LATE_CONDITION: &str =
    "a condition cannot depend on a Terraform output or a secret, which are known only later";

impl Evaluation<'_> {
    pub fn expand(&mut self, value: &Value) -> Result<Value, Error> {
        if !value.has_expression() {
            return Ok(value.clone());
        }
        let span_error = |message| SpanError::new(0, message).within(value);
        let entered = self.budget.enter().map_err(span_error);
        let expanded = entered.and_then(|()| self.expand_parts(value));
        self.budget.leave();
        expanded.and_then(|it| self.budget.admit(&it).map_err(span_error).map(|()| it))
    }

    fn expand_parts(&mut self, value: &Value) -> Result<Value, Error> {
        let span_error = |message| SpanError::new(0, message).within(value);
        match value.data() {
            Data::List(items) => {
                self.budget.spend(items.len() as u64).map_err(span_error)?;
                items.iter().map(|it| self.expand(it)).collect()
            }
            Data::Map(entries) => {
                self.budget
                    .spend(entries.len() as u64)
                    .map_err(span_error)?;
                let entries = entries
                    .iter()
                    .map(|(key, it)| Ok((key.clone(), self.expand(it)?)));
                entries.collect::<Result<Map, _>>().map(Value::from)
            }
            Data::Text(_) if self.open.contains(value) => {
                Err(SpanError::new(0, "this value is made from itself").within(value))
            }
            Data::Text(text) => {
                // Parsing is charged to the budget, because it is slow and an expression can generate a new string
                // each time.
                self.budget.spend(text.len() as u64).map_err(span_error)?;
                let placeholders = self.evaluator.placeholders(text, value)?;
                self.fill(value, text, &placeholders)
            }
            _ => Ok(value.clone()),
        }
    }

    fn fill(
        &mut self,
        string: &Value,
        text: &str,
        placeholders: &[Placeholder],
    ) -> Result<Value, Error> {
        self.open.push(string.clone());
        let filled = match placeholders {
            [sole]
                if text[..sole.span.start].trim().is_empty()
                    && text[sole.span.end..].trim().is_empty() =>
            {
                let unchanged = || match string.has_expression() {
                    true => string.clone(),
                    false => Value::from(format!("${{{text}}}")).or_origin_of(string),
                };
                self.placeholder(string, sole)
                    .map(|it| it.unwrap_or_else(unchanged))
            }
            _ => self.interpolate(string, text, placeholders),
        };
        self.open.pop();
        Ok(filled?.secret_if(string.is_secret()).or_origin_of(string))
    }

    /// The value of a placeholder, or `None` if it is deferred.
    fn placeholder(
        &mut self,
        string: &Value,
        placeholder: &Placeholder,
    ) -> Result<Option<Value>, Error> {
        let here = |message| SpanError::new(placeholder.span.start, message).within(string);
        match self.eval(&placeholder.expr) {
            Ok(value) => match self.expand(&value) {
                Err(error) if error.origin.is_none() => Err(here(error.message)),
                expanded => expanded.map(Some),
            },
            Err(EvalError::Deferred) => Ok(None),
            Err(EvalError::Message(message)) => Err(here(message)),
            Err(EvalError::At(span_error)) => Err(span_error.within(string)),
            Err(EvalError::InOtherString(error)) => Err(*error),
        }
    }

    fn interpolate(
        &mut self,
        string: &Value,
        text: &str,
        placeholders: &[Placeholder],
    ) -> Result<Value, Error> {
        let (mut made, mut is_secret, mut from, mut indents) =
            (String::new(), false, 0, IndentTracker::default());
        for placeholder in placeholders {
            made += &text[from..placeholder.span.start];
            from = placeholder.span.end;
            // YAML would quote and escape an expression that is left in a list or a map.
            let value = self
                .placeholder(string, placeholder)?
                .filter(|it| !it.has_expression() || it.as_text().is_some());
            let Some(value) = value else {
                made += &text[placeholder.span.clone()];
                continue;
            };
            let here = |message| SpanError::new(placeholder.span.start, message).within(string);
            let mut spend = |steps| self.budget.spend(steps).map_err(here);
            spend(value.cost.saturating_mul(value.depth as u64 + 1))?;
            let (part, indent) = (value.text(), indents.of(&made) + 2);
            is_secret |= value.is_secret();
            if !part.contains('\n') {
                made += &part;
                continue;
            }
            for line in part.split('\n') {
                spend(cost_of(indent))?;
                made.push('\n');
                made += &" ".repeat(if line.is_empty() { 0 } else { indent });
                made += line;
            }
        }
        Ok(Value::from(made + &text[from..]).secret_if(is_secret))
    }
}

/// The indentation of the last line of a growing text. The first line counts as having none.
#[derive(Default)]
struct IndentTracker {
    seen: usize,
    spaces: usize,
    is_open: bool,
}

impl IndentTracker {
    fn of(&mut self, text: &str) -> usize {
        for byte in text[self.seen..].bytes() {
            match byte {
                b'\n' => (self.spaces, self.is_open) = (0, true),
                b' ' if self.is_open => self.spaces += 1,
                _ => self.is_open = false,
            }
        }
        self.seen = text.len();
        self.spaces
    }
}
