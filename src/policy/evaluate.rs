//! Applies the built-in rules, the user's lists and the profile to each action of a command. The result is a list of
//! [`Finding`]s.

use super::call::ProgramCall;
use super::facts::CommandFacts;
use super::finding::{Finding, subject};
use super::rules::{self, Level, Rule};
use super::user::{self, AllowMatch};
use super::zones::Zones;
use super::{Context, Coverage, Reason, Risk, Verdict, balanced, coverage, lists};
use crate::config::{CommandPattern, Config, Profile};
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::preview::{Action, Arg, Prediction, Stdin};
use crate::text::matching::one_of;

/// The commands that make up most of a shell script, and that no rule objects to.
const SCRIPT_FILLERS: &str = "[ test echo printf cd pushd popd export local declare readonly set shift true false : return exit dirname basename";

/// Returns the findings on every action of a command, and on the command as a whole.
pub fn findings(prediction: &Prediction, config: &Config, context: Context<'_>) -> Vec<Finding> {
    let zones = Zones::new(config);
    let facts = CommandFacts::new(&prediction.actions, &zones);
    let mut found = Vec::new();
    if let Some(error) = &prediction.parse_error {
        let verdict = if config.profile == Profile::Strict { Verdict::Deny } else { Verdict::Ask };
        let message = format!("guard cannot tell what this would do: {error}.");
        found.push(
            Finding::new(verdict, Risk::High, "text.unparsed", message, false)
                .safer("fix the syntax, or split it into smaller commands"),
        );
    }
    for (index, action) in
        prediction.actions.iter().enumerate().filter(|(_, action)| !is_script_filler(action))
    {
        let own = findings_on(action, &facts, config, context.coverage);
        // When guard traps system calls, it checks what a script file really does while the script runs. So an action
        // that was read from a script is judged beforehand only for catastrophes, which every profile denies.
        let is_left_to_tripwires = action.script.is_some() && context.coverage == Coverage::Everything;
        let own = own
            .into_iter()
            .filter(|finding| !is_left_to_tripwires || finding.reason.rule.starts_with("catastrophe."));
        found.extend(own.map(|finding| Finding { action: Some(index), ..finding }));
    }
    balanced::allow_if_nothing_is_lost(&mut found, prediction, &facts, config, context.session);
    if context.coverage == Coverage::Named && prediction.partial {
        found.push(coverage::beyond_listing());
    }
    found
}

/// Returns whether an action from a script file is only a test, an assignment or a message. No rule objects to such an
/// action, and skipping it keeps the verdict on a long script quick.
fn is_script_filler(action: &Action) -> bool {
    let is_filler = |program: &Arg| one_of(&program.lossy(), SCRIPT_FILLERS);
    action.script.is_some()
        && action.redirects_to.is_empty()
        && action.argv.first().is_some_and(is_filler)
        && !matches!(action.stdin, Stdin::File(_))
}

