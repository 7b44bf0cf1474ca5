//! Describes commands and operations in words. The terminal, the hooks and the MCP server share these texts.

pub mod approval;
pub mod changeset;
pub mod history;
pub mod log;
