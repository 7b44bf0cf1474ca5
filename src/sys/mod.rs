//! The only `unsafe` in guard, behind safe functions.
#![allow(unsafe_code)]

pub mod confine;
pub mod session;
pub mod signals;
