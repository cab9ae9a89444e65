//! Applies the operators to values.

use std::cmp::Ordering;

use regex::RegexBuilder;

use crate::{Data, Value, eval::Budget, syntax::Operator};

const LARGEST_PATTERN: usize = 256 << 10;
const PATTERN_STEPS: u64 = 2_000;

/// Applies any operator but those that short-circuit. A boolean that is derived from a secret is not itself secret.
pub fn apply(
    operator: Operator,
    left: &Value,
    right: &Value,
    budget: &mut Budget,
) -> Result<Value, String> {
    use Operator::*;
    budget.spend(left.cost.saturating_add(right.cost))?;
    let unfit = || {
        let (left, right) = (left.kind(), right.kind());
        format!("this operator cannot take {left} and {right}")
    };
    let texts = || left.as_text().zip(right.as_text()).ok_or_else(unfit);
    let holds = match operator {
        Equal => left == right,
        Unequal => left != right,
        Less => order(left, right)?.is_lt(),
        Greater => order(left, right)?.is_gt(),
        AtMost => order(left, right)?.is_le(),
        AtLeast => order(left, right)?.is_ge(),
        In => is_in(left, right).ok_or_else(unfit)?,
        Matches | Contains | StartsWith | EndsWith if left.is_null() || right.is_null() => false,
        Matches => texts().and_then(|(text, pattern)| matches(text, pattern, budget))?,
        Contains => texts().map(|(text, part)| text.contains(part))?,
        StartsWith => texts().map(|(text, part)| text.starts_with(part))?,
        EndsWith => texts().map(|(text, part)| text.ends_with(part))?,
        _ => {
            let made = calculate(operator, left, right, budget)?.ok_or_else(unfit)?;
            return Ok(made.secret_if(left.is_secret() || right.is_secret()));
        }
    };
    Ok(holds.into())
}

fn calculate(
    operator: Operator,
    left: &Value,
    right: &Value,
    budget: &mut Budget,
) -> Result<Option<Value>, String> {
    use Operator::*;
    Ok(Some(match (operator, left.data(), right.data()) {
        (Add, Data::Text(a), Data::Text(b)) => [&**a, b].concat().into(),
        (Add, Data::Int(a), Data::Int(b)) => exact(a.checked_add(*b))?.into(),
        (Subtract, Data::Int(a), Data::Int(b)) => exact(a.checked_sub(*b))?.into(),
        (Multiply, Data::Int(a), Data::Int(b)) => exact(a.checked_mul(*b))?.into(),
        (Remainder, Data::Int(a), Data::Int(b)) => {
            a.checked_rem(*b).ok_or("this divides by zero")?.into()
        }
        (Range, Data::Int(a), Data::Int(b)) => {
            budget.spend(if a < b { b.abs_diff(*a) } else { 0 })?;
            (*a..=*b).map(Value::from).collect()
        }
        _ => match (operator, left.as_number().zip(right.as_number())) {
            (Add, Some((a, b))) => (a + b).into(),
            (Subtract, Some((a, b))) => (a - b).into(),
            (Multiply, Some((a, b))) => (a * b).into(),
            (Divide, Some((a, b))) => (a / b).into(),
            (Power, Some((a, b))) => a.powf(b).into(),
            _ => return Ok(None),
        },
    }))
}

/// The result of a checked integer operation.
pub fn exact(result: Option<i64>) -> Result<i64, &'static str> {
    result.ok_or("the result does not fit 64 bits")
}

pub fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    let order = match (left.data(), right.data()) {
        (Data::Int(a), Data::Int(b)) => Some(a.cmp(b)),
        (Data::Text(a), Data::Text(b)) => Some(a.cmp(b)),
        _ => (left.as_number().zip(right.as_number())).and_then(|(a, b)| a.partial_cmp(&b)),
    };
    order.ok_or_else(|| format!("{} and {} have no order", left.kind(), right.kind()))
}

fn is_in(part: &Value, whole: &Value) -> Option<bool> {
    match whole.data() {
        Data::Null => Some(false),
        Data::List(items) => Some(items.contains(part)),
        Data::Map(entries) => Some(entries.contains_key(&*part.text())),
        _ => None,
    }
}

fn matches(text: &str, pattern: &str, budget: &mut Budget) -> Result<bool, String> {
    // In the worst case, each byte of the text is compared with each byte of the pattern.
    let comparisons = (text.len() as u64).saturating_mul(pattern.len() as u64);
    budget.spend(PATTERN_STEPS.saturating_add(comparisons))?;
    let built = RegexBuilder::new(pattern)
        .size_limit(LARGEST_PATTERN)
        .build();
    // The library's message would quote the pattern.
    let regex = built.map_err(|_| "the pattern is no regular expression, or too large")?;
    Ok(regex.is_match(text))
}

/// A member or an item, or `None` for an index that is out of range. A missing key, and any member of null, is
/// null.
pub fn member(whole: &Value, key: &Value) -> Result<Option<Value>, String> {
    match (whole.data(), key.data()) {
        (Data::Null, _) | (Data::Map(_), Data::Null) => Ok(Some(Value::default())),
        (Data::Map(entries), Data::Text(key)) => {
            Ok(Some(entries.get(key).cloned().unwrap_or_default()))
        }
        (Data::Map(entries), Data::Int(_) | Data::Bool(_)) => {
            Ok(Some(entries.get(&*key.text()).cloned().unwrap_or_default()))
        }
        (Data::List(items), Data::Int(_) | Data::Float(_)) => {
            let index = from_end(key, items.len()).and_then(|it| usize::try_from(it).ok());
            Ok(index.and_then(|it| items.get(it)).cloned())
        }
        _ => Err(format!(
            "{} has no member that {} names",
            whole.kind(),
            key.kind()
        )),
    }
}

/// A negative index counts from the end.
fn from_end(index: &Value, length: usize) -> Option<i64> {
    let index = index.as_number()? as i64;
    Some(if index < 0 {
        index.saturating_add(length as i64)
    } else {
        index
    })
}

pub fn slice(whole: &Value, from: &Value, to: &Value) -> Result<Value, String> {
    let bounds = |length: usize| {
        let bound = |it: &Value, default| match it.is_null() {
            true => Ok(default),
            false => (from_end(it, length).map(|it| it.clamp(0, length as i64) as usize))
                .ok_or_else(|| format!("a slice cannot be bounded by {}", it.kind())),
        };
        let (from, to) = (bound(from, 0)?, bound(to, length)?);
        Ok::<_, String>(from.min(to)..to)
    };
    match whole.data() {
        Data::Null => Ok(Value::default()),
        Data::List(items) => Ok(items[bounds(items.len())?].to_vec().into()),
        Data::Text(text) => {
            let part = text
                .get(bounds(text.len())?)
                .ok_or("the slice cuts a character in two")?;
            Ok(Value::from(part).secret_if(whole.is_secret()))
        }
        _ => Err(format!("{} cannot be sliced", whole.kind())),
    }
}
