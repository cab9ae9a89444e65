//! Brings a Kubernetes environment up in order, and takes it down to the last object.
//!
//! This crate is the command line: arguments, wiring, and the printers.

mod args;
mod commands;
mod connection;
mod failure;
mod files;
mod identity;
mod installation;
mod kubeconfig;
mod output;
mod session;
mod stop;
mod suggest;

use std::{env, io, process::ExitCode, thread, time::Duration};

use clap::Parser;
use tokio::runtime::{self, Runtime};
use tracing_subscriber::EnvFilter;

use self::{
    args::Cli,
    failure::Failure,
    output::{Message, Printing},
    session::Session,
};

/// The work is mostly waiting, so more threads would only take longer to start.
const MOST_WORKERS: usize = 4;
/// Time for an interrupted load to remove its temporary files.
const CLEANUP: Duration = Duration::from_millis(250);

/// Runs the command that the process's arguments name, and gives its exit status.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let is_logging = start_logging();
    let printing = Printing::start(command.format(global.output), is_logging);
    let output = printing.output();

    let runtime = new_runtime();
    let outcome = match &runtime {
        Ok(runtime) => runtime.block_on(async {
            let session = Session::start(global, output.clone())?;
            command.run(&session).await
        }),
        Err(error) => Err(Failure::failed(format!("cannot start threads: {error}"))),
    };
    let status = outcome.as_ref().map_or_else(Failure::status, |()| 0);
    output.send(Message::Finished(outcome));
    // The runtime lives on until here, so that Ctrl-C works on a printer that is stuck.
    let printed = printing.finish();
    if let Ok(runtime) = runtime {
        runtime.shutdown_timeout(CLEANUP);
    }
    ExitCode::from(if printed { status } else { status.max(1) })
}

fn new_runtime() -> io::Result<Runtime> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_WORKERS))
        .enable_all()
        .build()
}

fn start_logging() -> bool {
    let filter = env::var("WINDLASS_LOG").unwrap_or_default();
    !filter.is_empty()
        && tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(filter))
            .with_writer(io::stderr)
            .with_ansi(false)
            .log_internal_errors(false)
            .try_init()
            .is_ok()
}
