//! Asks the user a question on the terminal, and reads a yes or a no.

use std::{
    io::{self, IsTerminal},
    thread,
};

use tokio::sync::oneshot;

use crate::output::{Message, Output};

/// Whether anybody can see a question and answer it.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Prints `question`, which leaves its line open. Any answer but yes is a no.
pub async fn confirm(output: &Output, question: Message) -> bool {
    output.send(question);
    let mut prompt = OpenLine(Some(output));
    // A read cannot be cancelled, so it gets a thread that nothing waits for.
    let (sender, answer) = oneshot::channel();
    thread::spawn(move || {
        let mut line = String::new();
        sender.send(io::stdin().read_line(&mut line).map(|_| line))
    });
    let Ok(Ok(line)) = answer.await else {
        return false;
    };
    prompt.0.take_if(|_| line.ends_with('\n'));
    matches!(line.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Ends the prompt's line when the user has not: on Ctrl-C, Ctrl-D or a timeout.
struct OpenLine<'a>(Option<&'a Output>);

impl Drop for OpenLine<'_> {
    fn drop(&mut self) {
        if let Some(output) = self.0 {
            output.note("");
        }
    }
}
