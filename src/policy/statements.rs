//! Finds SQL, Redis and MongoDB statements that destroy data. Text inside strings and comments is ignored.

use crate::text::matching::{closing_quote, one_of};

/// How much data a statement destroys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// The statement destroys selected records.
    Selective,
    /// The statement destroys a whole table, collection or database.
    Wholesale,
}

/// The worst harm that some statements do, with the words that cause it, such as "DROP TABLE". It is `None` if they
/// destroy nothing.
pub type WorstHarm = Option<(Harm, String)>;

/// The kinds of SQL object whose `DROP` loses data.
const DROPPABLE: &str = "TABLE DATABASE SCHEMA KEYSPACE COLUMN PARTITION OWNED TABLESPACE USER ROLE";

/// How a language writes its strings and comments.
#[derive(Clone, Copy)]
pub struct Dialect {
    line_comments: &'static [&'static str],
    /// Whether a backslash escapes a quote inside a string.
    escapes: bool,
}

pub const STANDARD_SQL: Dialect = Dialect { line_comments: &["--"], escapes: false };
pub const MYSQL: Dialect = Dialect { line_comments: &["--", "#"], escapes: true };
const JAVASCRIPT: Dialect = Dialect { line_comments: &["//"], escapes: true };

/// Returns `text` with each quoted string replaced by `_` and each comment removed.
fn code_of(text: &str, dialect: Dialect) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let past = |end: &str| after.split_once(end).map(|(_, rest)| rest);
        rest = match first {
            // A quote that never closes is not taken for a string, so that it cannot hide the statements after it.
            '\'' | '"' => {
                code.push_str(" _ ");
                let end = if dialect.escapes { closing_quote(after, &rest[..1]) } else { after.find(first) };
                end.map_or(after, |end| &after[end + 1..])
            }
            _ if dialect.line_comments.iter().any(|start| rest.starts_with(start)) => {
                code.push(' ');
                past("\n").unwrap_or_default()
            }
            // A comment of the form `/*! … */` is kept, because MySQL runs what is in it.
            '/' if after.starts_with('*') && !after.starts_with("*!") => {
                code.push(' ');
                past("*/").unwrap_or_default()
            }
            _ => {
                code.push(first);
                after
            }
        };
    }
    code
}

pub fn sql(text: &str, dialect: Dialect) -> WorstHarm {
    let code = code_of(text, dialect).to_ascii_uppercase();
    let statements = code.split(';').filter_map(|statement| {
        let words =
            statement.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        sql_statement(&words.collect::<Vec<_>>())
    });
    statements.max()
}

/// Returns the harm of one SQL statement, given its words in upper case.
fn sql_statement(words: &[&str]) -> WorstHarm {
    let first = *words.first()?;
    if one_of(first, "GRANT REVOKE SHOW") || (first == "EXPLAIN" && !words.contains(&"ANALYZE")) {
        return None;
    }
    let condition = words.iter().rposition(|word| *word == "WHERE").map(|at| &words[at + 1..]);
    let is_narrowed = condition.is_some_and(|condition| !matches!(condition, ["TRUE"] | ["1"] | ["1", "1"]));
    let has_set = words.contains(&"SET");
    let found = words.windows(2).enumerate().filter_map(|(at, pair)| {
        let starts = at == 0 || one_of(words[at - 1], "BEGIN THEN");
        match (pair[0], pair[1]) {
            ("DROP", what) if one_of(what, DROPPABLE) => Some((Harm::Wholesale, format!("DROP {what}"))),
            ("DROP", what) if starts => Some((Harm::Selective, format!("DROP {what}"))),
            ("DROP", what)
                if first == "ALTER"
                    && !one_of(what, "NOT DEFAULT CONSTRAINT INDEX KEY FOREIGN PRIMARY CHECK") =>
            {
                Some((Harm::Wholesale, "DROP COLUMN".into()))
            }
            ("REPLACE", "TABLE") if first == "CREATE" => Some((Harm::Wholesale, "REPLACE TABLE".into())),
            ("TRUNCATE", what) if starts || what == "TABLE" => Some((Harm::Wholesale, "TRUNCATE".into())),
            ("DELETE", what) if starts || what == "FROM" => Some(match is_narrowed {
                true => (Harm::Selective, "DELETE".into()),
                false => (Harm::Wholesale, "DELETE of every row".into()),
            }),
            ("UPDATE", _) if starts && has_set && !is_narrowed => {
                Some((Harm::Wholesale, "UPDATE of every row".into()))
            }
            _ => None,
        }
    });
    found.max()
}

/// Returns whether the SQL ends every PostgreSQL connection that a query lists, as in
/// `SELECT pg_terminate_backend(pid) FROM pg_stat_activity`.
pub fn ends_listed_connections(text: &str) -> bool {
    code_of(text, STANDARD_SQL).to_ascii_lowercase().split(';').any(|statement| {
        ["pg_terminate_backend", "pg_cancel_backend"].iter().any(|function| statement.contains(function))
            && ["pg_stat_activity", "pg_locks"].iter().any(|listing| statement.contains(listing))
    })
}

pub fn redis(text: &str) -> WorstHarm {
    let commands = text.lines().filter_map(|line| line.split_whitespace().next());
    let found = commands.map(|command| command.trim_matches(['"', '\'']).to_ascii_uppercase()).filter_map(
        |command| match command.as_str() {
            "FLUSHALL" | "FLUSHDB" | "SHUTDOWN" | "SWAPDB" | "REPLICAOF" | "SLAVEOF" => {
                Some((Harm::Wholesale, command))
            }
            "DEL" | "UNLINK" => Some((Harm::Selective, command)),
            _ => None,
        },
    );
    found.max()
}

pub fn mongo(text: &str) -> WorstHarm {
    let code: String = code_of(text, JAVASCRIPT).split_whitespace().collect();
    let calls = |names: &'static [&'static str]| names.iter().find(|name| code.contains(**name));
    let wholesale = calls(&[
        ".dropDatabase(",
        ".drop(",
        ".dropAllUsers(",
        ".deleteMany({})",
        ".deleteMany()",
        ".remove({})",
    ]);
    let some = || calls(&[".deleteMany(", ".deleteOne(", ".remove(", ".findOneAndDelete(", ".dropUser("]);
    let (harm, name) =
        wholesale.map(|name| (Harm::Wholesale, name)).or_else(|| Some((Harm::Selective, some()?)))?;
    Some((harm, name[1..].trim_end_matches('(').to_owned()))
}
