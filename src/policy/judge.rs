//! Reduces the findings on a command to one decision.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::call::ProgramCall;
use super::evaluate::{by_rule, findings};
use super::facts::CommandFacts;
use super::finding::Finding;
use super::rules::{self};
use super::zones::Zones;
use super::{Context, Coverage, Decision, Reason, Risk, Verdict, always, balanced};
use crate::config::{Config, Profile};
use crate::disk::change::Change;
use crate::preview::{Action, Prediction};
use crate::text::words::count;

/// The most reasons that a decision lists for one rule. Further matches of that rule are only counted.
const REASONS_PER_RULE: usize = 3;

/// Returns the policy's decision on a predicted command.
pub fn judge(prediction: &Prediction, config: &Config, context: Context<'_>) -> Decision {
    let is_recorded = context.coverage != Coverage::Nothing;
    // The `auto` profile allows what guard can undo. When nothing is recorded it can undo nothing, so the default
    // profile applies.
    if !is_recorded && config.profile == Profile::Auto {
        return judge(prediction, &Config { profile: Profile::Default, ..config.clone() }, context);
    }
    let mut found = findings(prediction, config, context);
    always::apply_answers(&mut found, prediction, config);
    let mut decision = decide(found, config);
    decision.reasons.iter_mut().for_each(|reason| reason.undoable &= is_recorded);
    decision
}

/// Returns the policy's decision on changes that guard would make itself, as `guard apply` does.
pub fn judge_changes(changes: &[Change], config: &Config) -> Decision {
    let zones = Zones::new(config);
    let loses = changes.iter().filter(|change| change.destroys()).map(|change| change.path.clone()).collect();
    let action =
        Action { changes: changes.to_vec(), loses, is_modelled: true, understood: true, ..Action::default() };
    let plan = Prediction { actions: vec![action], ..Prediction::default() };
    let facts = CommandFacts::new(&plan.actions, &zones);
    let call = ProgramCall::of(&plan.actions[0]);
    let mut found = Vec::new();
    for rule in rules::all() {
        if let Some(detail) = rule.check(&call, &facts) {
            found
                .push(Finding { action: Some(0), ..by_rule(rule, "The plan", &detail, call.action, config) });
        }
    }
    balanced::allow_if_nothing_is_lost(&mut found, &plan, &facts, config, None);
    if config.profile == Profile::Strict && !changes.is_empty() {
        found.push(Finding::new(
            Verdict::Ask,
            Risk::Low,
            "strict.ask",
            "The plan changes files.".into(),
            true,
        ));
    }
    decide(found, config)
}

/// Returns the strictest verdict among the findings, with the reasons for it.
fn decide(mut found: Vec<Finding>, config: &Config) -> Decision {
    found.sort_by_key(|finding| Reverse((finding.verdict, finding.risk)));
    let Some(&Finding { verdict, .. }) = found.first() else {
        let rule = format!("profile.{}", config.profile.name());
        let message = "No rule objects, and guard foresees no loss.".into();
        return Decision {
            verdict: Verdict::Allow,
            risk: Risk::Low,
            reasons: vec![Reason { rule, message, safer: None, undoable: true }],
        };
    };
    // Findings with a milder verdict are dropped, since they would only distract from the reasons that count.
    found.retain(|finding| finding.verdict == verdict);
    let risk = found[0].risk;
    let mut reasons: Vec<Reason> = Vec::new();
    let mut left_out: FxHashMap<String, u64> = FxHashMap::default();
    for Finding { reason, .. } in found {
        if reasons.iter().filter(|kept| kept.rule == reason.rule).count() == REASONS_PER_RULE {
            *left_out.entry(reason.rule).or_default() += 1;
        } else if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    for reason in reasons.iter_mut().rev() {
        if let Some(more) = left_out.remove(&reason.rule) {
            reason.message = format!("{} The same goes for {}.", reason.message, count(more, "more command"));
        }
    }
    Decision { verdict, risk, reasons }
}
