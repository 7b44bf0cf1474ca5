//! Tests each capture mode and sandbox by running guard's own executable in a scratch workspace.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::check::{Check, Health};
use super::hook_trial;
use super::scratch::Scratch;
use crate::capture::{self, Capture, Mode, snapshot};
use crate::disk::places::Places;
use crate::error::{Context, Error, Result};
use crate::platform::process::own_program;
use crate::preview::Prediction;
use crate::programs::search::on_path;

const FILE: &str = "probe";
const CONTENT: &str = "written by guard doctor\n";

/// Two commands that delete [`FILE`], for a shell that is always installed: cmd on Windows, and bash elsewhere.
struct Deletions {
    shell: &'static str,
    /// A command that names the file, so that the preview predicts the deletion.
    by_name: &'static str,
    /// A command that runs `script`, which computes the file's name at run time, so that the preview cannot predict the
    /// deletion.
    unforeseen: &'static str,
    script_name: &'static str,
    script: &'static str,
}

const DELETE: Deletions = if cfg!(windows) {
    Deletions {
        shell: "cmd",
        by_name: "del probe",
        unforeseen: r".\delete.cmd",
        script_name: "delete.cmd",
        script: "@for /f %%n in ('dir /b prob?') do @del %%n\r\n",
    }
} else {
    Deletions {
        shell: "bash",
        by_name: "rm probe",
        unforeseen: "sh ./delete",
        script_name: "delete",
        script: "rm \"$(echo PROBE | tr '[:upper:]' '[:lower:]')\"\n",
    }
};

/// Tries the hooks, each way of recording changes, and the dry run.
pub fn capture(places: &Places) -> Vec<Check> {
    if capture::is_guarded() {
        return vec![skipped_under_a_guard("hooks"), skipped_under_a_guard("syscall")];
    }
    let proved = |name, outcome: Result<()>, what: &str| match outcome {
        Ok(()) => {
            Check::new(name, Health::Ok, format!("{what} deleted a scratch file, and rollback restored it"))
        }
        Err(error) => Check::failed(name, Health::Broken, &error),
    };
    let unforeseen =
        |name| proved(name, delete_and_restore(&["--capture", name, DELETE.unforeseen]), "a script");
    let syscall = match capture::choose(Capture::Syscall, &Prediction::default(), places) {
        Ok(_) => unforeseen("syscall"),
        Err(_) if cfg!(windows) => {
            Check::new("syscall", Health::Absent, "it needs Linux; guard uses snapshots")
        }
        Err(error) => Check::failed("syscall", Health::Warning, &error)
            .with_hint("guard falls back to snapshots, which cover the workspace and what a command names"),
    };
    let named = proved("static", delete_and_restore(&["--capture", "static", DELETE.by_name]), "a command");
    let hooks = match own_program().context(|| "cannot tell where guard is") {
        Ok(guard) => hooks(&guard),
        Err(error) => Check::failed("hooks", Health::Broken, &error),
    };
    vec![in_use(places), hooks, syscall, unforeseen("snapshot"), named, dry_run()]
}

/// Tests the hooks of the executable at `guard` by simulating an agent's turn. The test is skipped if this process
/// itself runs under guard.
pub fn hooks(guard: &Path) -> Check {
    if capture::is_guarded() { skipped_under_a_guard("hooks") } else { hook_trial::check(guard) }
}

/// Reports which capture mode commands and hooks get in this workspace, and why.
fn in_use(places: &Places) -> Check {
    const NAME: &str = "in use here";
    const SNAPSHOT: &str = "it covers the workspace, and only what a command names outside it";
    const STATIC: &str = "it saves only what a command or an edit names";
    let since = |why: Option<String>| why.map(|why| format!(", since {why}")).unwrap_or_default();
    match (capture::choose(Capture::Auto, &Prediction::default(), places), snapshot::why_not(places)) {
        (Err(error), _) => Check::failed(NAME, Health::Broken, &error),
        (Ok(Mode::Snapshot(why)), _) => {
            Check::new(NAME, Health::Ok, format!("snapshot{}: {SNAPSHOT}", since(why)))
        }
        (Ok(Mode::Static(why)), _) => {
            Check::new(NAME, Health::Warning, format!("static{}: {STATIC}", since(why)))
        }
        (Ok(_), None) => Check::new(
            NAME,
            Health::Ok,
            format!("syscall, since the kernel can trap calls; hooks use snapshot: {SNAPSHOT}"),
        ),
        (Ok(_), why) => Check::new(
            NAME,
            Health::Warning,
            format!("syscall, but hooks get static{}: {STATIC}", since(why)),
        )
        .with_hint("start the agent in a project's folder, or with `guard run`"),
    }
}

