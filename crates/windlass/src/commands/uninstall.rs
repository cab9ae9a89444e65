//! `windlass uninstall`.

use clap::Args;
use serde_json::json;
use windlass_component::run::{DownOptions, Target};
use windlass_deploy::Failure;
use windlass_engine::Object;
use windlass_install::{BLUEPRINT, removal};

use super::install::{connect, step, unregister};
use crate::{session::Session, suggest};

#[derive(Args)]
pub struct UninstallArgs {
    /// Also delete the CRDs and the namespace windlass-system; refused while anything uses them
    #[arg(long)]
    purge: bool,
}

impl UninstallArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let connection = connect(session).await?;
        let run = session.workflow.run_on(connection.cluster);
        let (output, stopper) = (&session.output, &session.stopper);
        let check = removal::check(&run.cluster, self.purge);
        for name in step(session, "looking at the cluster", check).await? {
            let target_flags = suggest::target_flags(&session.global.target());
            let down = suggest::windlass(&format!("down --component {name}{target_flags}"));
            output.warn(format!(
                "the Component {name} is being deleted; finish that with: {down}"
            ));
        }
        let (target, options) = (Target::Blueprint(BLUEPRINT.into()), DownOptions::default());
        let outcome = run.down(target, options, async |_| true, stopper.stopped());
        outcome.await.map_err(|error| stopper.explain(error))?;
        // The run's fence closed when it released its Lease.
        let cluster = run.cluster.unfenced();
        if connection.sandbox.is_none() {
            unregister(&cluster, session).await?;
        }
        if self.purge {
            let doing = "deleting the CRDs and the namespace";
            let gone = step(session, doing, removal::purge(&cluster)).await?;
            let lines = gone.iter().map(|it| format!("{} is gone", it.id()));
            let record = |it: &Object| json!({"kind": it.kind_parts().1, "name": it.name()});
            let records = Vec::from_iter(gone.iter().map(record));
            output.result(lines.collect(), "purged", &records);
        }
        Ok(())
    }
}