/// Returns the findings on one action.
fn findings_on(
    action: &Action,
    facts: &CommandFacts<'_>,
    config: &Config,
    coverage: Coverage,
) -> Vec<Finding> {
    let calls = ProgramCall::chain(action);
    let subject = || subject_with_runner(action, facts);
    let allowances = AllowMatch::all(config, &calls);
    let mut found = by_rules(&calls, facts, config, rules::all(), &subject);
    if let Some(reason) = denied_by_user(&config.deny, &calls, &config.places) {
        found.push(Finding { action: None, level: None, verdict: Verdict::Deny, risk: Risk::High, reason });
    }
    let matches_loosely =
        |pattern: &&CommandPattern| calls.iter().any(|call| user::matches_loosely(pattern, call));
    let asked: Vec<_> = config.ask.iter().filter(matches_loosely).collect();
    if let Some(pattern) = asked.first() {
        found.push(Finding::new(
            Verdict::Ask,
            Risk::Medium,
            "config.ask",
            cite(pattern, &subject(), "ask"),
            true,
        ));
    }
    // The strict profile's lists do not apply to the actions from a Makefile or a script. A user who allows `make`
    // accepts what the Makefile runs.
    if config.profile == Profile::Strict && action.runner.is_none() {
        let listed = UserListing {
            allowed: !allowances.is_empty(),
            asked: asked.iter().any(|pattern| pattern.trusted),
        };
        found.extend(strict_finding(&calls, facts, listed, &subject()));
    }
    let uncovered = match coverage {
        _ if !allowances.is_empty() => None,
        Coverage::Named => coverage::beyond_prediction(&calls[0], &subject()),
        Coverage::Workspace => coverage::beyond_workspace(action, &found, facts, &subject())
            .or_else(|| coverage::left_out_of_snapshot(action, &found, facts, &subject())),
        Coverage::Everything | Coverage::Nothing => None,
    };
    if let Some(uncovered) = uncovered {
        if coverage == Coverage::Workspace {
            found.iter_mut().for_each(|finding| finding.reason.undoable = false);
        }
        found.push(uncovered);
    }
    if coverage != Coverage::Nothing {
        super::databases::promise_undo(&mut found, &calls, facts, config);
    }
    found
}

