//! Explains a run that has failed or timed out, as `why` would.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::timeout;
use windlass_component::{
    Error,
    event::{Event, Reporter, State},
    run::{Run, Stop},
};
use windlass_explain::why;

use crate::{failure::Failure, output::Message, session::Session};

/// It comes after the time that the user has allowed.
const WITHIN: Duration = Duration::from_secs(5);
const MOST_COMPONENTS: usize = 3;

/// The last words of each component that has failed.
#[derive(Default)]
pub struct Inquest(Arc<Mutex<BTreeMap<String, String>>>);

impl Inquest {
    pub fn listening_to(run: &mut Run) -> Self {
        let (inquest, reporter) = (Self::default(), run.reporter.clone());
        let failed = inquest.0.clone();
        run.reporter = Reporter::new(move |event| {
            if let Event::Component {
                component,
                state: State::Failed,
                message,
            } = &event
            {
                failed.lock().insert(component.clone(), message.clone());
            }
            reporter.emit(event);
        });
        inquest
    }

    /// The outcome of the run, as that of the command.
    pub async fn conclude(
        self,
        run: &Run,
        outcome: Result<(), Error>,
        session: &Session,
    ) -> Result<(), Failure> {
        let Err(error) = outcome else { return Ok(()) };
        if matches!(error, Error::Failed(_) | Error::Stopped(Stop::TimedOut)) {
            let failed = std::mem::take(&mut *self.0.lock());
            let explain = async {
                for (component, message) in failed.iter().take(MOST_COMPONENTS) {
                    let explained = why::after_run(&run.cluster, component, message).await;
                    explained
                        .into_iter()
                        .flatten()
                        .for_each(|it| session.output.send(Message::Why(it.into())));
                }
            };
            // The failure is reported in any case.
            let _ = timeout(WITHIN, explain).await;
        }
        Err(session.stopper.explain(error))
    }
}
