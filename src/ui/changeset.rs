//! A list of changes, in red and green.

use crate::change::Change;
use crate::places::Places;
use crate::policy::Decision;
use crate::preview::Prediction;

/// Lines with ANSI colours, which `output` strips where they are unwanted. Folds long lists unless `all`.
pub fn render(changes: &[Change], places: &Places, all: bool) -> String {
    changes.iter().map(|change| format!("{:?} {}\n", change.kind, places.show(&change.path))).collect()
}

/// The whole preview of a command: changes, unknowns, what matters most, and the policy's reasons.
pub fn preview(prediction: &Prediction, decision: &Decision, places: &Places, all: bool) -> String {
    render(&prediction.changes, places, all)
}
