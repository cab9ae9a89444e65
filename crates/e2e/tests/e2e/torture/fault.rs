//! What can go wrong at one write.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::scenario::Phase;
use crate::harness::*;

/// Long enough for the program to take several steps without news.
pub const HELD: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillBefore,
    KillAfter,
    /// A kill after the write, and the user makes the edit before the program runs again.
    KillAndEdit,
    /// Likewise during the edit, and the user deletes.
    KillAndDelete,
    LoseReply,
    Conflict,
    Throttle,
    ServerError,
    /// For a while, every read and every new watch gets a 503.
    RefuseReads,
    ExpireWatches,
    StaleLists,
    HoldEvents,
    MergeEvents,
    CutConnections,
    /// The open connections carry nothing any more, and new ones work.
    GoSilent,
    CutWatches,
    /// Flow control's 429, which names its pause only in a header.
    RetryAfter,
    /// The credential plugin's token gets a 401 from then on.
    ExpireCredentials,
    /// Just before a delete arrives, somebody else's object takes the name.
    Usurp,
}

use Fault::*;

pub const FAULTS: [Fault; 19] = [
    KillBefore,
    KillAfter,
    KillAndEdit,
    KillAndDelete,
    LoseReply,
    Conflict,
    Throttle,
    ServerError,
    RefuseReads,
    ExpireWatches,
    StaleLists,
    HoldEvents,
    MergeEvents,
    CutConnections,
    GoSilent,
    CutWatches,
    RetryAfter,
    ExpireCredentials,
    Usurp,
];

/// What a fault acts on, and leaves behind.
pub struct Target {
    pub cluster: Cluster,
    pub namespace: Namespace,
    pub tap: Arc<Tap>,
    pub credentials: Arc<SeenCredentials>,
    /// Taken when the process is killed.
    pub process: Mutex<Option<Pid>>,
    pub unreadable_until: Mutex<Instant>,
    pub usurpers: Mutex<Vec<Object>>,
}

impl Fault {
    /// The phase that the user does not let finish.
    pub fn abandons(self) -> Option<Phase> {
        match self {
            KillAndEdit => Some(Phase::Create),
            KillAndDelete => Some(Phase::Edit),
            _ => None,
        }
    }

    pub fn can_meet(self, phase: Phase, write: &Request) -> bool {
        match self {
            Usurp => usurped_kind(write).is_some(),
            _ => self.abandons().is_none_or(|it| it == phase),
        }
    }

    pub fn strike(self, write: &Request, target: &Arc<Target>) -> Verdict {
        let (tap, target) = (&target.tap.clone(), target.clone());
        match self {
            KillBefore => {
                target.kill();
                return Verdict::Drop;
            }
            KillAfter | KillAndEdit | KillAndDelete => {
                return Verdict::LoseReply(Box::new(move || target.kill()));
            }
            LoseReply => return Verdict::LoseReply(Box::new(|| ())),
            CutConnections => {
                return Verdict::LoseReply(Box::new(move || target.tap.cut_connections()));
            }
            Conflict => return Verdict::Refuse(409, "the object has been modified".into()),
            Throttle => return Verdict::Refuse(429, "too many requests".into()),
            ServerError => return Verdict::Refuse(500, "the storage is away".into()),
            RefuseReads => *target.unreadable_until.lock() = Instant::now() + HELD,
            RetryAfter => return Verdict::Gateway(429, Some(1), "Too many requests"),
            ExpireCredentials => {
                target.credentials.expire();
                return Verdict::Refuse(401, "Unauthorized".into());
            }
            GoSilent => tap.silence_connections(),
            CutWatches => tap.cut_watches(),
            ExpireWatches => tap.expire_watches(),
            StaleLists => {
                tap.turn_lists_back();
                tap.expire_watches();
            }
            HoldEvents | MergeEvents => tap.hold_events(HELD, self == MergeEvents),
            Usurp => target.usurp(write),
        }
        Verdict::Forward
    }
}

fn usurped_kind(write: &Request) -> Option<&'static str> {
    let is_users = write.is_delete() && !write.path.contains("/windlass-system/");
    let mut kinds = [("ConfigMap", "/configmaps/"), ("Secret", "/secrets/")].into_iter();
    Some(kinds.find(|it| is_users && write.path.contains(it.1))?.0)
}

impl Target {
    fn kill(&self) {
        if let Some(pid) = self.process.lock().take() {
            kill_process(pid, Signal::KILL).unwrap();
        }
    }

    fn usurp(&self, delete: &Request) {
        let name = delete.path.rsplit('/').next().unwrap();
        let usurper = self
            .namespace
            .object("v1", usurped_kind(delete).unwrap(), name);
        self.cluster.delete(&usurper);
        let usurper = usurper.with(json!({"data": {"whose": "b3RoZXI="}}));
        self.usurpers.lock().push(self.cluster.create(&usurper));
    }
}
