//! Functions that evaluate an expression for each item of a list.

use std::{collections::BTreeMap, mem, sync::Arc};

use super::{Function, collections::sorted, predicate, size, typed};
use crate::{
    Map, Value,
    eval::{EvalError, Evaluation, Iteration, Outcome, as_bool, key},
    operators,
    syntax::{Expr, Operator},
};

pub const ALL: &[Function] = &[
    predicate("all", 2..=2, |it| {
        Ok(it.find(false, false)?.is_none().into())
    }),
    predicate("any", 2..=2, |it| {
        Ok(it.find(true, false)?.is_some().into())
    }),
    predicate("none", 2..=2, |it| {
        Ok(it.find(true, false)?.is_none().into())
    }),
    predicate("one", 2..=2, |it| Ok((it.filter()?.len() == 1).into())),
    predicate("count", 1..=2, |it| Ok(size(it.filter()?.len()))),
    predicate("filter", 2..=2, |it| it.filter().map(Value::from)),
    predicate("map", 2..=2, |it| {
        Ok(it.results()?.into_iter().map(|it| it.0).collect())
    }),
    predicate("find", 2..=2, |it| it.found(false, |_, item| item)),
    predicate("findLast", 2..=2, |it| it.found(true, |_, item| item)),
    predicate("findIndex", 2..=2, |it| it.found(false, |at, _| size(at))),
    predicate("findLastIndex", 2..=2, |it| {
        it.found(true, |at, _| size(at))
    }),
    predicate("sum", 1..=2, sum),
    predicate("groupBy", 2..=2, group),
    predicate("sortBy", 2..=3, |it| {
        let results = it.results()?;
        Ok(sorted(results, it.third.as_ref().and_then(Value::as_text))?)
    }),
    predicate("reduce", 2..=3, reduce),
];

/// One call of a function that takes a list and a predicate.
pub(super) struct ListCall<'a, 'r> {
    run: &'a mut Evaluation<'r>,
    items: Arc<[Value]>,
    /// Without a predicate, the result for each item is the item itself.
    predicate: Option<&'a Expr>,
    third: Option<Value>,
}

impl<'a, 'r> ListCall<'a, 'r> {
    pub fn new(run: &'a mut Evaluation<'r>, arguments: &'a [Expr]) -> Result<Self, EvalError> {
        let first = arguments.first().map(|it| run.eval_shallow(it));
        let first = first.transpose()?;
        let items = typed(first.as_slice(), 0, "a list", |it| match it.data() {
            crate::Data::List(items) => Some(items.clone()),
            _ => None,
        })?;
        let third = arguments.get(2).map(|it| run.eval(it)).transpose()?;
        Ok(Self {
            run,
            items,
            predicate: arguments.get(1),
            third,
        })
    }

    fn eval_item(&mut self, at: usize, accumulator: Option<Value>) -> Outcome {
        let item = self.items[at].clone();
        self.run.budget.spend(1)?;
        let Some(predicate) = self.predicate else {
            return Ok(item);
        };
        // A predicate inside that of `reduce` still sees its `#acc`.
        let accumulator = accumulator.unwrap_or_else(|| self.run.iteration.accumulator.clone());
        let iteration = Iteration {
            item,
            index: at as i64,
            accumulator,
        };
        let outer = mem::replace(&mut self.run.iteration, iteration);
        let result = self.run.eval(predicate);
        self.run.iteration = outer;
        result
    }

    /// The predicate's result for each item, with the item.
    fn results(&mut self) -> Result<Vec<(Value, Value)>, EvalError> {
        (0..self.items.len())
            .map(|at| Ok((self.eval_item(at, None)?, self.items[at].clone())))
            .collect()
    }

    fn filter(&mut self) -> Result<Vec<Value>, EvalError> {
        let mut kept = Vec::new();
        for (result, item) in self.results()? {
            kept.extend(as_bool(&result)?.then_some(item));
        }
        Ok(kept)
    }

    fn find(&mut self, wanted: bool, from_end: bool) -> Result<Option<usize>, EvalError> {
        let count = self.items.len();
        for step in 0..count {
            let at = if from_end { count - 1 - step } else { step };
            if as_bool(&self.eval_item(at, None)?)? == wanted {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    fn found(&mut self, from_end: bool, give: fn(usize, Value) -> Value) -> Outcome {
        let at = self.find(true, from_end)?;
        let found = at.map(|at| give(at, self.items[at].clone()));
        Ok(found.unwrap_or_default())
    }
}

fn sum(it: &mut ListCall<'_, '_>) -> Outcome {
    let add =
        |sum, (part, _)| operators::apply(Operator::Add, &sum, &part, &mut Default::default());
    Ok(it.results()?.into_iter().try_fold(0.into(), add)?)
}

fn group(it: &mut ListCall<'_, '_>) -> Outcome {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (result, item) in it.results()? {
        it.run.budget.spend(result.cost)?;
        groups.entry(key(&result)?).or_default().push(item);
    }
    Ok(Map::from_iter(groups.into_iter().map(|(key, items)| (key, items.into()))).into())
}

fn reduce(it: &mut ListCall<'_, '_>) -> Outcome {
    let (start, first) = match (it.third.take(), it.items.first()) {
        (Some(given), _) => (0, given),
        (None, Some(first)) => (1, first.clone()),
        (None, None) => return Err("the list is empty, and there is no first value".into()),
    };
    (start..it.items.len()).try_fold(first, |so_far, at| it.eval_item(at, Some(so_far)))
}
