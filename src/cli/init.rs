//! `guard init`: sets agents up, tries the hooks in a scratch project, and says what protection that gives.

use std::cell::OnceCell;

use super::doctor::{self, Check, Health};
use crate::agents::Agent;
use crate::agents::init::program;
use crate::agents::init::setup::Setup;
use crate::agents::init::status::{Status, is_installed};
use crate::agents::known::ALL;
use crate::agents::settings::files::{Content, Edit};
use crate::capture;
use crate::config::{Config, Overrides, Profile};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::approver::auto_confirmed;
use crate::platform::exit::Exit;
use crate::policy::Risk;
use crate::text::escape::escape;
use crate::ui::prompt::Answer;
use crate::ui::{diff, output, prompt};

const BALANCED: &str =
    "the `balanced` profile asks only when work is at stake, not about build output or files that git has";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The agent to set up; by default, every agent that is installed
    agent: Option<&'static Agent>,
    /// Remove guard from the agent's settings, and restore what they held before
    #[arg(long)]
    remove: bool,
    /// Show the changes to the agent's settings, without making them
    #[arg(long)]
    dry_run: bool,
    /// Change the agent's settings without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    if args.remove && !args.dry_run && capture::is_started_by_guard() {
        let error = Error::of(ErrorKind::Refused, "a guarded process cannot take guard out of an agent");
        output::report_error(&error.with_hint("a person can run this in another terminal"));
        return Ok(Exit::Refused);
    }
    let init = Init { args: &args, overrides, places: &Places::find(None)?, trial: OnceCell::new() };
    let exit = match args.agent {
        Some(agent) => init.for_agent(agent, "Make this change?")?,
        None => init.for_all_agents()?,
    };
    if exit == Exit::Success && !args.remove && !args.dry_run {
        init.offer_balanced()?;
        super::db::mention_not_added(init.places);
    }
    Ok(exit)
}

struct Init<'a> {
    args: &'a Args,
    overrides: &'a Overrides,
    places: &'a Places,
    /// The result of testing the hooks in a scratch project. The test runs at most once, however many agents are set
    /// up.
    trial: OnceCell<Check>,
}

