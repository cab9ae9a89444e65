//! `windlass test`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use windlass_deploy::Failure;
use windlass_windsor::Outcome;

use crate::{
    output::{Answer, Message},
    session::Session,
};

#[derive(Args)]
pub struct Test {
    /// A Windsor project, or a folder in one
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Run only the cases with this name
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
}

impl Test {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let outcomes = session.workflow.test(self.path, self.case).await?;
        let failures = Vec::from_iter(outcomes.iter().filter(|it| !it.differences.is_empty()));
        let (passed, failed) = (outcomes.len() - failures.len(), failures.len());
        let total = vec![format!("{passed} passed, {failed} failed")];
        for answer in [
            Answer::new(
                failures.into_iter().flat_map(lines).collect(),
                "case",
                &outcomes,
            ),
            Answer::new(
                total,
                "tested",
                &[json!({"passed": passed, "failed": failed})],
            ),
        ] {
            session.output.send(Message::Answer(answer));
        }
        match failed {
            0 => Ok(()),
            _ => Err(Failure::failed("some tests failed")),
        }
    }
}

fn lines(failure: &Outcome) -> Vec<String> {
    let title = format!("FAILED {}: {}", failure.file.display(), failure.name);
    let differences = failure.differences.iter().map(|it| format!("  {it}"));
    [title]
        .into_iter()
        .chain(differences)
        .chain([String::new()])
        .collect()
}