/// Tries each sandbox. `chosen` is the back end that the config asks for, which therefore must work.
pub fn sandboxes(chosen: Option<&str>) -> Vec<Check> {
    if capture::is_guarded() {
        return vec![skipped_under_a_guard("sandboxes")];
    }
    if cfg!(windows) {
        return vec![Check::new("sandboxes", Health::Absent, "they need Linux or macOS")];
    }
    let native: &[&str] = if cfg!(target_os = "linux") { &["landlock", "bwrap"] } else { &["seatbelt"] };
    let lacking = |name| if chosen == Some(name) { Health::Broken } else { Health::Absent };
    let tried = native.iter().map(|&name| match confines(name) {
        Ok(true) => {
            Check::new(name, Health::Ok, "a write in the workspace passed, and one outside was refused")
        }
        Ok(false) => Check::new(name, Health::Broken, "a write outside the workspace was not refused"),
        Err(error) => Check::failed(name, lacking(name), &error),
    });
    // Container engines are only looked for, since trying one could pull an image.
    let containers = ["docker", "podman"].map(|name| match on_path(name) {
        Some(_) => Check::new(name, Health::Absent, "on PATH, but not tried"),
        None => Check::new(name, lacking(name), "not on PATH"),
    });
    tried.chain(containers).collect()
}

fn skipped_under_a_guard(name: &'static str) -> Check {
    Check::new(name, Health::Warning, "not tried, since this process already runs under a guard")
        .with_hint("run `guard doctor` in a terminal of your own")
}

/// Runs `guard exec` with the arguments `command`, which must delete [`FILE`], and checks that a rollback restores it.
fn delete_and_restore(command: &[&str]) -> Result<()> {
    let scratch = scratch_with_file()?;
    let file = scratch.workspace.join(FILE);
    scratch.run_guard(&[&["exec", "--yes", "--shell", DELETE.shell], command].concat())?;
    if file.exists() {
        return Err(Error::new("the command did not delete the scratch file"));
    }
    scratch.run_guard(&["rollback", "--yes"])?;
    match fs::read_to_string(file).context(|| "rollback did not restore the scratch file")? == CONTENT {
        true => Ok(()),
        false => Err(Error::new("rollback restored the scratch file with other content")),
    }
}

/// Checks that a dry run sees a script delete [`FILE`], and that the real file survives.
fn dry_run() -> Check {
    let attempt = || -> Result<Check> {
        let scratch = scratch_with_file()?;
        let report = scratch.run_guard(&[
            "exec",
            "--dry-run",
            "--json",
            "--shell",
            DELETE.shell,
            DELETE.unforeseen,
        ])?;
        let report: Value = serde_json::from_slice(&report).context(|| "cannot read the dry run's report")?;
        if !scratch.workspace.join(FILE).exists() {
            return Err(Error::new("a dry run really deleted the scratch file"));
        }
        Ok(match report["changes"][0]["kind"] == "delete" {
            true => Check::new("dry run", Health::Ok, "exact: it saw a script's delete, and kept the file"),
            false => {
                Check::new("dry run", Health::Absent, "predicted only: overlay mounts are not available here")
            }
        })
    };
    attempt().unwrap_or_else(|error| Check::failed("dry run", Health::Broken, &error))
}

/// Returns whether the sandbox allows a write inside the workspace and blocks a write outside it.
fn confines(sandbox: &str) -> Result<bool> {
    let scratch = Scratch::new()?;
    scratch.run_guard(&["exec", "--yes", "--sandbox", sandbox, "touch ../home/outside; touch inside"])?;
    Ok(scratch.workspace.join("inside").exists() && !scratch.home.join("outside").exists())
}

/// Makes a scratch workspace that holds [`FILE`] and the script that deletes it.
fn scratch_with_file() -> Result<Scratch> {
    let scratch = Scratch::new()?;
    for (name, text) in [(FILE, CONTENT), (DELETE.script_name, DELETE.script)] {
        fs::write(scratch.workspace.join(name), text).context(|| "cannot write a scratch file")?;
    }
    Ok(scratch)
}
