//! Parses operators and statements, by precedence.

use std::sync::Arc;

use super::{
    Expr, Node, Operator,
    lexer::{PositionedToken, Token},
};
use crate::{MAX_DEPTH, error::SpanError};

/// An expression, or a syntax error.
pub(super) type Parsed = Result<Expr, SpanError>;

const COMPARISON: u16 = 20;

/// A precedence-climbing parser over the tokens of one expression.
pub(super) struct Parser {
    /// The remaining tokens in reverse, so that the next one is the last.
    tokens: Vec<PositionedToken>,
    end: usize,
    nesting: usize,
    /// How many predicates are open.
    pub predicates: usize,
}

pub fn parse(mut tokens: Vec<PositionedToken>) -> Parsed {
    let end = tokens.pop().map_or(0, |(at, _)| at);
    tokens.reverse();
    let mut parser = Parser {
        tokens,
        end,
        nesting: 0,
        predicates: 0,
    };
    let expr = parser.sequence()?;
    match parser.tokens.is_empty() {
        true => Ok(expr),
        false => Err(parser.unexpected("an operator")),
    }
}

/// The binary operator with this spelling, and its precedence.
fn operator(spelling: &str) -> Option<(Operator, u16)> {
    use Operator::*;
    Some(match spelling {
        "or" | "||" => (Or, 10),
        "and" | "&&" => (And, 15),
        "==" => (Equal, COMPARISON),
        "!=" => (Unequal, COMPARISON),
        "<" => (Less, COMPARISON),
        ">" => (Greater, COMPARISON),
        "<=" => (AtMost, COMPARISON),
        ">=" => (AtLeast, COMPARISON),
        "in" => (In, COMPARISON),
        "matches" => (Matches, COMPARISON),
        "contains" => (Contains, COMPARISON),
        "startsWith" => (StartsWith, COMPARISON),
        "endsWith" => (EndsWith, COMPARISON),
        ".." => (Range, 25),
        "+" => (Add, 30),
        "-" => (Subtract, 30),
        "*" => (Multiply, 60),
        "/" => (Divide, 60),
        "%" => (Remainder, 60),
        "**" | "^" => (Power, 100),
        "??" => (Coalesce, 500),
        _ => return None,
    })
}

fn is_ordering(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Less | Greater | AtMost | AtLeast)
}

fn can_be_negated(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, In | Matches | Contains | StartsWith | EndsWith)
}

fn too_deep(at: usize) -> SpanError {
    let message = format!("the expression is deeper than the limit of {MAX_DEPTH}");
    SpanError::new(at, message)
}

pub(super) fn make(at: usize, node: Node) -> Parsed {
    let depth = 1 + node.children().iter().map(|it| it.depth).max().unwrap_or(0);
    match depth > MAX_DEPTH {
        true => Err(too_deep(at)),
        false => Ok(Expr { node, at, depth }),
    }
}

impl Parser {
    pub fn at(&self) -> usize {
        self.tokens.last().map_or(self.end, |(at, _)| *at)
    }

    /// The spelling of the token that is `ahead` places after the next one.
    pub fn peek(&self, ahead: usize) -> &str {
        let token = self.tokens.iter().rev().nth(ahead);
        token.map_or("", |(_, token)| token.spelling())
    }

    pub fn token(&self) -> &Token {
        self.tokens.last().map_or(&Token::End, |(_, token)| token)
    }

    pub fn skip(&mut self) {
        self.tokens.pop();
    }

    pub fn take(&mut self, spelling: &str) -> bool {
        self.tokens
            .pop_if(|(_, it)| it.spelling() == spelling)
            .is_some()
    }

    pub fn expect(&mut self, spelling: &str) -> Result<(), SpanError> {
        self.take(spelling)
            .then_some(())
            .ok_or_else(|| self.unexpected(spelling))
    }

    pub fn word(&mut self) -> Result<Arc<str>, SpanError> {
        let Token::Word(word) = self.token().clone() else {
            return Err(self.unexpected("a name"));
        };
        self.skip();
        Ok(word)
    }