/// Returns a finding for each of `rules` that matches one of an action's calls. The user's `allow` list may turn a
/// finding's verdict from ask to allow.
pub fn by_rules(
    calls: &[ProgramCall<'_>],
    facts: &CommandFacts<'_>,
    config: &Config,
    rules: impl Iterator<Item = &'static Rule>,
    subject: &dyn Fn() -> String,
) -> Vec<Finding> {
    let action = calls[0].action;
    let mut found = Vec::new();
    for rule in rules {
        let Some(detail) = calls.iter().find_map(|call| rule.check(call, facts)) else { continue };
        let mut finding = by_rule(rule, &subject(), &detail, action, config);
        let is_allowed = || {
            AllowMatch::all(config, calls).iter().any(|allowance| allowance.overrides(rule, facts))
                || (rule.level != Level::Catastrophe && user::allows_recipe_of(action, facts, config))
        };
        if finding.verdict == Verdict::Ask && !user::names_rule(&config.ask, rule.id) && is_allowed() {
            finding.allow("Your config allows it.");
        }
        found.push(finding);
    }
    found
}

/// Turns a built-in rule that matched into a finding, with the verdict that the profile and the user's `rule:ID`
/// entries give it.
pub fn by_rule(rule: &Rule, subject: &str, detail: &str, action: &Action, config: &Config) -> Finding {
    let named_in = |patterns| user::names_rule(patterns, rule.id);
    // In a Makefile or a script, two kinds of catastrophe are asked about instead of denied. One is a download that is
    // piped to a shell, since that often runs only if a tool is missing. The other is an action with an unknown
    // argument, since guard reads such files only roughly. A denial would leave the user no way to run the file.
    let is_doubtful_recipe = action.runner.is_some()
        && (rule.id == "catastrophe.download" || action.argv.iter().any(|arg| !arg.known));
    let level = match rule.level {
        Level::Catastrophe if is_in_container(action) || is_doubtful_recipe => Level::Grave,
        level if action.remote.is_some() => level.max(Level::Lasting),
        level => level,
    };
    let verdict = match level.verdict(config.profile) {
        _ if named_in(&config.deny) => Verdict::Deny,
        Verdict::Allow if named_in(&config.ask) => Verdict::Ask,
        verdict => verdict,
    };
    let reason = Reason { undoable: level.is_undoable(), ..rule.reason(subject, detail) };
    let mut finding = Finding { action: None, level: Some(level), verdict, risk: level.risk(), reason };
    let is_allowed_by_id =
        rule.level != Level::Catastrophe && named_in(&config.allow) && !named_in(&config.ask);
    if verdict == Verdict::Ask && is_allowed_by_id {
        finding.allow("Your config allows it.");
    }
    finding
}

/// Returns whether the action runs in a container. A container may be disposable, so a catastrophe inside one is
/// asked about instead of denied.
pub fn is_in_container(action: &Action) -> bool {
    action.remote.is_some() && !action.wrappers.iter().any(|wrapper| wrapper == "ssh")
}

/// Returns the reason for a denial, if a pattern in the user's `deny` list matches one of `calls`.
pub fn denied_by_user(deny: &[CommandPattern], calls: &[ProgramCall<'_>], places: &Places) -> Option<Reason> {
    let pattern =
        deny.iter().find(|pattern| calls.iter().any(|call| user::matches_loosely(pattern, call)))?;
    let subject = subject(calls.first()?.action, places);
    Some(Reason {
        rule: "config.deny".into(),
        message: cite(pattern, &subject, "deny"),
        safer: None,
        undoable: false,
    })
}

/// Returns a message that names the user's pattern that matched, and where it is configured.
fn cite(pattern: &CommandPattern, subject: &str, list: &str) -> String {
    let because = pattern
        .reason
        .as_ref()
        .map(|reason| format!(": {}", reason.trim_end_matches('.')))
        .unwrap_or_default();
    format!("{subject} matches the {list} rule \"{}\" ({}){because}.", pattern.text, pattern.origin)
}

/// Whether the user's `allow` and `ask` lists match an action.
#[derive(Clone, Copy)]
struct UserListing {
    allowed: bool,
    asked: bool,
}

/// Returns the `strict` profile's own finding on an action. Read-only and allowed programs get none, well-known file
/// tools are asked about, and inline code and unlisted programs are denied.
fn strict_finding(
    calls: &[ProgramCall<'_>],
    facts: &CommandFacts<'_>,
    listed: UserListing,
    subject: &str,
) -> Option<Finding> {
    let (call, action) = (&calls[0], calls[0].action);
    let finding = |verdict, rule, says| {
        Some(Finding::new(verdict, Risk::Medium, rule, format!("{subject} {says}."), true))
    };
    // An awk script counts as inline code only if it can start other programs.
    let is_program = |call: &ProgramCall<'_>| {
        rules::inline_code(call, facts).is_some_and(|code| {
            !call.is("awk gawk mawk") || code.contains("system") || code.contains("getline")
        })
    };
    if calls.iter().any(is_program) {
        return finding(Verdict::Deny, "strict.inline", "runs inline code, which the strict profile denies");
    }
    let redirects = action.changes.iter().any(|change| action.redirects_to.contains(&change.path));
    let is_read_only = lists::is_read_only(call) && action.remote.is_none();
    let changes_files = !action.changes.is_empty() || !action.unknown.is_empty();
    if (listed.allowed && !redirects) || listed.asked || (is_read_only && !changes_files) {
        None
    } else if listed.allowed || is_read_only || (lists::is_asked(call) && action.remote.is_none()) {
        let destroys = action.changes.iter().any(|change| change.kind != ChangeKind::Create);
        let asked =
            finding(Verdict::Ask, "strict.ask", "may change files, which the strict profile asks about");
        asked.map(|asked| Finding { risk: if destroys { Risk::Medium } else { Risk::Low }, ..asked })
    } else {
        let denied = finding(
            Verdict::Deny,
            "strict.unlisted",
            "is on neither the allow list nor the ask list of the strict profile",
        );
        denied.map(|denied| denied.safer("the user can add it to `allow` or `ask` in guard's config"))
    }
}

/// Quotes the action for a message. For an action from a Makefile or a script, which the user did not type, it adds the
/// command that runs it: "`rm -r build`, run by `make clean`,".
fn subject_with_runner(action: &Action, facts: &CommandFacts<'_>) -> String {
    let places = &facts.zones.places;
    match action.runner.and_then(|runner| facts.actions.get(runner)) {
        Some(runner) if action.argv.is_empty() && action.redirects_to.is_empty() => subject(runner, places),
        Some(runner) => format!("{}, run by {},", subject(action, places), subject(runner, places)),
        None => subject(action, places),
    }
}
