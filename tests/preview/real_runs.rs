//! Each command is predicted and then really run: the same files must appear, go and change.
//!
//! The tests that are only for Linux use options of GNU's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::common::Scratch;
use crate::{check_all, list};

pub const TREE: &str = "mkdir -p src/lib docs empty cache log/cache && ln -s top.txt link && ln -s docs shortcut
    for f in top.txt notes.txt .env 'two words' src/a.txt src/b.txt src/lib/c.md docs/a.txt cache/x log/y log/cache/z
    do echo \"old $f\" > \"$f\"; done; touch -t 202001010000 notes.txt";

const REPOSITORY: &str = "git init -q . && echo cache > .gitignore && git add -A && git commit -qm one
    echo two > notes.txt && echo two > later && git add -A && git commit -qm two
    echo edit > top.txt; echo edit > src/a.txt; rm docs/a.txt; echo new > 'src/né w'; echo new > staged; git add staged";

/// Returns the mode and content of each path below `root`, except for `.git`.
fn state(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let describe = |path: PathBuf| {
        let content = match path.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if path.is_file() => fs::read(&path).unwrap(),
            Err(_) => Vec::new(),
        };
        let mode = path.symlink_metadata().unwrap().mode();
        (path, (mode, content))
    };
    entries.map(|entry| describe(entry.unwrap().path().to_owned())).collect()
}

/// Runs `command`, and returns how guard's prediction differed from what happened, if it did. `shell` is a value of
/// `--shell`.
pub fn fault(shell: &str, setup: &str, command: &str) -> Option<String> {
    let scratch = Scratch::new(setup);
    let before = state(&scratch.workspace);
    let report = scratch.guard(&["check", "--json", "--shell", shell, command]).json();
    assert_eq!(state(&scratch.workspace), before, "predicting `{command}` changed something");
    if shell == "bash" {
        scratch.bash(command);
    } else {
        crate::powershell::run_in_pwsh(&scratch, command);
    }
    let after = state(&scratch.workspace);
    let changed: BTreeSet<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    let mut explained = BTreeSet::new();
    for change in list(&report["changes"]) {
        let (kind, path) = (change["kind"].as_str().unwrap(), Path::new(change["path"].as_str().unwrap()));
        let from = change["from"].as_str().map(Path::new);
        let is_right = match kind {
            "create" => after.contains_key(path) && !before.contains_key(path),
            "delete" => before.contains_key(path) && !after.contains_key(path),
            "move" => after.contains_key(path) && before.contains_key(from.unwrap()),
            "metadata" => after.contains_key(path),
            _ => after.contains_key(path) && before.get(path) != after.get(path),
        };
        if !is_right {
            return Some(format!("{command}\n  did not happen: {change}"));
        }
        let covers = |real: &Path| {
            real == path
                || kind != "metadata" && real.starts_with(path)
                || from.is_some_and(|from| real.starts_with(from))
        };
        explained.extend(changed.iter().copied().filter(|real| covers(real)));
    }
    let missed: Vec<_> = changed.difference(&explained).collect();
    (!missed.is_empty() || !list(&report["unknown"]).is_empty())
        .then(|| format!("{command}\n  missed {missed:?}, unknown {}", report["unknown"]))
}

