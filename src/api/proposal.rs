//! Parses commands as a model proposes them: `{command, reason, risk}`, or a batch under `commands`.

use std::path::Path;

use serde_json::{Map, Value};

use crate::disk::input;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::request::{Request, parse_timeout};
use crate::policy::Risk;
use crate::reorganize::extract_json;
use crate::text::escape::escape;

const LARGEST_PROPOSAL: u64 = 16 << 20;
const SHAPE: &str =
    r#"send {"command": "…", "reason": "…", "risk": "low"}, or a list of those under "commands""#;

/// One command or a batch of commands, as a model proposed them in JSON.
#[derive(Debug)]
pub enum Proposal {
    One(Request),
    Batch(Vec<Request>),
}

impl Proposal {
    /// Reads a proposal from a file, or from stdin if `source` is `-`. All entries are checked before any runs, so one
    /// bad entry stops the whole batch.
    pub fn read(source: &Path) -> Result<Self> {
        let text = &input::read(source, LARGEST_PROPOSAL, "proposal")?;
        extract_json(text).and_then(|value| Self::from_value(&value)).map_err(|error| {
            Error::of(ErrorKind::Input, format!("cannot use the proposal: {error}"))
                .with_hint(error.hint().unwrap_or(SHAPE))
        })
    }

    fn from_value(value: &Value) -> Result<Self> {
        let nothing = Map::new();
        let (entries, shared) = match value {
            Value::Object(fields) => match field(fields, &["commands"]) {
                None => return request(fields).map(Self::One),
                Some(_) if field(fields, COMMAND).is_some() => {
                    return Err(Error::of(ErrorKind::Input, "it has both `command` and `commands`"));
                }
                Some(entries) => (entries, fields),
            },
            entries => (entries, &nothing),
        };
        let entries =
            entries.as_array().ok_or_else(|| Error::of(ErrorKind::Input, "`commands` is not a list"))?;
        if entries.is_empty() {
            return Err(Error::of(ErrorKind::Input, "it holds no command"));
        }
        let requests = (1..).zip(entries).map(|(number, entry)| {
            batch_entry(entry, shared)
                .map_err(|error| Error::of(ErrorKind::Input, format!("entry {number}: {error}")))
        });
        requests.collect::<Result<_>>().map(Self::Batch)
    }
}

const COMMAND: &[&str] = &["command", "cmd"];

/// Reads one entry of a batch. The fields beside `commands`, in `shared`, are the defaults for the fields that the
/// entry lacks.
fn batch_entry(entry: &Value, shared: &Map<String, Value>) -> Result<Request> {
    let own = match entry {
        Value::String(command) => Request::new(command),
        Value::Object(fields) => request(fields)?,
        _ => return Err(Error::of(ErrorKind::Input, "it is neither a command nor an object")),
    };
    let shared = with_details(Request::new(""), shared)?;
    Ok(Request {
        reason: own.reason.or(shared.reason),
        claimed_risk: own.claimed_risk.max(shared.claimed_risk),
        cwd: own.cwd.or(shared.cwd),
        timeout: own.timeout.or(shared.timeout),
        ..own
    })
}

/// Reads one proposed command. The arguments of the `exec` tool have the same shape.
pub fn request(fields: &Map<String, Value>) -> Result<Request> {
    match text(fields, COMMAND)? {
        Some(command) => with_details(Request::new(command), fields),
        None => Err(Error::of(ErrorKind::Input, "`command` is missing or empty")),
    }
}

/// Adds the optional fields of a proposed command to `request`: its reason, risk, folder and time limit.
fn with_details(mut request: Request, fields: &Map<String, Value>) -> Result<Request> {
    // Unknown keys are ignored, but `dry_run` is refused. Ignoring it would run a command that the model meant only to
    // try.
    if field(fields, &["dry_run", "dryRun", "dry-run"]).is_some_and(|value| value != false) {
        return Err(Error::of(
            ErrorKind::Input,
            "`dry_run` is not a field of a command; `check` previews one",
        ));
    }
    request.reason = text(fields, &["reason", "explanation", "description"])?.map(str::to_owned);
    request.claimed_risk = text(fields, &["risk", "risk_level"])?.map(risk).transpose()?;
    request.cwd =
        text(fields, &["cwd", "workdir", "working_directory", "working_dir", "directory"])?.map(Into::into);
    if let Some(seconds) = field(fields, &["timeout_seconds"]) {
        let seconds = seconds.as_str().map_or_else(|| seconds.to_string(), str::to_owned);
        let limit = parse_timeout(&seconds)
            .map_err(|why| Error::of(ErrorKind::Input, format!("`timeout_seconds`: {why}")))?;
        // A model may ask for more time, but not for no limit at all.
        request.timeout = Some(limit).filter(|limit| !limit.is_zero());
    }
    Ok(request)
}

/// Parses the risk that a model claims. Only the first word counts, as in "High: this deletes the backups".
fn risk(claim: &str) -> Result<Risk> {
    let word = claim.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
    match word.to_lowercase().as_str() {
        "low" | "none" | "safe" | "minimal" => Ok(Risk::Low),
        "medium" | "moderate" => Ok(Risk::Medium),
        "high" | "critical" | "severe" | "dangerous" => Ok(Risk::High),
        _ => Err(Error::of(
            ErrorKind::Input,
            format!("`risk` must be low, medium or high, not \"{}\"", escape(claim)),
        )),
    }
}

/// Returns the value of the first of `names` that is present and not null. The case of the keys does not matter.
fn field<'a>(fields: &'a Map<String, Value>, names: &[&str]) -> Option<&'a Value> {
    let named =
        |name: &&str| fields.iter().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null());
    names.iter().find_map(named).map(|(_, value)| value)
}

/// Returns the string in the first of `names` that is present. A blank string counts as absent, and another type is an
/// error.
fn text<'a>(fields: &'a Map<String, Value>, names: &[&str]) -> Result<Option<&'a str>> {
    match field(fields, names) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty())),
        Some(_) => Err(Error::of(ErrorKind::Input, format!("`{}` must be a string", names[0]))),
    }
}
