//! Reads what a create or an update is given, and refuses what AWS refuses.

use std::collections::BTreeMap;

use http::{Method, Uri};

use super::Handler;
use crate::{Fault, Inputs, template::Template};

const MAX_BODY: usize = 51_200;
const MAX_TAGS: usize = 50;
const MAX_NAME: usize = 128;

impl Handler<'_> {
    /// Tags, role and topics that the call leaves out stay as they were.
    pub(super) async fn inputs(&self, previous: &Inputs) -> Result<Inputs, Fault> {
        let call = self.call;
        let template = self.template_body(previous).await?;
        let parsed = Template::parse(&template)?;
        let parameters = parsed.resolve(self.parameters(previous)?)?;
        parsed.check_capabilities(&call.list("Capabilities").unwrap_or_default())?;
        let role = call.field("RoleARN").map(Into::into);
        let topics = call.list("NotificationARNs");
        Ok(Inputs {
            template,
            parameters,
            tags: self.tags()?.unwrap_or_else(|| previous.tags.clone()),
            role: role.or_else(|| previous.role.clone()),
            topics: topics.unwrap_or_else(|| previous.topics.clone()),
            parsed,
        })
    }

    async fn template_body(&self, previous: &Inputs) -> Result<String, Fault> {
        let call = self.call;
        let keeps = call.is_set("UsePreviousTemplate");
        match (call.field("TemplateBody"), call.field("TemplateURL"), keeps) {
            (Some(body), None, false) if body.len() > MAX_BODY => {
                let rule = format!("have length less than or equal to {MAX_BODY}");
                Err(violation("templateBody", body, &rule))
            }
            (Some(body), None, false) => Ok(body.into()),
            (None, Some(url), false) => self.download(url).await,
            (None, None, true) => Ok(previous.template.clone()),
            _ => Err(Fault::validation(
                "Exactly one of TemplateBody or TemplateUrl must be specified.",
            )),
        }
    }

    /// Only moto is asked, whichever host the URL names.
    async fn download(&self, url: &str) -> Result<String, Fault> {
        let unsupported = || Fault::validation("TemplateURL must be a supported URL.");
        let url: Uri = url.parse().map_err(|_| unsupported())?;
        let path = match url.host().ok_or_else(unsupported)?.split_once(".s3") {
            Some((bucket, _)) => format!("/{bucket}{}", url.path()),
            None => url.path().into(),
        };
        let body = self
            .backend
            .moto
            .s3(&self.location, Method::GET, &path, "")
            .await;
        body.map_err(|fault| Fault::validation(format!("S3 error: {}", fault.message)))
    }

    fn parameters(&self, previous: &Inputs) -> Result<BTreeMap<String, String>, Fault> {
        let keys = self.call.column("Parameters", ".ParameterKey");
        let pairs = keys.into_iter().zip(1..).map(|(key, index)| {
            let field = |name| {
                self.call
                    .field(&format!("Parameters.member.{index}.{name}"))
            };
            let value = match field("UsePreviousValue") {
                Some("true") => previous.parameters.get(&key).map(String::as_str),
                _ => field("ParameterValue"),
            };
            let invalid = || Fault::validation(format!("Invalid input for parameter key {key}."));
            let value = value.ok_or_else(invalid)?;
            Ok((key, value.into()))
        });
        pairs.collect()
    }

    fn tags(&self) -> Result<Option<BTreeMap<String, String>>, Fault> {
        let [keys, values] = [".Key", ".Value"].map(|field| self.call.column("Tags", field));
        let count = keys.len();
        let tags: BTreeMap<_, _> = keys.into_iter().zip(values).collect();
        if tags.len() < count {
            return Err(Fault::validation("Duplicate tag keys are not allowed."));
        }
        if count > MAX_TAGS {
            let rule = format!("have length less than or equal to {MAX_TAGS}");
            return Err(violation("tags", &format!("{tags:?}"), &rule));
        }
        Ok((count > 0 || self.call.field("Tags").is_some()).then_some(tags))
    }

    pub(super) fn check_name_and_token(&self) -> Result<(), Fault> {
        let is_word = |text: &str, starts: fn(char) -> bool| {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '-';
            text.len() <= MAX_NAME && text.starts_with(starts) && text.chars().all(is_plain)
        };
        let name = &self.call.stack;
        if !is_word(name, char::is_alphabetic) {
            let rule = "satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*";
            return Err(violation("stackName", name, rule));
        }
        match self.token() {
            Some(token) if !is_word(token, char::is_alphanumeric) => {
                let rule = "satisfy regular expression pattern: [a-zA-Z0-9][-a-zA-Z0-9]*";
                Err(violation("clientRequestToken", token, rule))
            }
            _ => Ok(()),
        }
    }
}

impl Inputs {
    /// Whether an update to `new` would have nothing to do.
    pub(super) fn is_equivalent(&self, new: &Self) -> bool {
        new.parsed.is_equivalent(&self.parsed)
            && (&self.parameters, &self.tags) == (&new.parameters, &new.tags)
            && (&self.role, &self.topics) == (&new.role, &new.topics)
    }
}

fn violation(field: &str, value: &str, rule: &str) -> Fault {
    Fault::validation(format!(
        "1 validation error detected: Value '{value}' at '{field}' failed to satisfy constraint: \
         Member must {rule}"
    ))
}
