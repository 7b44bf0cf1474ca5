//! Rules for git, its remotes, and code hosts such as GitHub.
//!
//! [`ProgramCall::fits`] explains patterns such as `"git push -f|--force !-n"`.

use super::Level::{Destroys, Grave, Lasting};
use super::Matcher::PatternsUnless;
use super::files::is_from_mktemp;
use super::{Rule, patterns};
use crate::policy::call::ProgramCall;
use crate::policy::facts::CommandFacts;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "git.force-push", level: Grave,
        matcher: patterns(&["git push -f|--force|--mirror !-n", "git push .. +* !-n", "hg push -f|--force"]),
        does: "overwrites history on the remote",
        safer: Some("push to a new branch, or use --force-with-lease"),
        examples: &[
            "git push --force", "git push -uf origin main",
            "git -C src -c a=b --no-pager push origin main -f", "git push origin +main", "git push --mirror",
        ],
        near_misses: &[
            "git push -u origin feature", "git push --follow-tags", "git push -nf", "git commit -m 'push -f'",
            "git stash push -f", "git push -o -f",
        ],
    },
    Rule {
        id: "git.lease-push", level: Lasting,
        matcher: patterns(&["git push --force-with-lease !-n !-f|--force"]),
        does: "rewrites a branch on the remote",
        safer: Some("push to a new branch"),
        examples: &["git push --force-with-lease", "git push --force-with-lease=main:abc origin"],
        near_misses: &["git push", "git push --force-with-lease --dry-run"],
    },
    Rule {
        id: "git.delete-remote", level: Grave,
        matcher: patterns(&[
            "git push -d|--delete|--prune !-n", "git push .. :* !: !-n", "svn delete|rm .. *://*",
        ]),
        does: "deletes branches or tags on the remote",
        safer: None,
        examples: &[
            "git push origin --delete old", "git push origin :old", "git push --prune origin",
            "git push --del origin v1",
        ],
        near_misses: &["git push origin HEAD:main", "git fetch --prune", "git push origin :"],
    },
    Rule {
        id: "git.discard", level: Destroys,
        matcher: PatternsUnless(&[
            "git reset --hard|--merge", "git checkout -f|--force|--ours|--theirs|-p|--patch",
            "git checkout -- .. *", "git checkout .. .|./|:/",
            "git switch -f|--force|--discard-changes", "git restore !-S|--staged",
            "git restore -W|--worktree", "git checkout-index -f|--force",
            "git read-tree -u --reset", "git worktree remove -f|--force", "git submodule deinit -f|--force",
            "git rm -f|--force !--cached !-n",
            "hg revert|purge", "hg update -C|--clean", "svn revert",
        ], finds_nothing_to_discard),
        does: "throws away uncommitted work",
        safer: Some("`git stash -u` sets it aside instead"),
        examples: &[
            "git reset --hard", "git reset HEAD~1 --har", "git checkout -- .", "git checkout .",
            "git -C src checkout -- a.txt", "git restore src", "git restore -SW src", "git switch -f main",
            "git submodule foreach 'git reset --hard'",
        ],
        near_misses: &[
            "git reset --soft HEAD~1", "git reset top.txt", "git checkout -b feature",
            "git restore src --staged", "git switch main", "git checkout main --", "git checkout -bfix-footer",
            "git switch -cfix", "git restore --staged -sWIP top.txt",
        ],
    },
    Rule {
        id: "git.clean", level: Destroys, matcher: PatternsUnless(&["git clean !-n"], finds_nothing_to_discard),
        does: "deletes files that git has no copy of",
        safer: Some("`git clean -n` lists them first"),
        examples: &[
            "git clean -fdx", "git clean -fd -- drafts --dry-run", "git clean -f -e -n",
            "git submodule foreach git clean -fdx", "git clean -fd -enode_modules",
        ],
        near_misses: &["git clean -ndx", "git clean --dry-run -f", "git log clean"],
    },
    Rule {
        id: "git.drop", level: Destroys,
        matcher: PatternsUnless(&[
            "git stash drop|clear", "git branch -D", "git branch -d|--delete -f|--force",
            "git reflog expire|delete|drop !-n", "git gc --prune=now|--prune=all",
            "git prune !-n", "git update-ref -d", "git filter-branch|filter-repo !--analyze", "git-filter-repo|bfg",
        ], is_in_new_repository),
        does: "drops commits or stashes that may exist nowhere else",
        safer: Some("tag them first; `git branch -d` deletes only what is merged"),
        examples: &[
            "git stash clear", "git branch -D old", "git reflog expire --expire=now --all",
            "git gc --prune=now", "git filter-branch --tree-filter x",
        ],
        near_misses: &[
            "git stash pop", "git stash -m drop", "git branch -d merged", "git gc", "git remote prune origin",
        ],
    },
    Rule {
        id: "github.delete", level: Grave,
        matcher: patterns(&[
            "gh|glab * delete|delete-asset|item-delete|field-delete !alias|cache|config|search|extension",
            "gh|glab repo archive|transfer|rename", "gh|glab repo * delete",
            "gh repo edit --visibility", "gh repo sync --force", "gh secret|variable remove",
            "gh|glab api -X=DELETE|-X=delete|--method=DELETE|--method=delete",
        ]),
        does: "deletes, transfers or exposes something on the code host",
        safer: None,
        examples: &[
            "gh repo delete me/app --yes", "gh -R me/app release delete v1", "gh api -X DELETE repos/me/app",
            "gh api repos/me/app --method=DELETE", "gh repo edit --visibility public",
        ],
        near_misses: &[
            "gh pr create --title delete", "gh issue list --search delete", "gh api repos/me/app",
            "gh search issues delete", "gh repo view",
        ],
    },
    Rule {
        id: "github.merge", level: Lasting,
        matcher: patterns(&[
            "gh pr merge !--disable-auto", "glab mr merge", "gh|glab release create", "gh secret set",
        ]),
        does: "changes the shared repository for everyone",
        safer: None,
        examples: &["gh pr merge 12 --squash", "gh release create v1"],
        near_misses: &["gh pr view 12", "gh pr checks", "gh release list"],
    },
];

