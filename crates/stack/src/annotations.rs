//! The annotations by which a user steers a Stack: adopt, retry, retain, force and skip.

use windlass_engine::Object;

pub(crate) const ADOPT: &str = "windlass.dev/adopt";
pub(crate) const RETRY: &str = "windlass.dev/retry";
pub(crate) const RETAIN_RESOURCES: &str = "windlass.dev/retain-resources";
pub(crate) const FORCE_DELETE: &str = "windlass.dev/force-delete";
pub(crate) const SKIP_RESOURCES: &str = "windlass.dev/skip-resources";

/// The parsed values of those annotations on one Stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Annotations {
    pub adopt: bool,
    pub retry: String,
    pub retain: Vec<String>,
    pub force: bool,
    pub skip: Vec<String>,
}

impl Annotations {
    pub fn of(stack: &Object) -> Self {
        let text = |key| stack.annotation(key).unwrap_or_default().trim();
        let list = |key| {
            let names = text(key).split(',').map(str::trim);
            names
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect()
        };
        Self {
            adopt: text(ADOPT).eq_ignore_ascii_case("true"),
            retry: text(RETRY).to_owned(),
            retain: list(RETAIN_RESOURCES),
            force: text(FORCE_DELETE).eq_ignore_ascii_case("true"),
            skip: list(SKIP_RESOURCES),
        }
    }
}
