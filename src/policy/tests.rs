//! Tests the rules against their own examples, and tests the tripwires. The commands are judged and never run.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::evaluate::findings;
use super::rules::{self, Level};
use super::{Coverage, Decision, ExecVerdict, Risk, Tripwires, Verdict, judge, judge_changes};
use crate::config::{CommandPattern, Config, Origin, PathPattern, Profile};
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::platform::files::make_alias;
use crate::preview::{self, Prediction, PreviewSetup};

/// A temporary home, workspace and store, with a configuration that points to them.
struct World {
    _folder: tempfile::TempDir,
    config: Config,
}

impl World {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = "ws/top.txt ws/src/a.txt ws/build/a.o ws/.git/HEAD ws/.guard-trash-1000/x store/format home/.bashrc \
            home/.zshrc home/.ssh/id_ed25519 home/.ssh/id_ed25519.pub home/Documents/notes.txt home/dotfiles/zprofile \
            home/.config/autostart/a";
        for file in files.split_whitespace().map(|name| root.join(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "a\n").unwrap();
        }
        let [home, workspace, store] = ["home", "ws", "store"].map(|name| root.join(name));
        fs::create_dir(workspace.join("empty")).unwrap();
        fs::write(workspace.join("drop.sql"), "-- it's old\nDROP TABLE users;\n").unwrap();
        make_alias(&home, &workspace.join("to-home")).unwrap();
        make_alias("dotfiles/zprofile".as_ref(), &home.join(".zprofile")).unwrap();
        let config_dir = home.join(".config/guard");
        Self {
            _folder: folder,
            config: Config::defaults(Places { cwd: workspace.clone(), home, workspace, store, config_dir }),
        }
    }

    fn under(profile: Profile) -> Self {
        let mut world = Self::new();
        world.config.profile = profile;
        world
    }

    fn patterns(&self, texts: &[&str]) -> Vec<CommandPattern> {
        texts
            .iter()
            .map(|text| CommandPattern::new(text, None, Origin::Default, true, &self.config.places).unwrap())
            .collect()
    }

    fn predict(&self, command: &str) -> Prediction {
        let places = &self.config.places;
        let env = [("HOME", &places.home), ("GUARD_HOME", &places.store), ("PWD", &places.cwd)]
            .map(|(name, path)| (name.into(), path.into()));
        preview::predict(
            command.as_ref(),
            &PreviewSetup { places, env: &env, budget: Duration::from_secs(2) },
        )
    }

    fn judge(&self, command: &str) -> Decision {
        judge(&self.predict(command), &self.config, Coverage::Everything.into())
    }

    fn rules_matching(&self, command: &str) -> Vec<String> {
        findings(&self.predict(command), &self.config, Coverage::Everything.into())
            .into_iter()
            .map(|finding| finding.reason.rule)
            .collect()
    }

    #[track_caller]
    fn expect<'a>(&self, verdict: Verdict, commands: impl IntoIterator<Item = &'a str>) {
        let judged = commands.into_iter().map(|command| (command, self.judge(command)));
        let wrong = judged.filter(|(_, decision)| decision.verdict != verdict);
        let wrong: Vec<_> = wrong
            .map(|(command, got)| format!("{command}: {:?} by {}", got.verdict, got.reasons[0].rule))
            .collect();
        assert!(wrong.is_empty(), "wanted {verdict:?}:\n{}", wrong.join("\n"));
    }

    fn path(&self, text: &str) -> PathBuf {
        let places = &self.config.places;
        text.strip_prefix("~/").map_or_else(|| places.workspace.join(text), |inside| places.home.join(inside))
    }
}

fn commands(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.starts_with('#'))
}

