//! The sections and lines of a plan, which the text and the Markdown output share.

use console::Style;
use windlass_component::{
    event::{Direction, Remark},
    plan::{Change, ComponentEffect, ComponentPreview, Restart, Verb},
};

use super::{Infrastructure, Plan, fields};

pub(super) struct Section {
    pub title: String,
    pub lines: Vec<Line>,
}

/// One line of a plan. A line that `is_value` shows a field's value, and is never wrapped.
pub(super) struct Line {
    pub tone: Tone,
    pub depth: usize,
    pub text: String,
    pub is_value: bool,
}

/// The meaning of a line, which decides its sign and its colour.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Plain,
    Quiet,
    Added,
    Changed,
    Removed,
    /// Data is lost, or the run fails.
    Danger,
}

impl Tone {
    pub fn sign(self) -> Option<char> {
        match self {
            Self::Plain | Self::Quiet => None,
            Self::Added => Some('+'),
            Self::Changed => Some('~'),
            Self::Removed => Some('-'),
            Self::Danger => Some('!'),
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Quiet => Style::new().dim(),
            Self::Added => Style::new().green(),
            Self::Changed => Style::new().yellow(),
            Self::Removed => Style::new().red(),
            Self::Danger => Style::new().red().bold(),
        }
    }
}

impl Line {
    pub fn new(tone: Tone, depth: usize, text: impl Into<String>) -> Self {
        Self {
            tone,
            depth,
            text: text.into(),
            is_value: false,
        }
    }

    /// With its sign.
    pub fn with_sign(&self) -> String {
        match self.tone.sign().or(self.is_value.then_some(' ')) {
            Some(sign) => format!("{sign} {}", self.text),
            None => self.text.clone(),
        }
    }
}

/// The losses come last, next to the summary.
pub(super) fn of(plan: &Plan) -> Vec<Section> {
    let cluster = &plan.cluster;
    let components = cluster.components.iter();
    let components = Vec::from_iter(
        components
            .filter(|it| it.effect != ComponentEffect::Unchanged)
            .map(component),
    );
    let terraform = plan.terraform.iter();
    let terraform = terraform.filter(|it| it.effect != ComponentEffect::Unchanged);
    let terraform = terraform.map(infrastructure).collect();
    let runs = match cluster.direction {
        Direction::Up => [terraform, components],
        Direction::Down => [components, terraform],
    };
    let remarks = |tone, all: &[Remark]| {
        let line = |it: &Remark| Line::new(tone, 0, format!("{}: {}", it.object.0, it.reason));
        Vec::from_iter(all.iter().map(line))
    };
    let texts = |tone, all: &[String]| Vec::from_iter(all.iter().map(|it| Line::new(tone, 0, it)));
    let lists = [
        (
            "Known only after apply",
            texts(Tone::Plain, plan.unknown.as_slice()),
        ),
        ("These stay", remarks(Tone::Plain, &cluster.kept)),
        (
            "These restart",
            cluster.restarts.iter().map(restart).collect(),
        ),
        (
            "These are updated outside the cluster, for inputs that differ",
            remarks(Tone::Changed, &cluster.updates),
        ),
        (
            "These belong to no component, and go too",
            remarks(Tone::Removed, &cluster.foreign),
        ),
        (
            "Terraform destroys or replaces these only after an answer, or with up --yes",
            needing_consent(plan),
        ),
        ("This data is lost", remarks(Tone::Danger, &cluster.volumes)),
        (
            "What these made outside the cluster is destroyed",
            remarks(Tone::Danger, &cluster.external),
        ),
        (
            "These kinds could not be listed, so more may go",
            texts(Tone::Plain, &cluster.blind_spots),
        ),
        (
            "The run is refused",
            texts(Tone::Danger, cluster.refusal.as_slice()),
        ),
    ];
    let lists = lists.into_iter().filter(|it| !it.1.is_empty());
    let lists = lists.map(|(title, lines)| Section {
        title: title.to_owned(),
        lines,
    });
    runs.into_iter().flatten().chain(lists).collect()
}

