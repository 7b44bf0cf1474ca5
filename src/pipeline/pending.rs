//! Stores the requests that wait for `guard approve`, for when guard cannot ask at a terminal.
//!
//! A request is the file `pending/ID.waiting` in the store. Approving renames it to `KEY.approved`, where the key is a
//! hash of the command and its folder, and using the approval deletes that file. Each step is one atomic system call,
//! so no approval is given or used twice. A file's mtime is the time at which it was filed or approved.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::assessment::has_grown;
use crate::capture;
use crate::config::Config;
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::content::persist;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::bytes::OsStrExt;
use crate::policy::{Decision, Reason, Risk, Verdict};
use crate::preview::Prediction;
use crate::store::{self, Store};
use crate::text::escape::{escape, for_json};
use crate::text::secrets;

const REQUEST_LIFE: Duration = Duration::from_secs(24 * 3600);
pub const APPROVAL_LIFE: Duration = Duration::from_secs(30 * 60);
const ID_LENGTH: usize = 8;
const WAITING: &str = "waiting";
const APPROVED: &str = "approved";

/// What a person is asked to agree to. Secrets are masked in all of its text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    /// The hash of the unmasked command and its folder, by which an approval is found again.
    key: String,
    pub command: String,
    pub cwd: String,
    #[serde(deserialize_with = "read_risk")]
    pub risk: Risk,
    pub reasons: Vec<Reason>,
    changes: Vec<StoredChange>,
    pub unknown: Vec<String>,
    pub partial: bool,
}

/// A request for approval that is stored on the disk. It either waits for an answer, or is approved and not yet
/// used.
#[derive(Debug)]
pub struct Pending {
    pub id: String,
    pub question: Question,
    pub approved: bool,
    /// The time at which the request was filed, or approved if it has been.
    pub since: SystemTime,
    file: PathBuf,
}

/// Files a request for approval that shows only a list of `changes`, as for a rollback, and returns the id to approve.
pub fn request(config: &Config, command: &OsStr, decision: &Decision, changes: &[Change]) -> Result<String> {
    file(config, command, decision, &Prediction { changes: changes.to_vec(), ..Prediction::default() })
}

/// Files a request to run exactly `command` in the current folder, and returns the id to approve. The id is a hash of
/// all that the request shows, so asking again with the same preview gives the same id.
pub fn file(
    config: &Config,
    command: &OsStr,
    decision: &Decision,
    prediction: &Prediction,
) -> Result<String> {
    let masked = |text: &str| for_json(secrets::mask(text.as_ref()));
    let masked_reason = |reason: &Reason| Reason {
        message: masked(&reason.message),
        safer: reason.safer.as_deref().map(masked),
        ..reason.clone()
    };
    let mut unknown: Vec<String> =
        prediction.actions.iter().flat_map(|action| &action.unknown).map(|what| masked(what)).collect();
    unknown.dedup();
    let question = Question {
        key: key(config, command),
        command: for_json(secrets::mask(command)),
        cwd: for_json(&config.places.cwd),
        risk: decision.risk,
        reasons: decision.reasons.iter().map(masked_reason).collect(),
        changes: prediction.changes.iter().map(StoredChange::from).collect(),
        unknown,
        partial: prediction.partial,
    };
    capture::borrow_store()?;
    Store::open(config)?;
    let folder = folder(config);
    let write = || -> io::Result<String> {
        let text = serde_json::to_vec(&question)?;
        let id = id_of(&text);
        store::private_folder(&folder)?;
        sweep(&folder);
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(&text)?;
        persist(draft, &folder.join(&id).with_extension(WAITING))?;
        Ok(id)
    };
    write().context(|| format!("cannot store the request for approval in {}", escape(&folder)))
}

/// Uses up a person's approval of exactly `command` in the current folder, and returns whether there was one. An
/// approval does not count if `changes` include more than the person saw.
pub fn redeem(config: &Config, command: &OsStr, changes: &[Change]) -> Result<bool> {
    let Some(approval) = Pending::read(folder(config).join(key(config, command)).with_extension(APPROVED))
    else {
        return Ok(false);
    };
    let now: Vec<Change> = changes.iter().map(|change| StoredChange::from(change).to_change()).collect();
    // A prediction that ran out of time stops at a different point on each try, so it cannot be compared. The user was
    // warned that the list was partial.
    if !approval.question.partial && has_grown(&approval.question.changes(), &now) {
        return Ok(false);
    }
    capture::borrow_store()?;
    match fs::remove_file(&approval.file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).context(|| "cannot use up the approval"),
    }
}

/// Returns the requests and unused approvals that have not expired, newest first.
pub fn list(config: &Config) -> Result<Vec<Pending>> {
    let folder = folder(config);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.context(|| format!("cannot read {}", escape(&folder)))?,
    };
    let mut all: Vec<Pending> = entries.flatten().filter_map(|entry| Pending::read(entry.path())).collect();
    all.sort_by_key(|pending| std::cmp::Reverse(pending.since));
    Ok(all)
}

