//! Shows how far an installation has come. The installers report progress in no common form,
//! so this measures the folder that they download to.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

const REFRESH: Duration = Duration::from_millis(200);

/// A progress bar that is shown until it is dropped. Without a terminal, only its title is printed.
pub struct Progress {
    live: Option<(ProgressBar, mpsc::Sender<()>)>,
}

impl Progress {
    pub fn show(title: String, downloads: PathBuf, expected_bytes: Option<u64>) -> Self {
        eprintln!("{title}");
        if !io::stderr().is_terminal() {
            return Self { live: None };
        }
        let bar = new_bar(expected_bytes);
        let (alive, dropped) = mpsc::channel();
        let live = Some((bar.clone(), alive));
        // The size is an estimate, so the bar stops short of claiming to be done.
        let ceiling = expected_bytes.map_or(u64::MAX, |bytes| bytes / 100 * 99);
        thread::spawn(move || {
            while dropped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(size_of_tree(&downloads).min(ceiling).max(bar.position()));
            }
        });
        Self { live }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((bar, _)) = &self.live {
            bar.finish_and_clear();
        }
    }
}

fn new_bar(expected_bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match expected_bytes {
        Some(bytes) => (
            ProgressBar::new(bytes),
            "{spinner} {bar:40} {percent}% {elapsed}",
        ),
        None => (
            ProgressBar::no_length(),
            "{spinner} {decimal_bytes} {elapsed}",
        ),
    };
    bar.with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    )
}

fn size_of_tree(dir: &Path) -> u64 {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries
        .map(|entry| match entry.metadata() {
            Ok(found) if found.is_dir() => size_of_tree(&entry.path()),
            Ok(found) => found.len(),
            Err(_) => 0,
        })
        .sum()
}
