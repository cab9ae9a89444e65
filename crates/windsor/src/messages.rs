//! Evaluates the `messages` that a blueprint shows once it is up.

use windlass_blueprint::Report;

use super::{Composed, Project, model::union, scope::Runtime};

impl Project {
    /// The messages, with sensitive values masked. There are none until all that they may read is known.
    pub(super) fn messages(
        &self,
        composed: &Composed,
        runtime: &Runtime<'_>,
        report: &mut Report,
    ) -> Vec<String> {
        let Composed {
            blueprint,
            bindings,
        } = composed;
        let is_known = runtime.has_all_outputs || self.enabled_modules(blueprint).next().is_none();
        let (plain, mut all) = (self.runtime(runtime.outputs, true), Vec::new());
        let masked = Runtime {
            masks: true,
            ..self.runtime(runtime.outputs, true)
        };
        let (plain, masked) = (plain.scope(bindings), masked.scope(bindings));
        for message in &blueprint.messages {
            let references = self.evaluator.references(&message.text);
            let is_valid = plain.accept(references, report).is_some();
            if !(is_valid && is_known && self.options.reads_vaults) {
                continue;
            }
            // By now Terraform has run, and a message is no reason to stop halfway.
            let mut diagnostics = Report::default();
            let text = plain
                .holds(message.when.as_ref(), &mut diagnostics)
                .then(|| masked.expand(&message.text, &mut diagnostics).printed());
            let diagnostics = diagnostics.finish(Some(())).err();
            let diagnostics = diagnostics.iter().flat_map(|it| it.iter());
            let notes = diagnostics.map(|it| format!("A message cannot be shown: {it}"));
            union(&mut all, notes);
            union(&mut all, text.filter(|it| !it.trim().is_empty()));
        }
        all
    }
}
