//! pi. It has extensions in place of hooks, so the extension `pi.js` passes its events to guard in Claude Code's
//! format.

use crate::agents::spec::Agent;
use crate::agents::spec::answer::Answer;
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::installation::{Installation, path_from_env};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::programs::shells::Language;

pub static AGENT: Agent = Agent {
    name: "pi",
    aliases: &[],
    title: "pi",
    program: Some("pi"),
    installed_paths: &[".pi/agent"],
    hooks: Some(Hooks {
        other_after_events: &["tool_result"],
        project_settings: &[".pi/extensions"],
        tools: Tools {
            shell: &["bash", "powershell"],
            edit: &["edit", "write"],
            read: "read grep find ls codemode tool_search",
        },
        installation: |context| {
            let folder = path_from_env(context.places, "PI_CODING_AGENT_DIR", ".pi/agent").join("extensions");
            let path = folder.join("guard.js");
            let way_out = format!("delete {}", context.places.show_in_full(&path));
            let plugins = vec![(path, context.plugin(include_str!("pi.js"), &way_out))];
            Ok(Installation { plugins, hook_folder: Some(folder), ..Installation::default() })
        },
        answer: Answer::for_plugin,
        can_ask: true,
        undo: Some("/guard:undo"),
        ..Hooks::COMMON
    }),
    shells: Shells {
        always_bash: true,
        on_windows: &[Language::Bash],
        session_variables: &[("PI_SESSION_ID", "")],
        ..Shells::PLAIN
    },
    state: StateFiles {
        in_home: &[".pi"],
        moved_by: &[("PI_CODING_AGENT_DIR", ""), ("PI_CODING_AGENT_SESSION_DIR", "")],
        // pi compiles its extensions with jiti.
        is_in_temp: |name| name == "jiti" || name.starts_with("pi-bash-"),
        ..StateFiles::NONE
    },
};
