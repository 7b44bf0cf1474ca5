//! An agent's shell tool with a mock back end: real verdicts and previews, but nothing runs.
//!
//! `cargo run --example mock_backend`

use guard::{Approval, Approver, Assessment, Backend, Execution, Guard, Job, Profile, Request, Risk};

/// A back end that returns canned output and runs nothing, as a test of an agent might use.
struct Mock;

impl Backend for Mock {
    fn run(&self, job: Job<'_>) -> guard::Result<Execution> {
        Ok(match job.command().to_str() {
            Some("cargo test") => Execution::exited(101).stdout("test parse ... \x1b[31mFAILED\x1b[0m\n"),
            _ => Execution::exited(0),
        })
    }
}

/// An approver that stands in for a person who wants to keep only the Markdown files.
struct KeepsNotes;

impl Approver for KeepsNotes {
    fn approve(&mut self, assessment: &Assessment) -> Approval {
        let mut paths = assessment.changes().iter().map(|change| &change.path);
        let touches_notes = paths.any(|path| path.extension().is_some_and(|extension| extension == "md"));
        if touches_notes { Approval::No } else { Approval::Yes }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (workspace, store) = (tempfile::tempdir()?, tempfile::tempdir()?);
    for name in ["notes.md", "build.log"] {
        std::fs::write(workspace.path().join(name), "text\n")?;
    }
    let guard = Guard::builder()
        .workspace(workspace.path())
        .store(store.path())
        .profile(Profile::Default)
        .backend(Mock)
        .build()?;

    for request in [
        Request::new("cargo test"),
        Request::new("rm *.log").reason("tidy up"),
        Request::new("rm *").reason("tidy up more").risk(Risk::Low),
    ] {
        let report = guard.exec(request, &mut KeepsNotes)?;
        println!("$ {}\n{:?} {:?}", report.command.display(), report.status, report.stdout);
        if let Some(message) = &report.message {
            println!("{message}");
        }
    }
    Ok(())
}
