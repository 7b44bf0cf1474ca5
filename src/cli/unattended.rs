//! Decides on risky actions that show only while a command runs, such as a script deleting files outside the workspace.
//! guard cannot prompt while an agent is using the terminal, so it refuses the action and files a request for
//! `guard approve`.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::capture::Watcher;
use crate::config::Config;
use crate::disk::change::{Change, ChangeKind};
use crate::error::OrLog;
use crate::pipeline::approver::auto_confirmed;
use crate::pipeline::pending;
use crate::policy::{Decision, Reason, Tripwires, Verdict};
use crate::ui::{output, report};

/// At most this many warnings are held back until a full-screen agent exits. Later ones are dropped.
const MAX_DEFERRED: usize = 20;

/// Decides whether a running command may take a risky action, when no person can be asked.
pub struct Unattended<'a> {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor has tripwires"))]
    pub config: &'a Config,
    /// Warnings to print after a full-screen agent has exited. If this is `None`, warnings are printed at once.
    pub deferred: Option<Vec<String>>,
}

impl Watcher for Unattended<'_> {
    fn warn(&mut self, message: &str) {
        match &mut self.deferred {
            None => output::say(message),
            Some(deferred)
                if deferred.len() < MAX_DEFERRED && !deferred.iter().any(|earlier| earlier == message) =>
            {
                deferred.push(message.into());
            }
            Some(_) => {}
        }
    }

    fn allow(&mut self, path: &Path, reason: &Reason) -> bool {
        let scope = Tripwires::new(self.config).scope(path);
        let changes = [Change { is_dir: scope != path, ..Change::new(ChangeKind::Modify, scope) }];
        let mut request = OsString::from("let the agent delete or overwrite ");
        request.push(scope);
        let refusal = format!("refused to destroy {}: {}", self.config.places.show(path), reason.message);
        self.is_approved(&request, reason, &changes, &refusal)
    }

    fn allow_program(&mut self, command: &OsStr, reason: &Reason) -> bool {
        let mut request = OsString::from("let the agent start ");
        request.push(command);
        self.is_approved(&request, reason, &[], &format!("not started: {} [{}]", reason.message, reason.rule))
    }
}

impl Unattended<'_> {
    /// Returns whether a person has approved `request`, and uses that approval up. Otherwise it files the request for
    /// `guard approve`, and prints `refusal` unless a full-screen agent is running.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor has tripwires"))]
    fn is_approved(&self, request: &OsStr, reason: &Reason, changes: &[Change], refusal: &str) -> bool {
        let redeem = || pending::redeem(self.config, request, changes).or_log("use an approval");
        if auto_confirmed(false) || redeem() == Some(true) {
            return true;
        }
        let decision = Decision { verdict: Verdict::Ask, risk: reason.risk(), reasons: vec![reason.clone()] };
        let id = pending::request(self.config, request, &decision, changes).or_log("file a request");
        if self.deferred.is_none() {
            output::say(refusal);
            report::how_to_approve(id.as_deref());
        }
        false
    }
}
