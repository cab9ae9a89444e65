//! Parses operands: literals, names, calls and members.

use super::{
    Expr, Node, Operator, Pointer,
    lexer::Token,
    parser::{Parsed, Parser, is_keyword, make},
};
use crate::{Value, error::SpanError, functions};

fn literal(at: usize, value: impl Into<Value>) -> Parsed {
    make(at, Node::Literal(value.into()))
}

impl Parser {
    pub fn operand(&mut self) -> Parsed {
        let at = self.at();
        if self.take("!") || self.take("not") {
            return make(at, Node::Not(self.expression(50)?.into()));
        }
        for (sign, factor) in [("-", -1), ("+", 1)] {
            if self.take(sign) {
                let operands = [literal(at, factor)?, self.expression(90)?];
                return make(at, Node::Binary(Operator::Multiply, operands.into()));
            }
        }
        let atom = self.atom()?;
        self.members(atom)
    }

    fn atom(&mut self) -> Parsed {
        let at = self.at();
        let node = match self.token().clone() {
            Token::Word(word) if is_keyword(&word) => return Err(self.unexpected("a value")),
            Token::Word(_) if self.peek(1) == "(" => return self.call(Vec::new()),
            Token::Word(word) => match &*word {
                "true" | "false" => Node::Literal((&*word == "true").into()),
                "nil" => Node::Literal(Value::default()),
                _ => Node::Name(word),
            },
            Token::Literal(value) => Node::Literal(value),
            Token::Sign("(") => return self.parenthesized(),
            Token::Sign("[") => return self.list(),
            Token::Sign("{") => return self.map(),
            Token::Sign("#") if self.predicates > 0 => return self.pointer(),
            // `.name` is short for `#.name`.
            Token::Sign(".") if self.predicates > 0 => {
                return make(at, Node::Pointer(Pointer::Item));
            }
            _ => return Err(self.unexpected("a value")),
        };
        self.skip();
        make(at, node)
    }

    fn parenthesized(&mut self) -> Parsed {
        self.skip();
        let inside = self.sequence()?;
        self.expect(")").map(|()| inside)
    }

    fn pointer(&mut self) -> Parsed {
        let at = self.at();
        self.skip();
        let pointer = match () {
            () if self.take("index") => Pointer::Index,
            () if self.take("acc") => Pointer::Accumulator,
            () => Pointer::Item,
        };
        make(at, Node::Pointer(pointer))
    }

    /// Parses the items from an opening bracket to `closing`. A trailing comma is allowed.
    fn items(
        &mut self,
        closing: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), SpanError>,
    ) -> Result<(), SpanError> {
        self.skip();
        while !self.take(closing) {
            item(self)?;
            if !self.take(",") {
                return self.expect(closing);
            }
        }
        Ok(())
    }

    fn list(&mut self) -> Parsed {
        let (at, mut items) = (self.at(), Vec::new());
        self.items("]", |it| it.expression(0).map(|item| items.push(item)))?;
        make(at, Node::List(items))
    }

    fn map(&mut self) -> Parsed {
        let (at, mut parts) = (self.at(), Vec::new());
        self.items("}", |it| {
            parts.push(it.key()?);
            it.expect(":")?;
            it.expression(0).map(|value| parts.push(value))
        })?;
        make(at, Node::Map(parts))
    }

    fn key(&mut self) -> Parsed {
        match self.token() {
            Token::Word(_) => literal(self.at(), self.word()?),
            Token::Literal(_) | Token::Sign("(") => self.atom(),
            _ => Err(self.unexpected("a key")),
        }
    }

    /// Parses a function call. `arguments` holds the value that was piped in, if any.
    pub fn call(&mut self, mut arguments: Vec<Expr>) -> Parsed {
        let (at, name) = (self.at(), self.word()?);
        let function = functions::named(&name).map_err(|why| SpanError::new(at, why))?;
        if self.peek(0) != "(" {
            return Err(self.unexpected("("));
        }
        self.items(")", |it| {
            let argument = match function.has_predicate() && arguments.len() == 1 {
                true => it.predicate()?,
                false => it.expression(0)?,
            };
            arguments.push(argument);
            Ok(())
        })?;
        function
            .check_count(arguments.len())
            .map_err(|why| SpanError::new(at, why))?;
        make(at, Node::Call(function, arguments))
    }

    fn predicate(&mut self) -> Parsed {
        self.predicates += 1;
        // expr takes any brace here for a block, so a map that it would refuse is harmless.
        let is_block = self.peek(0) == "{" && self.peek(2) != ":";
        let body = if is_block {
            self.block()
        } else {
            self.expression(0)
        };
        self.predicates -= 1;
        body
    }

    /// Parses member accesses. Every access is null-safe, so `?.` means the same as `.`.
    fn members(&mut self, mut whole: Expr) -> Parsed {
        loop {
            let (at, is_safe) = (self.at(), self.take("?."));
            whole = if self.take("[") {
                self.index(at, whole)?
            } else if is_safe || self.take(".") {
                make(at, Node::Member([whole, literal(at, self.word()?)?].into()))?
            } else {
                return Ok(whole);
            };
        }
    }

    fn index(&mut self, at: usize, whole: Expr) -> Parsed {
        let bound = |it: &mut Self, absent_before: &str| match it.peek(0) == absent_before {
            true => literal(at, Value::default()),
            false => it.expression(0),
        };
        let first = bound(self, ":")?;
        let node = match self.take(":") {
            true => Node::Slice([whole, first, bound(self, "]")?].into()),
            false => Node::Member([whole, first].into()),
        };
        self.expect("]")?;
        make(at, node)
    }
}
