//! `windlass test`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use windlass_deploy::Failure;
use windlass_windsor::CaseResult;

use crate::session::Session;

#[derive(Args)]
pub struct TestArgs {
    /// A Windsor project, or a folder in one
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Run only the cases with this name
    #[arg(long, value_name = "NAME")]
    case: Option<String>,
}

impl TestArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let outcomes = session.workflow.test(self.path, self.case).await?;
        let failures = Vec::from_iter(outcomes.iter().filter(|it| !it.differences.is_empty()));
        let (passed, failed) = (outcomes.len() - failures.len(), failures.len());
        let lines = failures.into_iter().flat_map(lines).collect();
        session.output.result(lines, "case", &outcomes);
        let total = vec![format!("{passed} passed, {failed} failed")];
        let record = json!({"passed": passed, "failed": failed});
        session.output.result(total, "tested", &[record]);
        match failed {
            0 => Ok(()),
            _ => Err(Failure::failed("some tests failed")),
        }
    }
}

fn lines(failure: &CaseResult) -> Vec<String> {
    let title = format!("FAILED {}: {}", failure.file.display(), failure.name);
    let mut lines = vec![title];
    lines.extend(failure.differences.iter().map(|it| format!("  {it}")));
    lines.push(String::new());
    lines
}
