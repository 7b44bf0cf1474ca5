//! Undo copes with what is special about files on Windows.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};

use crate::project::Project;

fn set_read_only(project: &Project, name: &str, is_read_only: bool) {
    let mut permissions = project.path(name).metadata().unwrap().permissions();
    permissions.set_readonly(is_read_only);
    fs::set_permissions(project.path(name), permissions).unwrap();
}

#[test]
fn every_kind_of_change_goes_back_and_forth() {
    let project =
        Project::with(&["a.txt", "Résumé 日本.txt", "docs/one.md", "docs/deep/two.md", "lib/x.c", "old"]);
    project
        .write("large.bin", Vec::from_iter((0..3_000_000_u32).map(|it| (it.wrapping_mul(it) >> 11) as u8)));
    project.round_trip(|| {
        project.write("a.txt", b"caf\xe9\r\n");
        project.write("large.bin", "cut");
        project.write("new/made.txt", "made");
        fs::remove_file(project.path("Résumé 日本.txt")).unwrap();
        fs::remove_dir_all(project.path("docs")).unwrap();
        fs::rename(project.path("lib"), project.path("src")).unwrap();
        fs::remove_file(project.path("old")).unwrap();
        project.write("old/now a folder", "");
    });
}

#[test]
fn a_name_gets_its_case_back() {
    let project = Project::with(&["readme.md", "Notes.txt"]);
    project.round_trip(|| {
        fs::rename(project.path("readme.md"), project.path("spare")).unwrap();
        fs::rename(project.path("spare"), project.path("README.md")).unwrap();
        fs::remove_file(project.path("Notes.txt")).unwrap();
        project.write("NOTES.TXT", "other");
    });
}

#[test]
fn names_that_windows_misreads_and_long_paths_come_back() {
    let long = format!("{}end.txt", "a folder with a rather long name/".repeat(10));
    let names = ["odd/a", "odd/a.", "odd/b ", "odd/nul", "odd/aux.c", "odd/dots./inside", &long];
    let project = Project::with(&names);
    project.round_trip(|| {
        project.write("odd/a.", "edited");
        project.write("con", "made by Git Bash");
        names[2..].iter().for_each(|name| fs::remove_file(project.path(name)).unwrap());
    });
}

#[test]
fn a_read_only_file_is_restored_rewritten_and_removed() {
    let project = Project::with(&["deleted", "edited", "locked"]);
    ["deleted", "edited"].iter().for_each(|name| set_read_only(&project, name, true));
    project.round_trip(|| {
        ["deleted", "edited"].iter().for_each(|name| set_read_only(&project, name, false));
        fs::remove_file(project.path("deleted")).unwrap();
        project.write("edited", "new");
        project.write("made", "new");
        ["edited", "made", "locked"].iter().for_each(|name| set_read_only(&project, name, true));
    });
    project.guard(&["undo", "--yes"]).ok();
    project.guard(&["trash", "empty", "--yes"]).ok();
    assert_eq!(project.store.join("trash").read_dir().unwrap().count(), 0);
}

#[test]
fn a_hidden_file_comes_back_hidden() {
    const HIDDEN: u32 = 2;
    let project = Project::with(&[]);
    File::options().write(true).create_new(true).attributes(HIDDEN).open(project.path("secret")).unwrap();
    project.turn("tidy", || fs::remove_file(project.path("secret")).unwrap());
    project.guard(&["undo", "--yes"]).ok();
    assert_ne!(project.path("secret").metadata().unwrap().file_attributes() & HIDDEN, 0);
}

#[test]
fn a_held_file_is_named_and_the_rollback_is_finished_later() {
    for held in ["report.docx", "made.txt"] {
        let project = Project::with(&["a.txt", "report.docx", "z.txt"]);
        let before = project.state();
        project.turn("edit", || {
            ["a.txt", "report.docx", "made.txt", "z.txt"].iter().for_each(|name| project.write(name, "new"));
        });
        let holder = project.hold(held);
        let failed = project.guard(&["undo", "--yes"]).says(&format!("{held}: another program has it open"));
        assert_ne!(failed.says("`guard rollback` finishes the job").code, 0);
        assert_eq!(project.read(held), "new");
        drop(holder);
        project.guard(&["rollback", "--yes"]).ok();
        assert_eq!(project.state(), before);
    }
}

#[test]
fn what_the_holder_saves_before_it_lets_go_is_not_written_over() {
    let project = Project::with(&["a.txt", "report.docx"]);
    project.turn("edit", || ["a.txt", "report.docx"].iter().for_each(|name| project.write(name, "new")));
    let holder = project.hold("report.docx");
    project.guard(&["undo", "--yes"]).says("another program has it open");
    drop(holder);
    project.write("report.docx", "the user's own");
    assert_ne!(project.guard(&["rollback", "--yes"]).says("edited after the rollback began").code, 0);
    assert_eq!(project.read("report.docx"), "the user's own");
}

#[test]
fn a_file_that_cannot_be_read_is_reported_and_not_taken_for_deleted() {
    let project = Project::with(&["a.txt", "app.db"]);
    let holder = File::options().read(true).share_mode(0).open(project.path("app.db")).unwrap();
    project.cmd("del a.txt").ok().says("app.db");
    project.guard(&["rollback", "--yes"]).ok();
    drop(holder);
    assert_eq!([project.read("a.txt"), project.read("app.db")], ["a.txt", "app.db"]);
}

#[test]
fn hard_links_stay_linked() {
    let project = Project::with(&["one"]);
    fs::hard_link(project.path("one"), project.path("two")).unwrap();
    project.round_trip(|| project.write("one", "through one name"));
    project.write("two", "still shared");
    assert_eq!(project.read("one"), "still shared");
}

#[test]
fn a_name_that_is_not_unicode_does_no_harm_as_an_argument() {
    let project = Project::with(&[]);
    let lone_surrogate = OsString::from_wide(&[u16::from(b'a'), 0xd800]);
    let done = crate::project::run(project.command(&["trash", "restore"]).arg(lone_surrogate), "");
    assert_ne!(done.says(r"a\xed\xa0\x80").code, 101);
}
