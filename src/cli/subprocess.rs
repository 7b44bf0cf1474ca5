//! The entry point of guard's helper processes on Linux: the supervisor, which records a command's system calls, the
//! probe that detects signals to the process group, and the process that performs a dry run.
//!
//! A process with several threads cannot fork safely, so it runs its own executable again and sends it a request. The
//! code here serves that request before `main` would start.

use std::io;

use super::debug_log;
use crate::agents::{typed, under_guard};
use crate::capture::{AgentBehavior, signal_probe, supervisor};
use crate::dry_run::linux as dry_run;
use crate::platform::subprocess::{Received, Request, before_main};

before_main!(serve);

fn serve(received: Received) -> io::Result<()> {
    // If the debug log cannot be opened, the parent process has reported that already.
    let _ = debug_log::start();
    match received.kind() {
        supervisor::Request::KIND => received.serve(|request: supervisor::Request, descriptors| {
            let Some(agent) = request.agent().cloned() else {
                return supervisor::run(request, descriptors, None);
            };
            let places = request.places();
            let agents = under_guard::KnownAgents::new(agent.started_as, places);
            let persons =
                agent.typed_session.map(|session| typed::PersonsShell::new(&agents, session, places));
            let behavior = persons.as_ref().map_or(&agents as &dyn AgentBehavior, |persons| persons);
            supervisor::run(request, descriptors, Some(behavior));
        }),
        signal_probe::Request::KIND => received.serve(signal_probe::run),
        dry_run::Attempt::KIND => received.serve(dry_run::run_keeper),
        other => Err(io::Error::other(format!("there is no request of the kind `{other}`"))),
    }
}
