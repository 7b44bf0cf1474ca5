//! OpenCode. It has plugins in place of hooks, so `opencode.js` turns their events into the common ones.

use std::path::Path;

use super::Agent;
use crate::agents::hook::Hooks;
use crate::agents::hook::answer::Answer;
use crate::agents::hook::tool::Tools;
use crate::agents::init::recipe::{Recipe, Shell, Site};
use crate::agents::init::status::Status;
use crate::agents::under_guard::{Shells, StateFiles};
use crate::error::Result;

pub static AGENT: Agent = Agent {
    name: "opencode",
    aliases: &[],
    title: "OpenCode",
    program: Some("opencode"),
    signs: &[".config/opencode", ".opencode"],
    // A plugin cannot ask.
    hooks: Some(Hooks {
        other_after_events: &["tool.execute.after", "file.edited"],
        project_settings: &[".opencode/plugins", ".opencode/plugin"],
        tools: Tools {
            shell: &["bash"],
            edit: &["edit", "multiedit", "write", "patch", "apply_patch"],
            read: "read glob grep list lsp webfetch websearch codesearch todoread todowrite task skill question \
                batch invalid plan_enter plan_exit",
        },
        recipe,
        answer: Answer::for_plugin,
        shell_is_guard: |places| {
            Status::of(&AGENT, places).is_ok_and(|status| status.shell && status.faults.is_empty())
        },
        ..Hooks::COMMON
    }),
    shells: Shells {
        // The plugin sets the first. By itself OpenCode passes on only its process id.
        session_variables: &[("OPENCODE_SESSION_ID", ""), ("OPENCODE_PID", "opencode-")],
        server_words: &["attach", "--attach"],
        ..Shells::PLAIN
    },
    state: StateFiles {
        in_home: &[".opencode"],
        moved_by: &[("OPENCODE_CONFIG_DIR", "")],
        in_xdg: &["opencode", "opentui"],
        is_in_temp: |name| name == "opencode",
        is_in_workspace: |inside| inside == Path::new(".git/opencode"),
        ..StateFiles::NONE
    },
};

fn recipe(site: &Site<'_>) -> Result<Recipe> {
    let folder = site.folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let shell = Shell {
        key: &["shell"],
        value: site.guard.into(),
        files: Vec::new(),
        names_a_shell: true,
        sandbox_key: None,
    };
    Ok(Recipe {
        settings: vec![folder.join("opencode.jsonc"), folder.join("opencode.json")],
        hook_folder: Some(folder.join("plugins")),
        shell: Some(shell),
        plugins: vec![(folder.join("plugins/guard.js"), site.plugin(include_str!("opencode.js")))],
        ..Recipe::default()
    })
}
