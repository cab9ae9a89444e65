//! Finds and diagnoses the objects that a message names, be it Windlass's own or a refusal of the server.

use windlass_engine::{GroupKind, ObjectId, kinds};

use super::{
    Finding,
    walk::{MOST_CAUSES, Walk},
};

/// Something that a message names.
#[derive(Debug, PartialEq)]
enum Mention<'a> {
    /// As `Kind namespace/name`. It says whether the message is about that object, and not waiting for it.
    Object {
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
        is_subject: bool,
    },
    Webhook(&'a str),
    /// One that the server did not find.
    Namespace(&'a str),
    /// Its name, and the namespace of the object that was named before it.
    Quota(&'a str, &'a str),
}

fn mentions(message: &str) -> Vec<Mention<'_>> {
    let words = Vec::from_iter(message.split_whitespace());
    let (mut found, mut near) = (Vec::new(), "");
    for pair in words.windows(2) {
        let next = pair[1].trim_end_matches([',', ':', ';', ')', '.']);
        let next = next.trim_matches(['"', '\\']);
        match pair[0].trim_start_matches('(') {
            "webhook" if pair[1].starts_with(['"', '\\']) => found.push(Mention::Webhook(next)),
            "namespaces" if message.contains(&format!("namespaces {} not found", pair[1])) => {
                found.push(Mention::Namespace(next));
            }
            "quota:" => found.push(Mention::Quota(next, near)),
            kind if kind.starts_with(char::is_uppercase)
                && kind.chars().all(char::is_alphanumeric)
                && !next.is_empty() =>
            {
                let (namespace, name) = next.split_once('/').unwrap_or(("", next));
                if !namespace.is_empty() {
                    near = namespace;
                }
                found.push(Mention::Object {
                    kind,
                    namespace,
                    name,
                    is_subject: pair[1].ends_with(':'),
                });
            }
            _ => {}
        }
    }
    found
}

impl Walk<'_> {
    /// The findings for what a message names. `namespace` is that of the object that the message is about.
    pub(super) async fn mentioned(&self, message: &str, namespace: &str) -> Vec<Finding> {
        let mut found = Vec::new();
        for mention in mentions(message) {
            let finding = match mention {
                _ if found.len() >= MOST_CAUSES => break,
                Mention::Webhook(name) => self.named_webhook(name, message).await,
                Mention::Namespace(name) => self.diagnose_named(kinds::NAMESPACE, "", name).await,
                Mention::Quota(name, near) => {
                    let namespace = if near.is_empty() { namespace } else { near };
                    let kind = GroupKind::known("", "ResourceQuota");
                    self.exceeded(&ObjectId::new(kind, namespace, name)).await
                }
                Mention::Object {
                    kind,
                    namespace,
                    name,
                    is_subject,
                } => self.named(kind, namespace, name, is_subject).await,
            };
            found.extend(finding);
        }
        found
    }

    async fn named(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
        is_subject: bool,
    ) -> Option<Finding> {
        let mut served = self.catalog.named(kind);
        served.retain(|it| it.kind.kind == kind && it.namespaced != namespace.is_empty());
        for resource in served {
            let id = ObjectId::new(resource.kind.clone(), namespace, name);
            // A word that only looks like a name must not be reported as unreadable.
            match self.try_get(&id).await.ok()? {
                Some(live) => return self.diagnose(&live).await,
                None if !is_subject && [kinds::CONFIG_MAP, kinds::SECRET].contains(&id.kind) => {
                    return self.diagnose_id(&id).await;
                }
                None => {}
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_webhooks_and_quotas_are_found_among_other_words() {
        let message =
            r#"Service a/b: failed calling webhook "c.example": exceeded quota: d, (see Node e)."#;
        let object = |kind, namespace, name, is_subject| Mention::Object {
            kind,
            namespace,
            name,
            is_subject,
        };
        let wanted = [
            object("Service", "a", "b", true),
            Mention::Webhook("c.example"),
            Mention::Quota("d", "a"),
            object("Node", "", "e", false),
        ];
        assert_eq!(mentions(message), wanted);
    }

    #[test]
    fn a_namespace_counts_only_if_it_was_not_found() {
        let message = r#"namespaces "a" is forbidden; trying again: namespaces "b" not found"#;
        assert_eq!(mentions(message), [Mention::Namespace("b")]);
    }
}
