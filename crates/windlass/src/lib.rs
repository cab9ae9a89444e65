//! Brings a Kubernetes environment up in order, and takes it down to the last object.
//!
//! This crate is the command line: arguments, wiring, and the printers.

mod args;
mod commands;
mod consent;
mod exit;
mod logging;
mod output;
mod serving;
mod session;
mod suggest;

use std::{io, process::ExitCode, thread, time::Duration};

use clap::Parser;
use tokio::runtime::{self, Runtime};
use windlass_deploy::Failure;

use self::{args::Cli, commands::Command, output::Message, session::Session};

/// The work is mostly waiting, so more threads would only take longer to start.
const MOST_WORKERS: usize = 4;
/// Time for an interrupted load to remove its temporary files.
const CLEANUP: Duration = Duration::from_millis(250);

/// Runs the command that the process's arguments name, and gives its exit status.
pub fn main() -> ExitCode {
    windlass_external::http::install_tls_provider();
    windlass_engine::order::backing::register(&[&windlass_stack::relations::Stacks]);
    windlass_engine::order::companion::register(&[&windlass_authproxy::relations::Proxies]);
    windlass_engine::readiness::register(&[windlass_autopilot::progress::PLANS]);
    let Cli { command, global } = Cli::parse();
    let _flush = output::FlushOnPanic;
    let is_logging = match command {
        Command::Operator(_) | Command::Agent(_) => logging::start_json(),
        _ => logging::start_text(),
    };
    let (output, printing) = output::start(command.format(global.output), is_logging);

    let runtime = new_runtime();
    let mut stopper = None;
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(async {
            let session = Session::start(global, output.clone())?;
            stopper = Some(session.stopper.clone());
            let outcome = command.run(&session).await;
            session.forwarder.explain_failed_run().await;
            outcome
        }),
        Err(error) => Err(Failure::failed(format!("cannot start threads: {error}"))),
    };
    let status = outcome.as_ref().copied().map_err(exit::status_of);
    output.send(Message::Finished(outcome.map(drop)));
    let is_printed = printing.join().is_ok();
    // The runtime lives on until here, so that a signal ends the wait for a reader.
    let drained = output::drain(stopper.as_ref());
    if let Ok(runtime) = runtime {
        runtime.shutdown_timeout(CLEANUP);
    }
    ExitCode::from(match (status, drained) {
        (Err(status), _) => status,
        (_, Err(failure)) => exit::status_of(&failure),
        (Ok(success), _) if is_printed && output::is_intact() => success as u8,
        _ => exit::FAILED,
    })
}

fn new_runtime() -> io::Result<Runtime> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_WORKERS))
        .enable_all()
        .build()
}
