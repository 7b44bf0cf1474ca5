//! The limits that keep a prediction fast, whatever the command is.

use std::time::Duration;

use crate::disk::budget::Budget;
use crate::text::words::{bytes, grouped};

/// The deepest nesting of commands, functions, wrappers and expansions that is simulated.
const MAX_DEPTH: usize = 128;

/// The most words that one command may have after expansion.
pub const MAX_WORDS: usize = 100_000;

/// The most text that the expansions of one command may produce in total.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// The most steps in one prediction. A step is one small unit of work, such as a command, an expansion or a match.
const MAX_STEPS: usize = 1_000_000;

/// How long the interpreter may keep working after the time budget for reading the disk has run out.
const MAX_OVERTIME: Duration = Duration::from_millis(500);

/// The most bytes that are read from all the script files of one command together.
pub const MAX_SCRIPT_BYTES: usize = 256 << 10;

/// The most steps that are spent in all the script files of one command together.
pub const MAX_SCRIPT_STEPS: usize = 3_000;

/// The extra steps that a command in a script file costs if it changes files, since the policy takes much longer to
/// judge such a command.
pub const STEPS_PER_WRITING_COMMAND: usize = 10;

/// The most recipes and recipe lines that are simulated, for all the task runners of one command together. A recipe is
/// the list of shell lines that a task runner such as `make` would run.
const MAX_RECIPE_STEPS: usize = 500;

/// Parsing is the costliest work on text, so each parsed byte counts as this many expanded bytes.
pub const PARSING_COST: usize = 8;

/// Each word or list item counts as this many expanded bytes on top of its text, so that many empty words reach
/// [`MAX_EXPANDED_BYTES`] too.
pub const WORD_COST: usize = 16;

/// Each argument that field splitting yields, and each value that is copied out of a variable, counts as this many
/// expanded bytes on top of its text.
pub const FIELD_COST: usize = 64;

/// Counts the work that a prediction has done, and halts the prediction when a limit is exceeded.
///
/// After a halt, every request for more work is refused, so that the interpreter unwinds without simulating anything
/// else. This type also keeps the prediction's first error, which may be an exceeded limit or a syntax error.
pub struct Limits {
    /// A copy of the time budget for reading the disk. It is used only to check the elapsed time.
    budget: Budget,
    depth: usize,
    steps: usize,
    /// The number of steps after which the prediction halts. The limit is lower inside a script file.
    step_limit: usize,
    script_steps_left: usize,
    script_bytes_left: usize,
    /// The number of recipes and recipe lines so far.
    recipe_steps: usize,
    expanded_bytes: usize,
    error: Option<String>,
    is_halted: bool,
}

/// The state of [`Limits`] before a script file or a recipe began. It is restored afterwards, so that an error inside
/// the script or recipe does not halt the rest of the command.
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

    /// Records an error without halting. Only the first error of a prediction is kept.
    pub fn note_error(&mut self, message: String) {
        self.error.get_or_insert(message);
    }

    pub fn halt(&mut self, reason: String) {
        self.note_error(reason);
        self.is_halted = true;
    }

    /// Halts the prediction because a command expands to more than [`MAX_WORDS`] words.
    pub fn halt_for_words(&mut self) {
        self.halt(format!("it expands to more than {} words", grouped(MAX_WORDS as u64)));
    }

    /// Counts one step, and returns whether the limits on steps and time allow it.
    pub fn step(&mut self) -> bool {
        self.steps += 1;
        let is_late = self.budget.is_over_cpu_time_by(MAX_OVERTIME);
        if !self.is_halted && (self.steps > self.step_limit || is_late) {
            self.halt("it takes too many steps to follow".into());
        }
        !self.is_halted
    }

    /// Counts `count` more bytes of expanded text, and returns whether the prediction may continue.
    pub fn count_bytes(&mut self, count: usize) -> bool {
        self.expanded_bytes = self.expanded_bytes.saturating_add(count);
        if !self.is_halted && self.expanded_bytes > MAX_EXPANDED_BYTES {
            self.halt(format!("it expands to more than {}", bytes(MAX_EXPANDED_BYTES as u64)));
        }
        !self.is_halted
    }

    /// Counts the parsing of `length` bytes, as for `eval`, and returns whether the prediction may continue. The text
    /// of the outermost command is not counted.
    pub fn count_parsing(&mut self, length: usize) -> bool {
        self.depth == 0 || self.count_bytes(length * PARSING_COST)
    }

    /// Enters one more level of nesting, and returns whether the limits allow that. If they do, the caller must call
    /// [`Self::ascend`] later.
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

    /// Counts a script file of `length` bytes. Returns `None` if that would exceed [`MAX_SCRIPT_BYTES`].
    pub fn count_script_bytes(&mut self, length: usize) -> Option<()> {
        self.script_bytes_left = self.script_bytes_left.checked_sub(length)?;
        Some(())
    }

    /// Counts the extra cost of a command that is in a script file and changes files.
    pub fn count_writing_command(&mut self) {
        self.steps += STEPS_PER_WRITING_COMMAND;
    }

    /// Saves the state that [`Self::leave_recipe`] restores after a task runner's recipe.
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

    /// Discards any error from inside the recipe. The task runner that started the recipe still counts as an unknown
    /// program.
    pub fn leave_recipe(&mut self, outer: OuterLimits) {
        (self.error, self.is_halted) = (outer.error, outer.is_halted);
    }

    /// Switches to the lower limit on steps that script files have.
    pub fn enter_script(&mut self) -> OuterLimits {
        let outer = self.enter_recipe();
        (self.error, self.step_limit) = (None, self.step_limit.min(self.steps + self.script_steps_left));
        outer
    }

    /// Restores the limits from before the script, and returns whether the script was simulated to its end without
    /// error.
    pub fn leave_script(&mut self, outer: OuterLimits) -> bool {
        let is_complete = self.error.is_none();
        self.script_steps_left = outer.script_steps_left.saturating_sub(self.steps - outer.steps);
        (self.step_limit, self.expanded_bytes) = (outer.step_limit, outer.expanded_bytes);
        self.leave_recipe(outer);
        is_complete
    }
}
