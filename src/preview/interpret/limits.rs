//! The caps that keep a prediction quick, whatever the command is.

use std::time::Duration;

use crate::disk::budget::Budget;
use crate::text::words::{bytes, grouped};

/// The deepest nesting of commands, functions, wrappers and expansions that is followed.
const MAX_DEPTH: usize = 128;

/// The most words that one command may have after expansion.
pub const MAX_WORDS: usize = 100_000;

const MAX_EXPANDED_BYTES: usize = 64 << 20;

const MAX_STEPS: usize = 1_000_000;

/// How long past the budget for the disk a command may keep the interpreter busy.
const MAX_OVERTIME: Duration = Duration::from_millis(500);

/// These three caps hold for all the scripts of one command together, and keep a verdict quick.
pub const MAX_SCRIPT_BYTES: usize = 256 << 10;

pub const MAX_SCRIPT_STEPS: usize = 3_000;

/// A command that changes files costs the policy so much more than others that it counts as this many steps.
pub const STEPS_PER_WRITER: usize = 10;

/// The most recipe steps that are followed, for all the runners of one command together.
const MAX_RECIPE_STEPS: usize = 500;

/// Counts the work that a prediction has done, and halts it at the first cap.
///
/// Once it has halted, every request for more work is refused, so that the interpreter unwinds without following
/// anything else. It also keeps the prediction's first error, which may be a cap or a syntax error.
pub struct Limits {
    /// The time for walking the disk, of which only the clock is read here.
    budget: Budget,
    depth: usize,
    steps: usize,
    /// The step at which to give up. It is lower inside a script file.
    step_limit: usize,
    script_steps_left: usize,
    script_bytes_left: usize,
    /// How many recipes, and lines of them, have been looked at.
    recipe_steps: usize,
    expanded_bytes: usize,
    error: Option<String>,
    is_halted: bool,
}

/// The limits as they were before a script file or a recipe. An error inside one must not outlast it.
pub struct OuterLimits {
    steps: usize,
    step_limit: usize,
    script_steps_left: usize,
    expanded_bytes: usize,
    error: Option<String>,
    is_halted: bool,
}

impl Limits {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            depth: 0,
            steps: 0,
            step_limit: MAX_STEPS,
            script_steps_left: MAX_SCRIPT_STEPS,
            script_bytes_left: MAX_SCRIPT_BYTES,
            recipe_steps: 0,
            expanded_bytes: 0,
            error: None,
            is_halted: false,
        }
    }

    pub fn is_halted(&self) -> bool {
        self.is_halted
    }

    pub fn into_error(self) -> Option<String> {
        self.error
    }

    /// Notes an error, unless there has been one already. The prediction goes on.
    pub fn note_error(&mut self, message: String) {
        self.error.get_or_insert(message);
    }

    pub fn halt(&mut self, reason: String) {
        self.note_error(reason);
        self.is_halted = true;
    }

    pub fn halt_for_words(&mut self) {
        self.halt(format!("it expands to more than {} words", grouped(MAX_WORDS as u64)));
    }

    /// Counts one step, and returns whether the limits on steps and time allow it.
    pub fn step(&mut self) -> bool {
        self.steps += 1;
        let is_late = self.budget.is_overworked_by(MAX_OVERTIME);
        if !self.is_halted && (self.steps > self.step_limit || is_late) {
            self.halt("it takes too many steps to follow".into());
        }
        !self.is_halted
    }

    /// Counts this much more expanded text, and returns whether the limit allows it.
    pub fn count_bytes(&mut self, count: usize) -> bool {
        self.expanded_bytes = self.expanded_bytes.saturating_add(count);
        if !self.is_halted && self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.halt(format!("it expands to more than {}", bytes(MAX_EXPANDED_BYTES as u64)));
        }
        !self.is_halted
    }

    /// Counts the parsing of `length` bytes, and returns whether the limit allows it. The command's own text is free.
    pub fn count_parsing(&mut self, length: usize) -> bool {
        // Parsing is the costliest work on text, so each byte counts eight times.
        self.depth == 0 || self.count_bytes(length * 8)
    }

    /// Goes one level deeper, and returns whether that is allowed. If it is, the caller must [`Self::ascend`] later.
    pub fn descend(&mut self) -> bool {
        if self.depth >= MAX_DEPTH {
            self.halt(format!("its calls and substitutions nest more than {MAX_DEPTH} levels deep"));
        }
        let is_allowed = self.step();
        self.depth += usize::from(is_allowed);
        is_allowed
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Counts a recipe or one of its lines, and returns whether the limit allows it.
    pub fn count_recipe_step(&mut self) -> bool {
        self.recipe_steps += 1;
        self.recipe_steps <= MAX_RECIPE_STEPS
    }

    pub fn has_script_steps(&self) -> bool {
        self.script_steps_left > 0
    }

    /// Counts a script file of this length, or returns `None` if that would pass the limit.
    pub fn count_script_bytes(&mut self, length: usize) -> Option<()> {
        self.script_bytes_left = self.script_bytes_left.checked_sub(length)?;
        Some(())
    }

    /// Counts a command in a script file that changes files.
    pub fn count_script_writer(&mut self) {
        self.steps += STEPS_PER_WRITER;
    }

    pub fn enter_recipe(&self) -> OuterLimits {
        let Self { steps, step_limit, script_steps_left, expanded_bytes, is_halted, .. } = *self;
        OuterLimits {
            steps,
            step_limit,
            script_steps_left,
            expanded_bytes,
            error: self.error.clone(),
            is_halted,
        }
    }

    /// Drops any error from inside the recipe. Its runner then simply counts as an unknown program.
    pub fn leave_recipe(&mut self, outer: OuterLimits) {
        (self.error, self.is_halted) = (outer.error, outer.is_halted);
    }

    /// Switches to the lower limit on steps that script files have.
    pub fn enter_script(&mut self) -> OuterLimits {
        let outer = self.enter_recipe();
        (self.error, self.step_limit) = (None, self.step_limit.min(self.steps + self.script_steps_left));
        outer
    }

    /// Goes back to the limits from before the script, and returns whether the script was followed to its end.
    pub fn leave_script(&mut self, outer: OuterLimits) -> bool {
        let is_complete = self.error.is_none();
        self.script_steps_left = outer.script_steps_left.saturating_sub(self.steps - outer.steps);
        (self.step_limit, self.expanded_bytes) = (outer.step_limit, outer.expanded_bytes);
        self.leave_recipe(outer);
        is_complete
    }
}
