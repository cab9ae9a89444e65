//! Takes out the objects whose work Windlass does, and says so.

use std::collections::HashSet;

use windlass_blueprint::{Built, DeclaredObject, Report, is_left_to_flux};
use windlass_engine::{Object, ObjectId};

use crate::{
    installation,
    roles::{OPERATOR_GROUP, Reference, Role, id_of},
    teams,
};

/// What no component has.
pub struct LeftOut {
    /// Flux's installation, its notifications, and its sources.
    pub ids: HashSet<ObjectId>,
    /// The FluxInstances and ResourceSets among them.
    pub installers: Vec<Object>,
    /// The Receivers, Alerts and Providers among them, each with its namespace.
    pub settings: Vec<Object>,
}

/// `is_synced` says that a Sync loads the files, and so serves their notifications.
pub fn take_from(members: &mut [Built], is_synced: bool, report: &mut Report) -> LeftOut {
    let (mut installed, mut notifications, mut sources) = (Vec::new(), Vec::new(), Vec::new());
    for member in members.iter_mut() {
        // A takeover writes to these with Windlass's own identity.
        let may_install = teams::may_install_flux(&member.entry);
        let of_flux = installation::among(member.objects())
            .into_iter()
            .filter(|_| may_install);
        let of_flux = HashSet::<ObjectId>::from_iter(of_flux.map(|it| it.object.id()));
        installed.extend(member.take(|it| of_flux.contains(&it.id())));
        for mut setting in member.take(|it| Role::of(it) == Role::Notification) {
            (setting.object)
                .set_annotation(windlass_api::names::COMPONENT_LABEL, &member.entry.name);
            notifications.push(setting);
        }
        sources.extend(member.take(|it| Role::of(it) == Role::Generator));
        member.take(|it| Role::of(it) == Role::Kustomization);
    }
    let (needed, perhaps_needed) = (
        named_by(members, Role::Other),
        named_by(members, Role::Optional),
    );
    let may_leave = |it: &Object| {
        Role::of(it) == Role::Source && !is_left_to_flux(it) && !needed.contains(&id_of(it))
    };
    let leaves = |it: &Object| may_leave(it) && !perhaps_needed.contains(&id_of(it));
    for member in members.iter_mut() {
        sources.extend(
            member
                .objects()
                .iter()
                .filter(|it| leaves(&it.object))
                .cloned(),
        );
        member.apply_only_if_served(|it| Role::of(it) == Role::Optional || may_leave(it));
        member.keep_only_as_sources(leaves);
    }
    tell(
        &installed,
        "Windlass does the work of Flux's controllers",
        report,
    );
    if !is_synced {
        let because = "only a Sync sends Flux's notifications and serves its webhooks";
        tell(&notifications, because, report);
    }
    tell(&sources, "Windlass fetches the sources itself", report);
    let all = installed.iter().chain(&notifications).chain(&sources);
    let ids = all
        .flat_map(|it| [it.object.id(), id_of(&it.object)])
        .collect();
    let installers = installed.into_iter().map(|it| it.object);
    let installers = installers
        .filter(|it| it.kind_parts().0 == OPERATOR_GROUP)
        .collect();
    let with_namespace = |declared: DeclaredObject| {
        let (id, mut object) = (id_of(&declared.object), declared.object);
        object.set_namespace(&id.namespace);
        object
    };
    let settings = notifications.into_iter().map(with_namespace).collect();
    LeftOut {
        ids,
        installers,
        settings,
    }
}

/// The sources that objects with this role name, directly or through a HelmChart.
fn named_by(members: &[Built], role: Role) -> HashSet<ObjectId> {
    let all = || members.iter().flat_map(Built::objects);
    let ids = |it: &DeclaredObject| Reference::all_sources(it).into_iter().map(|it| it.id);
    let mut named: HashSet<ObjectId> = all()
        .filter(|it| Role::of(&it.object) == role)
        .flat_map(ids)
        .collect();
    let charts = all()
        .filter(|it| it.object.kind_parts().1 == "HelmChart" && named.contains(&id_of(&it.object)));
    let indirect = Vec::from_iter(charts.flat_map(ids));
    named.extend(indirect);
    named
}

fn tell(objects: &[DeclaredObject], because: &str, report: &mut Report) {
    if let [first, others @ ..] = objects {
        let subject = match others.len() {
            0 => format!("{} is", first.object.id()),
            count => format!("{} and {count} more are", first.object.id()),
        };
        report.warn(
            &first.place,
            format!("{subject} left out, because {because}"),
        );
    }
}