#[track_caller]
fn assert_predicted(setup: &str, commands: &str) {
    let faults: Vec<_> =
        commands.lines().filter_map(|command| fault("bash", setup, command.trim())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn deleting_moving_and_copying() {
    assert_predicted(
        TREE,
        r#"rm -rf src *.txt
        rm -v top.txt absent docs
        rm -- *
        rm -rf . shortcut/
        rm -d empty docs link; rmdir log
        rm top.txt && false && rm -r src
        rm .env; [ -f top.txt ] && exit; rm top.txt
        mv src code && rm code/a.txt && echo new > code/lib/c.md
        mkdir d && mv *.txt d/ && rm -rf d
        for f in *.txt; do mv "$f" sorted; done
        for f in src/*.txt; do mv "$f" "${f%.txt}.md"; done
        mv top.txt notes.txt absent
        mv -n top.txt notes.txt; mv src/a.txt shortcut
        mv -b top.txt notes.txt; mv -t empty src docs
        mv src src/lib; mv top.txt nowhere/
        cp notes.txt link; cp -r src/. docs
        cp -r src copy && rm copy/a.txt; cp src elsewhere
        cp --parents src/lib/c.md docs; install -D top.txt new/bin/t
        ln -sfn src shortcut; ln -s src/a.txt; ln notes.txt top.txt
        ln -s src s && echo x > s/b.txt
        mkdir -p x/y/z; mkdir p/q; touch x/y/f; mkfifo pipe
        chmod -R go-rx src; chmod -w link
        cd src && rm {a,b}.txt; cd nowhere; rm -r lib
        cd shortcut/.. && (cd src; rm a.txt); rm top.txt"#,
    );
}

#[test]
#[cfg(target_os = "linux")]
fn writing() {
    assert_predicted(
        TREE,
        r#"echo x > link; echo y >> notes.txt; ls absent 2> errors >/dev/null
        { echo a; echo b; } &> top.txt; > notes.txt; echo x > absent/f
        echo x | tee -a top.txt new; truncate -s 1 notes.txt; printf X | dd of=.env conv=notrunc
        sed -i.bak s/old/new/ src/*.txt; sed -n -e p top.txt; sed --in-place -e 1d link
        sort -uo top.txt notes.txt; sort --out=sorted notes.txt; uniq src/a.txt src/b.txt
        shred -zu top.txt; gzip notes.txt; gzip -k .env
        tar cf all.tar src
        echo 'rm top.txt' > s.sh; sh s.sh"#,
    );
    assert_predicted(
        &format!("{TREE}; tar cf old.tar src; rm -r src/lib; echo 1 | tee src/*"),
        "tar xf old.tar\ntar -xf old.tar -C empty",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn finding_and_wrapping() {
    assert_predicted(
        TREE,
        r#"find . -name cache -o -name log -prune -exec rm -rf {} +
        find . \( -name cache -o -name log \) -prune -exec rm -rf {} \;
        find . -path ./src -prune -o -type f -name '*.txt' -print0 | xargs -0 rm
        cd src; find ./ -delete
        find . -name '*.txt' ! -name 'a*' -delete
        find . -type d -empty -delete; find . -type f -mtime +7 -delete; find log -delete
        find . -mindepth 2 -maxdepth 2 -regex '.*/\(a\|x\).*' -execdir mv {} {}.old \;
        find src -type f -exec sh -c 'mv "$1" "${1%.*}"' _ {} \;
        find . -name 'two*' | while IFS= read -r f; do rm "$f"; done
        rm $(find src -name '*.txt') `ls docs/*`
        ls | grep 'txt$' | sort | xargs -I{} mv {} empty/{}.old
        env -C src nice -n 5 timeout 9 rm a.txt; env -S 'rm top.txt'; command rm notes.txt
        export D=src; E=docs; bash -ec 'rm $D/a.txt "$1" $E' _ top.txt
        echo 'rm top.txt' | sh; bash <<< 'rm notes.txt'; eval "rm -r" docs; flock lock -c 'rm .env'"#,
    );
}

#[test]
fn git() {
    assert_predicted(
        &format!("{TREE}\n{REPOSITORY}"),
        "git reset --hard
        git reset -q --hard HEAD~1
        git clean -fdx
        git clean -n; git restore --staged .; git checkout -b topic
        git -C src clean -f -- . --dry-run
        git -C src checkout -- a.txt
        git checkout HEAD~1 notes.txt
        git checkout .
        git checkout HEAD~1 -- .
        git checkout --no-overlay HEAD~1 -- later
        git restore top.txt docs
        git rm -qf notes.txt; git mv later sooner
        git stash -u
        git diff --output=notes.txt",
    );
}

#[test]
fn what_git_starts() {
    let aliases = r#"git config --global alias.undo 'reset -q --hard'; git config --global alias.drop '!rm .env'
        git config alias.drop '!f() { rm -r "$GIT_PREFIX$1"; }; f'; git config alias.again undo"#;
    assert_predicted(
        &format!("{TREE}\n{REPOSITORY}\n{aliases}"),
        "git -c alias.x='!rm -rf docs' x
        cd src; git -c alias.X='!rm' x top.txt
        git -C src drop lib
        git again HEAD~1
        git config alias.new '!rm top.txt'; git new",
    );
    assert_predicted(
        &format!("{TREE}\n{REPOSITORY}; git commit -qam three"),
        "cd src; git rebase -x 'rm -r cache' HEAD~1",
    );
}

#[test]
#[ignore = "needs rsync"]
fn rsync() {
    assert_predicted(
        TREE,
        "rsync -a --delete docs/ src/
        rsync -a --delete --exclude lib docs/ src
        rsync -r src docs; rsync top.txt notes.txt; rsync -an --delete empty/ log/",
    );
}

#[test]
fn asking_git_runs_nothing_that_the_repository_names() {
    let scratch = Scratch::new(&format!(
        "{TREE}\n{REPOSITORY}
        echo '* filter=spy' > .git/info/attributes; touch -t 203701010000 notes.txt
        for key in filter.spy.clean filter.spy.process core.fsmonitor; do git config $key 'touch ran; false'; done
        git config filter.spy.required true"
    ));
    let index = fs::read(scratch.workspace.join(".git/index")).unwrap();
    for report in
        check_all(&scratch, &["git reset --hard HEAD~1", "git clean -fd", "git rm -r src", "rm top.txt"])
    {
        assert!(!list(&report["changes"]).is_empty(), "{report}");
    }
    assert!(!scratch.has("ran"));
    assert_eq!(fs::read(scratch.workspace.join(".git/index")).unwrap(), index);
}
