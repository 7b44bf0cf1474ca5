//! Parses an [`Outline`] of a bash script with the `rable` crate, and converts rable's syntax tree into guard's.

use std::sync::Arc;
use std::{mem, thread};

use crate::text::put;

use rable::{ListItem, ListOperator, Node, NodeKind};

use super::{
    Arm, Assignment, ChainOperator, Command, MAX_NESTING, ParseError, Part, Redirect, RedirectKind, Result,
    Word,
};
use super::{literal, push_bare, split_once};

/// A bash script reduced to plain ASCII, so that rable sees only its grammar.
///
/// Each word that has quotes, expansions or unusual characters is replaced by a *placeholder*, which is its index in
/// `words` between single quotes. For example, `rm "$a" b` becomes `rm '0' b`.
#[derive(Default)]
pub struct Outline {
    pub text: String,
    pub words: Vec<Word>,
    /// The number of words and operators in `text`.
    pub tokens: usize,
}

/// The mark of a heredoc in an outline, where a heredoc is written as `<<<`, this mark and a placeholder. Without the
/// mark it would look like a here-string, to whose text bash adds a newline.
const HEREDOC_MARK: &str = "''";

impl Outline {
    /// Stores `word` in `words`, and adds its placeholder to the text.
    pub fn push_placeholder(&mut self, word: Word) {
        put!(self.text, "'{}'", self.words.len());
        self.words.push(word);
    }

    /// Adds a heredoc, and returns the index in `words` at which the caller must store its body.
    pub fn push_heredoc(&mut self) -> usize {
        self.text.push_str("<<<");
        self.text.push_str(HEREDOC_MARK);
        self.push_placeholder(Word::new());
        self.words.len() - 1
    }

    /// Adds a word. Only keywords, test operators, file descriptors and names matter to the grammar, so any other word
    /// is replaced by a placeholder.
    pub fn push_word(&mut self, word: Word) {
        let plain = |text: &[u8]| {
            let name = text.strip_prefix(b"{").and_then(|text| text.strip_suffix(b"}")).unwrap_or(text);
            name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
                || ["{", "}", "[[", "]]", "!", "=", "==", "!=", "=~"]
                    .iter()
                    .any(|sign| sign.as_bytes() == text)
        };
        match &word[..] {
            [Part::Bare(text)] if plain(text) => self.text.extend(text.iter().map(|&b| char::from(b))),
            _ => self.push_placeholder(word),
        }
    }
}

/// Parses an outline. `depth` is the level of nesting at which its text occurs in the whole command.
pub fn parse(outline: Outline, depth: usize) -> Result<Command> {
    /// rable recurses once for each item of a list. So an outline with more tokens than this is parsed on a new thread,
    /// whose stack is sized for the outline.
    const TOKENS_ON_ANY_STACK: usize = 48;
    const BASE_STACK_BYTES: usize = 32 << 20;
    const STACK_BYTES_PER_TOKEN: usize = 4096;
    let tokens = outline.tokens;
    let work = move || {
        let mut tree = TreeConverter { words: outline.words, depth };
        let nodes = rable::parse(&outline.text, false).map_err(|error| tree.explain(&error))?;
        nodes.iter().map(|node| tree.command(node)).collect::<Result<_>>().map(sequence)
    };
    if tokens <= TOKENS_ON_ANY_STACK {
        return work();
    }
    let parser =
        thread::Builder::new().stack_size(BASE_STACK_BYTES + tokens * STACK_BYTES_PER_TOKEN).spawn(work);
    parser.ok().and_then(|parser| parser.join().ok()).unwrap_or(Err(ParseError::TooManyTokens))
}

fn sequence(mut commands: Vec<Command>) -> Command {
    if commands.len() == 1 { commands.remove(0) } else { Command::Sequence(commands) }
}

/// Converts rable's nodes into [`Command`]s, and replaces each placeholder with the word that it refers to.
struct TreeConverter {
    words: Vec<Word>,
    depth: usize,
}

