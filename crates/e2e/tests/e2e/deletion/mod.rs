//! Without consent, only what Windlass made, what holds no data and what nothing uses is deleted.

mod causes;
mod data;
mod generated;
mod operator;
mod ownership;
mod refusals;
mod rights;
mod teardown;
mod usage;

use crate::{harness::*, plan::listed};

impl Scene {
    /// `plan` says that `up` with these flags keeps the objects, and then it does.
    #[track_caller]
    fn assert_up_keeps(&self, flags: &[&str], objects: &[&Object]) -> Run {
        let mut plan = self.run(&[&["plan", "files", "-o", "json"], flags].concat());
        let planned = listed(&plan.succeeds().events("preview")[0], "/kept");
        let mut up = self.up(flags);
        up.succeeds();
        for object in objects {
            assert!(
                planned.contains(&object.name().into()),
                "{object} is not among {planned:?}"
            );
            up.keeps(object).sent_no(deleting(object));
        }
        self.cluster.assert_present(objects);
        up
    }

    /// Makes a kind that belongs to no blueprint.
    fn served_kind(&self) -> CustomKind {
        let kind = self.new_kind();
        let crd = self.cluster.create(&kind.crd());
        self.cluster.until(&crd, |it| it.is("Established"));
        kind
    }
}
