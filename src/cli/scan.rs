//! `guard scan`: lists and summarises the files in a folder, so that a model can write a plan for `guard apply`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::sandbox_flags::SandboxFlags;
use crate::config::{Config, Overrides};
use crate::dry_run::Fence;
use crate::error::{Context, Result};
use crate::platform::exit::Exit;
use crate::reorganize;
use crate::reorganize::{Page, ScanOptions};
use crate::sandbox::{self, Sandbox};
use crate::ui::progress::Progress;
use crate::ui::{self, output};

const PROGRESS_LABEL: &str = "Scanning";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to describe
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Also find files with identical content
    #[arg(long)]
    duplicates: bool,
    /// List every entry, as JSON
    #[arg(long)]
    json: bool,
    /// List at most this many entries
    #[arg(long, value_name = "N", requires = "json")]
    limit: Option<u64>,
    /// Keep the whole JSON within this many characters
    #[arg(long, value_name = "N", requires = "json")]
    max_chars: Option<usize>,
    /// Skip this many entries; pass the `next_offset` of the previous page
    #[arg(long, value_name = "N", requires = "json")]
    offset: Option<u64>,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let mut config = Config::load(overrides, None)?;
    args.sandbox.apply_to(&mut config)?;
    let sandbox = Sandbox::from_config(&config)?;
    let fences = sandbox::fences(sandbox.as_ref());
    if args.json && args.limit.is_none() && args.max_chars.is_none() && args.offset.is_none() {
        stream_json(&args, &config, fences)?;
        return Ok(Exit::Success);
    }
    let page = Page { offset: args.offset.unwrap_or(0), limit: args.limit, max_chars: args.max_chars };
    let options = ScanOptions { duplicates: args.duplicates, page: args.json.then_some(page) };
    let scan = reorganize::scan(
        &args.dir,
        &options,
        &config,
        fences,
        &mut progress(Some(Progress::new(PROGRESS_LABEL))),
    )?;
    if args.json {
        output::print_json(&scan)?;
    } else {
        output::print(&ui::scan::render(&scan, &config.places.show(Path::new(&scan.root))))?;
    }
    Ok(Exit::Success)
}

/// Returns a progress callback that updates `bar`, if there is one, and never cancels the scan.
fn progress(mut bar: Option<Progress>) -> impl FnMut(u64, u64) -> bool {
    move |done, total| {
        if let Some(bar) = &mut bar {
            bar.set(done, total);
        }
        true
    }
}

/// Prints each entry as JSON as soon as it is scanned. The object has the same fields as with `--limit`, but the totals
/// come last.
fn stream_json(args: &Args, config: &Config, fences: &[Fence]) -> Result<()> {
    const OPENING: &[u8] = b"{\"entries\":[";
    let failed = || "cannot write to stdout";
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    // `OPENING` is written only with the first entry, so that stdout stays empty if the folder cannot be read.
    let mut separator = OPENING;
    let mut write_entry = |entry| {
        out.write_all(std::mem::replace(&mut separator, b",")).context(failed)?;
        serde_json::to_writer(&mut out, &entry).context(failed)
    };
    // On a terminal, a progress bar would get mixed up with the entries.
    let mut progress = progress((!io::stdout().is_terminal()).then(|| Progress::new(PROGRESS_LABEL)));
    let scan = reorganize::scan_each(
        &args.dir,
        args.duplicates,
        config,
        fences,
        &mut progress,
        Some(&mut write_entry),
    )?;
    let totals = serde_json::to_vec(&scan).context(failed)?;
    let opening = if separator == OPENING { OPENING } else { b"" };
    // The totals lose their opening brace, since their fields continue the object that holds the entries.
    out.write_all(&[opening, b"],", &totals[1..], b"\n"].concat()).and_then(|()| out.flush()).context(failed)
}
