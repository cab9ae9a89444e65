//! Diagnoses a workload that is paused, cannot make its pods, or has some that are stuck.

use std::cmp::Reverse;

use jiff::Timestamp;
use windlass_engine::{Object, ObjectId, kinds, object::text, watch::owners};

use super::{
    Finding,
    containers::FailedContainer,
    storage::claims_of,
    walk::{MOST_CAUSES, Walk, for_kubectl, with_detail},
};

const REVISION: &str = "deployment.kubernetes.io/revision";
const KEEP_PODS: &str = "Kubernetes has deleted its pod, and the log with it; with `restartPolicy: Never`, a pod that fails is kept";

impl Walk<'_> {
    pub(super) async fn workload(&self, object: &Object) -> Option<Finding> {
        let why = self.unready(object).await?;
        if object.0["spec"]["paused"] == true {
            let says = with_detail("its rollout is paused".to_owned(), &why);
            let help = format!("kubectl rollout resume {}", for_kubectl(object));
            return Some(Finding::of(object, says).helped_by(help));
        }
        if object.0["spec"]["suspend"] == true {
            return Some(Finding::of(object, why).helped_by("set spec.suspend to false"));
        }
        let kind = if object.is(&kinds::DEPLOYMENT) {
            kinds::REPLICA_SET
        } else {
            kinds::POD
        };
        let all = self.list(&kind, object.namespace()).await;
        let is_owned = |it: &&Object| owners(it).any(|it| it == object.uid());
        let mut owned = Vec::from_iter(all.iter().filter(is_owned));
        // A rollback makes an old ReplicaSet the newest.
        let revision = |it: &Object| it.annotation(REVISION)?.parse::<u64>().ok();
        owned.sort_by_key(|it| Reverse((revision(it), it.created())));
        let mut causes = match last_failure(object, &owned) {
            Some(failed) if self.enter(&failed.pod.id()) => vec![self.crashed(failed).await],
            // Its pods are alike, so one stands for all.
            _ => self.diagnose_first(owned.iter().copied(), 1).await,
        };
        let mut says = why;
        if causes.is_empty() {
            if object.condition("ReplicaFailure").is_none() {
                says = with_detail(says, &self.last_warning(object).await);
            }
            causes = self.mentioned(&says, object.namespace()).await;
            let account = object.text("/spec/template/spec/serviceAccountName");
            if says.contains("error looking up service account") && !account.is_empty() {
                let account = ObjectId::new(kinds::SERVICE_ACCOUNT, object.namespace(), account);
                causes.extend(self.diagnose_id(&account).await);
            }
            for claim in claims_of(object).iter().take(MOST_CAUSES) {
                causes.extend(self.diagnose_id(claim).await);
            }
        } else if let Some(below) = causes.first().filter(|it| it.says.contains(&says)) {
            says = format!("it waits for {}", below.object.0);
        }
        let restarts = object.text("/spec/template/spec/restartPolicy") == "OnFailure";
        let help = match restarts && owned.is_empty() && kinds::has_finished(object) {
            true => KEEP_PODS.to_owned(),
            false => format!("wait, or see `kubectl describe {}`", for_kubectl(object)),
        };
        Some(Finding::of(object, says).because(causes).helped_by(help))
    }

    /// A quota that has refused something, whether or not it is used up.
    pub(super) async fn exceeded(&self, id: &ObjectId) -> Option<Finding> {
        let live = self.get(id).await.flatten().filter(|_| self.enter(id))?;
        let says = format!("it has too little left: {}", usage(&live, false));
        Some(Finding::of(&live, says).helped_by(RAISE))
    }
}

/// A Job's last failed attempt. Pods that are being deleted come last, as the Job may have killed them itself.
fn last_failure(job: &Object, pods: &[&Object]) -> Option<FailedContainer> {
    let pods = pods.iter().filter(|_| job.is(&kinds::JOB));
    let failed = pods.filter_map(|it| FailedContainer::of(it, Timestamp::now()));
    failed.min_by_key(|it| (it.pod.is_terminating(), Reverse(it.finished())))
}

const RAISE: &str = "raise the quota, ask for less, or delete something that counts against it";

pub(super) fn quota(live: &Object) -> Option<Finding> {
    let spent = Some(usage(live, true)).filter(|it| !it.is_empty())?;
    Some(Finding::of(live, format!("it is used up: {spent}")).helped_by(RAISE))
}

fn usage(quota: &Object, only_spent: bool) -> String {
    let used = &quota.0["status"]["used"];
    let limits = quota.0["status"]["hard"].as_object().into_iter().flatten();
    let shown = limits.filter(|(name, hard)| !only_spent || used[name] == **hard);
    let shown = shown.map(|(name, hard)| format!("{name} {} of {}", text(&used[name]), text(hard)));
    Vec::from_iter(shown).join(", ")
}
