//! Binds a command's arguments to its parameters.

use std::collections::BTreeMap;

use crate::preview::Arg;
use crate::preview::interpret::powershell_state::value::Value;

/// The parameters that every cmdlet has, in the form of [`BoundParameters::new`]'s signature.
const COMMON: &str = "whatif|wi confirm|cf verbose|vb debug|db erroraction|ea= warningaction|wa= informationaction|infa= \
    progressaction|proga= errorvariable|ev= warningvariable|wv= informationvariable|iv= outvariable|ov= outbuffer|ob= \
    pipelinevariable|pv=";

/// One argument, after it has been evaluated.
#[derive(Debug, Clone)]
pub enum EvaluatedArgument {
    /// `-Name` as it was written, or `-Name:value`.
    Parameter(String, Option<Value>),
    Value(Value),
    /// A word without quotes. pwsh expands its wildcards for a Unix program.
    Word(Value),
    /// The rest of a command line after `--%`.
    Verbatim(String),
}

impl From<&Value> for EvaluatedArgument {
    fn from(value: &Value) -> Self {
        Self::Value(value.clone())
    }
}

impl EvaluatedArgument {
    /// Returns the strings that an external program receives for this argument.
    pub fn to_args(&self) -> Vec<Arg> {
        match self {
            Self::Parameter(name, None) => vec![Arg::new(format!("-{name}"))],
            Self::Parameter(name, Some(value)) => {
                vec![Arg::join([&Arg::new(format!("-{name}:")), &value.to_arg()], b"")]
            }
            Self::Value(value) | Self::Word(value) => value.args(),
            Self::Verbatim(line) => crate::shell::command_line::split(line).iter().map(Arg::new).collect(),
        }
    }
}

/// A cmdlet's arguments, matched to its parameters.
#[derive(Debug, Default)]
pub struct BoundParameters {
    /// The value of each parameter, under its first name in the signature.
    values: BTreeMap<String, Value>,
    /// The arguments that no parameter took.
    pub rest: Vec<Value>,
    /// Whether PowerShell would refuse the call, as far as the signature shows.
    pub is_refused: bool,
}

impl BoundParameters {
    /// `signature` lists groups of synonyms in lower case, such as `"path# recurse filter= literalpath|lp="`.
    /// A group that ends in `=` takes a value, and one that ends in `#` may be given that value by its position.
    /// A name may be shortened. A name that is not listed counts as a switch.
    pub fn new(signature: &str, arguments: Vec<EvaluatedArgument>) -> Self {
        let (mut bound, mut arguments) = (Self::default(), arguments.into_iter().peekable());
        while let Some(argument) = arguments.next() {
            match argument {
                EvaluatedArgument::Parameter(written, attached) => {
                    let written = written.to_lowercase();
                    let (name, takes_value) = bound.look_up(signature, &written);
                    let next = || match arguments.next_if(|next| {
                        takes_value
                            && matches!(next, EvaluatedArgument::Value(_) | EvaluatedArgument::Word(_))
                    }) {
                        Some(EvaluatedArgument::Value(value) | EvaluatedArgument::Word(value)) => value,
                        _ => Value::Bool(true),
                    };
                    bound.values.insert(name.to_owned(), attached.unwrap_or_else(next));
                }
                EvaluatedArgument::Word(value) if value.string().is_some_and(|text| text == "--") => {}
                EvaluatedArgument::Value(value) | EvaluatedArgument::Word(value) => bound.rest.push(value),
                EvaluatedArgument::Verbatim(_) => bound.is_refused = true,
            }
        }
        for name in
            signature.split_whitespace().filter_map(|group| group.strip_suffix('#')?.split('|').next())
        {
            let is_taken = bound.values.contains_key(name)
                || (name == "path" && bound.values.contains_key("literalpath"));
            if !is_taken && !bound.rest.is_empty() {
                bound.values.insert(name.to_owned(), bound.rest.remove(0));
            }
        }
        bound
    }

    /// The parameter that `written` names, and whether it takes a value.
    fn look_up<'a>(&mut self, signature: &'a str, written: &'a str) -> (&'a str, bool) {
        let names = |group: &'a str| group.trim_end_matches(['=', '#']).split('|');
        let exact = signature
            .split_whitespace()
            .chain(COMMON.split_whitespace())
            .find(|group| names(group).any(|name| name == written));
        let starting = |groups: &'a str| {
            groups.split_whitespace().filter(move |group| names(group).any(|name| name.starts_with(written)))
        };
        // A cmdlet's own parameters come before the common ones, but two of its own are ambiguous.
        self.is_refused |= exact.is_none() && starting(signature).count() > 1;
        let group = exact.or_else(|| starting(signature).chain(starting(COMMON)).next());
        self.is_refused |= group.is_none();
        group.map_or((written, false), |group| {
            (names(group).next().unwrap_or(group), group.ends_with(['=', '#']))
        })
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    pub fn arg(&self, name: &str) -> Option<Arg> {
        self.get(name).map(Value::to_arg)
    }

    /// The strings of a parameter that takes a list.
    pub fn args(&self, name: &str) -> Vec<Arg> {
        self.get(name).map(Value::args).unwrap_or_default()
    }

    /// Whether a parameter was given, with a value that is not known to be false.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.truth() != Some(false))
    }

    pub fn surely_has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.truth() == Some(true))
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.values().chain(&self.rest)
    }
}

/// A cmdlet that is being run.
pub struct CmdletCall {
    /// The cmdlet's full name in lower case.
    pub name: &'static str,
    pub bound: BoundParameters,
    /// The input from the pipeline, or `None` at the start of one.
    pub input: Option<Value>,
    /// Whether the cmdlet was called by the name of a Unix program, on a system where that program runs instead.
    pub may_be_unix: bool,
}

impl CmdletCall {
    /// The values of `-InputObject`, or else of the pipeline.
    pub fn objects(&self) -> &[Value] {
        self.bound.get("inputobject").or(self.input.as_ref()).map_or(&[], Value::items)
    }
}
