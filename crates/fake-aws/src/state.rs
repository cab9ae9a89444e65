//! The in-memory state of one proxy.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::{
    Call, Fault, Stack, cloudformation::ChangeSet, moto::Moto, script::Script, server::Interceptor,
    stack::Location, throttle::Throttle,
};

/// The part of a proxy that its server and the test share: the state, its locks and the client of moto.
pub struct Backend {
    pub moto: Moto,
    pub account: String,
    /// Held from a write's checks until its stages are stored, with moto's work in between.
    pub writing: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

/// The stacks, the log of calls and all that a test has set up.
#[derive(Default)]
pub struct State {
    pub stacks: Vec<Stack>,
    pub calls: Vec<Call>,
    /// By the name of the stack.
    pub scripts: BTreeMap<String, Script>,
    pub change_sets: Vec<ChangeSet>,
    /// The drift detections whose status has been asked for before.
    pub polled_detections: BTreeSet<String>,
    /// The account of an access key, or `None` if it is revoked.
    pub keys: BTreeMap<String, Option<String>>,
    pub interceptors: Vec<Interceptor>,
    pub throttle: Option<Throttle>,
    pub pace: Duration,
}

impl Backend {
    pub fn new(moto: Moto) -> Self {
        Self {
            moto,
            account: fastrand::u64(100_000_000_000..=999_999_999_999).to_string(),
            writing: tokio::sync::Mutex::default(),
            state: Mutex::default(),
            changed: watch::Sender::default(),
        }
    }

    /// The state, with every operation as far along as it is by now.
    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if state.advance(Instant::now()) {
            self.changed.send_replace(());
        }
        state
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Waits for a change, or until time has made one.
    pub async fn until_changed(&self, changes: &mut watch::Receiver<()>) {
        let pace = self.state().pace;
        tokio::select! {
            _ = changes.changed() => {}
            () = tokio::time::sleep(pace), if !pace.is_zero() => {}
        }
    }
}

impl State {
    fn advance(&mut self, now: Instant) -> bool {
        let mut advanced = false;
        for stack in &mut self.stacks {
            while let Some(since) = stack.busy_since() {
                let script = self.scripts.get(&stack.name);
                if now < since + self.pace || script.is_some_and(|it| it.holds(&stack.status)) {
                    break;
                }
                stack.step(since + self.pace);
                advanced = true;
            }
        }
        advanced
    }

    pub fn script(&mut self, name: &str) -> &mut Script {
        self.scripts.entry(name.into()).or_default()
    }

    /// A deleted stack answers to its ID only, and none answers in another region or account.
    pub fn find(&mut self, location: &Location, name_or_id: &str) -> Result<&mut Stack, Fault> {
        let mut stacks = self.stacks.iter_mut().filter(|it| it.location == *location);
        let found = stacks.find(|it| it.id == name_or_id || it.name == name_or_id && it.exists());
        let missing = || Fault::validation(format!("Stack with id {name_or_id} does not exist"));
        found.ok_or_else(missing)
    }

    /// The stacks of that name that exist, wherever they are.
    pub fn named<'a>(&'a mut self, name: &'a str) -> impl Iterator<Item = &'a mut Stack> {
        let stacks = self.stacks.iter_mut();
        stacks.filter(move |stack| stack.name == name && stack.exists())
    }
}
