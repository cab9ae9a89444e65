//! Diagnoses a PersistentVolumeClaim that is not bound.

use windlass_engine::{Object, ObjectId, kinds, object::text};

use super::{
    Finding,
    walk::{Walk, with_detail},
};

/// The claims that a pod mounts. Other kinds mount none.
pub(super) fn claims_of(pod: &Object) -> Vec<ObjectId> {
    let name = |volume: &serde_json::Value| match volume["ephemeral"].is_object() {
        true => Some(format!("{}-{}", pod.name(), text(&volume["name"]))),
        false => volume["persistentVolumeClaim"]["claimName"]
            .as_str()
            .map(str::to_owned),
    };
    let names = pod.list("/spec/volumes").iter().filter_map(name);
    names
        .map(|it| ObjectId::new(kinds::CLAIM, pod.namespace(), it))
        .collect()
}

impl Walk<'_> {
    pub(super) async fn claim(&self, claim: &Object) -> Option<Finding> {
        let why = self.unready(claim).await?;
        let class = claim.text("/spec/storageClassName");
        let volume = claim.text("/spec/volumeName");
        let finding = Finding::of(claim, with_detail(why, &self.last_warning(claim).await));
        if !volume.is_empty() {
            let cause = self.diagnose_named(kinds::VOLUME, "", volume).await;
            let help = format!("see that the volume {volume} is free, and fits the claim");
            return Some(finding.because(cause).helped_by(help));
        }
        if class.is_empty() {
            return Some(finding.helped_by("it has no StorageClass: name one, make one the default, or create a volume that fits"));
        }
        let id = ObjectId::new(kinds::STORAGE_CLASS, "", class);
        let Some(class) = self.get(&id).await.flatten() else {
            return Some(finding.because(self.diagnose_id(&id).await));
        };
        let pods = self.list(&kinds::POD, claim.namespace()).await;
        let users = Vec::from_iter(pods.iter().filter(|it| claims_of(it).contains(&claim.id())));
        let node = claim.annotation("volume.kubernetes.io/selected-node");
        Some(match class.text("/provisioner") {
            _ if class.text("/volumeBindingMode") == "WaitForFirstConsumer" && node.is_none() => {
                let says = format!(
                    "it is not bound, as {id} binds only once a pod that uses it has a node"
                );
                Finding::of(claim, says)
                    .because(self.diagnose_first(users, 1).await)
                    .helped_by("start a pod that uses it")
            }
            "kubernetes.io/no-provisioner" => finding.helped_by(format!(
                "{id} makes no volumes; create a PersistentVolume that fits"
            )),
            provisioner => finding.helped_by(format!(
                "see that the provisioner {provisioner} of {id} runs, and read its log"
            )),
        })
    }
}
