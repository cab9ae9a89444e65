//! The one background runtime on which blocking code runs programs and requests.

use std::{future::pending, io, thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

/// Blocks this thread until `future` ends. It fails only if the runtime cannot be started.
///
/// Any thread may call it, even one of another runtime, but `future` must not call it again.
pub fn block_on<F: Future>(future: F) -> io::Result<F::Output> {
    let runtime = shared().map_err(io::Error::other)?;
    let _context = runtime.enter();
    // Inside a task that has used up its budget, the future would wait for the thread that we block.
    let future = tokio::task::unconstrained(future);
    Ok(futures::executor::block_on(future))
}

/// The runtime is never shut down, because that would wait for a name lookup that hangs.
fn shared() -> io::Result<Handle> {
    static SHARED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut shared = SHARED.lock();
    if let Some(handle) = &*shared {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("external".to_owned())
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(shared.insert(handle).clone())
}