fn title(name: &str, effect: ComponentEffect) -> String {
    match effect {
        ComponentEffect::Changed | ComponentEffect::Unchanged => name.to_owned(),
        ComponentEffect::New => format!("{name} (new)"),
        ComponentEffect::Removed => format!("{name} (goes)"),
        ComponentEffect::Kept => format!("{name} (stays)"),
        ComponentEffect::Refused => format!("{name} (would fail)"),
    }
}

fn component(one: &ComponentPreview) -> Section {
    let mut lines = Vec::from_iter(one.note.iter().map(|it| Line::new(Tone::Plain, 0, it)));
    if !one.settings.is_empty() {
        lines.push(Line::new(Tone::Changed, 0, "change  its settings"));
        lines.extend(one.settings.iter().flat_map(fields::lines));
    }
    // A namespace that is not there yet would be said of every object in it.
    let mut said = None;
    for change in &one.changes {
        lines.push(headline(change));
        let is_news = change.action != Verb::Create || said != change.unknown.as_ref();
        let unknown = change.unknown.iter().filter(|_| is_news);
        lines.extend(unknown.map(|it| Line::new(Tone::Quiet, 2, format!("({it})"))));
        lines.extend(change.fields.iter().flat_map(fields::lines));
        said = change.unknown.as_ref();
    }
    Section {
        title: title(&one.component, one.effect),
        lines,
    }
}

pub(super) fn verb(verb: Verb) -> &'static str {
    match verb {
        Verb::Create => "create",
        Verb::Change => "change",
        Verb::Replace => "replace",
        Verb::Move => "move",
        Verb::Adopt => "adopt",
        Verb::Prune => "prune",
        Verb::Delete => "delete",
        Verb::Refuse => "refused",
    }
}

fn headline(change: &Change) -> Line {
    let tone = match change.action {
        Verb::Create => Tone::Added,
        Verb::Change | Verb::Move | Verb::Adopt => Tone::Changed,
        Verb::Prune | Verb::Delete => Tone::Removed,
        Verb::Replace | Verb::Refuse => Tone::Danger,
    };
    let mut text = format!("{:7} {}", verb(change.action), change.object.0);
    text.extend(change.reason.iter().map(|it| format!(": {it}")));
    Line::new(tone, 0, text)
}

fn restart(one: &Restart) -> Line {
    let doubt = if one.certain { "" } else { " (perhaps)" };
    let text = format!("{}{doubt}: {}", one.object.0, one.reasons.join("; "));
    Line::new(Tone::Changed, 0, text)
}

fn needing_consent(plan: &Plan) -> Vec<Line> {
    let applied = (plan.terraform.iter()).filter(|_| plan.cluster.direction == Direction::Up);
    let changes = applied.flat_map(|one| one.resources.iter().map(move |it| (one, it)));
    changes
        .filter(|(_, it)| matches!(it.action.as_str(), "delete" | "replace"))
        .map(|(one, it)| {
            Line::new(
                Tone::Danger,
                0,
                format!("{}: {}", one.component, it.address),
            )
        })
        .collect()
}

fn infrastructure(one: &Infrastructure) -> Section {
    let resources = one.resources.iter().map(|it| {
        let tone = match it.action.as_str() {
            "create" => Tone::Added,
            "delete" | "replace" => Tone::Danger,
            _ => Tone::Changed,
        };
        Line::new(tone, 0, format!("{:7} {}", it.action, it.address))
    });
    let unknown = one.unknown.iter();
    let unknown = unknown.map(|it| Line::new(Tone::Quiet, 0, format!("({it})")));
    Section {
        title: title(&format!("Terraform {}", one.component), one.effect),
        lines: resources.chain(unknown).collect(),
    }
}
