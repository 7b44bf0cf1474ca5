//! Reads the paths and commands that Python, Node or similar code spells out, in a one-liner or in a local file.

use std::path::Path;

use super::Interpreter;
use super::script_files::ScriptFile;
use crate::preview::disk::Kind;
use crate::preview::snippet::{self, Use};
use crate::preview::tools::{Tool, Writing};
use crate::preview::{Action, Arg, Options};
use crate::programs::code::{CodeSource, code_source};
use crate::programs::{self, program_name};

impl Interpreter {
    /// Reads the code that the action at `runner` is given, if its program is an interpreter.
    pub(super) fn read_code(&mut self, runner: usize) {
        let Some((program, args)) = self.actions.get(runner).and_then(|action| action.argv.split_first())
        else {
            return;
        };
        let name = program_name(program.name());
        if programs::find(name).interprets.is_none() && name != "deno" || !self.sees_disk() {
            return;
        }
        let code = match local_module(name, args).map(CodeSource::File).or_else(|| code_source(name, args)) {
            Some(CodeSource::File(file)) => {
                if let Some(script) = self.read_script(&file) {
                    self.read_code_file(runner, script);
                }
                return;
            }
            Some(CodeSource::Inline(code)) => Arg::join(&code, b"\n").lossy().into_owned(),
            Some(CodeSource::Stdin) => {
                String::from_utf8_lossy(self.input.rest().unwrap_or_default()).into_owned()
            }
            None => return,
        };
        let mut action = self.code_action(runner, Path::new("").into());
        self.list_changes_outside(&mut action, &code);
        if !action.changes.is_empty() {
            self.actions.push(action);
        }
    }

    /// Adds an action that holds the file's text, so that the rules for one-liners check it.
    pub(super) fn read_code_file(&mut self, runner: usize, script: ScriptFile) {
        let mut action = self.code_action(runner, script.path);
        self.list_changes_outside(&mut action, &script.text);
        self.actions.push(Action { code: Some(script.text.into()), ..action });
    }

    /// Lists the changes that the code's literals name outside the workspace. Literals say too little to predict a
    /// program's changes, but outside the workspace a snapshot saves only what is listed.
    fn list_changes_outside(&mut self, action: &mut Action, code: &str) {
        let Some(home) = self.shell.get("~") else { return };
        let project =
            self.workspace.clone().filter(|workspace| !Path::new(&home.text).starts_with(workspace));
        let uses = snippet::uses(code, &home.lossy());
        self.use_tool(action, "code", |tool| {
            for found in uses {
                apply(tool, found, project.as_deref());
            }
        });
    }
}

/// The file behind `python -m tools.tidy`.
fn local_module(program: &str, args: &[Arg]) -> Option<Arg> {
    let options = (program == "python").then(|| programs::find(program).read(args))?;
    options.value("m").map(|module| module.with_text(module.lossy().replace('.', "/") + ".py"))
}

fn apply(tool: &mut Tool<'_>, found: Use, project: Option<&Path>) {
    let mut outside = |path: &str, follow| {
        let place = tool.peek(&Arg::new(path), follow)?;
        (!project.is_some_and(|project| place.path.starts_with(project))).then_some(place)
    };
    match found {
        Use::RemoveTree(path) => outside(&path, false).into_iter().for_each(|place| tool.remove(&place)),
        // Only a file that exists is listed, because a method such as `remove` may belong to a list, whose
        // argument is no path at all.
        Use::Write(path) => {
            if let Some(place) = outside(&path, true).filter(|place| place.kind == Some(Kind::File)) {
                tool.write_at(&place, Writing::Overwrite);
            }
        }
        Use::Append(path) => {
            outside(&path, true).into_iter().for_each(|place| tool.write_at(&place, Writing::Append));
        }
        Use::Spawn(argv) if program_name(&argv[0]) == "rm" => {
            let args: Vec<Arg> = argv[1..].iter().map(Arg::new).collect();
            for operand in Options::parse(&args, "").operands {
                apply(tool, Use::RemoveTree(operand.lossy().into_owned()), project);
            }
        }
        Use::Spawn(_) | Use::Read(_) => {}
    }
}
