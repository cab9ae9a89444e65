//! `windlass render`.

use clap::Args;
use serde_json::Value;
use windlass_api::{Blueprint, ChartSource, Declaration, secret_values::SecretValues};
use windlass_deploy::{Failure, Files};
use windlass_engine::{Object, schema::packing, secret};

use crate::{
    args::{Encoding, FileFlags},
    output::{Message, safe},
    session::Session,
};

#[derive(Args)]
pub struct RenderArgs {
    #[command(flatten)]
    files: FileFlags,
    /// Print the composed blueprint, and not its objects
    #[arg(long)]
    blueprint: bool,
    /// Print the values of Secrets, in whichever object they are, and decrypt what SOPS has encrypted
    #[arg(long)]
    show_secrets: bool,
    /// List each release by its name and chart, and fetch no chart
    #[arg(long)]
    skip_charts: bool,
}

impl RenderArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let mut files = Files::from(self.files);
        files.shows_secrets = self.show_secrets && !self.blueprint;
        let skips_charts = self.skip_charts || self.blueprint;
        let (loaded, blueprint) = session.workflow.render(files, skips_charts).await?;
        let encoding = session.global.output;
        let render = move || {
            let hidden = (!self.show_secrets).then(|| loaded.secret_values());
            Ok::<_, Failure>(match self.blueprint {
                true => encode(&loaded.composed(), encoding),
                false => objects(blueprint, hidden, encoding),
            })
        };
        let text = session.stopper.blocking("rendering", render).await?;
        session.output.send(Message::Document(text));
        Ok(())
    }
}

fn objects(blueprint: Blueprint, hidden: Option<&SecretValues>, encoding: Encoding) -> String {
    let mut text = String::new();
    for declaration in blueprint.components {
        if let Some(line) = unrendered(&declaration).filter(|_| encoding != Encoding::Json) {
            let line = hidden.map(|it| it.hidden(&line)).unwrap_or(line);
            text += &format!("# {}\n", safe::line(&line));
        }
        // A chart can make secrets of its own, which the files do not know.
        let own = declaration.spec.secret_values.iter().cloned();
        let own = declaration
            .chart
            .is_some()
            .then(|| SecretValues::from_iter(own));
        for (source, mut object) in with_sources(declaration) {
            windlass_api::template::apply_schema(&mut object, None);
            if let Some(secrets) = hidden {
                own.iter()
                    .chain([secrets])
                    .for_each(|it| it.hide_in_object(&mut object));
                secret::hide(&mut object);
            }
            if encoding != Encoding::Json {
                text += &format!("---\n# {}\n", safe::line(&source));
            }
            text += &encode(&object.0, encoding);
        }
    }
    text
}

/// The line that stands for a release whose chart was not rendered. It has no whole URL, which may hold a password.
fn unrendered(Declaration { name, spec, chart }: &Declaration) -> Option<String> {
    let release = spec.release.as_ref().filter(|_| spec.rendered.is_none())?;
    let chart = match chart.as_ref()?.source.as_ref()? {
        ChartSource::Local { path, .. } => path.display().to_string(),
        ChartSource::Git { path, .. } => path.clone(),
        ChartSource::Repository { chart, version, .. } => format!("{chart} {version}"),
        ChartSource::Artifact {
            url,
            digest,
            semver,
            tag,
            ..
        } => {
            let last = url.trim_end_matches('/').rsplit(['/', '@']).next()?;
            let version = [digest, semver, tag].into_iter().find(|it| !it.is_empty());
            format!("{last} {}", version.map_or("", String::as_str))
        }
    };
    Some(format!(
        "{name}: the release {} of the chart {}",
        release.name,
        chart.trim_end()
    ))
}

/// Each object, and a comment on where it belongs.
fn with_sources(Declaration { name, spec, .. }: Declaration) -> Vec<(String, Object)> {
    let hook = format!("{name}, as a hook that only down runs");
    let own = if spec.is_destroy_only() { &hook } else { &name };
    let objects = spec.objects.into_iter().map(|object| (own.clone(), object));
    let of_chart = spec.rendered.iter().flat_map(|it| &it.hooks).map(|it| {
        let events = Vec::from_iter(it.events.iter().map(ToString::to_string));
        (
            format!("{name}, as a hook for {}", events.join(", ")),
            it.object.clone(),
        )
    });
    let hooks = spec.cleanup.into_iter().flat_map(|cleanup| cleanup.objects);
    objects
        .chain(of_chart)
        .chain(hooks.map(|object| (hook.clone(), object)))
        .collect()
}

/// Prints objects that hold no secret.
pub fn print(objects: impl IntoIterator<Item = Object>, session: &Session) -> Result<(), Failure> {
    let encoding = session.global.output;
    let separator = match encoding {
        Encoding::Json => "",
        _ => "---\n",
    };
    let document = |object: Object| separator.to_owned() + &encode(&object.0, encoding);
    let text = objects.into_iter().map(document).collect();
    session.output.send(Message::Document(text));
    Ok(())
}

pub(super) fn encode(document: &Value, encoding: Encoding) -> String {
    let whole = packing::unpacked(document);
    let document = &*whole;
    let yaml = (encoding != Encoding::Json).then(|| serde_saphyr::to_string(document).ok());
    // JSON is YAML too, and can escape any character.
    let harmless = yaml.flatten().filter(|yaml| safe::is_harmless(yaml));
    harmless.unwrap_or_else(|| safe::json(document))
}
