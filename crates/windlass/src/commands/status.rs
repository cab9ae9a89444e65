//! `windlass status`.

use clap::Args;
use windlass_component::{
    names,
    run::{self, Standing},
};

use crate::{
    connection::Connecting,
    failure::Failure,
    files::Files,
    output::{Answer, Message, state_name},
    session::Session,
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    files: Files,
}

impl Status {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let connecting = Connecting::begin(session);
        let name = match self.files.path {
            Some(_) => Some(self.files.load(session).await?.name().to_owned()),
            None => self.files.name.as_deref().map(names::blueprint),
        };
        let cluster = connecting.finish(session).await?.cluster;
        let judge = async {
            run::status(&cluster, name.as_deref())
                .await
                .map_err(Failure::failed)
        };
        let standings = session.stopper.guard("reading the objects", judge).await?;
        let lines = match (standings.as_slice(), name) {
            ([], Some(name)) => vec![format!("{name} is not up: it has no components here")],
            ([], None) => vec!["The cluster has no components".to_owned()],
            (standings, _) => table(standings),
        };
        let answer = Answer::new(lines, "status", &standings);
        session.output.send(Message::Answer(answer));
        Ok(())
    }
}

fn table(standings: &[Standing]) -> Vec<String> {
    let lengths = standings.iter().map(|one| one.component.len());
    let width = lengths.fold("COMPONENT".len(), usize::max);
    let row = |component: &str, state: &str, ready: &str, message: &str| {
        let row = format!("{component:width$}  {state:7}  {ready:7}  {message}");
        row.trim_end().to_owned()
    };
    let rows = standings.iter().map(|one| {
        let ready = format!("{}/{}", one.ready, one.objects);
        row(&one.component, state_name(one.state), &ready, &one.message)
    });
    let header = row("COMPONENT", "STATE", "READY", "MESSAGE");
    [header].into_iter().chain(rows).collect()
}
