//! guard.exe from end to end. These tests need only cmd, so they run on Windows and under Wine.
#![cfg(windows)]

mod exec;
mod files;
mod history;
mod hooks;
mod init;
mod project;
mod tools;
mod verdicts;
