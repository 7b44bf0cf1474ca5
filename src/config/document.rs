//! Parses a config file in TOML or JSON into a tree that is the same for both formats. Every value keeps its line
//! number.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jsonc_parser::ast::Value as Json;
use toml::de::{DeTable, DeValue};

use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::files::open_without_blocking;
use crate::text::encoding::{self, Undecodable};
use crate::text::escape::escape;
use crate::text::matching::is_typographic;

const MAX_BYTES: u64 = 4 << 20;

/// A parsed config file, with the bytes that it was parsed from.
pub struct Document {
    pub path: PathBuf,
    pub root: Table,
    bytes: Vec<u8>,
}

/// The keys and values of a TOML table or a JSON object, in the order of the file.
pub type Table = Vec<(String, Node)>;

/// A value and its line number in the file.
#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

/// A value of any type that TOML or JSON has.
#[derive(Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Table(Table),
}

/// Why a config file does not parse, and on which line.
struct Fault {
    line: usize,
    message: String,
}

impl Fault {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

impl Document {
    /// Reads a file that the user named. It may be a pipe.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = File::open(path).and_then(read_capped).context(|| cannot_read(path))?;
        Self::parse(&std::path::absolute(path).context(|| cannot_read(path))?, bytes)
    }

    /// Reads a config file at one of the standard paths, or returns `None` if there is none. The open does not block,
    /// so a FIFO at that path cannot hang guard.
    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        match open_without_blocking(path) {
            Err(error) if is_absent(&error, path) => Ok(None),
            opened => {
                let bytes = opened.and_then(read_regular).context(|| cannot_read(path))?;
                Self::parse(path, bytes).map(Some)
            }
        }
    }

    fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let root = decode(&bytes).and_then(|text| {
            let named_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
            let looks_json = ["{", "//", "/*"].iter().any(|start| text.trim_start().starts_with(start));
            let root = if named_json || looks_json { from_json(&text) } else { from_toml(&text) };
            root.map_err(|fault| pasting_fault(&text, fault.line).unwrap_or(fault))
        });
        let root = root.map_err(|Fault { line, message }| {
            Error::of(ErrorKind::Config, format!("{}, line {line}: {message}", escape(path)))
                .with_hint("fix that line; guard reads settings as TOML or JSON")
        })?;
        Ok(Self { path: path.to_owned(), root, bytes })
    }

    /// Returns a hash of the bytes that were parsed, by which guard remembers a trusted file. The file is not read
    /// again, since it could have been swapped after the user saw it.
    pub fn digest(&self) -> String {
        blake3::hash(&self.bytes).to_string()
    }
}

/// Returns whether the error means that there is no such file. A file in a folder that this user cannot enter, such as
/// another account's home, counts as absent.
fn is_absent(error: &io::Error, path: &Path) -> bool {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => true,
        io::ErrorKind::PermissionDenied => path.symlink_metadata().is_err(),
        _ => false,
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read the settings in {}", escape(path))
}

fn read_regular(file: File) -> io::Result<Vec<u8>> {
    if file.metadata()?.is_file() { read_capped(file) } else { Err(io::Error::other("it is not a file")) }
}

fn read_capped(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MB"));
    }
    Ok(bytes)
}

/// Decodes the file's text, and turns every kind of line ending into a line feed.
fn decode(bytes: &[u8]) -> Result<String, Fault> {
    let text = encoding::decode(bytes).map_err(|why| match why {
        Undecodable::Binary => Fault::new(1, "this is binary, or damaged UTF-16"),
        Undecodable::NotUtf8 { line } => {
            Fault::new(line, "this is not UTF-8; save the file in that encoding")
        }
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Explains why `line` does not parse, if the cause is something that was pasted from a chat or a web page.
fn pasting_fault(text: &str, line: usize) -> Option<Fault> {
    let is_fence = |line: &str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    if let Some(index) = text.lines().take(line).position(is_fence) {
        return Some(Fault::new(
            index + 1,
            "this is a Markdown fence; keep only the text between the fences",
        ));
    }
    // Any character is valid inside a string or a comment, so those are skipped.
    let outside_strings =
        text.lines().nth(line.checked_sub(1)?)?.split(['"', '\'']).step_by(2).collect::<String>();
    let odd = odd_character_in(outside_strings.split('#').next()?)?;
    Some(Fault::new(line, format!("this line holds {odd}; type the line again")))
}

/// Describes the first character of `text` that is invisible or is easily mistaken for ASCII, as in "a no-break space
/// (U+00A0)".
pub fn odd_character_in(text: &str) -> Option<String> {
    let odd = text.chars().find(|letter| is_typographic(*letter))?;
    let kind = match odd {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{2018}'..='\u{201f}' => "a curly quote",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
        _ => "an invisible character",
    };
    Some(format!("{kind} (U+{:04X})", u32::from(odd)))
}

/// The offsets of a text's line feeds, for turning a byte offset into a line number.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &[u8]) -> Self {
        Self((0..text.len()).filter(|at| text[*at] == b'\n').collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}

fn from_toml(text: &str) -> Result<Table, Fault> {
    let lines = Lines::of(text.as_bytes());
    let root = DeTable::parse(text).map_err(|error| {
        Fault::new(lines.at(error.span().map_or(0, |span| span.start)), escape(error.message()))
    })?;
    Ok(toml_table(root.get_ref(), &lines))
}

fn toml_table(table: &DeTable<'_>, lines: &Lines) -> Table {
    let entries = table.iter().map(|(key, value)| {
        let node = Node { line: lines.at(key.span().start), value: toml_value(value.get_ref(), lines) };
        (key.get_ref().to_string(), node)
    });
    let mut entries: Table = entries.collect();
    entries.sort_by_key(|(_, node)| node.line);
    entries
}

fn toml_value(value: &DeValue<'_>, lines: &Lines) -> Value {
    match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(n) => {
            Value::Number(i128::from_str_radix(n.as_str(), n.radix()).map_or(f64::NAN, |n| n as f64))
        }
        DeValue::Float(n) => Value::Number(n.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(yes) => Value::Bool(*yes),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(
            (items.iter())
                .map(|item| Node {
                    line: lines.at(item.span().start),
                    value: toml_value(item.get_ref(), lines),
                })
                .collect(),
        ),
        DeValue::Table(table) => Value::Table(toml_table(table, lines)),
    }
}

fn from_json(text: &str) -> Result<Table, Fault> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
        .map_err(|error| Fault::new(error.line_display(), escape(error.kind().to_string())))?;
    match parsed.value.map(|value| json_node(&value, &Lines::of(text.as_bytes()))) {
        None => Ok(Table::new()),
        Some(Node { value: Value::Table(table), .. }) => Ok(table),
        Some(Node { line, .. }) => Err(Fault::new(line, "the settings must be one JSON object")),
    }
}

fn json_node(json: &Json<'_>, lines: &Lines) -> Node {
    let value = match json {
        Json::StringLit(text) => Value::Text(text.value.to_string()),
        Json::NumberLit(n) => Value::Number(n.value.parse().unwrap_or(f64::NAN)),
        Json::BooleanLit(yes) => Value::Bool(yes.value),
        Json::NullKeyword(_) => Value::Null,
        Json::Array(array) => Value::List(array.elements.iter().map(|item| json_node(item, lines)).collect()),
        Json::Object(object) => Value::Table(
            (object.properties.iter())
                .map(|property| (property.name.as_str().to_owned(), json_node(&property.value, lines)))
                .collect(),
        ),
    };
    Node { line: lines.at(jsonc_parser::common::Ranged::start(json)), value }
}
