//! The fake's implementation of CloudFormation's actions.

mod change_sets;
mod drift;
mod inputs;
mod reads;
mod stages;
mod writes;

pub use self::change_sets::ChangeSet;
use crate::{
    Call, Fault, Stack,
    script::Script,
    stack::{Location, Stage},
    state::Backend,
    xml::Xml,
};

type Answer = Result<Xml, Fault>;

/// The handler of one CloudFormation call, in one account and region.
pub struct Handler<'a> {
    pub backend: &'a Backend,
    pub call: &'a Call,
    pub location: Location,
}

impl Handler<'_> {
    pub async fn answer(&self) -> Answer {
        if self.call.is_write() {
            return self.write().await;
        }
        match self.call.action.as_str() {
            "DescribeStacks" => self.describe_stacks(),
            "DescribeStackEvents" => self.describe_events(),
            "ListStackResources" => self.list_resources(),
            "GetTemplate" => Ok(Xml::default().text("TemplateBody", self.stack()?.inputs.template)),
            "DetectStackDrift" => self.detect_drift(),
            "DescribeStackDriftDetectionStatus" => self.describe_detection(),
            "DescribeStackResourceDrifts" => self.describe_drifts(),
            "DescribeChangeSet" => self.describe_change_set(),
            _ => Err(self.unknown_action()),
        }
    }

    async fn write(&self) -> Answer {
        self.check_name_and_token()?;
        let _writing = self.backend.writing.lock().await;
        if let Some(answer) = self.resent() {
            return answer;
        }
        match self.call.action.as_str() {
            "CreateStack" => self.create().await,
            "UpdateStack" => self.update().await,
            "DeleteStack" => self.delete().await,
            "ContinueUpdateRollback" => self.continue_rollback(),
            "UpdateTerminationProtection" => self.protect(),
            "CreateChangeSet" => self.create_change_set().await,
            "ExecuteChangeSet" => self.execute_change_set().await,
            "DeleteChangeSet" => self.delete_change_set(),
            _ => Err(self.unknown_action()),
        }
    }

    fn unknown_action(&self) -> Fault {
        let message = format!("The proxy does not serve {}", self.call.action);
        Fault::new(400, "InvalidAction", message)
    }

    /// The answer to a token that the stack has seen.
    fn resent(&self) -> Option<Answer> {
        let (token, stack) = (self.token()?, self.stack().ok()?);
        if *stack.tokens.get(token)? == self.call.action && !self.script().refuses_resends {
            return Some(Ok(Xml::default().text("StackId", stack.id)));
        }
        let message = format!("ClientRequestToken {token} already exists");
        Some(Err(Fault::new(400, "TokenAlreadyExistsException", message)))
    }

    fn token(&self) -> Option<&str> {
        self.call.field("ClientRequestToken")
    }

    fn script(&self) -> Script {
        self.backend.state().script(&self.call.stack).clone()
    }

    /// A copy of the stack that the call is about.
    fn stack(&self) -> Result<Stack, Fault> {
        let name_or_id = self.call.field("StackName").unwrap_or(&self.call.stack);
        self.backend
            .state()
            .find(&self.location, name_or_id)
            .cloned()
    }

    fn edit(&self, id: &str, edit: impl FnOnce(&mut Stack)) -> Answer {
        let location = &self.location;
        self.backend.change(|it| it.find(location, id).map(edit))?;
        Ok(Xml::default().text("StackId", id))
    }

    fn begin(&self, stack: &mut Stack, stages: Vec<Stage>) {
        let token = self.token().map(|it| (it.into(), self.call.action.clone()));
        stack.tokens.extend(token);
        stack.begin(self.token(), stages);
    }

    /// An ARN such as a stack has, with a new suffix.
    fn new_arn(&self, kind: &str) -> String {
        let (Location { account, region }, name) = (&self.location, &self.call.stack);
        let suffix = fastrand::u128(..);
        format!("arn:aws:cloudformation:{region}:{account}:{kind}/{name}/{suffix:032x}")
    }
}
