//! Plays messages to the printers, and reads what a user would see.

mod each;
mod screen;
mod shared;

use std::time::Duration;

use windlass_component::event::{Action, Direction, Event, ObjectRef, Remark, State};
use windlass_engine::{GroupKind, ObjectId};

use super::*;

struct Fixture {
    printer: Box<dyn Printer>,
    buffer: Buffer,
    now: Duration,
}

impl Fixture {
    fn new(printer: impl Printer + 'static) -> Self {
        Self {
            printer: Box::new(printer),
            buffer: Buffer::default(),
            now: Duration::ZERO,
        }
    }

    fn live(size: fn() -> (u16, u16)) -> Self {
        let palette = Palette::default();
        Self::new(Text::new(Live::new(palette, size), palette))
    }

    fn plain() -> Self {
        Self::new(Text::new(Plain::default(), Palette::default()))
    }

    fn json(format: Format) -> Self {
        Self::new(Json::new(jiff::Timestamp::UNIX_EPOCH, format))
    }

    fn send(&mut self, message: Message) {
        self.printer.print(message, self.now, &mut self.buffer);
    }

    fn event(&mut self, event: Event) {
        self.send(Message::Run(event));
    }

    fn start(&mut self, direction: Direction, components: &[impl ToString]) {
        self.event(Event::Started {
            blueprint: "shop".into(),
            direction,
            components: components.iter().map(ToString::to_string).collect(),
        });
    }

    fn set(&mut self, component: &str, state: State, message: &str) {
        self.event(Event::Component {
            component: component.into(),
            state,
            message: message.into(),
        });
    }

    fn wrote(&mut self, component: &str, action: Action, name: &str) {
        self.event(Event::Object {
            component: component.into(),
            action,
            object: remark(name, "").object,
            cause: None,
        });
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.printer.tick(self.now, &mut self.buffer);
    }

    /// All that was written to these streams.
    fn written(&self, streams: &[Stream]) -> String {
        let chunks = self.buffer.chunks.iter();
        let chosen = chunks.filter(|(stream, _)| streams.contains(stream));
        chosen.map(|(_, text)| text.as_str()).collect()
    }

    /// The lines of a terminal that has both streams, with those that have scrolled away.
    fn screen(&self) -> Vec<String> {
        screen::show(&self.written(&[Stream::Out, Stream::Err]))
    }
}

fn remark(name: &str, reason: &str) -> Remark {
    let kind = GroupKind::known("", "PersistentVolumeClaim");
    Remark {
        object: ObjectRef(ObjectId::new(kind, "shop", name)),
        reason: reason.into(),
    }
}
