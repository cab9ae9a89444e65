//! Seeded, generated expressions.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// An arithmetic expression, and the value that it must have.
fn arithmetic() -> impl Strategy<Value = (String, i64)> {
    let leaf = (0..10_i64).prop_map(|it| (it.to_string(), it));
    leaf.prop_recursive(4, 16, 3, |inner| {
        (inner.clone(), inner.clone(), inner, 0..4).prop_map(|((a, x), (b, y), (c, z), shape)| {
            match shape {
                0 => (
                    format!("({a} + {b} * {c})"),
                    x.wrapping_add(y.wrapping_mul(z)),
                ),
                1 => (
                    format!("({a} - {b} - {c})"),
                    x.wrapping_sub(y).wrapping_sub(z),
                ),
                2 => (
                    format!("({a} < {b} ? -{c} : {a})"),
                    if x < y { -z } else { x },
                ),
                _ => (format!("(let v = {a}; nil ?? v)"), x),
            }
        })
    })
}

/// An expression that is syntactically valid, but seldom well typed.
fn expression() -> impl Strategy<Value = String> {
    let words = |all: &'static str| select(Vec::from_iter(all.split(' ')));
    let leaf = words(
        "0 -1 2.5 9223372036854775807 '' 'a' '::/0' '${' nil true numbers cluster login login.token lines endpoint itself",
    );
    leaf.prop_map(str::to_owned).prop_recursive(4, 24, 3, move |inner| {
        let operator = words("+ - * / % ** .. ?? == < in matches && ||");
        let function = words("len get take concat split string toJSON int max sort repeat replace join fromPairs toPairs yaml cidrsubnets");
        let list_function = words("map filter reduce sortBy groupBy sum");
        prop_oneof![
            (inner.clone(), operator, inner.clone()).prop_map(|(a, it, b)| format!("({a} {it} {b})")),
            (function, prop::collection::vec(inner.clone(), 1..4)).prop_map(|(it, all)| format!("{it}({})", all.join(", "))),
            (list_function, inner.clone(), inner.clone()).prop_map(|(it, a, b)| format!("{it}([{a}, {b}], #)")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}[{b}]")),
            inner.prop_map(|it| format!("[{it}, {{a: {it}}}]")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arithmetic_agrees_with_rusts((text, expected) in arithmetic()) {
        prop_assert_eq!(eval(&text).unwrap(), expected.into());
    }

    #[test]
    fn any_string_survives_being_quoted(text in "[^$]*") {
        prop_assert_eq!(eval(&json!(text).to_string()).unwrap().printed(), text);
    }

    #[test]
    fn a_secret_shows_in_no_error_and_in_no_value_that_is_not_marked(text in expression()) {
        let shown = match eval(&text) {
            Ok(value) if value.is_secret() => String::new(),
            Ok(value) => value.printed(),
            Err(error) => error.message,
        };
        prop_assert!(!shown.contains(TOKEN));
    }

    #[test]
    fn a_damaged_expression_is_evaluated_or_refused_at_a_place_in_it(text in expression(), cut: prop::sample::Index, stray in "[ -~é]{0,3}") {
        let mut text = format!("${{{text}}}");
        text.insert_str(cut.index(text.len()), &stray);
        let origin = Origin { file: std::path::Path::new("a").into(), line: 1, column: 1 };
        if let Err(error) = expand(Value::from(&*text).written_at(origin), true) {
            prop_assert!(error.position(&text).is_some_and(|(line, column)| line == 1 && column <= text.len()));
        }
    }
}