impl Init<'_> {
    /// Sets up every installed agent, or with `--remove` takes guard out of every agent. A failure with one agent does
    /// not stop the others.
    fn for_all_agents(&self) -> Result<Exit> {
        let is_set_up =
            |agent| Status::of(agent, self.places).map_or(true, |status| !status.guards.is_empty());
        let is_wanted = |agent: &&'static Agent| {
            if self.args.remove { is_set_up(*agent) } else { is_installed(agent, self.places) }
        };
        let agents: Vec<&Agent> = ALL.into_iter().filter(is_wanted).collect();
        if agents.is_empty() && self.args.remove {
            output::say("no agent is set up to use guard; nothing to remove");
            return Ok(Exit::Success);
        }
        if agents.is_empty() {
            let names = ALL.map(|agent| agent.name).join(", ");
            return Err(Error::of(ErrorKind::NotFound, "found no agent on PATH or in your home folder")
                .with_hint(format!("`guard init AGENT` sets an agent up anyway; the agents are {names}")));
        }
        let titles: Vec<&str> = agents.iter().map(|agent| agent.title).collect();
        output::say(&format!("found {}", titles.join(", ")));
        let outcome = |agent: &&Agent| {
            let verb = if self.args.remove { "Take guard out of" } else { "Set up" };
            self.for_agent(agent, &format!("{verb} {}?", agent.title)).unwrap_or_else(|error| {
                output::report_error(&error);
                Exit::GuardFailed
            })
        };
        let exits: Vec<Exit> = agents.iter().map(outcome).collect();
        let gravest =
            [Exit::GuardFailed, Exit::Failure, Exit::Success].into_iter().find(|exit| exits.contains(exit));
        Ok(gravest.unwrap_or(Exit::Refused))
    }

    /// Sets up one agent, or with `--remove` takes guard out of it. `question` is the confirmation prompt.
    fn for_agent(&self, agent: &Agent, question: &str) -> Result<Exit> {
        let (args, places, title) = (self.args, self.places, agent.title);
        let setup = if args.remove { Setup::remove(agent, places)? } else { Setup::install(agent, places)? };
        let (diff, has_changes) = (self.diff(&setup), setup.has_changes());
        setup.notes.iter().for_each(|note| output::say(note));
        if args.dry_run || auto_confirmed(args.yes) || !has_changes {
            output::print(&diff)?;
        } else if !prompt::agrees(&diff, question, Risk::Low, "nothing was changed") {
            return Ok(Exit::Refused);
        }
        if has_changes {
            if args.dry_run {
                return Ok(Exit::Success);
            }
            setup.apply(self.overrides)?;
        }
        output::say(&match (args.remove, has_changes) {
            (true, false) => format!("{title} is not set up to use guard; nothing to remove"),
            (true, true) => format!("guard is removed from {title}; restart {title} if it is running"),
            (false, _) if agent.hooks.is_none() => {
                format!("{title} has no hook and no shell setting; nothing to change")
            }
            (false, false) => format!("{title} is already set up"),
            (false, true) => format!("{title} is set up; restart it if it is running"),
        });
        if args.remove || args.dry_run {
            Ok(Exit::Success)
        } else {
            self.explain(agent, !setup.edits.is_empty())
        }
    }

    /// Tests the executable that the hooks call. The first call runs the test and prints its result, and later calls
    /// return the same result.
    fn trial(&self) -> Result<&Check> {
        let guard = program::lasting_path(self.places)?;
        Ok(self.trial.get_or_init(|| {
            let check = doctor::try_hooks(&guard);
            let outcome = if check.status == Health::Broken { "failed" } else { "of the hooks" };
            output::say(&format!("trial {outcome}: {}", escape(&check.detail)));
            check.hint.iter().for_each(|hint| output::hint(&escape(hint)));
            check
        }))
    }

    /// Says how much protection the agent's set-up gives, and what is left for the user to do. `has_changed` says
    /// whether `init` has just edited the agent's settings.
    fn explain(&self, agent: &Agent, has_changed: bool) -> Result<Exit> {
        let Some(hooks) = &agent.hooks else {
            let name = agent.program.unwrap_or(agent.name);
            output::say(&format!(
                "start it with `guard run -- {name}`, which records its edits and commands for undo"
            ));
            return Ok(Exit::Success);
        };
        if self.trial()?.status == Health::Broken {
            output::say(&format!("do not rely on guard to undo what {} does on this machine", agent.title));
            output::hint(&format!(
                "`guard doctor` checks more; `guard init {} --remove` takes guard out",
                agent.name
            ));
            return Ok(Exit::Failure);
        }
        let status = Status::of(agent, self.places)?;
        let inside = hooks.undo.map(|typed| format!(", as does typing `{typed}` in {}", agent.title));
        let when = if status.skips_hook.is_some() { "once it runs the hooks, " } else { "" };
        output::say(&format!(
            "{when}its commands are checked and its changes recorded; `guard undo` takes back the last prompt{}",
            inside.unwrap_or_default()
        ));
        if !hooks.can_ask {
            output::say("a command that needs approval is refused with an id, for `guard approve`");
        }
        hooks.limitation.into_iter().for_each(output::say);
        let to_do = if has_changed { status.skips_hook.or(hooks.note_after_init) } else { status.skips_hook };
        status.faults.iter().map(String::as_str).chain(to_do).for_each(output::hint);
        Ok(Exit::Success)
    }

    /// Offers the `balanced` profile if the user has not chosen a profile. It loosens the policy, so only a person at a
    /// terminal can accept it. With `--yes`, guard only prints a hint.
    fn offer_balanced(&self) -> Result<()> {
        let Ok(config) = Config::load(self.overrides, None) else { return Ok(()) };
        if config.settings.iter().any(|setting| setting.key == "profile") {
            return Ok(());
        }
        if self.args.agent.is_none() && !auto_confirmed(self.args.yes) && !capture::is_guarded() {
            let setup = Setup::profile(Profile::Balanced, self.places)?;
            let preview = format!("guard: {BALANCED}\n{}", self.diff(&setup));
            if prompt::confirm(&preview, "Use it?", Risk::Low) == Answer::Yes {
                return setup.apply(self.overrides);
            }
        }
        let file = self.places.show_in_full(&config.user_files()[0]);
        output::hint(&format!("{BALANCED}: put `profile = \"balanced\"` in {file}"));
        Ok(())
    }

    fn diff(&self, setup: &Setup) -> String {
        setup.edits.iter().map(|edit| render(edit, self.places)).collect()
    }
}

fn render(edit: &Edit, places: &Places) -> String {
    let bytes = |content: &Content| match content {
        Content::Absent => None,
        Content::Text(text) => Some(text.clone().into_bytes()),
        Content::Link(target) => Some(format!("a link to {}\n", escape(target)).into_bytes()),
    };
    let name = places.show_in_full(&edit.path);
    diff::render(&name, bytes(&edit.before).as_deref(), bytes(&edit.after).as_deref())
}
