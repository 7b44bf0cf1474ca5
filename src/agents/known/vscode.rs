//! The agent in VS Code. It has no hook file of its own, but loads Copilot CLI's and Claude Code's.

use serde_json::Value;

use super::copilot;
use crate::agents::spec::Agent;
use crate::agents::spec::fields::Fields;
use crate::agents::spec::hooks::{Hooks, Tools};
use crate::agents::spec::shells::Shells;
use crate::agents::spec::state::StateFiles;

const TERMINAL: &str = "run_in_terminal";
const NEW_TASK: &str = "create_and_run_task";

pub static AGENT: Agent = Agent {
    name: "vscode",
    aliases: &["code"],
    title: "VS Code",
    program: None,
    installed_paths: &[".vscode", ".vscode-server", ".vscode-insiders"],
    hooks: Some(Hooks {
        tools: Tools {
            shell: &[TERMINAL, "runInTerminal", "runTerminalCommand", "send_to_terminal", NEW_TASK],
            edit: &[
                "create_file",
                "replace_string_in_file",
                "multi_replace_string_in_file",
                "insert_edit_into_file",
                "edit_notebook_file",
                "apply_patch",
                "editFiles",
            ],
            read: "read_file list_dir file_search grep_search semantic_search view_image get_errors \
                get_changed_files fetch_webpage github_repo manage_todo_list runSubagent search_workspace_symbols \
                vscode_listCodeUsages terminal_selection terminal_last_command read_notebook_cell_output \
                search_subagent explore_subagent execution_subagent skill github_text_search read_project_structure \
                get_vscode_api vscode_askQuestions get_terminal_output kill_terminal get_task_output test_search \
                testFailure memory resolve_memory_file_uri tool_search switch_agent session_store_sql \
                copilot_getNotebookSummary vscode_reviewPlan vscode_get_confirmation \
                vscode_get_confirmation_with_options vscode_get_terminal_confirmation",
        },
        installation: |context| Ok(copilot::installation_in(&context.places.home.join(".copilot"), context)),
        subagent_tool: Some("runSubagent"),
        also_loads: &["claude", "copilot"],
        is_sender,
        read,
        can_ask: true,
        saves_edits_late: true,
        note_after_init: Some(
            "VS Code and Copilot CLI read the same hook file, so this change applies to both",
        ),
        limitation: Some("an edit is recorded only if the editor saves it before the answer ends"),
        ..Hooks::COMMON
    }),
    shells: Shells::PLAIN,
    state: StateFiles::NONE,
};

fn read(event: &Value) -> Fields<'_> {
    let common = Fields::common(event);
    Fields {
        // The timestamp serves as the prompt's id. If a prompt arrives through both Claude Code's and Copilot CLI's
        // hook files, it has the same timestamp each time.
        prompt_id: event["timestamp"].as_str(),
        input: if common.tool == Some(NEW_TASK) { &common.input["task"] } else { common.input },
        ..common
    }
}

/// Returns whether VS Code sent the event. Its timestamp is a string, whereas Claude Code's events have none and
/// Copilot CLI's is a number.
fn is_sender(event: &Value) -> bool {
    event["timestamp"].is_string() || event["tool_name"] == TERMINAL
}
