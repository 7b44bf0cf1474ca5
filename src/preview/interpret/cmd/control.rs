//! Follows cmd's `if`, `for`, `goto` and `call`.

use std::rc::Rc;

use super::variables::{origin_of, value};
use super::{Cmd, Scope};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path};
use crate::preview::interpret::{Interpreter, Status};
use crate::shell::cmd::{self, Command};

impl Cmd<'_> {
    pub(super) fn run_if(&mut self, test: &[String], then: &Command, otherwise: Option<&Command>) {
        let has = |flag: &str| test.iter().take(2).any(|word| word == flag);
        let words: Vec<String> =
            test.iter().skip_while(|it| *it == "/i" || *it == "not").map(|it| self.expand_late(it)).collect();
        self.host.shell.decided = true;
        self.host.shell.status = self.holds(&words, has("/i")).map(|holds| holds != has("not"));
        let scope = self.scope;
        self.host.branch(
            |host| Cmd { host, scope }.run(then),
            |host| otherwise.into_iter().for_each(|otherwise| Cmd { host: &mut *host, scope }.run(otherwise)),
        );
    }

    fn holds(&mut self, words: &[String], ignores_case: bool) -> Status {
        match words {
            [test, path] if test.eq_ignore_ascii_case("exist") => {
                self.host.shell.decided = false;
                let found = self.paths(path, false).into_iter().next()?;
                self.host.exists(&found)
            }
            [test, name] if test.eq_ignore_ascii_case("defined") => {
                self.host.windows_variable(name).map_or(Some(false), |value| value.known.then_some(true))
            }
            [left, operator, right] => {
                let [left, right] = [left, right].map(|side| origin_of(side));
                let (left, right) = (left.value()?, right.value()?);
                let is_equal = if ignores_case { left.eq_ignore_ascii_case(right) } else { left == right };
                match operator.to_lowercase().as_str() {
                    "==" | "equ" => Some(is_equal),
                    "neq" => Some(!is_equal),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub(super) fn run_for(&mut self, options: &[String], variable: char, set: &str, body: &Command) {
        let items = self.items_of(options, &self.expand_late(set));
        for (round, item) in items.into_iter().enumerate() {
            let gives_up = !self.host.has_time_for(round);
            let item = if gives_up { Arg::unknown(variable.to_string()) } else { item };
            let mut scope = self.scope.clone();
            // `for /f` puts further fields into the variables whose letters follow its own.
            let later =
                (variable..).skip(1).take(8).filter(|_| !item.known).map(|letter| (letter, item.clone()));
            scope.loops.extend(later.chain([(variable, item.clone())]));
            let run = |host: &mut Interpreter| Cmd { host, scope: &scope }.run(body);
            if item.known {
                run(self.host)
            } else {
                self.host.any_number_of_times(run)
            }
            if gives_up || self.host.shell.flow != Flow::Next || self.host.halted {
                break;
            }
        }
    }

    fn items_of(&mut self, options: &[String], set: &str) -> Vec<Arg> {
        let has = |switch: &str| options.iter().any(|option| option.eq_ignore_ascii_case(switch));
        if has("/f") || has("/l") {
            let command =
                set.trim().strip_prefix(['\'', '`']).and_then(|rest| rest.strip_suffix(['\'', '`']));
            let scope = Scope { batch: &[], loops: Vec::new() };
            command
                .inspect(|line| self.host.subshell(|host| Cmd { host, scope: &scope }.run_lines(&[line], 0)));
            return vec![Arg::unknown("item")];
        }
        let top = options.iter().find(|option| !option.starts_with('/')).map(|top| local_path(&value(top)));
        let mut items = Vec::new();
        for word in cmd::split(set) {
            let path = local_path(&value(word));
            if !has("/r") && !has_wildcards(&path, false) {
                items.push(origin_of(word));
                continue;
            }
            let path = top.as_ref().map_or(path.clone(), |top| child_path(top, &path));
            let wanted = if has("/d") { Kind::Folder } else { Kind::File };
            let found = self.host.matching_paths(
                &path,
                Wildcards { shows_hidden: true, recurses: has("/r"), has_sets: false },
            );
            items.extend(
                found.into_iter().filter(|path| !path.known || self.host.kind_at(path) == Some(wanted)),
            );
        }
        items
    }

    fn line_of(&self, label: &str) -> Option<usize> {
        let names = |line: &&str| {
            let name = line.trim_start().strip_prefix(':').and_then(|rest| rest.split_whitespace().next());
            name.is_some_and(|name| name.eq_ignore_ascii_case(label.trim_start_matches(':')))
        };
        self.scope.batch.iter().position(names)
    }

    /// Follows `goto`. If the label is not known, all the later lines are judged.
    pub(super) fn go_to(&mut self, label: &str) {
        if let Some(line) = self.line_of(label) {
            self.host.shell.flow = Flow::Break(line);
        } else if label.eq_ignore_ascii_case(":eof") && self.host.shell.may_return {
            self.host.shell.flow = Flow::Return;
        }
    }

    pub(super) fn call(&mut self, command: &str) {
        let words = cmd::split(command);
        let (scope, outer) = (Scope { loops: Vec::new(), ..*self.scope }, self.host.shell.arguments.clone());
        let Some(line) =
            words.first().filter(|label| label.starts_with(':')).and_then(|label| self.line_of(label))
        else {
            return self.run(&Command::Simple(command.trim().to_owned()));
        };
        let given = words[1..].iter().map(|word| origin_of(word));
        self.host.shell.arguments = Rc::new(outer.iter().take(1).cloned().chain(given).collect());
        self.host.until_return(|host| Cmd { host, scope: &scope }.run_lines(scope.batch, line));
        self.host.shell.arguments = outer;
    }
}
