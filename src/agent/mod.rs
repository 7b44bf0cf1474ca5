//! What agents and models talk to.

pub mod integration;
pub mod library;
pub mod mcp;
pub mod proposal;
pub mod tools;
