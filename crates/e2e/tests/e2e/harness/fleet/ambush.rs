//! Kills a program that never ends by itself at one of its writes.

use std::{sync::Arc, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Request, Verdict, observed::Observed, proxy::Proxy};

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// The server never sees the write.
    Before,
    /// The server takes the write, and the program does not hear of that.
    After,
}

/// Is called off when dropped.
pub struct Ambush(Arc<Observed<State>>);

#[derive(Default)]
struct State {
    victim: Option<Pid>,
    writes: usize,
    sprung: bool,
    called_off: bool,
}

impl Ambush {
    /// Leases and Events do not count: they are written in their own time.
    pub fn lay(proxy: &Proxy, moment: Moment, nth: usize) -> Self {
        let state = Arc::<Observed<State>>::default();
        let shared = state.clone();
        proxy.intercept(move |request| {
            if !counts(request) || shared.read(|state| state.sprung || state.called_off) {
                return Verdict::Forward;
            }
            let writes = shared.change(|state| {
                state.writes += 1;
                state.writes
            });
            let state = shared.clone();
            match moment {
                _ if writes < nth => Verdict::Forward,
                _ if writes > nth => Verdict::Drop,
                Moment::After => Verdict::LoseReply(Box::new(move || spring(&state))),
                Moment::Before => {
                    spring(&state);
                    Verdict::Drop
                }
            }
        });
        Self(state)
    }

    pub fn aim(&self, victim: Pid) {
        self.0.change(|state| state.victim = Some(victim));
    }

    /// Does the work, and meanwhile calls `revive` if the victim is killed. Gives whether it was.
    pub fn during(self, work: impl FnOnce(), revive: impl FnOnce() + Send) -> bool {
        let state = self.0.clone();
        thread::scope(|scope| {
            let rescue = scope.spawn(move || {
                let outcome = |it: &State| (it.sprung || it.called_off).then_some(it.sprung);
                state.until("the work to end", outcome).then(revive)
            });
            let ambush = self;
            work();
            drop(ambush);
            rescue.join().unwrap().is_some()
        })
    }

    #[track_caller]
    pub fn until_sprung(&self) {
        self.0.until("a write", |state| state.sprung.then_some(()));
    }
}

fn counts(request: &Request) -> bool {
    request.is_write() && !request.path.contains("/leases") && !request.path.contains("/events")
}

fn spring(state: &Observed<State>) {
    let victim = state.until("a victim", |state| state.victim);
    state.change(|state| {
        // Once it is called off, the process may be gone and its id another's.
        if !state.called_off {
            kill_process(victim, Signal::KILL).unwrap();
            state.sprung = true;
        }
    });
}

impl Drop for Ambush {
    fn drop(&mut self) {
        self.0.change(|state| state.called_off = true);
    }
}
