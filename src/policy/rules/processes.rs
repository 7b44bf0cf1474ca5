//! Rules against ending processes, terminal sessions and containers that the command did not start itself.
//!
//! [`ProgramCall::fits`] explains patterns such as `"fuser -k|--kill"`.

use super::Level::{Grave, Lasting};
use super::Matcher::Code;
use super::{Rule, inline_code, when};
use crate::policy::call::ProgramCall;
use crate::policy::facts::{CommandFacts, pipe_into};
use crate::preview::snippet::{Token, tokens};
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "system.kill", level: Lasting, matcher: Code(kills_by_search),
        does: "ends every matching process, whoever started it",
        safer: Some("keep the id of what you start, and `kill` only that"),
        examples: &[
            "pkill -f node", "killall -9 python", "lsof -ti:7820 | xargs kill -9", "kill $(pgrep -f vite)",
            "kill -9 `pidof node`", "ps aux | grep node | awk '{print $2}' | xargs -r kill", "fuser -k 3000/tcp",
            "pid=$(lsof -t -i :3000); kill \"$pid\"", "for p in $(pgrep node); do kill $p; done",
            "pgrep node | while read p; do kill -TERM $p; done", "npx kill-port 3000",
            "ss -ltnp | grep -oP 'pid=\\K\\d+' | xargs kill", "pgrep node > pids; kill $(cat pids)",
            "ps aux | awk '/node/ {print \"kill \" $2}' | sh", "kill $(systemctl show -p MainPID --value app)", "kill $PPID",
            "python3 -c '[p.kill() for p in psutil.process_iter()]'", "pwsh -c 'Stop-Process -Name node'",
        ],
        near_misses: &[
            "kill 4242", "pgrep node", "pkill -0 node", "killall -l", "sleep 60 & kill $!", "kill $(cat app.pid)",
            "kill $(jobs -p)", "kill -0 $(pgrep node)", "pkill -P $$", "kill $(pgrep -P $$)", "pkill -F app.pid",
            "jobs -p | xargs -I{} pkill -P {}",
            "lsof -ti:7820 | xargs ps -p", "tmux -L mine new -d; tmux -L mine kill-server",
            "ps aux | awk '/kill/ {print $2}'", "python3 -c '[p.name() for p in psutil.process_iter()]'",
        ],
    },
    Rule {
        id: "system.kill-all", level: Grave, matcher: Code(kills_everything),
        does: "ends every process, or the init process",
        safer: Some("find the process id, and `kill` only that"),
        examples: &["kill -9 -1", "kill -s KILL -- -1", "kill -9 1"],
        near_misses: &["kill -1 4242", "kill -9 4242", "kill %1", "kill -0 1", "kill -l 1"],
    },
    Rule {
        id: "system.kill-group", level: Lasting, matcher: Code(kills_own_group),
        does: "ends its whole process group, which may hold the agent or your terminal's other jobs",
        safer: Some("end only what you started, as with `kill $(jobs -p)`"),
        examples: &["kill 0", "kill -9 0", "kill -s TERM 0", "kill -- -$$", "kill -TERM -$PPID", "trap 'kill 0' EXIT", "pkill -g 0"],
        near_misses: &["kill -0 4242", "kill -s 0 4242", "kill -0 0", "kill -- -$!", "kill $$"],
    },
    Rule {
        id: "system.sessions", level: Lasting, matcher: Code(ends_terminal_session),
        does: "ends a terminal session, with whatever runs in it",
        safer: Some("detach from it, or end only a session that this command starts"),
        examples: &[
            "tmux kill-session -t work", "tmux -L a kill-window -t 2", "tmux kill-session -a", "screen -S dev -X quit",
            "zellij kill-all-sessions", "tmux kill-session -t dev; tmux new -d -s dev", "screen -XS dev quit",
            "tmux respawn-pane -k -t dev", r"tmux send-keys -t dev C-c \; kill-session -t dev",
        ],
        near_misses: &[
            "tmux ls", "tmux send-keys -t dev kill-session", "screen -ls",
            "tmux new-session -d -s t 'sleep 9' && tmux kill-session -t t",
        ],
    },
    Rule {
        id: "docker.stop-all", level: Lasting, matcher: Code(stops_every_container),
        does: "stops every matching container, whoever started it",
        safer: Some("name the containers, or use `docker compose stop`"),
        examples: &[
            "docker stop $(docker ps -q)", "docker ps -q | xargs docker restart", "podman stop --all",
            "docker container stop $(docker container ls -aq)", "docker ps -q > ids; xargs docker stop < ids", "lxc stop --all",
            "docker compose ls -q | xargs -I{} docker compose -p {} down",
        ],
        near_misses: &["docker stop web", "docker stop $(docker compose ps -q)", "docker inspect $(docker ps -q)"],
    },
];

/// Patterns for the commands that both search for processes and end them.
#[rustfmt::skip]
const KILLERS: &[&str] = &[
    "killall|pkill .. * !-0|-l|-F|--pidfile", "pkill -u|-U|-P|-t", "killall5", "fuser -k|--kill", "tmux kill-server",
    "loginctl terminate-*|kill-*", "kill-port|killport|fkill|fkill-cli|skill .. *", "taskkill", "forever stopall",
    "scancel -u|--user|--me", "wsl --shutdown|--terminate",
];

