//! How processor time and memory grow with the input.

mod commands;
mod operator;
mod usage;

use anyhow::{Result, bail};

use self::usage::Usage;
use super::{
    arena::{Arena, Entrant},
    case::Case,
    results::median,
    row::Row,
};

/// Ten times the input may cost this many times as much.
const LINEAR: f64 = 12.0;

/// Needs a sandbox of its own, since an operator would act on what another case leaves.
pub async fn measure(
    arena: &Arena,
    windlass: &Entrant,
    case: Case,
    rounds: usize,
    components: Option<usize>,
) -> Result<Vec<Row>> {
    match (case, components) {
        (Case::Renames, _) => commands::renames(arena, windlass, rounds).await,
        (Case::Apps, _) => commands::apps(arena, windlass, rounds).await,
        (Case::Restore, _) => operator::restore(arena, windlass, rounds).await,
        (Case::Handwritten, _) => operator::handwritten(arena, windlass, rounds).await,
        (Case::Crds, _) => operator::large_crds(arena, windlass, rounds).await,
        (Case::Components, Some(count)) => operator::many(arena, windlass, rounds, count).await,
        _ => bail!("the case `components` needs --components"),
    }
}

/// Compares the rounds with an input, and those with ten times that input.
fn linear(what: &'static str, small: &[Usage], large: &[Usage]) -> Row {
    let [small, large] = [small, large].map(|rounds| {
        let times = Vec::from_iter(rounds.iter().map(|it| it.cpu));
        median(&times).unwrap_or_default().as_secs_f64()
    });
    let ratio = large / small;
    Row {
        what,
        measured: format!("{small:.2} s, then {large:.2} s: {ratio:.1} times"),
        target: format!("at most {LINEAR} times"),
        is_met: ratio <= LINEAR,
    }
}

fn peaks(rounds: &[Usage]) -> Vec<f64> {
    rounds.iter().map(|it| it.peak_mib).collect()
}
