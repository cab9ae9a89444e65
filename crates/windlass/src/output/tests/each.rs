//! What only one printer does.

use serde_json::{Value, json};
use windlass_deploy::Failure;

use super::*;

fn many(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("shop.app-{n}")).collect()
}

#[test]
fn live_lines_are_replaced_in_place() {
    let mut stage = Stage::live(|| (24, 80));
    stage.start(Direction::Up, &["shop.db", "shop.app"]);
    stage.set("shop.db", State::Working, "a long reason to wait");
    stage.set("shop.app", State::Waiting, "waiting for shop.db");
    stage.pass(Duration::from_millis(1500));
    let expected = [
        "⠴ shop.db   working    1.5s  a long reason to wait",
        "· shop.app  waiting          for shop.db",
    ];
    assert_eq!(stage.screen(), expected);

    stage.wrote("shop.db", Action::Created, "data");
    stage.set("shop.db", State::Ready, "");
    stage.set("shop.app", State::Working, "");
    stage.pass(Duration::from_millis(500));
    let expected = [
        "✓ shop.db   ready      1.5s  1 created",
        "⠋ shop.app  working    0.5s",
    ];
    assert_eq!(stage.screen(), expected);
}

#[test]
fn a_short_terminal_shows_the_components_that_matter() {
    let mut stage = Stage::live(|| (5, 80));
    stage.start(Direction::Up, &many(10_000));
    stage.set("shop.app-0", State::Ready, "");
    stage.set("shop.app-5000", State::Working, "");
    stage.set("shop.app-9999", State::Failed, "refused");
    stage.pass(TICK);
    let expected = [
        "· shop.app-1     waiting",
        "⠙ shop.app-5000  working    0.1s",
        "✗ shop.app-9999  failed           refused",
        "  10000 in all: 1 ready, 1 working, 9997 waiting, 1 failed",
    ];
    assert_eq!(stage.screen(), expected);
}

#[test]
fn no_live_line_is_wider_than_the_terminal() {
    let sizes: [fn() -> (u16, u16); 4] = [|| (1, 1), || (3, 12), || (24, 30), || (24, 60)];
    for size in sizes {
        let mut stage = Stage::live(size);
        let name = "shop.a-component-with-quite-a-long-name";
        stage.start(Direction::Up, &[name, "b", "c"]);
        stage.set(name, State::Working, &"待機中 ".repeat(40));
        stage.pass(TICK);
        let (screen, (height, width)) = (stage.screen(), size());
        assert!((1..=height.into()).contains(&screen.len()));
        for line in screen {
            assert!(console::measure_text_width(&line) <= width.into(), "{line}");
        }
    }
}

#[test]
fn live_output_grows_with_time_and_not_with_events() {
    let mut stage = Stage::live(|| (24, 80));
    let names = many(10_000);
    stage.start(Direction::Up, &names);
    for name in &names {
        stage.set(name, State::Working, "");
        stage.set(name, State::Ready, "");
        stage.pass(TICK / 1000);
    }
    assert!(stage.written(&[Stream::Err]).lines().count() <= 11 * 24);
}

#[test]
fn colors_are_up_to_the_palette() {
    for colors in [false, true] {
        let palette = Palette { colors };
        let mut stage = Stage::new(Text::new(Live::new(palette, || (24, 80)), palette));
        stage.set("shop.db", State::Failed, "refused");
        stage.send(Message::Finished(Err(Failure::Interrupted)));
        assert_eq!(stage.written(&[Stream::Err]).contains("\x1b[31m"), colors);
    }
}

#[test]
fn a_log_has_progress_on_stderr_and_the_result_on_stdout() {
    let mut stage = Stage::plain();
    stage.start(Direction::Up, &["shop.db"]);
    stage.set("shop.db", State::Waiting, "needs nothing");
    stage.set("shop.db", State::Working, "applying");
    stage.wrote("shop.db", Action::Created, "data");
    stage.pass(Duration::from_secs(61));
    stage.set("shop.db", State::Ready, "");
    stage.send(Message::Next(vec![(
        "Take it down",
        "windlass down".into(),
    )]));
    stage.send(Message::Finished(Ok(())));
    let progress = "\
[  0.0s] shop.db working: applying
[ 1m01s] shop.db ready after 1m01s: 1 created

Try next:
  Take it down:
    windlass down
";
    assert_eq!(stage.written(&[Stream::Err]), progress);
    let result = "shop is up after 1m01s (components: 1 ready; objects: 1 created)\n";
    assert_eq!(stage.written(&[Stream::Out]), result);
}

#[test]
fn a_restless_component_does_not_flood_a_log() {
    let mut stage = Stage::plain();
    stage.start(Direction::Up, &["shop.db"]);
    for pods in 0..3000 {
        stage.set("shop.db", State::Working, &format!("{pods} pods"));
        stage.wrote("shop.db", Action::Adopted, "data");
        stage.pass(TICK);
    }
    stage.send(Message::Finished(Err(Failure::Interrupted)));
    let screen = stage.screen();
    assert!(screen.len() < 25, "{screen:#?}");
    assert!(screen[screen.len() - 2].ends_with("2999 pods"));
}

#[test]
fn json_lines_have_a_tag_and_a_time() {
    let mut stage = Stage::json(Format::JsonEvents);
    stage.send(Message::Note("Starting the sandbox".into()));
    stage.set("shop.db", State::Failed, "a\n\u{9b}b");
    stage.pass(Duration::from_millis(1500));
    stage.send(Message::Finished(Err(Failure::Interrupted)));
    let stdout = stage.written(&[Stream::Out]);
    let parse = |line| serde_json::from_str(line).unwrap();
    let events: Vec<Value> = stdout.lines().map(parse).collect();
    let [start, end] = ["1970-01-01T00:00:00.000000Z", "1970-01-01T00:00:01.500000Z"];
    let expected = [
        json!({"event": "component", "time": start, "component": "shop.db", "state": "failed", "message": "a\n\u{9b}b"}),
        json!({"event": "error", "time": end, "message": "interrupted"}),
        json!({"event": "finished", "time": end, "ok": false}),
    ];
    assert_eq!(events, expected);
}

#[test]
fn json_documents_are_alone_on_stdout() {
    let mut stage = Stage::json(Format::JsonDocuments);
    stage.send(Message::Document("{}\n".into()));
    stage.send(Message::Finished(Ok(())));
    assert_eq!(stage.written(&[Stream::Out]), "{}\n");
}
