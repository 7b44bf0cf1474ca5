//! Hooks and settings for each coding agent.