impl TreeConverter {
    /// Rewords an error from rable. rable's message may quote a placeholder, which would mean nothing to the user.
    fn explain(&self, error: &rable::RableError) -> ParseError {
        let message = error.message();
        if message.contains("depth") {
            return ParseError::TooDeep;
        }
        ParseError::Syntax(match message.split_once("token '") {
            Some((_, token)) if !token.starts_with('\'') => {
                format!("syntax error near `{}`", token.trim_end_matches('\'').escape_debug())
            }
            _ if message.contains("Eof") || message.contains("end of input") => "it ends too early".into(),
            _ => "syntax error".into(),
        })
    }

    /// Converts a piece of the outline's text back into a word. The stored words are moved out, so each placeholder can
    /// be restored only once.
    fn restore_word(&mut self, outline: &str) -> Word {
        let mut word = Word::new();
        for (index, piece) in outline.split('\'').enumerate() {
            if index % 2 == 0 {
                push_bare(&mut word, piece.as_bytes());
            } else if let Some(stored) =
                piece.parse().ok().and_then(|number: usize| self.words.get_mut(number))
            {
                word.append(&mut mem::take(stored));
            }
        }
        word
    }

    fn word(&mut self, node: &Node) -> Word {
        self.restore_word(outline_text(node))
    }

    fn words(&mut self, nodes: &[Node]) -> Vec<Word> {
        nodes.iter().map(|node| self.word(node)).collect()
    }

    fn boxed(&mut self, node: &Node) -> Result<Box<Command>> {
        self.command(node).map(Box::new)
    }

    fn optional(&mut self, node: Option<&Node>) -> Result<Command> {
        node.map_or(Ok(Command::Sequence(Vec::new())), |node| self.command(node))
    }

    fn command(&mut self, node: &Node) -> Result<Command> {
        // One level of nesting in the source, such as an `if`, takes up to three levels of rable's tree: list,
        // chain and command.
        if self.depth > 3 * MAX_NESTING {
            return Err(ParseError::TooDeep);
        }
        self.depth += 1;
        let converted = self.convert(node);
        self.depth -= 1;
        let (command, redirects) = converted?;
        Ok(match redirects {
            [] => command,
            _ => Command::Redirected(Box::new(command), self.redirects(redirects)),
        })
    }

