//! The functions for numbers.

use std::cmp::Ordering;

use super::{ANY, Arguments, Function, collections::leaves, derives};
use crate::{
    Data, Value,
    operators::{exact, order},
};

pub const ALL: &[Function] = &[
    derives("int", 1..=1, int),
    derives("float", 1..=1, float),
    derives("abs", 1..=1, absolute),
    derives("ceil", 1..=1, |it| Ok(it.number(0)?.ceil().into())),
    derives("floor", 1..=1, |it| Ok(it.number(0)?.floor().into())),
    derives("round", 1..=1, |it| Ok(it.number(0)?.round().into())),
    derives("max", 1..=ANY, |it| extreme(it, Ordering::Greater)),
    derives("min", 1..=ANY, |it| extreme(it, Ordering::Less)),
    derives("mean", 1..=ANY, |it| Ok(mean(&numbers(it)?).into())),
    derives("median", 1..=ANY, median),
    derives("bitnot", 1..=1, |it| Ok((!it.integer(0)?).into())),
    derives("bitand", 2..=2, |it| bitwise(it, |a, b| a & b)),
    derives("bitnand", 2..=2, |it| bitwise(it, |a, b| a & !b)),
    derives("bitor", 2..=2, |it| bitwise(it, |a, b| a | b)),
    derives("bitxor", 2..=2, |it| bitwise(it, |a, b| a ^ b)),
    derives("bitshl", 2..=2, |it| shift(it, i64::unbounded_shl)),
    derives("bitshr", 2..=2, |it| shift(it, i64::unbounded_shr)),
    derives("bitushr", 2..=2, |it| {
        shift(it, |bits, by| (bits as u64).unbounded_shr(by) as i64)
    }),
];

fn int(it: &mut Arguments<'_>) -> Result<Value, String> {
    Ok(Value::from(match it.value(0)?.as_text() {
        Some(text) => text.parse().map_err(|_| "the string is no integer")?,
        None => it.integer(0)?,
    }))
}

fn float(it: &mut Arguments<'_>) -> Result<Value, String> {
    Ok(Value::from(match it.value(0)?.as_text() {
        Some(text) => text.parse().map_err(|_| "the string is no number")?,
        None => it.number(0)?,
    }))
}

fn absolute(it: &mut Arguments<'_>) -> Result<Value, String> {
    match it.value(0)?.data() {
        Data::Int(whole) => Ok(exact(whole.checked_abs())?.into()),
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
    let better = |best, next| match order(&next, &best) == Ok(wanted) {
        true => next,
        false => best,
    };
    let best = leaves(it.values).into_iter().reduce(better);
    Ok(best.unwrap_or_default())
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

fn bitwise(it: &Arguments<'_>, combine: fn(i64, i64) -> i64) -> Result<Value, String> {
    Ok(combine(it.integer(0)?, it.integer(1)?).into())
}

fn shift(it: &Arguments<'_>, by: fn(i64, u32) -> i64) -> Result<Value, String> {
    Ok(by(it.integer(0)?, it.count(1)?.try_into().unwrap_or(u32::MAX)).into())
}