    pub fn unexpected(&self, wanted: &str) -> SpanError {
        let found = match self.token() {
            Token::End => "the end",
            Token::Literal(value) => value.kind(),
            token => token.spelling(),
        };
        SpanError::new(self.at(), format!("expected {wanted}, but found {found}"))
    }

    pub fn sequence(&mut self) -> Parsed {
        let (at, first) = (self.at(), self.expression(0)?);
        if self.peek(0) != ";" {
            return Ok(first);
        }
        let mut all = vec![first];
        while self.take(";") && !self.tokens.is_empty() {
            all.push(self.expression(0)?);
        }
        make(at, Node::Sequence(all))
    }

    /// Parses an expression whose operators have at least this precedence.
    pub fn expression(&mut self, least: u16) -> Parsed {
        self.nesting += 1;
        let expr = match self.peek(0) {
            _ if self.nesting > MAX_DEPTH => Err(too_deep(self.at())),
            "let" if least == 0 => self.binding(),
            "if" if least == 0 => self.branches(),
            _ if least == 0 => self.operations(0).and_then(|it| self.choice(it)),
            _ => self.operations(least),
        };
        self.nesting -= 1;
        expr
    }

    fn binding(&mut self) -> Parsed {
        self.skip();
        let (at, name) = (self.at(), self.word()?);
        self.expect("=")?;
        let value = self.expression(0)?;
        self.expect(";")?;
        make(at, Node::Let(name, [value, self.sequence()?].into()))
    }

    fn branches(&mut self) -> Parsed {
        self.skip();
        let (at, condition, then) = (self.at(), self.expression(0)?, self.block()?);
        self.expect("else")?;
        let otherwise = match self.peek(0) {
            "if" => self.expression(0)?,
            _ => self.block()?,
        };
        make(at, Node::Choice([condition, then, otherwise].into()))
    }

    pub fn block(&mut self) -> Parsed {
        self.expect("{")?;
        let body = self.sequence()?;
        self.expect("}").map(|()| body)
    }

    fn choice(&mut self, condition: Expr) -> Parsed {
        let at = self.at();
        if !self.take("?") {
            return Ok(condition);
        }
        if self.take(":") {
            // `a ?: b` is `a || b`.
            let operands = [condition, self.expression(0)?];
            return make(at, Node::Binary(Operator::Or, operands.into()));
        }
        let then = self.expression(0)?;
        self.expect(":")?;
        let otherwise = self.expression(0)?;
        make(at, Node::Choice([condition, then, otherwise].into()))
    }

    fn operations(&mut self, least: u16) -> Parsed {
        let (mut left, mut follows_coalesce) = (self.operand()?, false);
        loop {
            if least == 0 && self.take("|") {
                (left, follows_coalesce) = (self.call(vec![left])?, false);
                continue;
            }
            let (at, is_negated) = (self.at(), self.peek(0) == "not");
            let next = operator(self.peek(is_negated.into()));
            let next =
                next.filter(|(it, binds)| *binds >= least && (!is_negated || can_be_negated(*it)));
            let Some((operator, binds)) = next else {
                return Ok(left);
            };
            if follows_coalesce && operator != Operator::Coalesce {
                let why = "?? and another operator need parentheses around one of them";
                return Err(SpanError::new(at, why));
            }
            follows_coalesce = operator == Operator::Coalesce;
            self.take("not");
            left = self.operation(left, operator, binds)?;
            if is_negated {
                left = make(at, Node::Not(left.into()))?;
            }
        }
    }

    fn operation(&mut self, left: Expr, first: Operator, binds: u16) -> Parsed {
        let at = self.at();
        if !is_ordering(first) {
            self.skip();
            let right = self.expression(binds + u16::from(first != Operator::Power))?;
            return make(at, Node::Binary(first, [left, right].into()));
        }
        let (mut operators, mut operands) = (Vec::new(), vec![left]);
        while let Some((next, _)) = operator(self.peek(0)).filter(|(it, _)| is_ordering(*it)) {
            self.skip();
            operators.push(next);
            operands.push(self.expression(binds + 1)?);
        }
        make(at, Node::Ordered(operators, operands))
    }
}

pub(super) fn is_keyword(word: &str) -> bool {
    operator(word).is_some() || ["not", "let", "if", "else"].contains(&word)
}
