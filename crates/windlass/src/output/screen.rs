//! Detects whether stdout or stderr takes colours, and how wide it is.

use std::env;

use console::Term;
use windlass_explain::Screen;

pub fn of_results() -> Screen {
    of(&Term::stdout())
}

pub fn of_progress() -> Screen {
    of(&Term::stderr())
}

fn of(stream: &Term) -> Screen {
    let is_set = |name| env::var_os(name).is_some_and(|it| !it.is_empty());
    let is_capable = stream.is_term() && env::var_os("TERM") != Some("dumb".into());
    let is_forced = is_set("CLICOLOR_FORCE") && env::var_os("CLICOLOR_FORCE") != Some("0".into());
    let given = env::var("COLUMNS").ok().and_then(|it| it.parse().ok());
    Screen {
        colors: (is_capable || is_forced) && !is_set("NO_COLOR"),
        width: given.or_else(|| Some(stream.size_checked()?.1.into())),
    }
}
