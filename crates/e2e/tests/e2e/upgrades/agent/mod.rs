//! The agent alone. The test plays k0s's leader, and checks that it could read every answer.

mod crashes;
mod downloads;
mod restarts;
mod rollbacks;
mod signals;
