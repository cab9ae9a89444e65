//! The flags of the stack controller, which are those of the two operators that it replaces.

use std::time::Duration;

use clap::{ArgAction, Args, builder::PossibleValuesParser, value_parser};
use windlass_engine::GoDuration;
use windlass_stack::{Intervals, Settings, api::CAPABILITIES};

use crate::args::{at_least, variable};

#[derive(Args)]
#[command(next_help_heading = "Stacks")]
pub struct StackFlags {
    /// Serve only the Stacks of these namespaces [default: $WATCH_NAMESPACE, else all]; for `openshift`, that of its Lease
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub namespace: Vec<String>,
    /// Write nothing to AWS, and say in each Stack's status what would be written
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    dry_run: bool,
    /// The region of new stacks [default: the SDK's, else the Config's, else OpenShift's]
    #[arg(long)]
    region: Option<String>,
    /// A role to assume for every call to AWS
    #[arg(long, value_name = "ARN")]
    assume_role: Option<String>,
    /// Tags for every stack; repeat it, or separate them by commas
    #[arg(long, value_name = "KEY=VALUE", value_parser = tags)]
    tag: Vec<Tags>,
    /// Capabilities for every stack; repeat it, or separate them by commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(CAPABILITIES))]
    capability: Vec<String>,
    /// The namespaces in which a Stack may adopt a stack that is not its own
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    allow_adopt: Vec<String>,
    /// The most calls to AWS in a second, for all Stacks together
    #[arg(long, value_name = "N", default_value_t = Settings::default().rate_limit, value_parser = value_parser!(u32).range(1..))]
    aws_rate_limit: u32,
    /// The time between two reads of a settled stack
    #[arg(long, value_name = "DURATION", default_value_t = GoDuration(Settings::default().intervals.settled), value_parser = interval)]
    stack_poll_interval: GoDuration,
    /// The time after which a templateUrl is sent again
    #[arg(long, value_name = "DURATION", default_value_t = GoDuration(Settings::default().intervals.template_url), value_parser = interval)]
    template_url_interval: GoDuration,
}

#[derive(Clone)]
struct Tags(Vec<(String, String)>);

/// As Go's flags read it: a lone pair may have commas in its value.
fn tags(text: &str) -> Result<Tags, String> {
    let pair = |pair: &str| match pair.trim_matches('"').split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(format!("{pair:?} is not KEY=VALUE")),
    };
    let is_list = text.matches('=').count() > 1;
    let mut is_quoted = false;
    let pairs = text.split(|it| {
        is_quoted ^= it == '"';
        it == ',' && is_list && !is_quoted
    });
    pairs.map(pair).collect::<Result<_, _>>().map(Tags)
}

fn interval(text: &str) -> Result<GoDuration, String> {
    at_least(text, Duration::from_millis(100), "100ms or more")
}

fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names = names.into_iter().map(str::trim).filter(|it| !it.is_empty());
    names.map(str::to_owned).collect()
}

impl StackFlags {
    pub fn settings(&self) -> Settings {
        let given = |value: &Option<String>| value.clone().filter(|it| !it.is_empty());
        let mut namespaces = names(self.namespace.iter().map(String::as_str));
        if namespaces.is_empty() {
            namespaces = names(variable("WATCH_NAMESPACE").unwrap_or_default().split(','));
        }
        Settings {
            namespaces,
            own_namespace: variable("POD_NAMESPACE").unwrap_or(Settings::default().own_namespace),
            dry_run: self.dry_run,
            region: given(&self.region),
            assume_role: given(&self.assume_role),
            tags: self.tag.iter().flat_map(|it| it.0.clone()).collect(),
            capabilities: self.capability.clone(),
            allow_adopt: names(self.allow_adopt.iter().map(String::as_str)),
            rate_limit: self.aws_rate_limit,
            intervals: Intervals {
                settled: self.stack_poll_interval.0,
                template_url: self.template_url_interval.0,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_read_as_go_reads_them() {
        let read = |text| tags(text).map(|it| format!("{:?}", it.0));
        assert_eq!(read("a=1,b=2=3").unwrap(), r#"[("a", "1"), ("b", "2=3")]"#);
        assert_eq!(read("a=1,2").unwrap(), r#"[("a", "1,2")]"#);
        assert_eq!(
            read(r#""a=1,2",b="#).unwrap(),
            r#"[("a", "1,2"), ("b", "")]"#
        );
        assert!(
            ["a", "=1", "a=1,b=2,c"]
                .into_iter()
                .all(|it| read(it).is_err())
        );
    }
}