    /// Converts one node. If it is a compound command, its redirects are returned too, for the caller to attach.
    fn convert<'n>(&mut self, node: &'n Node) -> Result<(Command, &'n [Node])> {
        let none: &[Node] = &[];
        Ok(match &node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                (self.simple(assignments, words, redirects), none)
            }
            NodeKind::List { items } => (self.list(items)?, none),
            NodeKind::Pipeline { commands, .. } => {
                // After a compound command, rable represents `|&` as an extra redirect node among the stages.
                let stages = commands.iter().filter(|stage| !matches!(stage.kind, NodeKind::Redirect { .. }));
                (Command::Pipeline(stages.map(|stage| self.command(stage)).collect::<Result<_>>()?), none)
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let (condition, then) = (self.boxed(condition)?, self.boxed(then_body)?);
                let otherwise = Box::new(self.optional(else_body.as_deref())?);
                (Command::If { condition, then, otherwise }, redirects)
            }
            NodeKind::While { condition, body, redirects } => (
                Command::While { condition: self.boxed(condition)?, body: self.boxed(body)?, step: None },
                redirects,
            ),
            NodeKind::Until { condition, body, redirects } => {
                let condition = Box::new(Command::Not(self.boxed(condition)?));
                (Command::While { condition, body: self.boxed(body)?, step: None }, redirects)
            }
            NodeKind::For { var, words, body, redirects }
            | NodeKind::Select { var, words, body, redirects } => {
                let words = match words.as_deref() {
                    Some(words) if words.iter().all(|word| outline_text(word) != "\"$@\"") => {
                        self.words(words)
                    }
                    _ => all_arguments(),
                };
                let select = matches!(node.kind, NodeKind::Select { .. });
                (Command::For { name: var.clone(), words, body: self.boxed(body)?, select }, redirects)
            }
            NodeKind::ForArith { init, body, redirects, .. } => (self.counting_loop(init, body)?, redirects),
            NodeKind::Case { word, patterns, redirects } => {
                let mut arms = Vec::new();
                for arm in patterns {
                    let (patterns, body) = (self.words(&arm.patterns), self.optional(arm.body.as_ref())?);
                    let (falls_through, tries_later_arms) = (arm.terminator == ";&", arm.terminator == ";;&");
                    arms.push(Arm { patterns, body, falls_through, tries_later_arms });
                }
                (Command::Case { word: self.word(word), arms }, redirects)
            }
            NodeKind::Function { name, body } => {
                let body = Arc::new(self.command(body)?);
                match &self.restore_word(name)[..] {
                    [Part::Bare(name)] => (Command::Function { name: name.clone(), body }, none),
                    // bash refuses a function name that has quotes or expansions. The definition fails, and the script
                    // continues.
                    _ => (Command::Not(Box::new(Command::Sequence(Vec::new()))), none),
                }
            }
            NodeKind::Subshell { body, redirects } => (Command::Subshell(self.boxed(body)?), redirects),
            NodeKind::BraceGroup { body, redirects } | NodeKind::ConditionalExpr { body, redirects } => {
                (self.command(body)?, redirects)
            }
            NodeKind::Coproc { command, .. } => (Command::Background(self.boxed(command)?), none),
            NodeKind::Negation { pipeline: inner } | NodeKind::CondNot { operand: inner } => {
                (Command::Not(self.boxed(inner)?), none)
            }
            NodeKind::Time { pipeline: inner, .. } | NodeKind::CondParen { inner } => {
                (self.command(inner)?, none)
            }
            NodeKind::ArithmeticCommand { raw_content, redirects, .. } => {
                (Command::Arithmetic(self.restore_word(raw_content)), redirects)
            }
            NodeKind::CondAnd { left, right } | NodeKind::CondOr { left, right } => {
                let operator = match node.kind {
                    NodeKind::CondAnd { .. } => ChainOperator::And,
                    _ => ChainOperator::Or,
                };
                (Command::Chain(self.boxed(left)?, vec![(operator, self.command(right)?)]), none)
            }
            NodeKind::UnaryTest { op, operand } => {
                (Command::Test { operator: op.clone(), operands: vec![self.word(operand)] }, none)
            }
            NodeKind::BinaryTest { op, left, right } => (
                Command::Test { operator: op.clone(), operands: vec![self.word(left), self.word(right)] },
                none,
            ),
            NodeKind::Empty | NodeKind::Comment { .. } => (Command::Sequence(Vec::new()), none),
            _ => return Err(ParseError::Syntax("it uses syntax that guard does not know".into())),
        })
    }

    fn simple(&mut self, assignments: &[Node], words: &[Node], redirects: &[Node]) -> Command {
        let mut words: Vec<_> = assignments.iter().chain(words).map(|node| self.word(node)).collect();
        let assignments: Vec<_> = words.iter().map_while(|word| Assignment::from_word(word)).collect();
        words.drain(..assignments.len());
        Command::Simple { assignments, words, redirects: self.redirects(redirects) }
    }

    /// Converts commands that are joined by `;`, `&`, `&&` or `||`. rable nests such a list to the left, as deep as the
    /// list is long, so this function uses a loop instead of recursion.
    fn list(&mut self, mut items: &[ListItem]) -> Result<Command> {
        let is_chain = |items: &[ListItem]| {
            items
                .first()
                .is_some_and(|item| matches!(item.operator, Some(ListOperator::And | ListOperator::Or)))
        };
        let chain = is_chain(items);
        // This collects each command with the operator before it, from the last to the first.
        let mut backwards = Vec::new();
        while let Some((first, later)) = items.split_first() {
            for item in later.iter().rev() {
                backwards.push((first.operator, Some(self.command(&item.command)?)));
            }
            if later.is_empty() {
                backwards.push((first.operator, None));
            }
            match &first.command.kind {
                NodeKind::List { items: inner } if is_chain(inner) == chain => items = inner,
                _ => {
                    backwards.push((None, Some(self.command(&first.command)?)));
                    break;
                }
            }
        }
        let (mut commands, mut links) = (Vec::new(), Vec::new());
        for (before, command) in backwards.into_iter().rev() {
            if before == Some(ListOperator::Background) {
                let last = commands.pop();
                commands.extend(last.map(|last| Command::Background(Box::new(last))));
            }
            match before {
                Some(operator) if chain => {
                    let operator = match operator {
                        ListOperator::And => ChainOperator::And,
                        _ => ChainOperator::Or,
                    };
                    links.extend(command.map(|next| (operator, next)));
                }
                _ => commands.extend(command),
            }
        }
        Ok(if chain { Command::Chain(Box::new(sequence(commands)), links) } else { sequence(commands) })
    }

    /// Converts `for ((start; condition; step))` into `((start))` followed by a `while` loop.
    fn counting_loop(&mut self, header: &str, body: &Node) -> Result<Command> {
        let malformed = || ParseError::Syntax("`for ((…))` needs three parts".into());
        let (start, rest) = split_once(&self.restore_word(header), b";").ok_or_else(malformed)?;
        let (mut condition, step) = split_once(&rest, b";").ok_or_else(malformed)?;
        if literal(&condition).is_some_and(|text| text.trim_ascii().is_empty()) {
            push_bare(&mut condition, b"1");
        }
        let condition = Box::new(Command::Arithmetic(condition));
        let repeat = Command::While { condition, body: self.boxed(body)?, step: Some(step) };
        Ok(Command::Sequence(vec![Command::Arithmetic(start), repeat]))
    }

    fn redirects(&mut self, nodes: &[Node]) -> Vec<Redirect> {
        nodes.iter().filter_map(|node| self.redirect(node)).collect()
    }

    fn redirect(&mut self, node: &Node) -> Option<Redirect> {
        let NodeKind::Redirect { op, target: target_node, fd, varfd } = &node.kind else { return None };
        let mut target = self.word(target_node);
        let kind = match op.as_str() {
            "<" => RedirectKind::Read,
            "<<<" => RedirectKind::Text,
            "<>" => RedirectKind::ReadWrite,
            ">>" | "&>>" => RedirectKind::Append,
            ">&" | "<&" | ">&-" => RedirectKind::Duplicate,
            _ => RedirectKind::Write,
        };
        if kind == RedirectKind::Text && !outline_text(target_node).starts_with(HEREDOC_MARK) {
            target.push(Part::Quoted(b"\n".to_vec()));
        }
        let descriptor = match fd {
            // For `{name}> file`, bash picks a free file descriptor from 10 up.
            _ if varfd.is_some() => 10,
            0.. => *fd,
            // With no number, `<` redirects descriptor 0 and `>` redirects descriptor 1.
            _ => i32::from(!op.starts_with('<')),
        };
        Some(Redirect { kind, descriptor, target })
    }
}

/// Returns a word node's text as it appears in the outline, placeholders included.
fn outline_text(node: &Node) -> &str {
    match &node.kind {
        NodeKind::Word { value, .. } | NodeKind::CondTerm { value, .. } => value,
        _ => "",
    }
}

/// Returns the word `"$@"`, which is what `for name; do` loops over.
fn all_arguments() -> Vec<Word> {
    match super::parse(b"\"$@\"") {
        Ok(Command::Simple { words, .. }) => words,
        _ => Vec::new(),
    }
}
