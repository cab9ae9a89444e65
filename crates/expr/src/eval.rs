//! Evaluates a syntax tree, within the limits on steps and depth.

use std::sync::Arc;

use crate::{
    Data, Error, Evaluator, Host, MAX_DEPTH, MAX_STEPS, Map, Value,
    error::SpanError,
    operators,
    syntax::{Expr, Node, Operator, Pointer},
};

/// The reason that an evaluation has no value.
pub enum EvalError {
    /// It needs a Terraform output or a secret that the host does not have yet.
    Deferred,
    /// An error without a position yet. It gets that of the innermost expression.
    Message(String),
    /// An error at a position in the string that is being evaluated.
    At(SpanError),
    /// An error in another string, which this one refers to.
    InOtherString(Box<Error>),
}

impl<T: Into<String>> From<T> for EvalError {
    fn from(message: T) -> Self {
        Self::Message(message.into())
    }
}

/// The result of evaluating an expression.
pub type Outcome = Result<Value, EvalError>;

/// The steps and the depth that one expansion has used.
#[derive(Default)]
pub struct Budget {
    steps: u64,
    depth: usize,
}

impl Budget {
    pub fn spend(&mut self, steps: u64) -> Result<(), String> {
        self.steps = self.steps.saturating_add(steps);
        match self.steps > MAX_STEPS {
            true => Err(format!(
                "the expression takes more steps than the limit of {MAX_STEPS}"
            )),
            false => Ok(()),
        }
    }

    /// Checks a value against the limits. Parts can be shared, so a value can be far larger than the work that made
    /// it.
    pub fn admit(&self, value: &Value) -> Result<(), String> {
        match () {
            () if value.depth > MAX_DEPTH => Err(format!(
                "this value is deeper than the limit of {MAX_DEPTH}"
            )),
            () if value.cost > MAX_STEPS => Err(format!(
                "this value takes more steps than the limit of {MAX_STEPS}"
            )),
            () => Ok(()),
        }
    }

    pub fn enter(&mut self) -> Result<(), String> {
        self.depth += 1;
        // One extra level is allowed for the string around an expression.
        if self.depth > MAX_DEPTH + 1 {
            return Err(format!(
                "the expression is deeper than the limit of {MAX_DEPTH}"
            ));
        }
        self.spend(1)
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }
}

/// The values of `#`, `#index` and `#acc` in one call of a predicate.
#[derive(Clone, Default)]
pub struct Iteration {
    pub item: Value,
    pub index: i64,
    pub accumulator: Value,
}

/// The state of one expansion.
pub struct Evaluation<'a> {
    pub evaluator: &'a Evaluator,
    pub host: &'a dyn Host,
    pub budget: Budget,
    /// The strings that are being expanded, the innermost last.
    pub open: Vec<Value>,
    pub bindings: Vec<(Arc<str>, Value)>,
    pub iteration: Iteration,
}

pub fn as_bool(value: &Value) -> Result<bool, String> {
    match value.data() {
        Data::Bool(it) => Ok(*it),
        Data::Null => Err(
            "expected true or false, but got null; compare it with ==, or add ?? false".to_owned(),
        ),
        _ => Err(format!("expected true or false, but got {}", value.kind())),
    }
}

/// Converts a value to a map key. A sensitive value is refused, because a key cannot be marked as sensitive.
pub fn key(value: &Value) -> Result<Arc<str>, String> {
    match value.data() {
        _ if value.is_secret() => Err("a sensitive value cannot be a key".to_owned()),
        Data::Text(text) => Ok(text.clone()),
        Data::Bool(_) | Data::Int(_) | Data::Float(_) => Ok(value.text().into()),
        _ => Err(format!("{} cannot be a key", value.kind())),
    }
}

fn is_unexpanded_text(value: &Value) -> bool {
    value.has_expression() && value.as_text().is_some()
}

