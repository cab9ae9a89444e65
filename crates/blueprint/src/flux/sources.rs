//! Generates Flux's GitRepositories and OCIRepositories.

use serde_json::json;
use windlass_engine::Object;
use windlass_sources::{OciRef, Source};

use super::Generator;
use crate::{check, diagnostic::Report, document::Entry, remote::Address};

impl Generator<'_> {
    pub(super) fn sources(&self, report: &mut Report) -> Vec<Object> {
        let (settings, name) = (self.settings, &*self.document.metadata.name);
        let own = settings.repository.map(|it| (name, it, "1m0s"));
        let others = settings.sources.iter().map(|it| (*it.0, *it.1, "1h0m0s"));
        let all = own.into_iter().chain(others);
        all.filter_map(|(name, address, interval)| self.source(name, address, interval, report))
            .collect()
    }

    /// The kind and the name of an entry's Flux source.
    pub(super) fn source_of<'e>(
        &'e self,
        entry: &'e Entry,
        report: &mut Report,
    ) -> Option<(&'static str, &'e str)> {
        let (name, address) = match entry.source.as_deref() {
            Some(name) => (name, self.settings.sources.get(name).copied()),
            None => (&*self.document.metadata.name, self.settings.repository),
        };
        let missing = "Flux needs the URL of these files: set repository.url in the blueprint, or add a Git remote";
        let address = address.or_else(|| report.refuse(&self.document.place, missing))?;
        Some((kind(address), name))
    }

    fn source(
        &self,
        name: &str,
        address: &Address,
        interval: &str,
        report: &mut Report,
    ) -> Option<Object> {
        if !check::is_path_segment(name) {
            let problem = format!("{name:?} cannot name a source of Flux");
            return report.refuse(&address.place, problem);
        }
        let root = self.files.source.entry();
        let (url, reference) = match address.parse(root, report)? {
            Source::Git(url, _) if url.has_password() => {
                return report.refuse(&address.place, "the URL holds a credential, which anyone who can read Flux's sources would see; use secretName");
            }
            Source::Git(url, _) => {
                let reference = json!(address.ref_fields());
                (url.with_credentials().to_owned(), reference)
            }
            Source::Oci(repository, reference) => {
                let reference = match reference {
                    OciRef::Tag(tag) => json!({"tag": tag}),
                    OciRef::Semver(range) => json!({"semver": range.to_string()}),
                    OciRef::Digest(digest) => json!({"digest": digest.to_string()}),
                };
                (repository.to_string(), reference)
            }
        };
        let mut object = Object(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": kind(address),
            "metadata": {"name": name, "namespace": self.settings.namespace},
            "spec": {"url": url, "ref": reference, "interval": interval, "timeout": "2m0s"},
        }));
        if let Some(secret) = &address.secret_name {
            object.set(&["spec", "secretRef", "name"], &**secret);
        }
        Some(object)
    }
}

fn kind(address: &Address) -> &'static str {
    match address.is_oci() {
        true => "OCIRepository",
        false => "GitRepository",
    }
}
