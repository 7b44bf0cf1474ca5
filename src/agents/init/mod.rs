//! `guard init`: adds guard to an agent by editing the agent's settings.

pub mod installation;
pub mod program;
pub mod setup;
pub mod status;
