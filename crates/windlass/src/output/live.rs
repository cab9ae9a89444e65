//! Progress on a terminal: a line for each component, drawn again in place.
//!
//! The cursor stays visible and no mode outlasts a write, so a killed process leaves nothing to reset.

use std::time::Duration;

use console::{Style, measure_text_width, truncate_str};
use windlass_component::event::State;

use super::{
    TICK,
    buffer::{Buffer, Palette, Stream},
    safe,
    table::{ProgressTable, Row, clock, state_name},
    text::Progress,
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// With wrapping off, a character that is wider than we think cannot add a row.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const CLEAR_RIGHT: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";
/// The columns of the mark, the state and the time, with the gaps.
const FIXED_WIDTH: usize = 2 + 9 + 8;
/// The blocked only repeat the names of the failed, so a few of them will do.
const BLOCKED_IN_FULL: usize = 10;

pub struct Live {
    palette: Palette,
    /// The terminal's rows and columns.
    size: fn() -> (u16, u16),
    /// How many of our lines are on the screen, just above the cursor.
    drawn: usize,
    next_frame: Duration,
}

impl Progress for Live {
    fn make_room(&mut self, buffer: &mut Buffer) {
        // Line by line, as tmux saves a screen that is cleared from the top to its history.
        for _ in 0..std::mem::take(&mut self.drawn) {
            buffer.raw(Stream::Err, &format!("\r\x1b[1A{CLEAR_RIGHT}"));
        }
    }

    fn interrupted(&mut self, buffer: &mut Buffer) {
        buffer.raw(Stream::Err, &format!("\r{CLEAR_RIGHT}"));
    }

    fn tick(&mut self, table: &ProgressTable, now: Duration, buffer: &mut Buffer) {
        if !table.rows.is_empty() && (self.drawn == 0 || now >= self.next_frame) {
            self.next_frame = now + TICK;
            let spinner = SPINNER[(now.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
            self.draw(&self.frame(table, now, spinner), buffer);
        }
    }

    fn finish(&mut self, table: &ProgressTable, now: Duration, buffer: &mut Buffer) {
        if table.rows.is_empty() {
            return;
        }
        self.draw(&self.frame(table, now, "-"), buffer);
        self.drawn = 0;
        let failed = table.in_state(State::Failed);
        for row in failed.chain(table.in_state(State::Blocked).take(BLOCKED_IN_FULL)) {
            let label = format!("{} {}:", safe::line(&row.name), state_name(row.state));
            buffer.labelled(&self.palette.paint(style(row.state), &label), &row.message);
        }
        if let more @ 1.. = table.in_state(State::Blocked).skip(BLOCKED_IN_FULL).count() {
            buffer.progress(&format!("and {more} more blocked"));
        }
    }
}

impl Live {
    pub fn new(palette: Palette, size: fn() -> (u16, u16)) -> Self {
        Self {
            palette,
            size,
            drawn: 0,
            next_frame: Duration::ZERO,
        }
    }

    /// Overwrites the last frame. Clearing it first would flicker.
    fn draw(&mut self, lines: &[String], buffer: &mut Buffer) {
        let mut text = format!("\r{WRAP_OFF}");
        if self.drawn > 0 {
            text += &format!("\x1b[{}A", self.drawn);
        }
        for line in lines {
            text += &format!("{line}{CLEAR_RIGHT}\n");
        }
        buffer.raw(Stream::Err, &(text + CLEAR_BELOW + WRAP_ON));
        self.drawn = lines.len();
    }

    fn frame(&self, table: &ProgressTable, now: Duration, spinner: &str) -> Vec<String> {
        let (height, width) = (self.size)();
        // The cursor needs a row, and terminals differ on what a full row does.
        let [height, width] = [height, width].map(|n| usize::from(n).saturating_sub(1).max(1));
        let fits = table.rows.len() <= height;
        let rows = most_relevant(&table.rows, if fits { height } else { height - 1 });
        let longest = rows.iter().map(|row| measure_text_width(&row.name)).max();
        let room = width.saturating_sub(FIXED_WIDTH).max(8);
        let name_width = longest.unwrap_or(0).min(room);
        let line = |row: &&Row| self.line(row, now, spinner, name_width, width);
        let mut lines: Vec<_> = rows.iter().map(line).collect();
        if !fits {
            let tally = format!("  {} in all: {}", table.rows.len(), table.tally());
            lines.push(truncate_str(&tally, width, "…").into_owned());
        }
        lines
    }

    fn line(&self, row: &Row, now: Duration, spinner: &str, names: usize, width: usize) -> String {
        let paint = |text: &str| self.palette.paint(style(row.state), text);
        let mark = paint(match row.state {
            State::Waiting | State::Blocked => "·",
            State::Working => spinner,
            State::Ready | State::Gone => "✓",
            State::Kept => "=",
            State::Failed => "✗",
        });
        let name = column(&safe::line(&row.name), names);
        let state = paint(&format!("{:7}", state_name(row.state)));
        let time = row.time(now).map(clock).unwrap_or_default();
        let detail = row.detail();
        let detail = match detail.strip_prefix("waiting ") {
            Some(rest) if row.state == State::Waiting => rest,
            _ => &detail,
        };
        let detail: String = detail.chars().take(width).collect();
        let line = format!("{mark} {name}  {state}  {time:>6}  {}", safe::line(&detail));
        truncate_str(line.trim_end(), width, "…").into_owned()
    }
}

/// Pads a name, or cuts it at the front, which is the blueprint's and the same for all.
fn column(name: &str, width: usize) -> String {
    match name.chars().count().checked_sub(width) {
        Some(excess @ 1..) => format!("…{}", String::from_iter(name.chars().skip(excess + 1))),
        _ => format!("{name:width$}"),
    }
}

/// At most `room` rows, in their own order: the failed and the working, then those that are next,
/// then those that finished last.
fn most_relevant(rows: &[Row], room: usize) -> Vec<&Row> {
    let indices = |wanted: &'static [State]| {
        (0..rows.len()).filter(move |index| wanted.contains(&rows[*index].state))
    };
    let by_interest = indices(&[State::Failed])
        .chain(indices(&[State::Working]))
        .chain(indices(&[State::Waiting, State::Blocked]))
        .chain(indices(&[State::Ready, State::Gone, State::Kept]).rev());
    let mut chosen: Vec<_> = by_interest.take(room).collect();
    chosen.sort_unstable();
    chosen.into_iter().map(|index| &rows[index]).collect()
}

fn style(state: State) -> Style {
    match state {
        State::Waiting => Style::new().dim(),
        State::Working => Style::new().cyan(),
        State::Ready | State::Gone => Style::new().green(),
        State::Kept | State::Blocked => Style::new().yellow(),
        State::Failed => Style::new().red().bold(),
    }
}
