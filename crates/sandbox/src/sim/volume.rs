//! A provisioner of volumes that store nothing. The controller manager does the binding.

use k8s_openapi::api::{
    core::v1::{
        HostPathVolumeSource, PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec,
    },
    storage::v1::StorageClass,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, PostParams},
    runtime::watcher,
};

use super::driver::{self, Simulation, Wake};

const PROVISIONER: &str = "sandbox.windlass.dev/volumes";
/// The controller manager sets this on a claim when it is time to provision.
const STORAGE_PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

pub async fn register(client: &Client) -> kube::Result<()> {
    let class = StorageClass {
        metadata: annotated(
            "standard".into(),
            "storageclass.kubernetes.io/is-default-class",
            "true",
        ),
        provisioner: PROVISIONER.into(),
        reclaim_policy: Some("Delete".into()),
        ..StorageClass::default()
    };
    Api::all(client.clone())
        .create(&PostParams::default(), &class)
        .await
        .map(drop)
}

pub async fn run(client: Client) {
    let all = watcher::Config::default;
    tokio::join!(
        driver::drive(client.clone(), all(), Provisioner(client.clone())),
        driver::drive(client.clone(), all(), Reclaimer(client.clone())),
    );
}

/// The simulated controller that creates a volume for each claim.
struct Provisioner(Client);

impl Simulation for Provisioner {
    type Object = PersistentVolumeClaim;
    type State = ();

    async fn step(&self, claim: &PersistentVolumeClaim, (): &mut ()) -> kube::Result<Wake> {
        if let Some(class) = class_to_provision(claim) {
            let class = Api::all(self.0.clone()).get(class).await?;
            match Api::all(self.0.clone())
                .create(&PostParams::default(), &volume_for(claim, class))
                .await
            {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                created => drop(created?),
            }
        }
        Ok(driver::on_change())
    }
}

/// The simulated controller that deletes released volumes.
struct Reclaimer(Client);

impl Simulation for Reclaimer {
    type Object = PersistentVolume;
    type State = ();

    async fn step(&self, volume: &PersistentVolume, (): &mut ()) -> kube::Result<Wake> {
        if is_reclaimable(volume) {
            driver::delete(&Api::all(self.0.clone()), volume).await?;
        }
        Ok(driver::on_change())
    }
}

fn class_to_provision(claim: &PersistentVolumeClaim) -> Option<&str> {
    let spec = claim.spec.as_ref()?;
    let due = is_ours(claim, STORAGE_PROVISIONER) && spec.volume_name.is_none();
    spec.storage_class_name.as_deref().filter(|_| due)
}

fn is_reclaimable(volume: &PersistentVolume) -> bool {
    let phase = volume
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    let policy = volume
        .spec
        .as_ref()
        .and_then(|spec| spec.persistent_volume_reclaim_policy.as_deref());
    is_ours(volume, PROVISIONED_BY) && phase == Some("Released") && policy == Some("Delete")
}

/// Whether `annotation` names this provisioner, on an object that is not on its way out.
fn is_ours(object: &impl Resource, annotation: &str) -> bool {
    object.meta().deletion_timestamp.is_none()
        && object
            .annotations()
            .get(annotation)
            .is_some_and(|name| name == PROVISIONER)
}

fn volume_for(claim: &PersistentVolumeClaim, class: StorageClass) -> PersistentVolume {
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let wanted = claim.spec.clone().unwrap_or_default();
    let spec = PersistentVolumeSpec {
        access_modes: wanted.access_modes,
        capacity: wanted.resources.and_then(|resources| resources.requests),
        claim_ref: Some(claim.object_ref(&())),
        // A volume must have a source. Nothing creates or mounts this path.
        host_path: Some(HostPathVolumeSource {
            path: format!("/sandbox/{name}"),
            type_: None,
        }),
        persistent_volume_reclaim_policy: class.reclaim_policy,
        storage_class_name: wanted.storage_class_name,
        volume_attributes_class_name: wanted.volume_attributes_class_name,
        volume_mode: wanted.volume_mode,
        ..PersistentVolumeSpec::default()
    };
    PersistentVolume {
        metadata: annotated(name, PROVISIONED_BY, PROVISIONER),
        spec: Some(spec),
        status: None,
    }
}

fn annotated(name: String, key: &str, value: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        annotations: Some([(key.into(), value.into())].into()),
        ..ObjectMeta::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_unbound_claims_on_this_provisioner_get_a_volume() {
        for (provisioner, bound_to, expected) in [
            (PROVISIONER, None, Some("fast")),
            (PROVISIONER, Some("pv"), None),
            ("example.com/disks", None, None),
        ] {
            let claim = json!({
                "metadata": {"annotations": {STORAGE_PROVISIONER: provisioner}},
                "spec": {"storageClassName": "fast", "volumeName": bound_to},
            });
            assert_eq!(class_to_provision(&from_value(claim).unwrap()), expected);
        }
    }

    #[test]
    fn only_our_released_volumes_are_deleted() {
        for (provisioner, phase, policy, expected) in [
            (PROVISIONER, "Released", "Delete", true),
            (PROVISIONER, "Released", "Retain", false),
            (PROVISIONER, "Bound", "Delete", false),
            ("example.com/disks", "Released", "Delete", false),
        ] {
            let volume = json!({
                "metadata": {"annotations": {PROVISIONED_BY: provisioner}},
                "spec": {"persistentVolumeReclaimPolicy": policy},
                "status": {"phase": phase},
            });
            assert_eq!(is_reclaimable(&from_value(volume).unwrap()), expected);
        }
    }
}
