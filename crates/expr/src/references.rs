//! Finds the names that expressions refer to, without evaluating them.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    Data, Error, Evaluator, Value,
    syntax::{Expr, Node},
};

/// The names that the expressions of a value use.
#[derive(Debug, Default, PartialEq)]
pub struct References {
    /// Every name that no `let` binds.
    pub names: BTreeSet<Arc<str>>,
    /// Those of the names that occur in a function's argument.
    pub in_calls: BTreeSet<Arc<str>>,
    /// The Terraform components whose outputs are read, where a literal names them.
    pub components: BTreeSet<Arc<str>>,
}

impl Evaluator {
    /// The names that a value's expressions use. It parses every expression, and so also reports syntax errors.
    pub fn references(&self, value: &Value) -> Result<References, Error> {
        let (mut found, mut pending) = (References::default(), vec![value]);
        while let Some(value) = pending.pop() {
            match value.data() {
                _ if !value.has_expression() => {}
                Data::List(items) => pending.extend(&**items),
                Data::Map(entries) => pending.extend(entries.values()),
                Data::Text(text) => {
                    for placeholder in &*self.placeholders(text, value)? {
                        found.visit(&placeholder.expr, false, &mut Vec::new());
                    }
                }
                _ => {}
            }
        }
        Ok(found)
    }
}

impl References {
    fn visit<'a>(&mut self, expr: &'a Expr, is_in_call: bool, bound: &mut Vec<&'a str>) {
        match &expr.node {
            Node::Name(name) if !bound.contains(&&**name) => {
                self.names.insert(name.clone());
                self.in_calls.extend(is_in_call.then(|| name.clone()));
            }
            Node::Let(name, parts) => {
                self.visit(&parts[0], is_in_call, bound);
                bound.push(name);
                self.visit(&parts[1], is_in_call, bound);
                bound.pop();
            }
            Node::Call(function, arguments) => {
                if let ("terraform_output", Some(Node::Literal(id))) =
                    (function.name, arguments.first().map(|it| &it.node))
                {
                    self.components.extend(id.as_text().map(Arc::from));
                }
                arguments.iter().for_each(|it| self.visit(it, true, bound));
            }
            node => node
                .children()
                .iter()
                .for_each(|it| self.visit(it, is_in_call, bound)),
        }
    }
}