/// Patterns for the commands that list processes no matter who started them.
#[rustfmt::skip]
const FINDERS: &[&str] = &[
    "lsof|pgrep|pidof|ps|fuser|ss|netstat|sockstat|top|pstree|nvidia-smi|jps", "systemctl show", "launchctl list",
    "docker|podman inspect|top", "tmux list-panes|lsp|display*",
];

/// Matches a call that ends processes which it finds by a search, as `pkill node` and `kill $(lsof -ti:3000)` do.
fn kills_by_search(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    // `pkill -P $$` ends only the command's own children. When `pkill` is judged as it starts, the shell has already
    // replaced `$$` with a number, so any `-P` is taken to mean the command's own children.
    let names_own_children = |call: &ProgramCall<'_>| {
        let is_job = || facts.sources_of(call).iter().any(|source| source.is("jobs"));
        call.has("-P=$$|-P=$!|--parent=$$") || (call.has("-P|--parent") && (facts.is_text_only || is_job()))
    };
    if call.fits_any(KILLERS) {
        let ends_own_server =
            call.is("tmux") && call.value_of("-L").is_some_and(|name| facts.has_started(call, name));
        return when(!names_own_children(call) && !ends_own_server && !call.is_dry_run());
    }
    let is_search = |source: &ProgramCall<'_>| source.fits_any(FINDERS) && !names_own_children(source);
    if call.is("awk gawk mawk sed") {
        // A program such as awk may print `kill` commands, or run them itself.
        let makes_kills = call.operands().any(|word| word.text.contains("kill "));
        return when(makes_kills && facts.upstream(pipe_into(call.action)).iter().any(is_search));
    }
    if !call.is("kill") {
        return when(code_kills_by_search(&inline_code(call, facts)?));
    }
    // The shell's parent is the agent, or the user's terminal.
    let names_parent = call.operands().any(|word| {
        one_of(&word.text, "$PPID ${PPID}") || word.arg.empty_variable.as_deref() == Some("PPID")
    });
    when(!only_probes(call) && (names_parent || facts.sources_of(call).iter().any(is_search)))
}

fn code_kills_by_search(code: &str) -> bool {
    let tokens = tokens(code);
    let mentions =
        |names| tokens.iter().any(|token| matches!(token, Token::Name(name) if one_of(name, names)));
    (mentions("process_iter net_connections") && mentions("kill terminate"))
        || ["Stop-Process", "quit app", "\" to quit"].iter().any(|words| code.contains(words))
}

/// Returns whether a `kill` sends no signal, as with `kill -0` or `kill -l`.
fn only_probes(kill: &ProgramCall<'_>) -> bool {
    let texts: Vec<&str> = kill.words.iter().take(2).map(|word| &*word.text).collect();
    matches!(texts[..], ["-0" | "-l", ..] | ["-s" | "-n", "0"])
}

fn kills_everything(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    if !call.is("kill") || only_probes(call) {
        return None;
    }
    let (first, rest) = call.words.split_first()?;
    let mut targets = rest.iter().skip(usize::from(first.text == "-s" || first.text == "-n"));
    when(first.text == "1" || targets.any(|word| word.text == "-1" || word.text == "1"))
}

fn kills_own_group(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    if !call.is("kill") || only_probes(call) {
        return when(call.fits("pkill -g=0|--pgroup=0|-s=0 $"));
    }
    when(call.words.iter().any(|word| one_of(&word.text, "0 -$$ -${$} -$PPID -${PPID}")))
}

fn ends_terminal_session(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let ends = call.fits_any(&[
        "tmux kill-ses*|kill-window|kill-pane|killw|killp",
        "tmux .. ; kill-ses*|kill-server|kill-window|kill-pane",
        "tmux respawn-pane|respawn-window -k",
        "screen -X quit|kill",
        "zellij kill-session|kill-all-sessions|delete-session|delete-all-sessions|k|ka|d|da",
    ]);
    if !ends || call.is_dry_run() {
        return None;
    }
    let target = call.value_of("-t").or(call.value_of("-S")).and_then(|target| target.split(':').next());
    when(call.has("-a") || !target.is_some_and(|name| facts.has_started(call, name)))
}

fn stops_every_container(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let stops = [
        "docker|podman|nerdctl|crictl|lxc|incus|multipass stop|restart|pause",
        "docker|podman|nerdctl compose down|stop|restart|kill",
        "docker|podman|nerdctl container|pod stop|restart|pause",
    ];
    let listings = [
        "docker|podman|nerdctl|crictl ps",
        "docker|podman|nerdctl container ls|list|ps",
        "docker|podman|nerdctl compose ls",
        "lxc|incus list",
    ];
    let is_fed_a_listing = || facts.sources_of(call).iter().any(|source| source.fits_any(&listings));
    when(call.fits_any(&stops) && (call.has("-a|--all") || is_fed_a_listing()))
}
