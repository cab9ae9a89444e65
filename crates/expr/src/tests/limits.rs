//! Tests that no expression exhausts the stack or the memory, or runs for too long.

use super::*;

#[test]
fn depth_is_refused_just_above_the_limit() {
    let shapes: [fn(usize) -> String; 4] = [
        |depth| format!("{}1{}", "[".repeat(depth - 1), "]".repeat(depth - 1)),
        |depth| format!("{}1{}", "abs(".repeat(depth - 1), ")".repeat(depth - 1)),
        |depth| format!("1{}", "+1".repeat(depth - 1)),
        |depth| format!("{}true", "!".repeat(depth - 1)),
    ];
    for shape in shapes {
        assert!(eval(&shape(256)).is_ok(), "{}", shape(3));
        assert_refused(&shape(257), "limit of 256");
        assert_refused(&shape(20_000), "limit of 256");
    }
    assert_refused("reduce(1..300, [#acc], 0)", "limit of 256");
}

#[test]
fn work_and_size_are_refused_before_they_are_spent() {
    for expression in [
        "1..10000002",
        "repeat('abcdefgh', 10000001)",
        "reduce(1..100, [#acc, #acc], 0)",
        "reduce(1..100, #acc + #acc, 'a')",
        "replace(repeat('a', 100000), '', repeat('b', 100000))",
        "join(map(1..10000, ''), repeat('b', 1000000))",
        "let text = repeat('a', 1000000); map(1..1000, text == text)",
    ] {
        assert_refused(expression, "limit of 10000000");
    }
}
