//! The values that PowerShell's expressions and commands yield.

use std::path::PathBuf;
use std::rc::Rc;

use crate::preview::Arg;
use crate::preview::interpret::limits::WORD_COST;
use crate::preview::interpret::windows::{from_variable, path_arg};
use crate::shell::powershell::ScriptBlock;

/// A PowerShell value, as far as the preview knows it. An unknown value of any type is a `Text` whose `Arg` is not
/// `known`.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    /// The `$null` that comes from reading an unset variable. The variable's name is kept for the policy's messages.
    Unset(Rc<str>),
    Bool(bool),
    Number(i64),
    /// A string. An unknown string may represent any number of values of any type.
    Text(Rc<Arg>),
    Item(Rc<Item>),
    List(Rc<Vec<Value>>),
    /// A hash table, with its keys as they were written.
    Table(Rc<Vec<(String, Value)>>),
    Block(Rc<ScriptBlock>),
    /// A .NET type, or an object of that type, by its name in lower case.
    Type(Rc<str>),
}

/// A file or a folder, as `Get-ChildItem` returns it.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub path: PathBuf,
    pub is_folder: bool,
    /// The folder that was listed to get this item, if the pipeline carries all of that folder's entries. It is `None`
    /// once a filter has been applied.
    pub all_of: Option<Listing>,
    /// Whether the item has gone through a filter that guard cannot evaluate, which may have dropped it.
    pub may_be_filtered_out: bool,
}

/// All the entries of one folder. The policy uses this to recognise that a pipeline acts on a whole folder.
#[derive(Debug, Clone, PartialEq)]
pub struct Listing {
    pub folder: PathBuf,
    /// Whether the contents of the subfolders are listed too.
    pub is_deep: bool,
}

impl From<Arg> for Value {
    fn from(arg: Arg) -> Self {
        Self::Text(Rc::new(arg))
    }
}

