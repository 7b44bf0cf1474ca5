//! The interfaces for other programs: the Rust library, the MCP server, and the tool definitions for models.

pub mod library;
pub mod mcp;
pub mod proposal;
pub mod tools;
