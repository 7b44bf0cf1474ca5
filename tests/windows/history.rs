//! The history commands, checkpoints, the trash and the review, on Windows.

use std::fs;

use crate::project::Project;

#[test]
fn log_diff_blame_and_show_take_a_path_in_any_form() {
    let project = Project::with(&[]);
    project.write("Src/App.cs", "one\r\n");
    project.turn("add two", || project.write("Src/App.cs", b"one\r\ntw\xf6\r\n"));
    let turn = project.guard(&["log", "--json"]).ok().json()["turns"][0]["id"].as_str().unwrap().to_owned();
    let absolute = project.root.join(r"Src\App.cs");
    for path in [r"Src\App.cs", "Src/App.cs", r".\src\app.cs", absolute.to_str().unwrap()] {
        project.guard(&["log", path]).ok().says("add two");
        project.guard(&["blame", path]).ok().says("add two").says(r"tw\xf6");
        assert_eq!(project.guard(&["show", &format!("{turn}^:{path}")]).ok().stdout, "one\r\n");
    }
    project.guard(&["diff", &turn]).ok().says("+++ b/Src/App.cs");
    project.guard(&["status"]).ok().says("add two");
}

#[test]
fn a_checkpoint_brings_the_whole_project_back() {
    let project = Project::with(&["a.txt", "docs/b.txt"]);
    let before = project.state();
    project.guard(&["checkpoint", "good"]).ok();
    project.write("a.txt", "edited");
    project.write("docs/new.txt", "new");
    fs::remove_file(project.path("docs/b.txt")).unwrap();
    project.guard(&["gc"]).ok();
    project.guard(&["rollback", "--to", "good", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn the_trash_gives_one_file_back_and_is_emptied() {
    let project = Project::with(&["docs/a.txt", "docs/b.txt"]);
    project.cmd("rd /s /q docs").ok();
    project.guard(&["trash", "list"]).ok().says("docs");
    project.guard(&["trash", "restore", r"docs\a.txt"]).ok();
    assert_eq!((project.read("docs/a.txt").as_str(), project.has("docs/b.txt")), ("docs/a.txt", false));
    project.guard(&["trash", "empty", "--yes"]).ok();
    assert_ne!(project.guard(&["trash", "restore", r"docs\b.txt"]).code, 0);
    project.guard(&["verify"]).ok();
}

#[test]
fn a_review_keeps_one_file_and_undoes_the_rest() {
    let project = Project::with(&["src/good.txt", "src/bad.txt"]);
    project
        .turn("edit", || ["src/good.txt", "src/bad.txt"].iter().for_each(|name| project.write(name, "new")));
    assert_eq!(project.guard(&["review", "--json"]).ok().json()["files"].as_array().unwrap().len(), 2);
    project.guard(&["keep", r"src\good.txt"]).ok();
    project.guard(&["review", "--undo", "--yes"]).ok();
    assert_eq!([project.read("src/good.txt"), project.read("src/bad.txt")], ["new", "src/bad.txt"]);
}

#[test]
fn undo_works_from_a_folder_that_was_typed_in_another_case() {
    let project = Project::with(&["a.txt"]);
    project.turn("edit", || project.write("a.txt", "new"));
    let mut undo = project.command(&["undo", "--yes"]);
    crate::project::run(undo.current_dir(project.root.to_str().unwrap().to_lowercase()), "").ok();
    assert_eq!(project.read("a.txt"), "a.txt");
}
