//! What a command works with.

use windlass_component::{event::Reporter, run::Run};
use windlass_engine::{Cluster, identity};

use crate::{
    args::Global,
    failure::Failure,
    output::{Message, Output},
    stop::Stopper,
};

pub struct Session {
    pub global: Global,
    pub output: Output,
    pub stopper: Stopper,
}

impl Session {
    pub fn start(global: Global, output: Output) -> Result<Self, Failure> {
        // clap misses a conflict between a flag before the command and one after it.
        if global.sandbox && (global.kubeconfig.is_some() || global.context.is_some()) {
            let problem = "--sandbox cannot be used with --kubeconfig or --context";
            return Err(Failure::Usage(problem.into()));
        }
        let stopper = Stopper::listen(global.timeout)
            .map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))?;
        Ok(Self {
            global,
            output,
            stopper,
        })
    }

    /// A run whose events are printed.
    pub fn run_on(&self, cluster: Cluster) -> Run {
        let output = self.output.clone();
        Run {
            cluster,
            reporter: Reporter::new(move |event| output.send(Message::Run(event))),
            identity: identity::own(),
            is_dead: identity::is_dead,
        }
    }
}
