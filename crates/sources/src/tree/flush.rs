//! Flushes a source's files to disk before they enter the cache, where a power cut would leave them truncated for
//! good.

use std::{fs::File, path::PathBuf, thread};

use crate::{Error, job::Job};

/// Flushes run in parallel, because a file system commits those that wait together in one step.
const CONCURRENCY: usize = 16;

pub fn all(files: &[PathBuf], job: &Job) -> Result<(), Error> {
    let flush = |file: &PathBuf| {
        let flushed = File::open(file).and_then(|it| it.sync_data());
        flushed.map_err(Error::disk(file))
    };
    for batch in files.chunks(CONCURRENCY) {
        job.check()?;
        thread::scope(|scope| {
            let start = |file| thread::Builder::new().spawn_scoped(scope, move || flush(file));
            let started = Vec::from_iter(batch.iter().map(|file| (file, start(file))));
            started.into_iter().try_for_each(|(file, thread)| {
                let flushed = thread.ok().and_then(|it| it.join().ok());
                flushed.unwrap_or_else(|| flush(file))
            })
        })?;
    }
    Ok(())
}
