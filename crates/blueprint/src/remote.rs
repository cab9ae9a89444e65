//! The address of a remote source, and the way to fetch one.

use std::path::Path;

use serde::Serialize;
use windlass_sources::{Error, Fetched, Ref, Source};

use crate::{
    diagnostic::{Place, Report},
    document::Fields,
};

/// Brings named sources onto the disk, and gives a result for each.
pub type Fetch<'a> = dyn Fn(&[(String, Source)]) -> Vec<Result<Fetched, Error>> + 'a;

/// A Git repository or an OCI artifact, as it is written.
#[derive(Clone)]
pub struct Address {
    /// Where its URL is written.
    pub place: Place,
    url: String,
    /// Which revision it means.
    pub reference: Ref,
    /// The Secret with Flux's credentials for it.
    pub secret_name: Option<String>,
}

/// An address as it may be printed.
#[derive(Clone, Debug, Serialize)]
pub struct Shown {
    /// Its URL, without a password.
    pub url: String,
    #[serde(
        rename = "ref",
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "as_map"
    )]
    /// The parts of its `ref` that are set.
    pub reference: Vec<(&'static str, String)>,
}

fn as_map<S: serde::Serializer>(pairs: &[(&str, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

impl Address {
    /// One with no `ref` and no credentials.
    pub fn new(url: String, place: Place) -> Self {
        Self {
            place,
            url,
            reference: Ref::default(),
            secret_name: None,
        }
    }

    /// Reads `url`, `ref` and `secretName`. `None` without a URL.
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let reference = fields.map("ref", |it| {
            let [branch, tag, semver, name, commit] = ["branch", "tag", "semver", "name", "commit"]
                .map(|key| it.text(key).unwrap_or_default());
            Ref {
                branch,
                tag,
                semver,
                name,
                commit,
            }
        });
        let secret_name = fields.text("secretName");
        Some(Self {
            url: fields.text("url")?,
            place: fields.node.nearest(&["url"]).place.clone(),
            reference: reference.unwrap_or_default(),
            secret_name,
        })
    }

    /// Whether it is in an OCI registry.
    pub fn is_oci(&self) -> bool {
        self.url.trim().starts_with("oci://")
    }

    /// A relative path starts at `base`.
    pub fn parse(&self, base: &Path, report: &mut Report) -> Option<Source> {
        report.accept(&self.place, Source::parse(&self.url, &self.reference, base))
    }

    /// Without a password. `None` if it is no URL.
    pub fn shown(&self, base: &Path) -> Option<Shown> {
        let url = match Source::parse(&self.url, &Ref::default(), base).ok()? {
            // The user of an SSH URL is part of the address.
            Source::Git(url, _) if !url.has_password() => url.with_credentials().to_owned(),
            Source::Git(url, _) => url.to_string(),
            Source::Oci(..) => self.url.trim().to_owned(),
        };
        let Ref {
            branch,
            tag,
            semver,
            name,
            commit,
        } = self.reference.clone();
        let parts = [
            ("branch", branch),
            ("tag", tag),
            ("semver", semver),
            ("name", name),
            ("commit", commit),
        ];
        Some(Shown {
            url,
            reference: parts.into_iter().filter(|it| !it.1.is_empty()).collect(),
        })
    }
}
