//! Hands a URL's user and password to `git` through its environment, which other users cannot read.

use std::env;

use windlass_external::process::Command;

use crate::GitUrl;

/// A credential helper. `printf` is built into the shell, so the values are on no command line.
const HELPER: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$WINDLASS_GIT_USER" "$WINDLASS_GIT_PASSWORD"; }; f"#;

/// Gives `command` the URL's login. It applies only to the URL's own host, so a redirect or an `insteadOf` cannot
/// send the password elsewhere.
pub fn supply(url: &GitUrl, command: &mut Command) {
    let Some(login) = url.login() else { return };
    let settings = match login.password {
        // An empty helper disables the user's own helpers, which would otherwise answer first and store the
        // password.
        Some(_) => vec![("helper", ""), ("helper", HELPER)],
        None if env::var_os("GIT_TERMINAL_PROMPT").is_some_and(|it| it == "1") => {
            vec![("username", &*login.user)]
        }
        // If the user's helpers have no password for this user name, it is a token and needs none.
        None => vec![("username", &*login.user), ("helper", HELPER)],
    };
    let inherited = env::var("GIT_CONFIG_COUNT").ok();
    let mut count: usize = inherited.and_then(|it| it.parse().ok()).unwrap_or(0);
    for (key, value) in settings {
        let key = format!("credential.{}.{key}", login.origin);
        command
            .env(format!("GIT_CONFIG_KEY_{count}"), key)
            .env(format!("GIT_CONFIG_VALUE_{count}"), value);
        count = count.saturating_add(1);
    }
    let password = login.password.as_deref().unwrap_or_default();
    command
        .env("GIT_CONFIG_COUNT", count.to_string())
        .env("WINDLASS_GIT_USER", &login.user)
        .env("WINDLASS_GIT_PASSWORD", password);
}
