//! What agents and models talk to.

pub mod integration;
pub mod mcp;