impl Evaluation<'_> {
    pub fn eval(&mut self, expr: &Expr) -> Outcome {
        let outcome = self.budget.enter().map_err(EvalError::from).and_then(|()| {
            let value = self.node(&expr.node)?;
            self.budget.admit(&value)?;
            Ok(value)
        });
        self.budget.leave();
        outcome.map_err(|stop| match stop {
            EvalError::Message(message) => EvalError::At(SpanError::new(expr.at, message)),
            placed => placed,
        })
    }

    pub fn all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>, EvalError> {
        exprs.iter().map(|it| self.eval(it)).collect()
    }

    /// Expands the expressions that a variable's value holds, except the deferred ones.
    fn resolved(&mut self, value: Value) -> Outcome {
        if !value.has_expression() {
            return Ok(value);
        }
        self.expand_with(&value, Vec::new())
    }

    /// Expands a value that was written elsewhere, and so sees only these bindings.
    pub fn expand_with(&mut self, value: &Value, bindings: Vec<(Arc<str>, Value)>) -> Outcome {
        let outer = std::mem::replace(&mut self.bindings, bindings);
        let made = self.expand(value);
        self.bindings = outer;
        made.map_err(|error| match error.origin {
            Some(_) => EvalError::InOtherString(error.into()),
            None => error.message.into(),
        })
    }

    /// Expands all of a value, or defers. Code that reads every part needs this, or it would take an expression's
    /// text for data.
    pub fn resolve_fully(&mut self, value: Value) -> Outcome {
        match self.resolved(value)? {
            value if value.has_expression() => Err(EvalError::Deferred),
            value => Ok(value),
        }
    }

    /// Evaluates an expression, and defers if the result is a deferred string. The items of a list or a map stay
    /// unexpanded.
    pub fn eval_shallow(&mut self, expr: &Expr) -> Outcome {
        let value = self.eval(expr)?;
        match self.resolved_text(value)? {
            text if is_unexpanded_text(&text) => Err(EvalError::Deferred),
            value => Ok(value),
        }
    }

    fn resolved_text(&mut self, value: Value) -> Outcome {
        if is_unexpanded_text(&value) {
            self.resolved(value)
        } else {
            Ok(value)
        }
    }

    fn holds(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        Ok(as_bool(&self.eval_shallow(expr)?)?)
    }

    fn node(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Name(name) => Ok(self.variable(name)),
            Node::Pointer(Pointer::Item) => Ok(self.iteration.item.clone()),
            Node::Pointer(Pointer::Index) => Ok(self.iteration.index.into()),
            Node::Pointer(Pointer::Accumulator) => Ok(self.iteration.accumulator.clone()),
            Node::List(items) => self.all(items).map(Value::from),
            Node::Map(parts) => self.map(parts),
            Node::Member(parts) => self.member(parts),
            Node::Slice(parts) => self.slice(parts),
            Node::Not(operand) => self.holds(operand).map(|it| (!it).into()),
            Node::Binary(operator, operands) => self.binary(*operator, operands),
            Node::Ordered(operators, operands) => self.ordered(operators, operands),
            Node::Choice(parts) => self.choice(parts),
            Node::Let(name, parts) => self.bound(name, parts),
            Node::Sequence(all) => self.all(all).map(|mut it| it.pop().unwrap_or_default()),
            Node::Call(function, arguments) => function.call(self, arguments),
        }
    }

    fn variable(&self, name: &str) -> Value {
        let bound = self.bindings.iter().rfind(|(it, _)| **it == *name);
        let bound = bound.map(|(_, value)| value.clone());
        let value = bound.or_else(|| self.host.variable(name));
        value.unwrap_or_default()
    }

    fn map(&mut self, parts: &[Expr]) -> Outcome {
        let entries = parts.as_chunks().0.iter();
        let entries =
            entries.map(|[name, value]| Ok((key(&self.eval_shallow(name)?)?, self.eval(value)?)));
        Ok(entries.collect::<Result<Map, EvalError>>()?.into())
    }

    fn member(&mut self, [whole, key]: &[Expr; 2]) -> Outcome {
        let (whole, key) = (self.eval_shallow(whole)?, self.eval_shallow(key)?);
        self.budget.spend(key.cost)?;
        Ok(operators::member(&whole, &key)?.ok_or("the index is out of range")?)
    }

    fn slice(&mut self, [whole, from, to]: &[Expr; 3]) -> Outcome {
        let whole = self.eval_shallow(whole)?;
        let part = operators::slice(&whole, &self.eval_shallow(from)?, &self.eval_shallow(to)?)?;
        self.budget.spend(part.cost)?;
        Ok(part)
    }

    fn choice(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Outcome {
        let holds = self.holds(condition)?;
        self.eval(if holds { then } else { otherwise })
    }

    fn bound(&mut self, name: &Arc<str>, [value, body]: &[Expr; 2]) -> Outcome {
        let value = self.eval(value)?;
        self.bindings.push((name.clone(), value));
        let outcome = self.eval(body);
        self.bindings.pop();
        outcome
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Expr; 2]) -> Outcome {
        let left = match operator {
            Operator::Or | Operator::And => self.eval_shallow(left)?,
            _ => self.eval(left).and_then(|it| self.resolved_text(it))?,
        };
        let is_decided = match operator {
            Operator::Or => as_bool(&left)?,
            Operator::And => !as_bool(&left)?,
            Operator::Coalesce => !left.is_null(),
            _ => return self.applied(operator, left, right),
        };
        if is_decided {
            Ok(left)
        } else {
            self.eval(right)
        }
    }

    fn applied(&mut self, operator: Operator, left: Value, right: &Expr) -> Outcome {
        let right = self.eval(right).and_then(|it| self.resolved_text(it))?;
        // Whether a value is set must be known before Terraform runs, so a deferred value counts as set.
        let is_unset = |it: &Value| it.is_null() || it.as_text() == Some("");
        let (left, right) = match operator {
            Operator::Equal | Operator::Unequal if is_unset(&left) || is_unset(&right) => {
                (left, right)
            }
            Operator::In if right.as_map().is_some() => (self.resolve_fully(left)?, right),
            _ => (self.resolve_fully(left)?, self.resolve_fully(right)?),
        };
        Ok(operators::apply(operator, &left, &right, &mut self.budget)?)
    }

    fn ordered(&mut self, operators: &[Operator], operands: &[Expr]) -> Outcome {
        let (mut left, mut operators) = (None, operators.iter());
        for operand in operands {
            let right = self.eval_shallow(operand)?;
            if let Some(left) = &left
                && let Some(operator) = operators.next()
            {
                let holds = operators::apply(*operator, left, &right, &mut self.budget)?;
                if !as_bool(&holds)? {
                    return Ok(false.into());
                }
            }
            left = Some(right);
        }
        Ok(true.into())
    }
}
