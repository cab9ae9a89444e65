//! The functions for strings, and for encoding values as strings.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Arguments, Function, derives, rearranges, size};
use crate::{Value, value::cost_of};

pub const ALL: &[Function] = &[
    derives("string", 1..=1, |it| laid_out(it, Value::text)),
    derives("toJSON", 1..=1, |it| json(it, |it| format!("{it:#}"))),
    derives("jsonString", 1..=1, |it| json(it, |it| it.to_string())),
    derives("fromJSON", 1..=1, from_json),
    derives("toBase64", 1..=1, to_base64),
    derives("fromBase64", 1..=1, from_base64),
    derives("upper", 1..=1, |it| Ok(it.text(0)?.to_uppercase().into())),
    derives("lower", 1..=1, |it| Ok(it.text(0)?.to_lowercase().into())),
    derives("trim", 1..=2, trim),
    derives("trimPrefix", 1..=2, |it| {
        strip(it, |text, part| text.strip_prefix(part))
    }),
    derives("trimSuffix", 1..=2, |it| {
        strip(it, |text, part| text.strip_suffix(part))
    }),
    derives("split", 2..=2, |it| split(it, false)),
    derives("splitAfter", 2..=2, |it| split(it, true)),
    derives("replace", 3..=4, replace),
    derives("repeat", 2..=2, repeat),
    derives("join", 1..=2, join),
    rearranges("indexOf", 2..=2, |it| {
        Ok(position(it.text(0)?.find(it.text(1)?)))
    }),
    rearranges("lastIndexOf", 2..=2, |it| {
        Ok(position(it.text(0)?.rfind(it.text(1)?)))
    }),
    rearranges("hasPrefix", 2..=2, |it| {
        Ok(it.text(0)?.starts_with(it.text(1)?).into())
    }),
    rearranges("hasSuffix", 2..=2, |it| {
        Ok(it.text(0)?.ends_with(it.text(1)?).into())
    }),
];

/// Writes a value with indentation. The cost grows with its depth, because indentation makes the text longer.
fn laid_out(it: &mut Arguments<'_>, write: impl Fn(&Value) -> String) -> Result<Value, String> {
    let value = it.value(0)?;
    it.budget
        .spend(value.cost.saturating_mul(value.depth as u64))?;
    Ok(write(value).into())
}

/// Writes JSON. A `${` that was data stays data, unless the value also holds a deferred expression.
fn json(it: &mut Arguments<'_>, write: fn(serde_json::Value) -> String) -> Result<Value, String> {
    let made = laid_out(it, |value| write(value.to_json()))?;
    let is_deferred = it.value(0)?.has_expression();
    Ok(if is_deferred { made } else { made.verbatim() })
}

fn from_json(it: &mut Arguments<'_>) -> Result<Value, String> {
    let text = it.text(0)?;
    it.budget.spend(text.len() as u64)?;
    let json = serde_json::from_str::<serde_json::Value>(text);
    let json =
        json.map_err(|error| format!("the string is no JSON, from line {}", error.line()))?;
    Ok((&json).into())
}

fn to_base64(it: &mut Arguments<'_>) -> Result<Value, String> {
    it.text(0)?;
    Ok(STANDARD.encode(it.value(0)?.printed()).into())
}

fn from_base64(it: &mut Arguments<'_>) -> Result<Value, String> {
    let bytes = STANDARD
        .decode(it.text(0)?)
        .map_err(|_| "the string is no base64")?;
    Ok(Value::from(String::from_utf8(bytes).map_err(|_| "the result is not UTF-8")?).verbatim())
}

fn trim(it: &mut Arguments<'_>) -> Result<Value, String> {
    let text = it.text(0)?;
    Ok(Value::from(match it.optional(1, Arguments::text)? {
        Some(unwanted) => {
            it.budget
                .spend(cost_of(text.len().saturating_mul(unwanted.len())))?;
            text.trim_matches(|it| unwanted.contains(it))
        }
        None => text.trim(),
    }))
}

fn strip(
    it: &Arguments<'_>,
    strip: for<'a> fn(&'a str, &str) -> Option<&'a str>,
) -> Result<Value, String> {
    let (text, part) = (it.text(0)?, it.optional(1, Arguments::text)?.unwrap_or(" "));
    Ok(strip(text, part).unwrap_or(text).into())
}

fn split(it: &mut Arguments<'_>, keeps_separator: bool) -> Result<Value, String> {
    let (text, separator) = (it.text(0)?, it.text(1)?);
    it.budget.spend(text.matches(separator).count() as u64)?;
    if separator.is_empty() {
        return Ok(text.chars().map(|it| it.to_string().into()).collect());
    }
    let mut parts = Vec::from_iter(text.split(separator).map(str::to_owned));
    let ended = parts.iter_mut().rev().skip(1).filter(|_| keeps_separator);
    ended.for_each(|part| part.push_str(separator));
    Ok(parts.into_iter().map(Value::from).collect())
}

fn replace(it: &mut Arguments<'_>) -> Result<Value, String> {
    let (text, old, new) = (it.text(0)?, it.text(1)?, it.text(2)?);
    let most = it.optional(3, Arguments::integer)?;
    let most = most.and_then(|it| it.try_into().ok());
    let added = text.matches(old).count().saturating_mul(new.len() + 8);
    it.budget.spend(cost_of(added))?;
    Ok(text.replacen(old, new, most.unwrap_or(usize::MAX)).into())
}

fn repeat(it: &mut Arguments<'_>) -> Result<Value, String> {
    let (text, times) = (it.text(0)?, it.count(1)?);
    it.budget.spend(cost_of(text.len().saturating_mul(times)))?;
    Ok(text.repeat(times).into())
}

fn join(it: &mut Arguments<'_>) -> Result<Value, String> {
    let (items, separator) = (it.list(0)?, it.optional(1, Arguments::text)?.unwrap_or(""));
    it.budget
        .spend(cost_of(items.len().saturating_mul(separator.len())))?;
    let texts = items.iter().map(|it| {
        it.as_text()
            .ok_or_else(|| format!("an item is {}, not a string", it.kind()))
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join(separator).into())
}

fn position(found: Option<usize>) -> Value {
    found.map_or((-1).into(), size)
}
