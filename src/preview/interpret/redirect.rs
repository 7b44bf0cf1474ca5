//! Follows redirects.

use std::mem;
use std::path::PathBuf;

use super::expand::PIPE_PATH;
use super::{Input, Interpreter, Output};
use crate::preview::tools::Writing;
use crate::preview::{Arg, Stdin};
use crate::shell::{Redirect, RedirectKind};

/// The standard streams that redirects have replaced.
#[derive(Default)]
struct Saved {
    input: Option<Input>,
    output: Option<Output>,
    /// The file that takes the output, and the text that it starts with.
    file: Option<(PathBuf, Vec<u8>)>,
}

impl Interpreter {
    pub(super) fn with_redirects(&mut self, redirects: &[Redirect], work: impl FnOnce(&mut Self)) {
        let mut saved = Saved::default();
        let mut opened = true;
        for redirect in redirects {
            opened &= self.redirect(redirect, &mut saved);
        }
        work(self);
        self.flush_redirects();
        if !opened {
            self.shell.set_status(None);
        }
        if let Some(input) = saved.input {
            self.input = input;
        }
        if let Some(output) = saved.output {
            let written = mem::replace(&mut self.output, output).text;
            if let Some(((path, start), text)) = saved.file.zip(written)
                && self.count_bytes(start.len())
            {
                self.disk.set_text(&path, &[start, text].concat());
            }
        }
    }

    /// Records pending redirects that belong to no program as an action of their own.
    pub(super) fn flush_redirects(&mut self) {
        let matters = |path: &PathBuf| {
            !["/dev/null", "/dev/stdout", "/dev/stderr"].iter().any(|sink| path.as_os_str() == *sink)
        };
        if let Some(action) = self.redirected.take()
            && (!action.unknown.is_empty()
                || action.redirects_to.iter().any(matters)
                || matches!(action.stdin, Stdin::File(_)))
        {
            self.actions.push(action);
        }
    }

    /// Applies one redirect, and returns whether it is expected to succeed.
    fn redirect(&mut self, redirect: &Redirect, saved: &mut Saved) -> bool {
        if redirect.kind == RedirectKind::Text {
            let text = self.expand_text(&redirect.target);
            let source = match text.fed_by.last() {
                Some(&action) if !text.known && is_only_substitution(text.bytes()) => Stdin::Pipe(action),
                _ => Stdin::Text(text.bytes().to_vec()),
            };
            let input = Input { source, text: text.value().map(Into::into), read: 0, fed_by: text.fed_by };
            self.set_input(redirect, input, saved);
            return true;
        }
        let targets = self.expand_words(std::slice::from_ref(&redirect.target), true);
        let Ok([target]) = <[Arg; 1]>::try_from(targets) else { return false };
        let is_descriptor =
            target.known && target.bytes().iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
        let writing = match redirect.kind {
            RedirectKind::Duplicate if is_descriptor || redirect.descriptor != 1 => {
                self.set_input(redirect, Input::default(), saved);
                self.set_output(redirect, None, saved);
                return true;
            }
            RedirectKind::Read | RedirectKind::Text => return self.read_from(redirect, &target, saved),
            RedirectKind::Append => Writing::Append,
            RedirectKind::Write | RedirectKind::ReadWrite | RedirectKind::Duplicate => Writing::Overwrite,
        };
        let place = self.locate(&target, true);
        let start = match &place {
            Some(place) if writing == Writing::Append && place.exists() => {
                self.disk.text(place).map(|text| text.to_vec())
            }
            _ => Some(Vec::new()),
        };
        let mut action = self.start_action(Vec::new());
        action.is_modelled = true;
        if redirect.descriptor == 1 {
            action.is_silenced = target.text == "/dev/null";
        }
        // An overwrite on another machine is recorded here, since it appears among no changes.
        let is_lost_remotely = self.context.remote.is_some() && writing == Writing::Overwrite;
        let is_absolute = target.known && target.bytes().starts_with(b"/");
        let as_written = || (is_absolute || is_lost_remotely).then(|| PathBuf::from(&target.text));
        action.redirects_to.extend(place.as_ref().map(|place| place.path.clone()).or_else(as_written));
        let status = self.use_tool(&mut action, "redirect", |tool| tool.write(&target, writing));
        if self.is_ruled_out() && place.is_none() && self.sees_disk() {
            action.unknown.push(format!("redirect to {}", target.lossy()));
        }
        self.redirected = Some(action);
        let file = if self.is_ruled_out() { None } else { place.map(|place| place.path).zip(start) };
        self.set_input(redirect, Input::default(), saved);
        self.set_output(redirect, file, saved);
        status == Some(true)
    }

    fn read_from(&mut self, redirect: &Redirect, target: &Arg, saved: &mut Saved) -> bool {
        let input = self.open(target);
        let exists = self.locate(target, true).is_some_and(|place| place.exists());
        if let Stdin::File(_) = input.source {
            let mut action = self.start_action(Vec::new());
            (action.stdin, action.is_modelled) = (input.source.clone(), true);
            self.redirected = Some(action);
        }
        self.set_input(redirect, input, saved);
        exists
    }

    /// Returns the input that reading from a path would give.
    pub(super) fn open(&mut self, path: &Arg) -> Input {
        match path.bytes() {
            b"/dev/stdin" => self.input.clone(),
            b"/dev/null" => {
                Input { text: Some([].into()), source: Stdin::File("/dev/null".into()), ..Input::default() }
            }
            pipe if pipe == PIPE_PATH.as_bytes() && path.fed_by == self.last_pipe.fed_by => {
                self.last_pipe.clone()
            }
            _ => {
                let place = self.locate(path, true);
                let text = place.as_ref().and_then(|place| self.disk.text(place));
                let source = Stdin::File(place.map_or_else(|| PathBuf::from(&path.text), |place| place.path));
                Input { source, text, read: 0, fed_by: path.fed_by.clone() }
            }
        }
    }

    fn set_input(&mut self, redirect: &Redirect, input: Input, saved: &mut Saved) {
        if redirect.descriptor == 0 {
            let outer = mem::replace(&mut self.input, input);
            saved.input.get_or_insert(outer);
        }
    }

    fn set_output(&mut self, redirect: &Redirect, file: Option<(PathBuf, Vec<u8>)>, saved: &mut Saved) {
        if redirect.descriptor == 1 {
            let outer = mem::replace(&mut self.output, Output::new(false));
            saved.output.get_or_insert(outer);
            saved.file = file;
        }
    }
}

fn is_only_substitution(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), [b'$', b'(', .., b')'] | [b'`', .., b'`'])
}
