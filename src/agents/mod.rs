//! Everything that knows a coding agent by name: its hooks, its set-up and its state folders.
//!
//! Each module imports only from those below it in this table:
//!
//! | module | job |
//! | --- | --- |
//! | `hook` | answers an agent's hook events |
//! | `under_guard`, `typed` | serve `guard run` and `guard -c`, for an agent and for a person |
//! | `init` | adds guard to an agent's settings, and reports whether they work |
//! | `known` | describes each agent, one file each |
//! | `spec` | defines the types that such a description is made of |
//! | `settings` | reads and edits agents' settings files |
//! | `wrappers` | helps to take apart the shell text that agents generate |
//! | `system` | tells whether the agents run on Windows |

pub mod hook;
pub mod init;
pub mod known;
pub mod settings;
pub mod spec;
pub mod system;
pub mod typed;
pub mod under_guard;
mod wrappers;

pub use spec::Agent;