/// Returns whether the call has nothing to discard, as when it restores an unchanged path or cleans a clean tree.
fn finds_nothing_to_discard(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    let action = call.action;
    let finds_nothing = action.lists_discards
        && action.changes.iter().all(|change| !change.destroys())
        && facts.knows_effects_before(action);
    finds_nothing || is_in_new_repository(call, facts)
}

/// Returns whether the call works in a repository that the same command creates, so that no existing work can be lost.
fn is_in_new_repository(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    call.action.is_in_new_repository || is_in_new_temp_repository(call, facts)
}

/// Returns whether the call works in a repository that the same command creates in a folder from `mktemp -d`. The
/// preview cannot name that folder, so this looks for a `cd` or a `git -C` that is given the output of `mktemp`.
fn is_in_new_temp_repository(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    let is_in_temp = |git: &ProgramCall<'_>| match git.words.first().filter(|word| word.text == "-C") {
        Some(_) => git.words.get(1).is_some_and(|folder| is_from_mktemp(folder.arg, facts)),
        None if git.action.cwd.is_some() => false,
        None => facts
            .calls_before(git.action)
            .find(|earlier| earlier.is("cd pushd popd"))
            .is_some_and(|cd| cd.operands().next().is_some_and(|folder| is_from_mktemp(folder.arg, facts))),
    };
    let makes_repository = |earlier: &ProgramCall<'_>| {
        earlier.fits("git init|clone")
            && (is_in_temp(earlier) || earlier.operands().any(|word| is_from_mktemp(word.arg, facts)))
    };
    !call.has("--git-dir|--work-tree")
        && !call.fits("git worktree")
        && is_in_temp(call)
        && facts.calls_before(call.action).any(|earlier| makes_repository(&earlier))
        && !facts.calls_before(call.action).any(|earlier| earlier.is("mv"))
}
