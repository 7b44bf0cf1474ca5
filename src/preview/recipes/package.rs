//! Reads the `scripts` of a package.json.
//!
//! `options.has("help r")` asks whether `--help` or `-r` was given.

use std::collections::HashMap;

use super::{Recipe, RunnerEnvironment, UNKNOWN};
use crate::preview::{Arg, Options};
use crate::programs;
use crate::text::matching::{one_of, wildcard};

/// The package managers' own subcommands. `yarn NAME` runs a script only if the name is not one of these.
const OWN_COMMANDS: &str = "add audit bin cache config create dedupe dlx exec fetch global i import info init install \
    link list login ls outdated pack patch prune publish rebuild remove rm store uninstall unlink up update upgrade \
    version why workspace workspaces x";

#[derive(serde::Deserialize)]
struct Package {
    scripts: HashMap<String, serde_json::Value>,
}

/// Returns the scripts that a package manager would run with `args`, including their `pre` and `post` scripts.
pub fn read(runner: &str, args: &[Arg], environment: &RunnerEnvironment<'_>) -> Option<Recipe> {
    let (options, names, extra) = request(runner, args)?;
    // With `--filter`, `--recursive` or `--workspaces`, the scripts come from other packages, which could be
    // anywhere. With `--help`, none runs.
    if options.has("help F r workspaces") {
        return None;
    }
    let start = environment.folder_after(options.value("C").into_iter().chain(options.value("w")))?;
    let (folder, text) = if options.has("w") {
        (start.clone(), (environment.read)(&start.join("package.json"))?)
    } else {
        environment.search_upwards(&start, &["package.json"])?
    };
    let scripts = serde_json::from_str::<Package>(&text).ok()?.scripts;
    let script = |name: &str| scripts.get(name).and_then(|script| script.as_str()).map(str::to_owned);
    let has_hooks = runner != "node" && !options.has("ignore-scripts");
    let mut lines = Vec::new();
    for wanted in names.iter().filter(|name| name.known) {
        let mut matching: Vec<&String> =
            scripts.keys().filter(|name| wildcard(&wanted.lossy(), name)).collect();
        matching.sort();
        for name in matching {
            let hook = |prefix: &str| if has_hooks { script(&format!("{prefix}{name}")) } else { None };
            lines.extend(hook("pre"));
            lines.extend(script(name).map(|line| with_arguments(line, &extra)));
            lines.extend(hook("post"));
        }
    }
    Some(Recipe { folder, lines, ..Recipe::default() })
}

/// Parses a package manager's arguments into its options, the names of the scripts to run, and the arguments that it
/// appends to those scripts. Returns `None` if it runs no script.
fn request(runner: &str, args: &[Arg]) -> Option<(Options, Vec<Arg>, Vec<Arg>)> {
    let program = programs::find(runner);
    if one_of(runner, "run-s run-p npm-run-all") {
        return Some((Options::default(), program.read(args).operands, Vec::new()));
    }
    if runner == "node" {
        let options = program.read(args);
        return Some((Options::default(), vec![options.value("run")?.clone()], options.operands));
    }
    let leading = program.read_leading(args);
    let (first, rest) = leading.operands.split_first()?;
    let subcommand = first.lossy();
    if one_of(&subcommand, "run run-script") {
        let (_, options) = program.read_with_subcommand(args)?;
        let (name, extra) = options.operands.split_first()?;
        return Some((options.clone(), vec![name.clone()], extra.to_vec()));
    }
    if runner == "npm" {
        let (_, options) = program.read_with_subcommand(args)?;
        let name = if subcommand == "t" { Arg::new("test") } else { first.clone() };
        let is_script = one_of(&subcommand, "t test start stop restart");
        return is_script.then(|| (options.clone(), vec![name], options.operands));
    }
    let is_own = one_of(&subcommand, OWN_COMMANDS) || (runner == "bun" && one_of(&subcommand, "test build"));
    (!is_own).then(|| (leading.clone(), vec![first.clone()], rest.to_vec()))
}

fn with_arguments(mut line: String, extra: &[Arg]) -> String {
    for arg in extra.iter().skip_while(|arg| arg.text == "--") {
        line.push(' ');
        match shlex::try_quote(&arg.lossy()) {
            Ok(quoted) if arg.known => line.push_str(&quoted),
            _ => line.push_str(UNKNOWN),
        }
    }
    line
}
