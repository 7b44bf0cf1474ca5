//! Works out from a tool call's name and arguments what the call may do to files.

use std::borrow::Cow;
use std::path::PathBuf;

use serde_json::Value;

use super::input::LONGEST_VALUE;
use crate::agents::known::ALL;
use crate::agents::spec::fields::{Fields, text};
use crate::agents::spec::hooks::Hooks;
use crate::agents::system::is_windows;
use crate::platform::paths::native;
use crate::programs::shells::Language;
use crate::text::words::bytes;

/// The names that agents give the argument that holds a shell command.
const COMMAND_KEYS: [&str; 3] = ["command", "cmd", "command_line"];
/// The names that agents give the argument that holds the folder to run in.
const FOLDER_KEYS: [&str; 5] = ["cwd", "dir_path", "workdir", "directory", "working_directory"];
/// The names that agents give arguments that hold the paths of files.
const PATH_KEYS: [&str; 8] =
    ["file_path", "filePath", "path", "notebook_path", "target_file", "files", "source", "destination"];
/// Arguments that, when true, let a command go on running after its call has returned.
const BACKGROUND_KEYS: [&str; 5] =
    ["run_in_background", "is_background", "isBackground", "background", "detach"];
/// The prefixes of the lines that name a file in the input of an `apply_patch` tool.
const PATCH_FILE_PREFIXES: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
/// Every valid path is shorter than this many bytes.
const PATH_MAX: usize = 4096;
/// The tools of `guard mcp` that change files. They record their own changes, so the hooks do not.
const GUARD_MCP_TOOLS: [&str; 5] = ["exec", "apply", "rollback", "undo", "redo"];

/// What a call may do to files.
#[derive(Debug, PartialEq, Eq)]
pub enum FileAccess {
    /// The call runs this shell command.
    Command(String),
    /// The call changes only these paths, which are as the agent spelt them.
    Edit(Vec<PathBuf>),
    /// The call may change these paths, and any others.
    Unknown(Vec<PathBuf>),
    /// The call changes no file.
    Nothing,
}

/// One use of a tool by an agent, as the hook event before or after the tool describes it.
#[derive(Debug)]
pub struct ToolCall {
    pub tool: String,
    /// The agent's id for the call, if the agent gives one.
    pub id: Option<String>,
    pub access: FileAccess,
    /// The `command` argument of a tool that guard does not know. It gets a verdict, since the tool may be a shell.
    pub possible_command: Option<String>,
    /// The task that the call hands to a subagent, if that task will arrive as a prompt event.
    pub task: Option<String>,
    /// The folder that a command runs in, if the tool's arguments name one.
    pub folder: Option<PathBuf>,
    pub exit_code: Option<u8>,
    /// Whether the event after the tool says that the tool failed.
    pub failed: bool,
    /// Whether the command goes on running after the call has returned.
    pub in_background: bool,
    /// The language of the command, if the tool's name or the form of its arguments shows it.
    pub language: Option<Language>,
}

impl ToolCall {
    /// Reads the call from an event's fields. The error completes the sentence "the hook's input …".
    pub fn read(fields: &Fields<'_>, hooks: &Hooks) -> Result<Self, String> {
        let tool = match (fields.server, fields.tool) {
            (Some(server), Some(tool)) => format!("mcp__{server}__{tool}"),
            (_, tool) => tool.unwrap_or_default().to_owned(),
        };
        let input = parse_if_json_text(fields.input);
        let is_named = |name: &str| name.eq_ignore_ascii_case(&tool);
        // Agents load one another's hooks, so any agent's name for a shell tool counts.
        let protocols = ALL.iter().flat_map(|agent| &agent.hooks).chain([hooks]);
        let mut shells = protocols.flat_map(|hooks| hooks.tools.shell);
        let mut possible_command = None;
        let access = if tool.is_empty() || shells.any(|name| is_named(name)) {
            let missing = || format!("holds no command, or one over {}", bytes(LONGEST_VALUE as u64));
            FileAccess::Command(command_in(&input).ok_or_else(missing)?)
        } else if hooks.tools.read.split_whitespace().any(is_named) || is_guard_mcp_tool(&tool) {
            FileAccess::Nothing
        } else {
            let mut paths = Vec::new();
            find_paths(&input, false, &mut paths);
            paths.dedup();
            let is_edit = hooks.tools.edit.iter().any(|name| is_named(name));
            if !is_edit {
                possible_command = command_in(&input).filter(|command| !is_patch(command));
            }
            if is_edit && !paths.is_empty() { FileAccess::Edit(paths) } else { FileAccess::Unknown(paths) }
        };
        let runs_command = matches!(access, FileAccess::Command(_)) || possible_command.is_some();
        let folder = FOLDER_KEYS.iter().find_map(|key| text(&input[key])).filter(|_| runs_command);
        let asks_for_background =
            BACKGROUND_KEYS.iter().any(|key| input[key] == true) || input["mode"] == "async";
        // A command that came as a list of words has been joined with bash's quoting, so its language is bash.
        let is_argv = COMMAND_KEYS.iter().any(|key| input[key].is_array());
        let language = if is_named("powershell") {
            Some(Language::PowerShell)
        } else {
            is_argv.then_some(Language::Bash)
        };
        let starts_subagent = hooks.subagent_tool.is_some_and(is_named);
        Ok(Self {
            id: fields.call_id.map(Into::into),
            possible_command,
            task: text(&input["prompt"]).filter(|_| starts_subagent).map(Into::into),
            folder: folder.map(|folder| native(folder.as_ref()).into_owned()),
            exit_code: fields.exit_code,
            failed: fields.failed,
            in_background: matches!(access, FileAccess::Command(_))
                && (fields.in_background || asks_for_background),
            language,
            access,
            tool,
        })
    }

