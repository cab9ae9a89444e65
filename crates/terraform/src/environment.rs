//! The environment variables that Terraform gets in addition to those of this process.

use std::{collections::BTreeMap, env};

use crate::{Cause, Error, Problem, Workspace, files, redact::Redactor};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// The entries of the context's `.env` files that hold expressions. The caller evaluates them and
/// puts the results in [`Workspace::environment`].
pub fn env_expressions(workspace: &Workspace) -> Result<BTreeMap<String, String>, Error> {
    let mut entries = from_files(workspace).map_err(|it| Error::Invalid(vec![it]))?;
    entries.retain(|_, value| is_expression(value));
    Ok(entries)
}

/// The variables that all components share. Those from the user may be credentials.
pub fn shared(
    workspace: &Workspace,
    secrets: &mut Redactor,
    problems: &mut Vec<Problem>,
) -> Variables {
    let mut given = from_files(workspace).unwrap_or_else(|problem| {
        problems.push(problem);
        Variables::new()
    });
    for (key, value) in given.iter_mut().filter(|(_, it)| is_expression(it)) {
        let evaluated = workspace.environment.get(key).cloned();
        match evaluated.or_else(|| env::var(key).ok()) {
            Some(result) => *value = result,
            None => problems.push(Problem::setting(
                format!("{key} in .env"),
                "its expression has no value; set the variable in the environment",
            )),
        }
        secrets.add_text(value);
    }
    given.values().for_each(|it| secrets.add_if_long(it));
    for text in &workspace.sensitive {
        secrets.add_text(text);
    }
    given.extend(workspace.environment.clone());

    let context_dir = workspace.context_dir().display().to_string();
    let kubeconfig = format!("{context_dir}/.kube/config");
    let mut all = owned([
        // Otherwise a provider would use the cluster of the user's current context.
        ("KUBECONFIG", &kubeconfig),
        ("KUBE_CONFIG_PATH", &kubeconfig),
        // Outside the terminal's process group, a prompt would hang.
        ("GIT_TERMINAL_PROMPT", "0"),
    ]);
    if env::var_os("CHECKPOINT_DISABLE").is_none() {
        // Otherwise each run of Terraform checks online for a new release, and nobody sees the answer.
        all.extend(owned([("CHECKPOINT_DISABLE", "1")]));
    }
    all.extend(given.into_iter().filter(|(key, _)| !adds_arguments(key)));
    all.extend(owned([
        ("TF_IN_AUTOMATION", "1"),
        ("TF_VAR_context", &workspace.context),
        ("TF_VAR_context_id", &workspace.context_id),
        ("TF_VAR_context_path", &context_dir),
        ("TF_VAR_project_root", &workspace.root.display().to_string()),
        ("TF_VAR_os_type", "unix"),
    ]));
    all
}

/// The value that Terraform will see for `key`, unless it is empty.
pub fn lookup(variables: &Variables, key: &str) -> Option<String> {
    let value = variables.get(key).cloned().or_else(|| env::var(key).ok());
    value.filter(|it| !it.is_empty())
}

/// Whether this is one of the `TF_CLI_ARGS` variables. Windsor's shell hook sets them for one component, and they
/// would point others at its state.
pub fn adds_arguments(key: &str) -> bool {
    key.starts_with("TF_CLI_ARGS")
}

fn owned<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
    pairs
        .map(|(key, it)| (key.to_owned(), it.to_owned()))
        .into()
}

fn is_expression(value: &str) -> bool {
    value.split_once("${").is_some_and(|it| it.1.contains('}'))
}

fn from_files(workspace: &Workspace) -> Result<Variables, Problem> {
    let mut entries = Variables::new();
    for name in [".env", "terraform/.env"] {
        let text = files::read(&workspace.context_dir().join(name))
            .map_err(|error: Cause| Problem::setting(name, error.to_string()))?;
        entries.extend(parse(&String::from_utf8_lossy(&text.unwrap_or_default())));
    }
    Ok(entries)
}

/// Parses a `.env` file in Windsor's dialect, which has no quoting and no `export`.
fn parse(text: &str) -> Variables {
    let lines = text.lines().filter(|it| !it.trim_start().starts_with('#'));
    lines
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
        .filter(|(key, _)| !key.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_written() {
        let parsed = parse(" # A=1\r\nB = \"x\" # y\r\n\nC=a=b\n=z\nD\nE=1\nE=");
        assert_eq!(parsed, owned([("B", "\"x\" # y"), ("C", "a=b"), ("E", "")]));
    }
}
