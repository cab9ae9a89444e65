//! Progress as lines for a log: each start and end, and now and then what is being waited for.

use std::{collections::BTreeMap, time::Duration};

use windlass_component::event::State;

use super::{
    TICK,
    board::{Board, Row, clock, state_name},
    page::Page,
    text::Progress,
};

/// The pause between two lines about a working component doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Plain {
    /// By the places of their rows.
    working: BTreeMap<usize, LastLine>,
    next_look: Duration,
}

struct LastLine {
    at: Duration,
    pause: Duration,
    message: String,
}

impl Progress for Plain {
    fn changed(
        &mut self,
        board: &Board,
        place: usize,
        before: State,
        now: Duration,
        page: &mut Page,
    ) {
        let row = &board.rows[place];
        if row.state == before && row.state != State::Failed {
            return;
        }
        self.working.remove(&place);
        if row.state == State::Working {
            let last = LastLine {
                at: now,
                pause: FIRST_PAUSE,
                message: row.message.clone(),
            };
            self.working.insert(place, last);
        }
        if row.state != State::Waiting {
            print(row, now, page);
        }
    }

    fn tick(&mut self, board: &Board, now: Duration, page: &mut Page) {
        if now < self.next_look {
            return;
        }
        self.next_look = now + TICK;
        for (place, last) in &mut self.working {
            let row = &board.rows[*place];
            if now >= last.at + last.pause && row.message != last.message {
                *last = LastLine {
                    at: now,
                    pause: LONGEST_PAUSE.min(last.pause * 2),
                    message: row.message.clone(),
                };
                print(row, now, page);
            }
        }
    }

    /// After an interruption, says where the work stood.
    fn finish(&mut self, board: &Board, now: Duration, page: &mut Page) {
        for (place, last) in &self.working {
            let row = &board.rows[*place];
            if row.message != last.message {
                print(row, now, page);
            }
        }
    }
}

fn print(row: &Row, now: Duration, page: &mut Page) {
    let mut line = format!("[{:>6}] {} {}", clock(now), row.name, state_name(row.state));
    if let Some(time) = row.time(now).filter(|_| row.state != State::Working) {
        line += &format!(" after {}", clock(time));
    }
    let detail = row.detail();
    if !detail.is_empty() {
        line += &format!(": {detail}");
    }
    page.progress(&line);
}
