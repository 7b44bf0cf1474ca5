//! Follows the lines that `npm run`, `make` and `just` would hand to a shell.

use std::path::Path;

use super::Interpreter;
use super::wrappers::shell_running;
use crate::disk::places::resolve;
use crate::platform::bytes::OsStrExt;
use crate::preview::recipes::{self, Recipe, Surroundings, UNKNOWN_VARIABLE};
use crate::preview::{Action, Arg};
use crate::programs::is_target_variable;
use crate::shell;
use crate::text::encoding::decode;

/// The deepest nesting of recipes that is followed, since they can call each other in a cycle.
const MAX_NESTED_RUNNERS: usize = 6;
/// The most recipe steps that are followed, for all the runners of one command together.
const MAX_RECIPE_STEPS: usize = 500;

impl Interpreter {
    /// Records a program whose effects are not known, and then the recipe behind it if it is a runner.
    pub(super) fn start_unknown(&mut self, argv: Vec<Arg>) {
        let (name, recipe) = (argv[0].name().to_owned(), self.recipe_of(&argv));
        let target_variables = self.shell.exported(is_target_variable);
        let action = Action { target_variables, ..self.start_action(argv) };
        let Some(recipe) = recipe else { return self.finish_unknown(action) };
        let runner = self.actions.len();
        self.actions.push(action);
        let (error, was_halted) = (self.error.clone(), self.halted);
        self.in_context(
            |context| (context.runner, context.runners) = (Some(runner), context.runners + 1),
            |this| this.subshell(|this| this.follow(&name, &recipe)),
        );
        // An error inside a recipe is dropped. The runner then simply counts as an unknown program.
        (self.error, self.halted) = (error, was_halted);
        let folder = resolve(&recipe.folder);
        let is_product = |path: &Path| {
            path.strip_prefix(&folder)
                .is_ok_and(|inside| recipe.products.contains(&recipe.folder.join(inside)))
        };
        for action in self.actions.iter_mut().skip(runner + 1) {
            action.loses.retain(|path| !is_product(path));
        }
        self.forget_outcome();
    }

    fn recipe_of(&mut self, argv: &[Arg]) -> Option<Recipe> {
        let reader = recipes::reader_for(argv[0].name())?;
        self.recipe_steps += 1;
        if !self.sees_disk()
            || self.context.runners >= MAX_NESTED_RUNNERS
            || self.recipe_steps > MAX_RECIPE_STEPS
        {
            return None;
        }
        let read = |path: &Path| Some(decode(&self.disk.content_of(path)?).ok()?.into_owned());
        let variable =
            |name: &str| if self.shell.variable(name).exported { self.shell.get(name) } else { None };
        reader(
            argv[0].name(),
            &argv[1..],
            &Surroundings { cwd: self.shell.cwd()?, read: &read, variable: &variable },
        )
    }

    fn follow(&mut self, runner: &str, recipe: &Recipe) {
        self.enter_folder(Some(&Arg::new(recipe.folder.as_os_str().as_bytes())));
        self.export_to_command(UNKNOWN_VARIABLE, Arg::unknown("$(...)"));
        for line in &recipe.lines {
            self.recipe_steps += 1;
            if self.recipe_steps <= MAX_RECIPE_STEPS && shell::parse(line.as_bytes()).is_ok() {
                self.maybe(|this| this.start_for(runner, shell_running(Arg::new(line)), None));
            }
        }
    }
}
