//! PowerShell's syntax tree. Names of variables, types and operators are in lower case.
//!
//! A chain of operators, members or pipes is stored as a flat list, so the tree is only as deep as the brackets nest.

use std::rc::Rc;

use crate::shell::ChainOperator;

pub type Block = Vec<Statement>;

/// One statement of a PowerShell script.
#[derive(Debug, PartialEq)]
pub enum Statement {
    /// Pipelines joined by `&&` and `||`. Each pipeline after the first is paired with the operator before it.
    Pipelines(Vec<Stage>, Vec<(ChainOperator, Vec<Stage>)>),
    /// An assignment. `operator` is the `+` of `+=`, or empty for a plain `=`.
    Assignment {
        target: Expression,
        operator: String,
        value: Box<Statement>,
    },
    If {
        clauses: Vec<(Statement, Block)>,
        otherwise: Block,
    },
    ForEach {
        variable: String,
        items: Box<Statement>,
        body: Block,
    },
    /// A `while`, `do` or `for` loop. `start` runs once before the loop, and `step` runs after each iteration.
    Loop {
        start: Block,
        condition: Option<Box<Statement>>,
        step: Block,
        body: Block,
    },
    /// A `switch`. An arm with no pattern is the `default` arm. `is_exact` is false if there is an option such as
    /// `-Regex`, and `subject` is empty with `-File`.
    Switch {
        subject: Block,
        is_exact: bool,
        arms: Vec<(Option<Expression>, Block)>,
    },
    Function {
        name: String,
        body: Rc<ScriptBlock>,
    },
    Parameters(Vec<Parameter>),
    /// The `process` block of a function, which runs for each item of its input.
    Process(Block),
    /// A `try` statement. Its `handlers` may or may not run, so a `trap` and the methods of a class are stored as
    /// handlers too.
    Try {
        body: Block,
        handlers: Vec<Block>,
        finally: Block,
    },
    /// A `break`, `continue`, `return`, `exit` or `throw`, with any value, as in `return $x`.
    Jump(Jump, Option<Box<Statement>>),
}

/// A keyword that leaves the current loop, function or script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
    Return,
    Exit,
    Throw,
}

/// A block in braces that is used as a value or as a function's body.
#[derive(Debug, PartialEq)]
pub struct ScriptBlock {
    pub body: Block,
    /// The source text between the braces.
    pub written: String,
}

/// A parameter that a function or a script declares.
#[derive(Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub default: Option<Expression>,
    pub is_switch: bool,
    pub is_mandatory: bool,
}

/// One part of a pipeline.
#[derive(Debug, PartialEq)]
pub struct Stage {
    pub kind: StageKind,
    pub redirects: Vec<Redirect>,
    /// The stage's source text, shortened for messages.
    pub written: String,
}

/// What a stage of a pipeline does: evaluate an expression, or run a command.
#[derive(Debug, PartialEq)]
pub enum StageKind {
    Expression(Expression),
    /// A command with its arguments. `is_dotted` is set for dot-sourcing, as in `. ./setup.ps1`, which runs a script or
    /// block in the caller's scope.
    Command {
        name: Expression,
        is_dotted: bool,
        arguments: Vec<Argument>,
    },
}

/// One argument of a command, before it is bound to a parameter.
#[derive(Debug, PartialEq)]
pub enum Argument {
    /// `-Name` or `-Name:value`. The name keeps its case.
    Parameter(String, Option<Expression>),
    Value(Expression),
    /// `@name`, which passes the items of a variable as separate arguments.
    Splat(String),
    /// The rest of the line after `--%`.
    Verbatim(String),
}

/// A redirect to a file, or to `$null`.
#[derive(Debug, PartialEq)]
pub struct Redirect {
    /// Whether the redirect takes the command's normal output, as opposed to only another stream, as `2>` does.
    pub takes_output: bool,
    pub appends: bool,
    pub target: Expression,
}

/// An expression, which yields a value.
#[derive(Debug, PartialEq)]
pub enum Expression {
    Text(String),
    /// The parts of a quoted string. A string in single quotes has only text.
    Interpolated(Vec<Expression>),
    /// The parts of an argument that does not start with a quote.
    Word(Vec<Expression>),
    /// A number. It is `None` for a fraction, or for a number that is too big to work with.
    Number(Option<i64>),
    Variable(String),
    List(Vec<Expression>),
    /// A parenthesised expression or a subexpression: `(…)` or `$(…)`.
    Group(Block),
    /// An array subexpression: `@(…)`.
    Array(Block),
    Table(Vec<(Expression, Statement)>),
    Block(Rc<ScriptBlock>),
    Type(String),
    Cast(String, Box<Expression>),
    Unary(String, Box<Expression>),
    /// A first operand, and then binary operators with their right operands, to be applied from left to right.
    Operations(Box<Expression>, Vec<(String, Expression)>),
    Ternary(Box<[Expression; 3]>),
    /// A value, the members and indices to apply to it from left to right, and the source text of the whole
    /// expression.
    Access(Box<Expression>, Vec<Accessor>, String),
}

/// One step after a value: `.Property`, `.Method(…)` or `[index]`.
#[derive(Debug, PartialEq)]
pub enum Accessor {
    Property(Expression),
    Method(Expression, Vec<Expression>),
    Index(Expression),
}
