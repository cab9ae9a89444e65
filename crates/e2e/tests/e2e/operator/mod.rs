//! What the operator does between runs of `up`.

mod deletion;
mod election;
mod gate;
mod healing;
mod mistakes;
mod modes;
mod restraint;
mod rivals;
mod rollouts;