    /// Returns a key that identifies the call. The key is the same in the events before and after the call, and in an
    /// event that is sent twice.
    pub fn key(&self, session: &str) -> String {
        match &self.id {
            Some(id) => format!("{session} {id}"),
            None => {
                format!("{session} {}", blake3::hash(format!("{} {:?}", self.tool, self.access).as_bytes()))
            }
        }
    }
}

/// Decodes arguments that an agent has sent as JSON inside a string.
fn parse_if_json_text(value: &Value) -> Cow<'_, Value> {
    let inner = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_object() || inner.is_array()).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// Returns the shell command in a tool's arguments, which may hold it as text, as a list of words or as a batch.
fn command_in(input: &Value) -> Option<String> {
    if let Some(list) = input.get("commands") {
        return join_batch(&parse_if_json_text(list));
    }
    let words =
        |list: &[Value]| shlex::try_join(list.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok();
    match (COMMAND_KEYS.iter().find_map(|key| input.get(key))?, &input["args"]) {
        (Value::String(program), Value::Array(arguments)) => Some(format!("{program} {}", words(arguments)?)),
        (Value::String(command), _) => Some(command.clone()),
        (Value::Array(argv), _) => words(argv),
        _ => None,
    }
}

/// Joins a list of commands into one script, in which each command runs in its own subshell. The shells of Windows
/// share no syntax for subshells, so there each command only gets its own line.
fn join_batch(list: &Value) -> Option<String> {
    let one = |entry: &Value| entry.as_str().map(Into::into).or_else(|| command_in(entry));
    match list.as_array().map(Vec::as_slice) {
        None => one(list),
        Some([only]) => one(only),
        Some(entries) if is_windows() => entries.iter().map(|entry| Some(one(entry)? + "\n")).collect(),
        Some(entries) => entries.iter().map(|entry| Some(format!("({}\n)\n", one(entry)?))).collect(),
    }
}

/// Collects the paths that a tool's arguments name. `is_path` says whether the key of `value` is one of [`PATH_KEYS`].
fn find_paths(value: &Value, is_path: bool, found: &mut Vec<PathBuf>) {
    match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, value)| find_paths(value, PATH_KEYS.contains(&key.as_str()), found));
        }
        Value::Array(items) => items.iter().for_each(|item| find_paths(item, is_path, found)),
        Value::String(patch) if is_patch(patch) => {
            let named = |line: &str| {
                Some(PATCH_FILE_PREFIXES.iter().find_map(|head| line.strip_prefix(head))?.trim().into())
            };
            found.extend(patch.lines().map(str::trim).filter_map(named));
        }
        // These checks skip a `source` argument that holds a program's text and not a path.
        Value::String(path)
            if is_path && !path.is_empty() && !path.contains('\0') && path.len() < PATH_MAX =>
        {
            found.push(path.into());
        }
        _ => {}
    }
}

fn is_patch(text: &str) -> bool {
    text.trim_start().starts_with("*** Begin Patch")
}

/// Returns whether the tool is one of `guard mcp`'s that record their own changes. Agents join a server's name to a
/// tool's name in different ways, as in `mcp__guard__exec` and `guard-exec`.
fn is_guard_mcp_tool(tool: &str) -> bool {
    let mut words = tool.rsplit(['_', '-', ':', '/', '.']).filter(|word| !word.is_empty());
    words.next().is_some_and(|last| GUARD_MCP_TOOLS.contains(&last)) && words.next() == Some("guard")
}
