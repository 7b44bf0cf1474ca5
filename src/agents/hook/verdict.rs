//! The policy's verdict on a command that an agent is about to run.

use std::ffi::OsStr;

use super::event::Event;
use super::prediction::predict;
use super::session::Session;
use crate::agents::spec::answer::Reply;
use crate::config::{Config, Overrides};
use crate::error::{OrLog, Result};
use crate::pipeline::approver::auto_confirmed;
use crate::pipeline::describe::{Length, changeset};
use crate::pipeline::pending;
use crate::policy::{self, Context, Coverage, Decision, Verdict};
use crate::preview::{self, Prediction, QUICK_BUDGET};
use crate::text::escape::escape;
use crate::text::layout::plain;
use crate::text::words::shortened;

/// The most characters in each of the two parts of a reply, the reasons and the preview. An agent's permission prompt
/// has little room.
const LONGEST_PART: usize = 3000;

/// Judges the `command` argument of a tool that guard does not know. The reply is [`Reply::Silence`] if the tool has no
/// such argument.
///
/// The tool may run its command on another machine, or may not run it at all, so the verdict promises no undo.
pub fn on_unknown_tool(event: &Event, overrides: &Overrides) -> Result<Reply> {
    let Some(call) = &event.call else { return Ok(Reply::Silence) };
    let Some(command) = &call.possible_command else { return Ok(Reply::Silence) };
    let config = Config::load(overrides, event.cwd.as_deref().filter(|cwd| cwd.is_dir()))?;
    let session = Session::of(event, &config).or_log("open the conversation's record").flatten();
    let mut to_judge = CommandToJudge {
        event,
        config: &config,
        session: session.as_ref(),
        command: command.as_ref(),
        prediction: predict(command, event, &config),
        approved: false,
    };
    let why = format!(
        "guard does not know where the tool {} runs this, so cannot promise undo.",
        escape(&call.tool)
    );
    to_judge.reply(&UndoCoverage::nothing(why))
}

/// How much of a command's effects guard could undo.
pub struct UndoCoverage {
    pub coverage: Coverage,
    /// A sentence that says why guard can promise no undo. It is set only with [`Coverage::Nothing`].
    pub why_no_undo: Option<String>,
}

impl UndoCoverage {
    pub fn of(coverage: Coverage) -> Self {
        Self { coverage, why_no_undo: None }
    }

    pub fn nothing(why: String) -> Self {
        Self { coverage: Coverage::Nothing, why_no_undo: Some(why) }
    }
}

/// A command that awaits its verdict, with all that the verdict depends on.
pub struct CommandToJudge<'a> {
    pub event: &'a Event,
    pub config: &'a Config,
    pub session: Option<&'a Session>,
    pub command: &'a OsStr,
    pub prediction: Prediction,
    /// Whether a person has approved the command with `guard approve`. The approval still holds if the command is
    /// judged again.
    pub approved: bool,
}

impl CommandToJudge<'_> {
    /// Judges the command, given how much of it guard could undo. If the command needs approval and the agent has no
    /// user to ask, this also files a request for `guard approve`.
    pub fn reply(&mut self, undo: &UndoCoverage) -> Result<Reply> {
        let session = self.session.map(|session| session.id.as_str());
        let decision =
            policy::judge(&self.prediction, self.config, Context { coverage: undo.coverage, session });
        let is_approved = decision.verdict == Verdict::Ask && (self.approved || auto_confirmed(false));
        if decision.verdict == Verdict::Allow || is_approved {
            return Ok(Reply::Silence);
        }
        preview::measure(&mut self.prediction.changes, QUICK_BUDGET);
        let mut text = self.explain(&decision);
        if decision.verdict == Verdict::Deny {
            return Ok(Reply::Deny(
                text + "\nNo approval lifts this. Do not try another route to the same effect.",
            ));
        }
        self.approved = self.redeem_approval()?;
        if self.approved {
            return Ok(Reply::Silence);
        }
        if let Some(why_no_undo) = &undo.why_no_undo {
            text += &format!("\n{why_no_undo}");
        } else if decision.reasons.iter().all(|reason| reason.undoable) {
            text += "\n`guard rollback` can undo this.";
        }
        let can_ask = self.event.hooks.can_ask;
        if can_ask && !self.event.unattended {
            return Ok(Reply::Ask(text));
        }
        let id = pending::file(self.config, self.command, &decision, &self.prediction)?;
        text += &format!(
            "\nThis needs a person's approval. Ask the user to run `guard approve {id}` in another terminal, \
             then send exactly the same command again."
        );
        Ok(if can_ask { Reply::Ask(text) } else { Reply::Deny(text) })
    }

    /// Uses up an approval that a person gave the command with `guard approve`, and returns whether there was one. The
    /// approval then holds for this one call, even if the call's event is sent twice.
    fn redeem_approval(&self) -> Result<bool> {
        let redeem = || pending::redeem(self.config, self.command, &self.prediction.changes);
        let call_id = self.event.call.as_ref().and_then(|call| call.id.as_ref());
        let Some((session, call_id)) = self.session.zip(call_id) else { return redeem() };
        let call = blake3::hash(format!("{call_id} {:?}", self.command).as_bytes()).to_string();
        session.update_notes(|notes| {
            if notes.approved.as_ref() != Some(&call) && redeem()? {
                notes.approved = Some(call.clone());
            }
            Ok(notes.approved.as_ref() == Some(&call))
        })
    }

    /// Returns the verdict and its reasons, and then the preview, as plain text.
    fn explain(&self, decision: &Decision) -> String {
        let parts = [
            changeset::reasons(decision),
            changeset::effects(&self.prediction, &self.config.places, Length::Short),
        ];
        let [reasons, effects] = parts.map(|part| shortened(plain(&part).trim_end(), LONGEST_PART));
        format!("guard: {reasons}\n{effects}").trim_end().to_owned()
    }
}