impl Value {
    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Arg::new(text).into()
    }

    pub fn unknown(written: impl AsRef<[u8]>) -> Self {
        Arg::unknown(written).into()
    }

    /// Returns an unknown value that is computed from `sources`. It inherits their record of which actions and secret
    /// variables they came from.
    pub fn derived<'a>(sources: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut unknown = Arg::unknown("$(…)");
        for source in sources.into_iter().flat_map(Self::items) {
            if let Self::Text(text) = source {
                unknown.inherit(text);
            }
        }
        Arg { empty_variable: None, ..unknown }.into()
    }

    /// Converts a pipeline's output into one value, as an assignment does: `$null` for no items, the item itself for
    /// one, and a list for more.
    pub fn collect(mut output: Vec<Self>) -> Self {
        if output.len() > 1 { Self::List(Rc::new(output)) } else { output.pop().unwrap_or_default() }
    }

    /// Returns a list of `values`, in which any nested list is replaced by its items.
    pub fn list(values: impl IntoIterator<Item = Self>) -> Self {
        let flat = values.into_iter().flat_map(|value| match value {
            Self::List(items) => Rc::unwrap_or_clone(items),
            one => vec![one],
        });
        Self::List(Rc::new(flat.collect()))
    }

    /// Returns the item of a list that has exactly one item. Any other value is returned unchanged.
    pub fn single(self) -> Self {
        if let [only] = self.items() { only.clone() } else { self }
    }

    /// Prepares a value to be stored in a hash table. A list or table that itself contains a table becomes unknown, so
    /// that a loop cannot nest values without limit.
    pub fn flattened(self) -> Self {
        let holds_table = |value: &Self| value.items().iter().any(|item| matches!(item, Self::Table(_)));
        match &self {
            Self::Table(entries) if !entries.iter().any(|(_, value)| holds_table(value)) => self,
            _ if holds_table(&self) => Self::derived([&self]),
            _ => self,
        }
    }

    /// Estimates how many bytes the value takes up.
    pub fn size(&self) -> usize {
        let of_item = |item: &Self| if let Self::Text(text) = item { text.text.len() } else { 0 };
        self.items().iter().map(|item| WORD_COST + of_item(item)).sum()
    }

    /// Returns the items that this value puts into a pipeline.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null | Self::Unset(_) => &[],
            Self::List(items) => items,
            one => std::slice::from_ref(one),
        }
    }

    pub fn is_known(&self) -> bool {
        self.items().iter().all(|item| match item {
            Self::Text(text) => text.known,
            Self::Item(item) => !item.may_be_filtered_out,
            _ => true,
        })
    }

    /// Returns whether the value counts as true in a condition, if that is known.
    pub fn truth(&self) -> Option<bool> {
        self.is_known().then(|| match self.items() {
            [] => false,
            [Self::Null | Self::Unset(_)] => false,
            [Self::Bool(truth)] => *truth,
            [Self::Number(number)] => *number != 0,
            [Self::Text(text)] => !text.text.is_empty(),
            _ => true,
        })
    }

    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Null | Self::Unset(_) => Some(0),
            Self::Text(text) if text.known => text.lossy().trim().parse().ok(),
            _ => None,
        }
    }

    /// Converts the value to a string, which may be unknown.
    pub fn to_arg(&self) -> Arg {
        match self {
            Self::Null => Arg::new(""),
            Self::Unset(name) => from_variable(Arg::new(""), name),
            Self::Bool(truth) => Arg::new(if *truth { "True" } else { "False" }),
            Self::Number(number) => Arg::new(number.to_string()),
            Self::Text(text) => Arg::clone(text),
            Self::Item(item) => {
                Arg { all_of: item.all_of.clone().map(|listing| listing.folder), ..path_arg(&item.path) }
            }
            Self::List(items) => Arg::join(&items.iter().map(Self::to_arg).collect::<Vec<_>>(), b" "),
            Self::Block(block) => Arg::new(&block.written),
            Self::Table(entries) => Self::derived(entries.iter().map(|(_, value)| value)).to_arg(),
            Self::Type(_) => Arg::unknown("$(…)"),
        }
    }

    /// Converts the value to a string, or returns `None` if it is not known.
    pub fn string(&self) -> Option<String> {
        Some(self.to_arg()).filter(|arg| arg.known).map(|arg| arg.lossy().into_owned())
    }

    pub fn args(&self) -> Vec<Arg> {
        self.items().iter().map(Self::to_arg).collect()
    }

    /// Returns the value under `key` in a hash table, ignoring the key's case.
    pub fn entry(&self, key: &str) -> Option<&Self> {
        let Self::Table(entries) = self else { return None };
        entries.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// Returns this value after it has passed a filter. The result no longer counts as part of a folder's complete
    /// listing.
    pub fn kept_by_filter(&self) -> Self {
        self.filtered(false)
    }

    /// Returns this value after a filter that may or may not have dropped it.
    pub fn maybe_kept_by_filter(&self) -> Self {
        self.filtered(true)
    }

    fn filtered(&self, may_be_filtered_out: bool) -> Self {
        match self {
            Self::Item(item) => Self::Item(Rc::new(Item {
                all_of: None,
                may_be_filtered_out: may_be_filtered_out || item.may_be_filtered_out,
                path: item.path.clone(),
                ..**item
            })),
            Self::Text(text) if !may_be_filtered_out => Arg { all_of: None, ..Arg::clone(text) }.into(),
            _ if may_be_filtered_out => Self::derived([self]),
            _ => self.clone(),
        }
    }
}

/// Marks the output of code that may or may not run as uncertain. If the output consists only of files and folders,
/// each is marked as possibly absent. Any other output becomes one unknown value.
pub fn uncertain_output(output: Vec<Value>) -> Vec<Value> {
    if output.iter().all(|value| matches!(value, Value::Item(_))) {
        output.iter().map(|item| item.maybe_kept_by_filter()).collect()
    } else {
        vec![Value::derived(&output)]
    }
}
