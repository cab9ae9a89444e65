//! The two API groups that serve Stacks, and all that differs between them.

use windlass_engine::{GroupKind, Object, Resource};

/// The tag whose value says that an operator made a stack.
pub(crate) const CONTROLLED_BY: &str = "kubernetes.io/controlled-by";
/// The tag that holds the UID of a stack's Stack.
pub(crate) const OWNED_BY: &str = "kubernetes.io/owned-by";

/// The API group of a Stack, by the operator that defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ApiGroup {
    /// linki/cloudformation-operator.
    Linki,
    /// Its fork, cuppett/aws-cloudformation-operator.
    Cuppett,
}

impl ApiGroup {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Linki, Self::Cuppett];

    /// That of a Stack. Other kinds have none.
    pub fn of(object: &Object) -> Option<Self> {
        Self::ALL.into_iter().find(|it| object.is(&it.kind()))
    }

    /// The API group.
    pub fn group(self) -> &'static str {
        match self {
            Self::Linki => "cloudformation.linki.space",
            Self::Cuppett => "cloudformation.services.k8s.aws.cuppett.dev",
        }
    }

    /// Its `Stack`.
    pub fn kind(self) -> GroupKind {
        GroupKind::known(self.group(), "Stack")
    }

    /// Where its Stacks are served.
    pub fn resource(self) -> Resource {
        Resource {
            version: "v1alpha1".to_owned(),
            ..Resource::built_in(self.kind())
        }
    }

    /// The name of its CRD.
    pub fn crd(self) -> String {
        format!("stacks.{}", self.group())
    }

    /// What holds a Stack until its stack is gone.
    pub fn finalizer(self) -> String {
        format!("{}/finalizer", self.group())
    }

    /// All that the operator releases. Early releases spelled it another way.
    pub(crate) fn finalizers(self) -> [String; 2] {
        [self.finalizer(), format!("finalizer.{}", self.group())]
    }

    pub(crate) fn owns_finalizer(self, finalizer: &str) -> bool {
        self.finalizers().iter().any(|it| it == finalizer)
    }

    pub(crate) fn has_finalizer(self, stack: &Object) -> bool {
        stack.finalizers().any(|it| self.owns_finalizer(it))
    }

    /// The value of [`CONTROLLED_BY`] on a stack that it creates.
    pub(crate) fn controller_tag(self) -> &'static str {
        match self {
            Self::Linki => "cloudformation.linki.space/operator",
            Self::Cuppett => "cloudformation.services.k8s.aws.cuppett.dev/controller",
        }
    }

    /// The Lease that the original operator leads by.
    pub(crate) fn original_lease(self) -> &'static str {
        match self {
            Self::Linki => "64032969.cloudformation.linki.space",
            Self::Cuppett => "3680e595.cuppett.dev",
        }
    }

    /// The name in AWS of a Stack that has no `stackName`.
    pub(crate) fn default_stack_name(self, stack: &Object) -> String {
        self.stack_name_for(stack, stack.uid())
    }

    /// The same, for an object of that name and namespace with this UID.
    pub(crate) fn stack_name_for(self, stack: &Object, uid: &str) -> String {
        let name = stack.name();
        match self {
            Self::Linki => name.to_owned(),
            Self::Cuppett => {
                let sum = crc32fast::hash([uid, stack.namespace()].concat().as_bytes());
                format!("{}-{sum:08x}", &name[..name.floor_char_boundary(55)])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stacks_get_the_names_that_the_originals_gave() {
        let named = |name: &str| {
            let uid = "f204b58e-09fd-49df-9a65-3d740271d2eb";
            let metadata = json!({"name": name, "namespace": "default", "uid": uid});
            ApiGroup::ALL.map(|it| it.default_stack_name(&Object(json!({"metadata": metadata}))))
        };
        assert_eq!(named("my-bucket"), ["my-bucket", "my-bucket-4e7705c8"]);
        assert_eq!(named(&"a".repeat(70))[1], "a".repeat(55) + "-4e7705c8");
    }
}
