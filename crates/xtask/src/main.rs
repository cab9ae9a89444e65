//! Chores and benchmarks.

mod bench;
mod cargo;
mod floor;
mod image;
mod mirror;
mod object;

use anyhow::Result;
use clap::Parser;

/// Chores and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Times Windlass beside other tools on one sandbox, and checks its targets.
    Bench(bench::Options),
    /// Builds the operator's image as an archive, with no container engine.
    Image(image::Options),
    /// The bare client that `bench` compares with.
    #[command(hide = true)]
    Floor(floor::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(options).await,
        Task::Image(options) => image::run(&options),
        Task::Floor(options) => floor::run(options).await,
    }
}