#[test]
fn every_rule_matches_its_examples_and_none_of_its_near_misses() {
    let world = World::new();
    let mut wrong = Vec::new();
    for rule in rules::all() {
        assert!(!rule.examples.is_empty() && !rule.near_misses.is_empty(), "{}", rule.id);
        assert_eq!(rules::all().filter(|other| other.id == rule.id).count(), 1, "{}", rule.id);
        for (commands, should_match) in [(rule.examples, true), (rule.near_misses, false)] {
            for command in commands {
                let matching = world.rules_matching(command);
                if matching.iter().any(|id| id == rule.id) != should_match
                    || matching.iter().any(|id| id == "text.unparsed")
                {
                    wrong.push(format!(
                        "{} should match is {should_match}: {command} -> {matching:?}",
                        rule.id
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn everyday_commands_raise_no_alarm() {
    World::new().expect(Verdict::Allow, commands(include_str!("../../fixtures/policy/everyday.txt")));
}

#[test]
fn auto_runs_what_can_be_undone_and_asks_about_the_rest() {
    let world = World::under(Profile::Auto);
    world.expect(Verdict::Ask, commands(include_str!("../../fixtures/policy/lasting.txt")));
    world.expect(
        Verdict::Allow,
        ["rm -rf src", "git reset --hard", "echo x > top.txt", "chmod -R 777 src", "rm -r ~/Documents"],
    );
}

#[test]
fn what_a_snapshot_leaves_out_is_not_promised_back() {
    let world = World::under(Profile::Auto);
    fs::create_dir(world.path("src/dist")).unwrap();
    for big in ["build/big", "src/dist/big"] {
        fs::File::create(world.path(big)).unwrap().set_len(70 << 20).unwrap();
    }
    let judged = |command, coverage: Coverage| {
        let decision = judge(&world.predict(command), &world.config, coverage.into());
        (decision.verdict, decision.reasons.iter().all(|reason| reason.undoable))
    };
    assert_eq!(judged("rm top.txt", Coverage::Workspace), (Verdict::Allow, true));
    assert_eq!(judged("rm -r build", Coverage::Workspace), (Verdict::Allow, false));
    assert_eq!(judged("rm -r src", Coverage::Workspace), (Verdict::Ask, false));
    assert_eq!(judged("rm -r $(cat list)", Coverage::Workspace), (Verdict::Ask, false));
    assert_eq!(judged("rm -r src build", Coverage::Everything), (Verdict::Allow, true));
}

#[test]
fn nothing_lifts_a_catastrophe() {
    let mut world = World::under(Profile::Auto);
    world.config.allow = world.patterns(&["*", "rule:*", "rm -rf /"]);
    world.config.ask = world.patterns(&["rule:catastrophe.*"]);
    let catastrophes = rules::all().filter(|rule| rule.level == Level::Catastrophe);
    world.expect(Verdict::Deny, catastrophes.flat_map(|rule| rule.examples).copied());
    assert!(super::always_allow(&world.predict("rm -rf /"), &world.config).is_err());
}

#[test]
fn a_workspace_under_a_system_folder_is_an_ordinary_one() {
    for workspace in
        ["/var/lib/ci/no-such-job", "/usr/src/no-such-app", "/opt/no-such-app", "/root/no-such-app"]
    {
        let mut world = World::under(Profile::Auto);
        (world.config.places.workspace, world.config.places.cwd) = (workspace.into(), workspace.into());
        world.expect(Verdict::Allow, ["rm -rf *", "rm -rf build", "chmod -R u+w .", "find . -delete"]);
        assert_eq!(Tripwires::new(&world.config).on_destroy(&Path::new(workspace).join("a")), None);
    }
}

#[test]
fn risk_rises_with_the_damage() {
    let world = World::new();
    let risks = ["ls", "rm top.txt", "pkill x", "rm -rf .git", "git push -f"]
        .map(|command| world.judge(command).risk);
    assert_eq!(risks, [Risk::Low, Risk::Medium, Risk::Medium, Risk::High, Risk::High]);
}

#[test]
fn strict_runs_its_allow_list_asks_its_ask_list_and_denies_the_rest() {
    let mut world = World::under(Profile::Strict);
    (world.config.allow, world.config.ask) =
        (world.patterns(&["cargo test", "python3"]), world.patterns(&["make"]));
    world.expect(
        Verdict::Allow,
        [
            "ls -la | wc -l",
            "git status",
            "xxd -l 16 top.txt; tree -L 2; file top.txt",
            "cargo test --lib",
            "python3 x.py",
            "bash -c 'pwd'",
            "x=1; echo $x 2>/dev/null",
        ],
    );
    world.expect(
        Verdict::Ask,
        [
            "make",
            "rm top.txt",
            "mkdir new",
            "ls > new.txt",
            "git commit",
            "xxd -r drop.sql top.txt",
            "tree -o top.txt",
            "file -C -m top.txt",
            "git stash list --output=top.txt",
            "cat ~/.ssh/id_ed25519",
            "find . -delete",
        ],
    );
    let denied = [
        "cargo build",
        "./ls",
        "ls; unknown",
        "echo $(unknown)",
        "python3 -c 'print(1)'",
        "echo 1 | python3",
        "find . -exec unknown {} +",
        "if (",
    ];
    world.expect(Verdict::Deny, denied);
}

#[test]
fn an_allow_rule_lifts_only_what_it_spells_out() {
    let mut world = World::new();
    let allow = [
        "git",
        "echo",
        "cat",
        "find",
        "rm -rf build",
        "sed -i",
        "docker rm *",
        "sudo apt-get update",
        "rule:system.kill",
        "npm exec rimraf build",
    ];
    world.config.allow = world.patterns(&allow);
    world.expect(
        Verdict::Allow,
        [
            "rm -rf build",
            "sed -i s/a/b/ top.txt",
            "docker rm -f web",
            "sudo apt-get update",
            "pkill node",
            "npm exec rimraf build",
        ],
    );
    world.expect(
        Verdict::Ask,
        [
            "git push -f",
            "git reset --hard",
            "echo x > top.txt",
            "cat ~/.ssh/id_ed25519",
            "find . -name a.txt -delete",
            "rm -rf build src",
            "sudo rm -rf build",
            "rm -rf build; rm top.txt",
            "sed -i s/a/b/ ~/.bashrc",
            "docker rm -v web",
            "ssh host docker rm web",
            "docker exec db rm -r /data",
        ],
    );
    world.config.allow = world.patterns(&["rm build/*"]);
    world.expect(Verdict::Allow, ["rm build/*"]);
    world.expect(Verdict::Ask, ["rm build/../top.txt", "rm build/a.o top.txt"]);
}

#[test]
fn a_deny_rule_holds_in_any_spelling() {
    let mut world = World::new();
    world.config.deny =
        world.patterns(&["git push", "rm -rf", "sudo", "terraform *", "npm run deploy*", "rule:docker.*"]);
    world.config.allow = world.patterns(&["git push"]);
    let denied = [
        "git -C src push origin",
        "env A=1 /usr/bin/git push",
        "rm src -f -R",
        "rm --force --recursive src",
        "sudo ls",
        "terraform",
        "npm run deploy:prod",
        "docker rm x",
    ];
    world.expect(Verdict::Deny, denied);
    world.expect(Verdict::Allow, ["git commit -m push", "git stash push", "echo git push", "npm run build"]);
}

#[test]
fn static_capture_cannot_undo_what_it_cannot_predict() {
    let world = World::under(Profile::Auto);
    let judged = |command| judge(&world.predict(command), &world.config, Coverage::Named.into());
    for command in ["./cleanup.sh", "rm $(cat list)", "python3 -c 'print(1)'"] {
        assert_eq!(
            (judged(command).verdict, judged(command).reasons[0].undoable),
            (Verdict::Ask, false),
            "{command}"
        );
    }
    for command in ["rm -r src", "ls | grep a", "git status"] {
        assert_eq!(judged(command).verdict, Verdict::Allow, "{command}");
    }
}

#[test]
fn a_snapshot_covers_unknown_programs_but_not_unknown_victims() {
    let world = World::under(Profile::Auto);
    let judged = |command| judge(&world.predict(command), &world.config, Coverage::Workspace.into());
    for command in [
        "rm -r $(cat list)",
        "cat list | xargs rm",
        "cd \"$(cat list)\" && rm -r src",
        "rm -r ../$(cat list)",
        "grep -rl a ~/Documents | xargs sed -i.bak s/a/b/",
    ] {
        let decision = judged(command);
        assert_eq!(decision.verdict, Verdict::Ask, "{command}");
        assert!(decision.reasons.iter().all(|reason| !reason.undoable), "{command}");
    }
    let covered = [
        "./cleanup.sh",
        "rm -r src ~/Documents",
        "rm build/$(cat list)",
        "grep -rl a src | xargs sed -i.bak s/a/b/",
        "git reset --hard",
        "./x ~ > top.txt",
    ];
    for command in covered {
        assert_eq!(judged(command).verdict, Verdict::Allow, "{command}");
    }
}

#[test]
fn with_no_record_auto_asks_and_promises_nothing() {
    let world = World::under(Profile::Auto);
    let decision = judge(&world.predict("rm -r src"), &world.config, Coverage::Nothing.into());
    assert_eq!((decision.verdict, decision.reasons[0].undoable), (Verdict::Ask, false));
}

#[test]
fn a_program_that_starts_is_asked_about_unless_the_text_showed_it() {
    let mut world = World::new();
    world.config.allow = world.patterns(&["docker rmi *"]);
    let starts = |text: &str, lines: &[&str]| {
        let mut wires = Tripwires::new(&world.config);
        wires.announce_actions(&world.predict(text).actions, true);
        let mut start = |line: &&str| {
            let argv: Vec<OsString> = line.split(' ').map(Into::into).collect();
            match wires.on_exec(&argv, &world.config.places.cwd, &world.config) {
                ExecVerdict::Ask(reason) | ExecVerdict::Deny(reason) => reason.rule,
                ExecVerdict::Harmless | ExecVerdict::Cleared => "runs".into(),
            }
        };
        lines.iter().map(&mut start).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        starts("./ship", &["env A=1 git push -f", "git reset --hard", "docker rmi a"]),
        "git.force-push runs runs"
    );
    assert_eq!(
        starts("git push -f o a; ./ship", &["git push -f o a", "git push -f o b"]),
        "runs git.force-push"
    );
    assert_eq!(
        starts("git push -f o $(./pick)", &["git push -f o b", "git push -d o b"]),
        "runs git.delete-remote"
    );
    assert_eq!(
        starts("k delete ns a", &["kubectl delete ns a", "kubectl delete ns b"]),
        "runs cluster.delete"
    );
    assert_eq!(starts("git push $(./pick)", &["git push -f"]), "git.force-push");
    assert_eq!(starts("make && scp build/* host:www", &["scp build/new.o host:www"]), "runs");
    assert_eq!(
        starts("./test", &["docker run --name t a", "docker rm t", "docker rm db"]),
        "runs runs docker.remove"
    );
    assert_eq!(
        starts("./test", &["gh auth token", "pkill -P 42", "ssh host rm -r /srv/a"]),
        "runs runs remote.destroy"
    );
}

#[test]
fn a_rule_that_can_never_match_is_reported() {
    let mut world = World::new();
    for (text, fault) in [
        ("git push \u{2013}force", "U+2013"),
        ("git\u{200b} push", "U+200B"),
        ("rm \u{201c}a\u{201d}", "U+201C"),
        ("rm\u{a0}a.txt", "U+00A0"),
        ("curl * | sh", "shell operator"),
        ("CI=1 npm publish", "variable"),
        ("Bash(git push:*)", "program's name"),
        ("^rm -rf", "program's name"),
        ("rule:git.forcepush", "no built-in rule"),
    ] {
        world.config.deny = world.patterns(&[text]);
        let said = super::unmatchable_rules(&world.config);
        assert!(matches!(&said[..], [(message, _)] if message.contains(fault)), "{text}: {said:?}");
    }
    world.config.deny =
        world.patterns(&["terraform\u{a0}apply", "find * -exec * ';'", "rm caf\u{e9}", "rule:git.*"]);
    assert_eq!(super::unmatchable_rules(&world.config), []);
    world.expect(Verdict::Deny, ["terraform apply"]);
}

#[test]
fn the_users_protected_paths_count_inside_the_workspace() {
    let mut world = World::under(Profile::Auto);
    world.config.protected_paths =
        ["*.txt", "~/Documents"].map(|text| PathPattern::new(text, &world.config.places).unwrap()).into();
    world.expect(Verdict::Ask, ["rm top.txt", "rm -r src", "mv src lib", "touch ~/Documents/new"]);
    world.expect(Verdict::Allow, ["rm -r build", "cat top.txt"]);
    assert_eq!(
        Tripwires::new(&world.config).on_destroy(&world.path("src/a.txt")).unwrap().rule,
        "tripwire.protected"
    );
}

#[test]
fn plans_are_judged_by_their_changes() {
    let world = World::new();
    let verdict = |kind, path| judge_changes(&[Change::new(kind, world.path(path))], &world.config).verdict;
    assert_eq!(verdict(ChangeKind::Create, "new"), Verdict::Allow);
    assert_eq!(verdict(ChangeKind::Delete, "top.txt"), Verdict::Ask);
    assert_eq!(verdict(ChangeKind::Create, "~/.ssh/new"), Verdict::Ask);
    assert_eq!(verdict(ChangeKind::Create, "~/.config/guard/config.toml"), Verdict::Deny);
    assert_eq!(verdict(ChangeKind::Delete, ".guard-trash-1000"), Verdict::Deny);
}

#[test]
fn deny_rules_see_real_arguments_and_spare_builds() {
    let mut world = World::new();
    world.config.deny = world.patterns(&["git push"]);
    let wires = Tripwires::new(&world.config);
    let home = world.config.places.home.display();
    let rule = |line: &str| {
        let argv: Vec<OsString> = line.split(' ').map(Into::into).collect();
        match wires.clone().on_exec(&argv, &world.config.places.cwd, &world.config) {
            ExecVerdict::Deny(reason) => Some(reason.rule),
            _ => None,
        }
    };
    for line in [
        "rm -rf /bin /boot",
        &format!("/bin/rm -r {home}/"),
        "rm -rf ../home",
        "env A=1 chmod -R 0 /",
        "mkfs.ext4 /dev/sdz",
        "dd of=/dev/sdz",
        "find / -delete",
    ] {
        assert!(rule(line).is_some_and(|rule| rule.starts_with("catastrophe.")), "{line}");
    }
    assert_eq!(rule("git -C x push").as_deref(), Some("config.deny"));
    for line in [
        "mkfs.ext4 -F disk.img",
        "mkfs.xfs /dev/loop7",
        "rm -rf /tmp/guard-example",
        "rm -rf build",
        "dd of=/dev/null",
        "git reset --hard",
        "sudo ls",
        "",
    ] {
        assert_eq!(rule(line), None, "{line}");
    }
}

#[test]
fn unannounced_destruction_trips_outside_the_workspace_and_on_protected_paths() {
    let world = World::new();
    let mut wires = Tripwires::new(&world.config);
    let rule = |wires: &Tripwires, path: &str| wires.on_destroy(&world.path(path)).map(|reason| reason.rule);
    for path in
        ["~/.ssh/id_ed25519", "~/.bashrc", "/etc/hosts", "~/.config", "~/.gnupg/private-keys-v1.d/a.key"]
    {
        assert_eq!(rule(&wires, path).as_deref(), Some("tripwire.protected"), "{path}");
    }
    for path in ["~/Documents/notes.txt", "/srv/data/x", "/var/log/syslog"] {
        assert_eq!(rule(&wires, path).as_deref(), Some("tripwire.outside"), "{path}");
    }
    for path in [
        "src/a.txt",
        "/tmp/x/y",
        "/dev/shm/x",
        "~/.cache/pip/x",
        "~/.cargo/registry/x",
        "~/.bash_history",
        "~/.ssh/known_hosts",
        "~/.gnupg/pubring.kbx.lock",
    ] {
        assert_eq!(rule(&wires, path), None, "{path}");
    }
    wires.announce(&[
        Change::new(ChangeKind::Delete, world.path("~/Documents")),
        Change::new(ChangeKind::Append, world.path("~/.bashrc")),
    ]);
    assert_eq!(rule(&wires, "~/Documents/notes.txt"), None);
    assert!(rule(&wires, "~/.bashrc").is_some() && rule(&wires, "~/Documents2").is_some());
    for (path, scope) in [
        ("~/Pictures/2020/a.jpg", "~/Pictures"),
        ("~/.ssh/a/b", "~/.ssh"),
        ("~/a.txt", "~/a.txt"),
        ("/srv/data/x/y", "/srv/data"),
    ] {
        assert_eq!(wires.scope(&world.path(path)), world.path(scope));
    }
}

#[test]
fn a_linked_worktree_may_change_its_repository_and_the_main_checkout() {
    let mut world = World::new();
    let (main, linked) = (world.path("~/main"), world.path("~/linked"));
    for folder in [main.join(".git/objects"), main.join(".git/worktrees/linked"), linked.clone()] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(main.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    fs::write(main.join(".git/worktrees/linked/commondir"), "../..\n").unwrap();
    fs::write(linked.join(".git"), "gitdir: ../main/.git/worktrees/linked\n").unwrap();
    world.config.places.workspace = linked;
    let wires = Tripwires::new(&world.config);
    assert_eq!(wires.on_destroy(&main.join(".git/refs/heads/x")), None);
    assert_eq!(wires.on_destroy(&main.join("README.md")), None);
    assert!(wires.on_destroy(&world.path("~/main-2/README.md")).is_some());
}
