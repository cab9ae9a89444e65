//! Recognises the workload that runs a controller, which must outlive that controller's objects.

use crate::{
    Object,
    object::{list, text},
};

/// Whether it runs `windlass operator` with this controller, or an image whose name holds `original`.
pub fn runs_controller(workload: &Object, controller: &str, original: &str) -> bool {
    let is_labelled = workload.label("app.kubernetes.io/name") == Some("windlass");
    let containers = workload.list("/spec/template/spec/containers");
    containers.iter().any(|container| {
        let words = list(&container["command"]).iter();
        let words = words.chain(list(&container["args"]));
        let words = Vec::from_iter(words.flat_map(|it| text(it).split(['=', ' '])));
        let image = text(&container["image"]).rsplit('/').next();
        let image = image.unwrap_or_default();
        let is_windlass = is_labelled
            || image.contains("windlass")
            || words.iter().any(|it| it.ends_with("windlass"));
        if !is_windlass || !words.contains(&"operator") {
            return image.contains(original);
        }
        let chosen = words.windows(2).filter(|it| it[0] == "--controllers");
        let chosen = Vec::from_iter(chosen.flat_map(|it| it[1].split(',')));
        chosen.is_empty() || chosen.contains(&controller)
    })
}
