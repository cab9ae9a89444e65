//! The functions for numbers.

use std::cmp::Ordering;

use super::{ANY, Arguments, Body::Derives, Function, collections::leaves, function};
use crate::{Data, Value, operators::order};

pub const ALL: &[Function] = &[
    function("int", 1..=1, Derives(int)),
    function("float", 1..=1, Derives(float)),
    function("abs", 1..=1, Derives(absolute)),
    function("ceil", 1..=1, Derives(|it| Ok(it.number(0)?.ceil().into()))),
    function(
        "floor",
        1..=1,
        Derives(|it| Ok(it.number(0)?.floor().into())),
    ),
    function(
        "round",
        1..=1,
        Derives(|it| Ok(it.number(0)?.round().into())),
    ),
    function("max", 1..=ANY, Derives(|it| extreme(it, Ordering::Greater))),
    function("min", 1..=ANY, Derives(|it| extreme(it, Ordering::Less))),
    function(
        "mean",
        1..=ANY,
        Derives(|it| Ok(mean(&numbers(it)?).into())),
    ),
    function("median", 1..=ANY, Derives(median)),
    function("bitnot", 1..=1, Derives(|it| Ok((!it.integer(0)?).into()))),
    function(
        "bitand",
        2..=2,
        Derives(|it| Ok((it.integer(0)? & it.integer(1)?).into())),
    ),
    function(
        "bitnand",
        2..=2,
        Derives(|it| Ok((it.integer(0)? & !it.integer(1)?).into())),
    ),
    function(
        "bitor",
        2..=2,
        Derives(|it| Ok((it.integer(0)? | it.integer(1)?).into())),
    ),
    function(
        "bitxor",
        2..=2,
        Derives(|it| Ok((it.integer(0)? ^ it.integer(1)?).into())),
    ),
    function("bitshl", 2..=2, Derives(|it| shift(it, i64::unbounded_shl))),
    function("bitshr", 2..=2, Derives(|it| shift(it, i64::unbounded_shr))),
    function(
        "bitushr",
        2..=2,
        Derives(|it| shift(it, |bits, by| (bits as u64).unbounded_shr(by) as i64)),
    ),
];

fn int(it: &mut Arguments<'_>) -> Result<Value, String> {
    match it.value(0)?.as_text() {
        Some(text) => Ok(text
            .parse::<i64>()
            .map_err(|_| "the string is no integer")?
            .into()),
        None => it.integer(0).map(Value::from),
    }
}

fn float(it: &mut Arguments<'_>) -> Result<Value, String> {
    match it.value(0)?.as_text() {
        Some(text) => Ok(text
            .parse::<f64>()
            .map_err(|_| "the string is no number")?
            .into()),
        None => it.number(0).map(Value::from),
    }
}

fn absolute(it: &mut Arguments<'_>) -> Result<Value, String> {
    match it.value(0)?.data() {
        Data::Int(whole) => Ok(whole
            .checked_abs()
            .ok_or("the result does not fit 64 bits")?
            .into()),
        _ => Ok(it.number(0)?.abs().into()),
    }
}

fn numbers(it: &Arguments<'_>) -> Result<Vec<f64>, String> {
    let number = |it: &Value| {
        it.as_number()
            .ok_or_else(|| format!("{} is no number", it.kind()))
    };
    leaves(it.values).iter().map(number).collect()
}

/// The minimum or the maximum of the arguments. An integer stays an integer.
fn extreme(it: &Arguments<'_>, wanted: Ordering) -> Result<Value, String> {
    numbers(it)?;
    let better = |best, next| {
        if order(&next, &best) == Ok(wanted) {
            next
        } else {
            best
        }
    };
    Ok(leaves(it.values)
        .into_iter()
        .reduce(better)
        .unwrap_or_default())
}

fn mean(all: &[f64]) -> f64 {
    all.iter().fold(0.0, |sum, it| sum + it) / all.len().max(1) as f64
}

fn median(it: &mut Arguments<'_>) -> Result<Value, String> {
    let mut all = numbers(it)?;
    all.sort_by(f64::total_cmp);
    let middle = all.get(all.len().saturating_sub(1) / 2..=all.len() / 2);
    Ok(mean(middle.unwrap_or_default()).into())
}

fn shift(it: &Arguments<'_>, by: fn(i64, u32) -> i64) -> Result<Value, String> {
    Ok(by(it.integer(0)?, it.count(1)?.try_into().unwrap_or(u32::MAX)).into())
}
