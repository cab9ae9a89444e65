//! `windlass graph`.

use std::path::Path;

use clap::Args;
use windlass_api::names;
use windlass_component::run;
use windlass_explain::graph;

use crate::{
    args::Encoding,
    connection::Connecting,
    failure::Failure,
    files::{DEFAULT_NAMESPACE, Files, Vaults},
    output::{Answer, Message, screen},
    project::aim,
    session::Session,
};

#[derive(Args)]
pub struct Graph {
    #[command(flatten)]
    files: Files,

    /// Add the states that the cluster has; implied by --sandbox, --kubeconfig and --context
    #[arg(long)]
    live: bool,
}

impl Graph {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let mut global = session.global.clone();
        let (mut name, mut declared) =
            (self.files.name.as_deref().map(names::blueprint), Vec::new());
        if self.has_files() {
            let loaded = self.files.load(session, Vaults::Shut).await?;
            declared = run::outline(
                &loaded.resolve(self.files.namespace_or(DEFAULT_NAMESPACE), &|_| None)?,
            );
            name = Some(loaded.name().to_owned());
            if let Some(project) = loaded.project().filter(|_| self.is_live(session)) {
                global = aim::at(&global, project.context(), false)?;
            }
        }
        let mut live = None;
        if self.is_live(session) {
            let cluster = Connecting::to(global).finish(session).await?.cluster;
            let judge = async {
                run::status(&cluster, name.as_deref())
                    .await
                    .map_err(Failure::failed)
            };
            live = Some(session.stopper.guard("reading the objects", judge).await?);
        }
        let graph = graph::Graph::of(&declared, live.as_deref());
        if graph.0.is_empty() {
            session.output.note("There are no components");
        }
        session.output.send(match session.global.output {
            Encoding::Json => Message::Answer(Answer::new(Vec::new(), "node", &graph.0)),
            Encoding::Dot => Message::Document(graph.dot()),
            Encoding::Mermaid => Message::Document(graph.mermaid()),
            _ => Message::Document(graph.tree(screen::of_results())),
        });
        Ok(())
    }

    /// Any folder would pass for one of manifests, so the working one counts only if it has a blueprint.
    fn has_files(&self) -> bool {
        let is_here = [
            "blueprint.yaml",
            "blueprint.yml",
            "windsor.yaml",
            "windsor.yml",
        ]
        .iter()
        .any(|it| Path::new(it).is_file());
        self.files.path.is_some()
            || self.files.env.is_some()
            || (self.files.name.is_none() && is_here)
    }

    fn is_live(&self, session: &Session) -> bool {
        self.live
            || !self.has_files()
            || aim::is_chosen(&session.global)
            || session.global.context.is_some()
    }
}
