//! What a blueprint has to say once it is up.

use windlass_blueprint::Report;

use super::{Composed, Project, model::union, scope::World};

impl Project {
    /// With whatever is sensitive masked. None until all that they may read is known.
    pub(super) fn messages(
        &self,
        composed: &Composed,
        world: &World<'_>,
        report: &mut Report,
    ) -> Vec<String> {
        let Composed { blueprint, names } = composed;
        let is_known = world.has_all_outputs || self.enabled_modules(blueprint).next().is_none();
        let (plain, mut all) = (self.world(world.outputs, true), Vec::new());
        let masked = World {
            masks: true,
            ..self.world(world.outputs, true)
        };
        let (plain, masked) = (plain.scope(names), masked.scope(names));
        for message in &blueprint.messages {
            let references = self.evaluator.references(&message.text);
            let is_sound = plain.accept(references, report).is_some();
            if !(is_sound && is_known && self.options.reads_vaults) {
                continue;
            }
            // By now Terraform has run, and a message is no reason to stop halfway.
            let mut mistakes = Report::default();
            let text = plain
                .holds(message.when.as_ref(), &mut mistakes)
                .then(|| masked.expand(&message.text, &mut mistakes).printed());
            let mistakes = mistakes.finish(Some(())).err();
            let mistakes = mistakes.iter().flat_map(|it| it.iter());
            let notes = mistakes.map(|it| format!("A message cannot be shown: {it}"));
            union(&mut all, notes);
            union(&mut all, text.filter(|it| !it.trim().is_empty()));
        }
        all
    }
}
