//! The values that PowerShell's expressions and commands yield.

use std::path::PathBuf;
use std::rc::Rc;

use crate::preview::Arg;
use crate::preview::interpret::windows::named_as;
use crate::preview::interpret::windows::path_arg;
use crate::shell::powershell::ScriptBlock;

/// A PowerShell value, as far as the preview knows it. An unknown value is a `Text` that is not known.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    /// `$null`, as read from the variable of this name, which is not set.
    Unset(Rc<str>),
    Bool(bool),
    Number(i64),
    /// A string. If it is not known, it may stand for any number of values of any type.
    Text(Rc<Arg>),
    Item(Rc<Item>),
    List(Rc<Vec<Value>>),
    /// A hash table, with its keys as they were written.
    Table(Rc<Vec<(String, Value)>>),
    Block(Rc<ScriptBlock>),
    /// A .NET type, or an object of that type, by its name in lower case.
    Type(Rc<str>),
}

/// A file or a folder, as `Get-ChildItem` gives it.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub path: PathBuf,
    pub is_folder: bool,
    /// The listing that the item comes from, if nothing was filtered out of that listing.
    pub all_of: Option<Listing>,
    /// Whether a filter that guard cannot work out may have dropped the item.
    pub may_be_filtered_out: bool,
}

/// All the entries of one folder. Rules use it to see that a pipeline takes a whole folder.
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

    /// An unknown value that is made from `sources`.
    pub fn derived<'a>(sources: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut unknown = Arg::unknown("$(…)");
        for source in sources.into_iter().flat_map(Self::items) {
            if let Self::Text(text) = source {
                unknown.inherit(text);
            }
        }
        Arg { empty_variable: None, ..unknown }.into()
    }

    /// What a variable holds after it has been given a pipeline's output.
    pub fn collect(mut output: Vec<Self>) -> Self {
        if output.len() > 1 { Self::List(Rc::new(output)) } else { output.pop().unwrap_or_default() }
    }

    /// A list of `values`, with the items of any list among them in its place.
    pub fn list(values: impl IntoIterator<Item = Self>) -> Self {
        let flat = values.into_iter().flat_map(|value| match value {
            Self::List(items) => Rc::unwrap_or_clone(items),
            one => vec![one],
        });
        Self::List(Rc::new(flat.collect()))
    }

    /// The only item of a list, or else the value itself.
    pub fn single(self) -> Self {
        if let [only] = self.items() { only.clone() } else { self }
    }

    /// Returns this value with no tables inside it, so that values cannot be nested without end.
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
        self.items().iter().map(|item| 16 + of_item(item)).sum()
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
            Self::Unset(name) => named_as(Arg::new(""), name),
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

    /// The value under `key` in a hash table, whatever its case.
    pub fn entry(&self, key: &str) -> Option<&Self> {
        let Self::Table(entries) = self else { return None };
        entries.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// Returns the value as it is after a filter has let it through. `may_be_filtered_out` says that the filter may have
    /// dropped it.
    pub fn filtered(&self, may_be_filtered_out: bool) -> Self {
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

/// Replaces the output of something that may not run with an unknown value.
pub fn made_unknown(output: Vec<Value>) -> Vec<Value> {
    if output.iter().all(|value| matches!(value, Value::Item(_))) {
        output.iter().map(|item| item.filtered(true)).collect()
    } else {
        vec![Value::derived(&output)]
    }
}
