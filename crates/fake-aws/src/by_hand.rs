//! Changes to the account that bypass the program under test, as a person at the console would make them.

use std::collections::BTreeMap;

use http::Method;

use crate::{
    Call, FakeAws, Fault, REGION, Stack,
    cloudformation::Handler,
    stack::{Location, Stage},
};

/// A stack to make by hand.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draft<'a> {
    /// The stack's name.
    pub name: &'a str,
    /// The template's text.
    pub template: &'a str,
    /// Keys and values.
    pub parameters: &'a [(&'a str, &'a str)],
    /// Keys and values.
    pub tags: &'a [(&'a str, &'a str)],
}

impl FakeAws {
    /// Makes any CloudFormation call, past the log, the interceptors and the throttle.
    ///
    /// Gives the XML of the result.
    pub async fn by_hand(&self, action: &str, fields: &[(&str, &str)]) -> Result<String, Fault> {
        let fields = fields.iter().map(|&(key, it)| (key.into(), it.into()));
        self.send(action, fields.collect()).await
    }

    /// Creates a stack, and gives its ID.
    pub async fn create(&self, draft: Draft<'_>) -> Result<String, Fault> {
        let mut fields = BTreeMap::from([
            ("StackName".into(), draft.name.into()),
            ("TemplateBody".into(), draft.template.into()),
        ]);
        let lists = [
            ("Parameters", "Parameter", draft.parameters),
            ("Tags", "", draft.tags),
        ];
        for (list, prefix, pairs) in lists {
            for (&(key, value), index) in pairs.iter().zip(1..) {
                let member = format!("{list}.member.{index}.{prefix}");
                fields.insert(format!("{member}Key"), key.into());
                fields.insert(format!("{member}Value"), value.into());
            }
        }
        self.send("CreateStack", fields).await?;
        let made = self.history(draft.name).pop().map(|stack| stack.id);
        made.ok_or_else(|| Fault::internal("the stack was not stored"))
    }

    /// Starts to delete a stack.
    pub async fn delete(&self, name: &str) -> Result<(), Fault> {
        let deleted = self.by_hand("DeleteStack", &[("StackName", name)]).await;
        deleted.map(drop)
    }

    /// Stores a text in moto's S3, and gives a `TemplateURL` for it.
    pub async fn upload(&self, key: &str, text: &str) -> Result<String, Fault> {
        let (moto, location) = (&self.backend.moto, self.home());
        let bucket = format!("/templates-{}", location.account);
        moto.s3(&location, Method::PUT, &bucket, "").await?;
        let path = format!("{bucket}/{key}");
        moto.s3(&location, Method::PUT, &path, text).await?;
        Ok(format!("https://s3.amazonaws.com{path}"))
    }

    /// Puts a stack in any status, where it stays until a call or this moves it.
    pub fn set_status(&self, name: &str, status: &str) {
        self.edit(name, |stack| stack.begin(None, vec![Stage::new(status)]));
    }

    /// Changes a stack's tags, protection or drift with no operation.
    pub fn edit(&self, name: &str, edit: impl FnMut(&mut Stack)) {
        self.backend
            .change(|state| state.named(name).for_each(edit));
    }

    /// Forgets the deleted stacks of that name, as AWS does after 90 days.
    pub fn expire(&self, name: &str) {
        let stays = |stack: &Stack| stack.name != name || stack.exists();
        self.backend.change(|state| state.stacks.retain(stays));
    }

    async fn send(
        &self,
        action: &str,
        mut fields: BTreeMap<String, String>,
    ) -> Result<String, Fault> {
        fields.insert("Action".into(), action.into());
        let handler = Handler {
            backend: &self.backend,
            call: &Call::new(REGION, fields),
            location: self.home(),
        };
        Ok(handler.answer().await?.0)
    }

    fn home(&self) -> Location {
        Location {
            account: self.account().into(),
            region: REGION.into(),
        }
    }
}