/// Finds the request whose id starts with `id`.
pub fn find(config: &Config, id: &str) -> Result<Pending> {
    let mut found = list(config)?;
    found.retain(|pending| !id.is_empty() && pending.id.starts_with(id));
    let fault = match found.first() {
        Some(first) if found.iter().all(|other| other.id == first.id) => return Ok(found.swap_remove(0)),
        Some(_) => format!("more than one request starts with {}", escape(id)),
        None => format!("there is no request {}: it may have expired, or been used or rejected", escape(id)),
    };
    Err(Error::of(ErrorKind::NotFound, fault).with_hint("`guard approve` lists the requests"))
}

impl Pending {
    /// Reads a request. Returns `None` if the file is missing, expired or damaged, so that such a file approves
    /// nothing.
    fn read(file: PathBuf) -> Option<Self> {
        let approved = file.extension()? == APPROVED;
        let since = file.metadata().and_then(|info| info.modified()).ok()?;
        if has_expired(&file, since) || !(approved || file.extension()? == WAITING) {
            return None;
        }
        let text = fs::read(&file).ok()?;
        Some(Self { id: id_of(&text), question: serde_json::from_slice(&text).ok()?, approved, since, file })
    }

    pub fn expires(&self) -> SystemTime {
        self.since + life_of(&self.file)
    }

    /// Approves the request. The caller must have made sure that a person, and not an agent, is approving.
    pub fn approve(&self) -> Result<()> {
        let approval = self.file.with_file_name(&self.question.key).with_extension(APPROVED);
        File::options()
            .write(true)
            .open(&self.file)
            .and_then(|file| file.set_modified(SystemTime::now()))
            .and_then(|()| fs::rename(&self.file, approval))
            .context(|| format!("cannot approve {}", self.id))
    }

    /// Drops a request, or takes back an approval.
    pub fn reject(&self) -> Result<()> {
        fs::remove_file(&self.file).context(|| format!("cannot reject {}", self.id))
    }
}

impl Question {
    pub fn changes(&self) -> Vec<Change> {
        self.changes.iter().map(StoredChange::to_change).collect()
    }

    pub fn decision(&self) -> Decision {
        Decision { verdict: Verdict::Ask, risk: self.risk, reasons: self.reasons.clone() }
    }
}

fn folder(config: &Config) -> PathBuf {
    config.places.store.join("pending")
}

fn key(config: &Config, command: &OsStr) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(config.places.cwd.as_os_str().as_bytes()).update(b"\0").update(command.as_bytes());
    hasher.finalize().to_string()
}

fn id_of(text: &[u8]) -> String {
    blake3::hash(text).to_hex()[..ID_LENGTH].to_owned()
}

fn life_of(file: &Path) -> Duration {
    if file.extension().is_some_and(|state| state == APPROVED) { APPROVAL_LIFE } else { REQUEST_LIFE }
}

/// Returns whether the request is too old. A time an hour in the future counts as an age of an hour, so that setting
/// the clock back cannot prolong an approval.
fn has_expired(file: &Path, since: SystemTime) -> bool {
    since.elapsed().unwrap_or_else(|ahead| ahead.duration()) > life_of(file)
}

/// Deletes the expired requests and approvals in `folder`.
fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry
            .metadata()
            .and_then(|info| info.modified())
            .is_ok_and(|since| has_expired(&entry.path(), since))
        {
            fs::remove_file(entry.path()).or_log("remove an old request");
        }
    }
}

/// A predicted change, in the form that a request's file holds.
#[derive(Debug, Serialize, Deserialize)]
struct StoredChange {
    #[serde(deserialize_with = "read_kind")]
    kind: ChangeKind,
    path: String,
    from: Option<String>,
    is_dir: bool,
    /// The `files`, `bytes` and `partial` fields of the change's [`Size`].
    size: Option<(u64, u64, bool)>,
}

impl From<&Change> for StoredChange {
    fn from(change: &Change) -> Self {
        Self {
            kind: change.kind,
            path: for_json(&change.path),
            from: change.from.as_ref().map(for_json),
            is_dir: change.is_dir,
            size: change.size.map(|size| (size.files, size.bytes, size.partial)),
        }
    }
}

impl StoredChange {
    fn to_change(&self) -> Change {
        Change {
            from: self.from.as_ref().map(PathBuf::from),
            is_dir: self.is_dir,
            size: self.size.map(|(files, bytes, partial)| Size { files, bytes, partial }),
            ..Change::new(self.kind, &self.path)
        }
    }
}

fn read_kind<'de, D: Deserializer<'de>>(from: D) -> Result<ChangeKind, D::Error> {
    read_one_of(ChangeKind::ALL, from)
}

fn read_risk<'de, D: Deserializer<'de>>(from: D) -> Result<Risk, D::Error> {
    read_one_of([Risk::Low, Risk::Medium, Risk::High], from)
}

/// Deserializes one of the values in `all`, by its serialised name. The enums are public, so deriving `Deserialize` for
/// them would add that trait to the library's API.
fn read_one_of<'de, D: Deserializer<'de>, T: Serialize>(
    all: impl IntoIterator<Item = T>,
    from: D,
) -> Result<T, D::Error> {
    let written = Value::deserialize(from)?;
    all.into_iter().find(|one| json!(one) == written).ok_or_else(|| serde::de::Error::custom("unknown name"))
}
