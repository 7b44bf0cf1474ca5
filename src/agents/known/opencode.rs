//! OpenCode. It has plugins in place of hooks, so the plugin `opencode.js` passes its events to guard in Claude Code's
//! format.

use std::path::{Path, PathBuf};

use crate::agents::settings::commands::guard_in_shell;
use crate::agents::settings::json::Settings;
use crate::agents::spec::Agent;
use crate::agents::spec::answer::Answer;
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::installation::{
    Installation, InstallationContext, ShellSetting, first_existing, path_from_env,
};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;
use crate::agents::system::is_windows;
use crate::disk::places::Places;
use crate::error::Result;
use crate::programs::search::on_path;

const SHELL_KEY: &[&str] = &["shell"];

pub static AGENT: Agent = Agent {
    name: "opencode",
    aliases: &[],
    title: "OpenCode",
    program: Some("opencode"),
    installed_paths: &[".config/opencode", ".opencode"],
    // `can_ask` stays false, since a plugin has no way to prompt the user.
    hooks: Some(Hooks {
        other_after_events: &["tool.execute.after", "file.edited"],
        project_settings: &[".opencode/plugins", ".opencode/plugin"],
        tools: Tools {
            shell: &["bash"],
            edit: &["edit", "multiedit", "write", "patch", "apply_patch"],
            read: "read glob grep list lsp webfetch websearch codesearch todoread todowrite task skill question \
                batch invalid plan_enter plan_exit",
        },
        installation,
        answer: Answer::for_plugin,
        shell_is_guard,
        ..Hooks::COMMON
    }),
    shells: Shells {
        // guard's plugin sets `OPENCODE_SESSION_ID`. Without the plugin, OpenCode passes on only its process id.
        session_variables: &[("OPENCODE_SESSION_ID", ""), ("OPENCODE_PID", "opencode-")],
        server_arguments: &["attach", "--attach"],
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

fn config_folder(places: &Places) -> PathBuf {
    path_from_env(places, "XDG_CONFIG_HOME", ".config").join("opencode")
}

fn settings_files(places: &Places) -> Vec<PathBuf> {
    ["opencode.jsonc", "opencode.json"].map(|name| config_folder(places).join(name)).into()
}

fn shell_is_guard(places: &Places) -> bool {
    let guard = || {
        let settings = Settings::read(first_existing(&settings_files(places))?).ok()?;
        guard_in_shell(&settings.string(SHELL_KEY).ok()??)
    };
    guard().is_some_and(|guard| guard.is_file() || on_path(guard).is_some())
}

fn installation(context: &InstallationContext<'_>) -> Result<Installation> {
    let (folder, show) = (config_folder(context.places), |path: &Path| context.places.show_in_full(path));
    let plugin = folder.join("plugins/guard.js");
    let with_plugin = |way_out: String| Installation {
        hook_folder: Some(folder.join("plugins")),
        plugins: vec![(plugin.clone(), context.plugin(include_str!("opencode.js"), &way_out))],
        ..Installation::default()
    };
    // On Windows only the plugin is installed, since guard can replace only a Unix shell.
    if is_windows() {
        return Ok(with_plugin(format!("delete {}", show(&plugin))));
    }
    let way_out = format!(
        "delete {} and the `shell` setting in {}",
        show(&plugin),
        show(&folder.join("opencode.json"))
    );
    let shell = ShellSetting {
        key: SHELL_KEY,
        value: context.guard.into(),
        files: Vec::new(),
        names_a_shell: true,
        sandbox_key: None,
    };
    Ok(Installation { settings: settings_files(context.places), shell: Some(shell), ..with_plugin(way_out) })
}
