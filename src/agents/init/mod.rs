//! `guard init`: adds guard to an agent by editing the agent's settings.

pub mod program;
pub mod recipe;
pub mod setup;
pub mod status;
