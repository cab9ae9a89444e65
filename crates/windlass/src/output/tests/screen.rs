//! Enough of a terminal for the live printer. Any other control is a test failure.

pub fn show(written: &str) -> Vec<String> {
    let mut lines = vec![Vec::new()];
    let (mut row, mut column) = (0, 0);
    let mut input = written.chars();
    while let Some(c) = input.next() {
        match c {
            '\r' => column = 0,
            '\n' => {
                (row, column) = (row + 1, 0);
                lines.resize(lines.len().max(row + 1), Vec::new());
            }
            '\x1b' => match sequence(&mut input) {
                (count, 'A') => row -= count.parse::<usize>().unwrap(),
                (_, 'K') => lines[row].truncate(column),
                (_, 'J') => {
                    lines.truncate(row + 1);
                    lines[row].truncate(column);
                }
                (mode, 'h' | 'l') if mode == "?7" => {}
                other => panic!("unexpected sequence {other:?}"),
            },
            c if c.is_control() => panic!("unexpected control {c:?}"),
            c => {
                let line = &mut lines[row];
                line.resize(line.len().max(column + 1), ' ');
                line[column] = c;
                column += 1;
            }
        }
    }
    lines.pop_if(|last| last.is_empty());
    lines.into_iter().map(String::from_iter).collect()
}

/// The parameters and the final letter.
fn sequence(input: &mut impl Iterator<Item = char>) -> (String, char) {
    assert_eq!(input.next(), Some('['));
    let mut parameters = String::new();
    loop {
        match input.next().unwrap() {
            letter if letter.is_ascii_alphabetic() => return (parameters, letter),
            other => parameters.push(other),
        }
    }
}
