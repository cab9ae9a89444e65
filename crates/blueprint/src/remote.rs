//! The entries of `sources`, and `repository`.

use std::path::Path;

use serde::Serialize;
use windlass_expr::Value;
use windlass_sources::{Error, Fetched, Ref, Source};

use super::model;
use crate::{
    diagnostic::{Place, Report},
    document::Fields,
};

/// Brings named sources onto the disk, and gives a result for each.
pub type Fetch<'a> = dyn Fn(&[(String, Source)]) -> Vec<Result<Fetched, Error>> + 'a;

#[derive(Clone)]
pub struct Address {
    pub place: Place,
    url: String,
    pub reference: Ref,
    pub secret_name: Option<String>,
}

#[derive(Clone)]
pub struct Listed {
    pub name: String,
    pub place: Place,
    /// Without one, it is the project's own files.
    pub address: Option<Address>,
    pub path_prefix: String,
    pub install: Option<Value>,
    pub crds: Vec<Value>,
}

/// An address as it may be printed.
#[derive(Clone, Debug, Serialize)]
pub struct Shown {
    pub url: String,
    #[serde(
        rename = "ref",
        skip_serializing_if = "Vec::is_empty",
        serialize_with = "as_map"
    )]
    pub reference: Vec<(&'static str, String)>,
}

fn as_map<S: serde::Serializer>(pairs: &[(&str, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

impl Address {
    pub fn new(url: String, place: Place) -> Self {
        Self {
            place,
            url,
            reference: Ref::default(),
            secret_name: None,
        }
    }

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

impl Listed {
    pub fn read(fields: &mut Fields<'_, '_>) -> Option<Self> {
        let name = fields.required("name");
        let read = Self {
            place: fields.node.place.clone(),
            address: Address::read(fields),
            path_prefix: fields
                .text("pathPrefix")
                .unwrap_or_else(|| "terraform".to_owned()),
            install: model::text(fields, "install"),
            crds: model::texts(fields, "crds"),
            name: name.clone().unwrap_or_default(),
        };
        name.map(|_| read)
    }
}
