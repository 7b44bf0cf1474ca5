//! `guard exec` starts Windows' shells itself.

use std::fs;
use std::os::windows::fs::OpenOptionsExt;

use crate::project::{Project, run};

#[test]
fn a_deletion_is_asked_about_and_rolled_back() {
    let project = Project::with(&["src/main.c", "src/deep/util.c"]);
    let before = project.state();
    assert_eq!(project.guard(&["exec", "--shell", "cmd", "rd /s /q src"]).says("src/").code, 126);
    assert_eq!(project.state(), before);
    project.cmd("rd /s /q src").ok();
    assert!(!project.has("src"));
    project.guard(&["log"]).says("rd /s /q src");
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn cmd_gets_the_text_as_it_was_typed() {
    let project = Project::with(&["my notes.txt", "my", "notes.txt"]);
    assert_eq!(project.cmd(r#"echo "a  b" c\"d e\\"#).ok().stdout, "\"a  b\" c\\\"d e\\\\\r\n");
    project.cmd(r#"del "my notes.txt""#).ok();
    assert_eq!(["my notes.txt", "my", "notes.txt"].map(|name| project.has(name)), [false, true, true]);
    assert_eq!(project.cmd("echo one\necho two").says("only the first line").code, 125);
}

#[test]
fn a_failure_never_reads_as_success() {
    let project = Project::with(&[]);
    assert_eq!(["exit 7", "exit 256", "exit -1"].map(|text| project.cmd(text).code), [7, 255, 255]);
}

#[test]
fn a_report_has_the_output_as_text_and_the_changes() {
    let project = Project::with(&[]);
    // This byte is `é` in the code pages of English and of Western European consoles.
    project.write("menu.txt", b"caf\x82\r\n");
    let text = "type menu.txt& echo oops>&2& echo new>made.txt";
    let report = project.guard(&["exec", "--json", "--yes", "--shell", "cmd", text]).ok().json();
    assert_eq!([&report["stdout"], &report["stderr"]], ["café\r\n", "oops\r\n"]);
    assert!(report["changes"].to_string().contains("made.txt"), "{report}");
    assert!(!report.to_string().contains("background"), "{report}");
}

#[test]
fn a_timeout_ends_every_process_of_the_command() {
    let project = Project::with(&[]);
    project.write("spin.cmd", "@echo off\r\n:again\r\ngoto again\r\n");
    project.write("held.txt", "");
    let args = ["exec", "--json", "--yes", "--timeout", "2", "--shell", "cmd", "cmd /c spin.cmd > held.txt"];
    let done = project.guard(&args);
    assert_eq!(done.code, 124, "{done:#?}");
    assert!(!done.stdout.contains("still run"), "{done:#?}");
    // Opening the file exclusively would fail if the inner cmd were still running, since it would have the file open.
    fs::File::options().read(true).share_mode(0).open(project.path("held.txt")).unwrap();
}

#[test]
fn a_file_that_a_command_names_outside_the_project_is_saved_too() {
    let project = Project::with(&[]);
    let outside = project.home.join("Letter.txt");
    fs::write(&outside, "dear").unwrap();
    project.cmd(r#"del "%USERPROFILE%\LETTER.TXT""#).ok();
    assert!(!outside.exists());
    project.guard(&["log", r"~\Letter.txt"]).ok().says("del ");
    project.guard(&["rollback", "--yes"]).ok();
    let names: Vec<_> = project.home.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(names.contains(&"Letter.txt".into()), "{names:?}");
    assert_eq!(fs::read_to_string(outside).unwrap(), "dear");
}

#[test]
fn a_command_runs_in_its_folder_and_without_secrets() {
    let project = Project::with(&["sub/a.txt"]);
    let mut guard = project.command(&["exec", "--yes", "--cwd", "SUB", "--shell", "cmd", "cd & set"]);
    let done = run(guard.env("MY_API_TOKEN", "hunter2hunter2"), "").ok();
    assert!(done.stdout.to_lowercase().contains(r"app\sub") && !done.stdout.contains("hunter2"), "{done:#?}");
}

#[test]
fn a_short_name_is_the_same_file() {
    let project = Project::with(&["A long folder name/a long file name.txt"]);
    let before = project.state();
    let asked = project.cmd(r#"for %f in ("A long folder name\a long file name.txt") do @echo %~sf"#).ok();
    let command = format!(r#"del "{}""#, asked.stdout.trim());
    project.guard(&["check", "--shell", "cmd", &command]).says("  A long folder name/a long file name.txt");
    project.cmd(&command).ok().says("deleted 1 file");
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn an_agent_that_is_a_cmd_file_runs_and_is_undone() {
    let project = Project::with(&["a.txt"]);
    fs::write(project.home.join("agent.cmd"), "@del %1\r\n").unwrap();
    let system = std::path::Path::new(&std::env::var_os("SystemRoot").unwrap()).join("System32");
    let path = std::env::join_paths([&project.home, &system]).unwrap();
    run(project.command(&["run", "--", "agent", "a.txt"]).env("PATH", path), "").ok();
    assert!(!project.has("a.txt"));
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(project.read("a.txt"), "a.txt");
}

#[test]
fn what_needs_another_system_says_so() {
    let project = Project::with(&["a"]);
    project.guard(&["exec", "--sandbox", "docker", "dir"]).says("needs Linux or macOS");
    project.guard(&["-c", "ls"]).says("needs Linux or macOS");
    project.guard(&["exec", "--capture", "syscall", "dir"]).says("only Linux");
    project.guard(&["exec", "--dry-run", "Remove-Item a"]).ok().says("Linux");
    assert!(project.has("a"));
}
