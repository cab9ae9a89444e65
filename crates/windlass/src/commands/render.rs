//! `windlass render`.

use clap::Args;
use serde_json::Value;
use windlass_api::{Blueprint, Declaration, secret_values::SecretValues};
use windlass_blueprint::LATER;
use windlass_engine::{Object, secret};

use crate::{
    args::{Encoding, Global},
    failure::Failure,
    files::{DEFAULT_NAMESPACE, Files, Vaults},
    kubeconfig,
    output::{Message, safe},
    project::aim,
    session::Session,
};

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    files: Files,
    /// Print the composed blueprint, and not its objects
    #[arg(long)]
    blueprint: bool,
    /// Print the values of Secrets, in whichever object they are
    #[arg(long)]
    show_secrets: bool,
}

impl Render {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let loaded = self.files.load(session, Vaults::Shut).await?;
        if loaded.is_provisional() {
            session.output.note(&format!(
                "{LATER} stands for a value that is known only when it is applied"
            ));
        }
        let own = loaded
            .project()
            .map(|it| aim::at(&session.global, it.context(), false));
        let global = own
            .and_then(Result::ok)
            .unwrap_or_else(|| session.global.clone());
        let default = match self.files.namespace {
            None => kubeconfig_namespace(&global, &session.global).await?,
            Some(_) => DEFAULT_NAMESPACE.to_owned(),
        };
        let encoding = session.global.output;
        let render = move || {
            let blueprint = loaded.resolve(self.files.namespace_or(&default), &|_| None)?;
            Ok::<_, Failure>(if self.blueprint {
                encode(&loaded.composed(), encoding)
            } else {
                self.objects(blueprint, loaded.secret_values(), encoding)
            })
        };
        let text = session.stopper.blocking("rendering", render).await?;
        session.output.send(Message::Document(text));
        Ok(())
    }

    fn objects(&self, blueprint: Blueprint, secrets: &SecretValues, encoding: Encoding) -> String {
        let mut text = String::new();
        for (source, mut object) in blueprint.components.into_iter().flat_map(with_sources) {
            if !self.show_secrets {
                secrets.hide_in_object(&mut object);
                secret::hide(&mut object);
            }
            if encoding != Encoding::Json {
                text += &format!("---\n# {}\n", safe::line(&source));
            }
            text += &encode(&object.0, encoding);
        }
        text
    }
}

/// Rendering needs no kubeconfig, so only one that the flags ask for must be usable.
async fn kubeconfig_namespace(global: &Global, flags: &Global) -> Result<String, Failure> {
    if global.sandbox {
        return Ok(DEFAULT_NAMESPACE.to_owned());
    }
    let is_asked_for = flags.kubeconfig.is_some() || flags.context.is_some();
    match kubeconfig::config(global.kubeconfig.as_deref(), global.context.clone()).await {
        Ok(config) => Ok(config.default_namespace),
        Err(failure) if is_asked_for => Err(failure),
        Err(_) => Ok(DEFAULT_NAMESPACE.to_owned()),
    }
}

/// Each object, and a comment on where it belongs.
fn with_sources(Declaration { name, spec }: Declaration) -> Vec<(String, Object)> {
    let hook = format!("{name}, as a hook that only down runs");
    let own = if spec.is_destroy_only() { &hook } else { &name };
    let objects = spec.objects.into_iter().map(|object| (own.clone(), object));
    let hooks = spec.cleanup.into_iter().flat_map(|cleanup| cleanup.objects);
    objects
        .chain(hooks.map(|object| (hook.clone(), object)))
        .collect()
}

/// Prints objects that hold no secret.
pub fn print(objects: impl IntoIterator<Item = Object>, session: &Session) {
    let encoding = session.global.output;
    let separator = match encoding {
        Encoding::Json => "",
        _ => "---\n",
    };
    let document = |object: Object| separator.to_owned() + &encode(&object.0, encoding);
    let text = objects.into_iter().map(document).collect();
    session.output.send(Message::Document(text));
}

fn encode(document: &Value, encoding: Encoding) -> String {
    let yaml = (encoding != Encoding::Json).then(|| serde_saphyr::to_string(document).ok());
    // JSON is YAML too, and can escape any character.
    let harmless = yaml.flatten().filter(|yaml| safe::is_harmless(yaml));
    harmless.unwrap_or_else(|| safe::json(document))
}
