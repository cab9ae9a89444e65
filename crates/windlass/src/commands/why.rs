//! `windlass why`.

use clap::Args;
use windlass_engine::ObjectId;
use windlass_explain::why;

use crate::{
    args::Encoding,
    connection::{Connecting, Connection},
    failure::Failure,
    output::{Answer, Message, screen},
    session::Session,
};

#[derive(Args)]
pub struct Why {
    /// The object, as kubectl names it: deploy/web, pvc/data, component/shop.cache
    #[arg(value_name = "KIND/NAME")]
    object: String,

    /// Its name, if KIND is given alone
    name: Option<String>,

    /// Its namespace [default: the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
}

impl Why {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let named = match &self.name {
            Some(name) => Some((self.object.as_str(), name.as_str())),
            None => self.object.split_once('/'),
        };
        let is_sound = |(kind, name): &(&str, &str)| {
            !kind.is_empty() && !matches!(*name, "" | "." | "..") && !name.contains(['/', '%'])
        };
        let Some((kind, name)) = named.filter(is_sound) else {
            return Err(Failure::Usage(format!(
                "expected KIND/NAME, such as deploy/web, and not {:?}",
                self.object
            )));
        };
        let connection = Connecting::begin(session).finish(session).await?;
        let explain = async {
            Ok(why::explain(
                &connection.cluster,
                &self.find(kind, name, &connection).await?,
            )
            .await?)
        };
        let explanation = session
            .stopper
            .guard("reading the objects", explain)
            .await?;
        session.output.send(match session.global.output {
            Encoding::Json => Message::Answer(Answer::new(Vec::new(), "why", &[explanation])),
            _ => Message::Document(explanation.text(screen::of_results())),
        });
        Ok(())
    }

    /// Where two API groups have a kind of one name, the one that has the object.
    async fn find(
        &self,
        kind: &str,
        name: &str,
        connection: &Connection,
    ) -> Result<ObjectId, Failure> {
        let (cluster, served) = (&connection.cluster, connection.catalog.named(kind));
        let namespace = self
            .namespace
            .as_deref()
            .unwrap_or(cluster.default_namespace());
        let mut chosen = *served.first().ok_or_else(|| {
            Failure::Usage(format!(
                "the cluster has no kind {kind:?}; `kubectl api-resources` lists them"
            ))
        })?;
        for resource in served.iter().filter(|_| served.len() > 1) {
            if cluster
                .get(resource, namespace, name)
                .await
                .is_ok_and(|it| it.is_some())
            {
                chosen = resource;
                break;
            }
        }
        Ok(ObjectId::new(
            chosen.kind.clone(),
            chosen.scope(namespace),
            name,
        ))
    }
}
