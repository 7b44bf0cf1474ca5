//! `guard blame`: shows which operation wrote each line of a file.

use std::path::PathBuf;

use owo_colors::OwoColorize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::error::Result;
use crate::history::blame::{Blame, blame};
use crate::history::lines;
use crate::history::names::turn_of;
use crate::pipeline::describe::{history, time};
use crate::platform::exit::Exit;
use crate::store::{Operation, Store, Turn};
use crate::text::escape::content_for_json;
use crate::text::escape::for_json;
use crate::text::words::{count, shortened};
use crate::ui::diff::escape_line;
use crate::ui::output;

/// The prompt or command beside each line is cut to this many characters.
const LONGEST_CAUSE: usize = 32;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to annotate
    path: PathBuf,
    /// Print each line and its operation as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let path = places.absolute(&args.path);
    let blame = blame(store, places, &path, output::report_error)?;
    let turns: Vec<Option<Turn>> = blame.operations.iter().map(|one| turn_of(store, one)).collect();
    if args.json {
        output::print_json(
            &json!({"path": for_json(&path), "lines": lines_json(&blame, &turns), "unknown": blame.unknown}),
        )?;
    } else {
        output::print(&render(&blame, &turns))?;
    }
    if blame.unknown > 0 {
        output::say(&format!(
            "what {} wrote here is no longer saved, so some lines may lack their author",
            count(blame.unknown as u64, "operation")
        ));
    }
    Ok(Exit::Success)
}

/// Describes each line as JSON. `turns[i]` is the turn that `blame.operations[i]` was part of.
fn lines_json(blame: &Blame, turns: &[Option<Turn>]) -> Vec<Value> {
    let line_json = |(number, (line, author)): (usize, (&[u8], &Option<usize>))| {
        let operation = author.map(|index| &blame.operations[index]);
        let turn = author.and_then(|index| turns[index].as_ref());
        json!({
            "line": number,
            "text": content_for_json(line.strip_suffix(b"\n").unwrap_or(line)),
            "operation": operation.map(|operation| &operation.id),
            "turn": turn.map(|turn| &turn.id),
            "prompt": turn.and_then(|turn| turn.prompt.as_ref()),
        })
    };
    (1..).zip(lines::split(&blame.content).into_iter().zip(&blame.authors)).map(line_json).collect()
}

fn render(blame: &Blame, turns: &[Option<Turn>]) -> String {
    let now = Time::now();
    let label = |(operation, turn): (&Operation, &Option<Turn>)| {
        let (id, cause) = match turn {
            Some(turn) if turn.prompt.is_some() => (turn.id.to_string(), history::prompt_line(turn)),
            _ => (operation.id.to_string(), history::title(operation)),
        };
        [id, time::age(operation.begin.at, now), shortened(&cause, LONGEST_CAUSE)]
    };
    let labels: Vec<[String; 3]> = blame.operations.iter().zip(turns).map(label).collect();
    let widest =
        |column: usize| blame.authors.iter().flatten().map(|index| labels[*index][column].width()).max();
    let widths = [0, 1, 2].map(|column| widest(column).unwrap_or(0));
    let digits = blame.authors.len().to_string().len();
    let mut text = String::new();
    for (number, (line, author)) in (1..).zip(lines::split(&blame.content).into_iter().zip(&blame.authors)) {
        let [id, age, cause] = [0, 1, 2].map(|column| {
            let cell = author.map_or("", |index| &labels[index][column]);
            format!("{cell}{:1$}", "", widths[column] - cell.width())
        });
        let number = format!("{number:>digits$}");
        text +=
            &format!("{} {} {cause} {} {}\n", id.yellow(), age.green(), number.dimmed(), escape_line(line));
    }
    text
}
