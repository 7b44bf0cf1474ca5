//! pi. It has extensions in place of hooks, so `pi.js` turns their events into the common ones.

use super::Agent;
use crate::agents::hook::Hooks;
use crate::agents::hook::answer::Answer;
use crate::agents::hook::tool::Tools;
use crate::agents::init::recipe::Recipe;
use crate::agents::under_guard::{Shells, StateFiles};

pub static AGENT: Agent = Agent {
    name: "pi",
    aliases: &[],
    title: "pi",
    program: Some("pi"),
    signs: &[".pi/agent"],
    hooks: Some(Hooks {
        other_after_events: &["tool_result"],
        project_settings: &[".pi/extensions"],
        tools: Tools { shell: &["bash"], edit: &["edit", "write"], read: "read grep find ls" },
        recipe: |site| {
            let folder = site.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("extensions");
            let plugins = vec![(folder.join("guard.js"), site.plugin(include_str!("pi.js")))];
            Ok(Recipe { plugins, hook_folder: Some(folder), ..Recipe::default() })
        },
        answer: Answer::for_plugin,
        can_ask: true,
        undo: Some("/guard:undo"),
        ..Hooks::COMMON
    }),
    shells: Shells { always_bash: true, session_variables: &[("PI_SESSION_ID", "")], ..Shells::PLAIN },
    state: StateFiles {
        in_home: &[".pi"],
        moved_by: &[("PI_CODING_AGENT_DIR", ""), ("PI_CODING_AGENT_SESSION_DIR", "")],
        // It compiles its extensions with jiti.
        is_in_temp: |name| name == "jiti" || name.starts_with("pi-bash-"),
        ..StateFiles::NONE
    },
};
