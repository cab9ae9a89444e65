//! What existed in the cluster at the moment of a request. Tests of order rest on this.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Object, Scene, Selection, Verdict, request::Matcher};

#[must_use]
pub struct Witness(Arc<Mutex<Vec<Vec<Object>>>>);

impl Scene {
    /// Lists the selected objects each time a matching request arrives, before the server sees it.
    pub fn witness(
        &self,
        moment: impl Matcher,
        selected: impl IntoIterator<Item = impl Into<Selection>>,
    ) -> Witness {
        let selected: Vec<Selection> = selected.into_iter().map(Into::into).collect();
        let (cluster, sightings) = (self.cluster.clone(), Arc::new(Mutex::new(Vec::new())));
        let witness = Witness(sightings.clone());
        self.proxy.intercept(move |request| {
            if moment(request) {
                let seen = selected.iter().flat_map(|some| cluster.list(some.clone()));
                let seen = seen.collect();
                sightings.lock().push(seen);
            }
            Verdict::Forward
        });
        witness
    }
}

impl Witness {
    #[track_caller]
    fn sightings(&self) -> Vec<Vec<Object>> {
        let sightings = self.0.lock().clone();
        assert!(!sightings.is_empty(), "the request was never sent");
        sightings
    }

    #[track_caller]
    pub fn assert_all_were_gone(&self) {
        let seen = self.sightings().concat();
        let seen: Vec<String> = seen.iter().map(Object::to_string).collect();
        assert!(seen.is_empty(), "sent too early, with {seen:?} still there");
    }

    /// The objects were there, and as `wanted`, when the first matching request arrived.
    #[track_caller]
    pub fn assert_at_first(&self, wanted: impl Fn(&Object) -> bool) {
        let seen = self.sightings().swap_remove(0);
        let held = !seen.is_empty() && seen.iter().all(wanted);
        assert!(held, "sent at the wrong moment, with {seen:?}");
    }
}
