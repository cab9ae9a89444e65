//! `windlass test`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use windlass_blueprint::remote::Fetch;
use windlass_windsor::{Outcome, run_tests};

use crate::{
    failure::Failure,
    output::{Answer, Message},
    project::fetch,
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
        let run = move |fetch: &Fetch<'_>| run_tests(&self.path, self.case.as_deref(), fetch);
        let (outcomes, warnings) = fetch::reading(session, "running the tests", run).await?;
        warnings
            .into_iter()
            .for_each(|it| session.output.send(Message::Doubt(it)));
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
