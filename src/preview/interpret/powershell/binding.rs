//! Binds the arguments of a PowerShell command to its parameters.

use std::collections::BTreeMap;

use crate::preview::Arg;
use crate::preview::interpret::powershell_state::value::Value;

/// The parameters that every cmdlet has, in the signature syntax of [`BoundParameters::new`].
const COMMON: &str = "whatif|wi confirm|cf verbose|vb debug|db erroraction|ea= warningaction|wa= informationaction|infa= \
    progressaction|proga= errorvariable|ev= warningvariable|wv= informationvariable|iv= outvariable|ov= outbuffer|ob= \
    pipelinevariable|pv=";

/// One argument, after it has been evaluated.
#[derive(Debug, Clone)]
pub enum EvaluatedArgument {
    /// `-Name` or `-Name:value`. The name keeps its case.
    Parameter(String, Option<Value>),
    Value(Value),
    /// An unquoted word. pwsh expands its wildcards when it passes the word to a Unix program.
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
    /// Whether the arguments do not fit the signature, as when a parameter's name is unknown or ambiguous.
    pub is_refused: bool,
}

impl BoundParameters {
    /// Binds `arguments` to the parameters in `signature`.
    ///
    /// The signature lists lower-case parameters with spaces between them, as in `"path# recurse literalpath|lp="`. A
    /// `|` separates a parameter's aliases. A final `=` means that the parameter takes a value, and a final `#` means
    /// that its value may also be given by position.
    ///
    /// An argument may abbreviate a parameter's name. A name that is not listed is bound as a switch.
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

    /// Returns the full name of the parameter that `written` names or abbreviates, and whether it takes a value. Sets
    /// `is_refused` if the name is unknown or ambiguous.
    fn look_up<'a>(&mut self, signature: &'a str, written: &'a str) -> (&'a str, bool) {
        let names = |group: &'a str| group.trim_end_matches(['=', '#']).split('|');
        let exact = signature
            .split_whitespace()
            .chain(COMMON.split_whitespace())
            .find(|group| names(group).any(|name| name == written));
        let starting = |groups: &'a str| {
            groups.split_whitespace().filter(move |group| names(group).any(|name| name.starts_with(written)))
        };
        // An abbreviation prefers the cmdlet's own parameters to the common ones. It is ambiguous if it fits two of the
        // cmdlet's own.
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

    /// Returns the values of a parameter that takes a list, as strings.
    pub fn args(&self, name: &str) -> Vec<Arg> {
        self.get(name).map(Value::args).unwrap_or_default()
    }

    /// Returns whether a parameter was given with a value that is true or unknown. `-Force:$false` does not count.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.truth() != Some(false))
    }

    /// Returns whether a parameter was given with a value that is known to be true.
    pub fn surely_has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.truth() == Some(true))
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.values().chain(&self.rest)
    }
}

/// One call of a cmdlet, with its bound arguments and its input.
pub struct CmdletCall {
    /// The cmdlet's full name in lower case.
    pub name: &'static str,
    pub bound: BoundParameters,
    /// The input from the pipeline, or `None` if the cmdlet is the pipeline's first stage.
    pub input: Option<Value>,
    /// Whether the cmdlet was called by an alias such as `mv`, on a system where that name runs the Unix program
    /// instead.
    pub may_be_unix: bool,
}

impl CmdletCall {
    /// Returns the values of `-InputObject`, or else the input from the pipeline.
    pub fn objects(&self) -> &[Value] {
        self.bound.get("inputobject").or(self.input.as_ref()).map_or(&[], Value::items)
    }
}
