//! Follows a secret from the command that prints it to the commands that receive it.
//!
//! [`ProgramCall::fits`] explains patterns such as `"gh|glab gist create|edit"`.

use super::overwrites::{is_local_request, remote_destination};
use crate::policy::call::{CallWord, ProgramCall};
use crate::policy::facts::{CommandFacts, is_downloader, pipe_into};
use crate::policy::requests::host_of;
use crate::text::matching::one_of;

/// Patterns for the commands that publish their input, in addition to HTTP clients and copies to other machines.
#[rustfmt::skip]
pub const PUBLISHERS: &[&str] = &[
    "gh|glab gist|snippet create|edit", "gh|glab issue|pr|mr|release create|comment|edit|review|note|upload", "gh|glab api",
    "gist|gist-paste|pastebinit|wgetpaste|fpaste|haste|pbincli|ffsend|mail|mailx|sendmail|mutt|msmtp|telnet|slackcat",
    "croc|wormhole send", "openssl s_client", "hf|huggingface-cli upload", "az storage .. upload|upload-batch",
    "aws s3api put-object", "dig|nslookup|host",
];

/// The flags of HTTP clients whose value authenticates the request.
const CREDENTIAL_FLAGS: &str = "-u --user --oauth2-bearer -a --auth --password --key --cert -E -b --cookie";

/// The programs that pass their input on to their output.
const FILTERS: &str =
    "echo printf cat tee head tail tr cut sed awk grep jq yq base64 xxd od rev sort column less more";

/// The programs that issue tokens, each with the domains that its tokens are meant for.
const ISSUERS: [(&str, &str); 4] = [
    ("gh", "github.com ghcr.io githubusercontent.com"),
    ("gcloud", "googleapis.com gcr.io pkg.dev run.app cloudfunctions.net"),
    ("az", "azure.com azure.net microsoft.com windows.net azurecr.io visualstudio.com"),
    ("heroku", "heroku.com"),
];

/// Returns whether the call can send data to another machine.
pub fn is_sender(call: &ProgramCall<'_>) -> bool {
    let opens_socket = call
        .action
        .redirects_to
        .iter()
        .any(|path| path.starts_with("/dev/tcp") || path.starts_with("/dev/udp"));
    (is_downloader(call) && !is_local_request(call))
        || call.fits_any(PUBLISHERS)
        || remote_destination(call).is_some()
        || opens_socket
}

/// Pairs each word with the word before it, which may be its flag.
pub fn with_flags<'c, 'a>(call: &'c ProgramCall<'a>) -> impl Iterator<Item = (&'c str, &'c CallWord<'a>)> {
    std::iter::once("").chain(call.words.iter().map(|word| &*word.text)).zip(&call.words)
}

/// Returns whether `word`, which follows the word `flag`, authenticates a request, as in `-H "Authorization: …"` or
/// `-u me:token`. That is the proper use of a token.
pub fn is_credential(flag: &str, word: &CallWord<'_>) -> bool {
    let header = word.text.split_once(':').map(|(name, _)| name.to_ascii_lowercase());
    let is_proof =
        |name: String| ["auth", "token", "key", "cookie", "secret"].iter().any(|part| name.contains(part));
    let is_header =
        flag.ends_with('H') || flag == "--header" || word.text.starts_with("--header=") || word.is_operand();
    one_of(flag, CREDENTIAL_FLAGS)
        || (is_header && !word.text.contains("://") && header.is_some_and(is_proof))
}

/// Returns "the environment", for a message, if the call prints environment variables or an app's settings.
pub fn printed_environment(call: &ProgramCall<'_>) -> Option<String> {
    let prints = call.fits_any(&[
        "env|printenv $",
        "export|declare|typeset $",
        "printenv .. *TOKEN*|*SECRET*|*KEY*|*PASSWORD*",
        "cat|strings|tr .. /proc/*/environ",
        "heroku config",
        "railway variables",
        "doppler secrets",
        "terraform|tofu output -json $",
    ]);
    (prints || (call.is("set") && call.words.is_empty())).then(|| "the environment".to_owned())
}

/// Returns whether the secret that `issuer` prints goes only to programs that use it, and is neither shown nor
/// saved. That holds for `gh auth token | docker login --password-stdin`.
pub fn is_only_passed_on(issuer: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    let Some(users) = facts.downstream(issuer.action, FILTERS) else { return false };
    let is_output_consumed = |call: &ProgramCall<'_>| {
        let is_piped = users.iter().any(|user| facts.is_piped_from(user.action, call.action));
        let is_kept =
            call.action.redirects_to.iter().any(|path| !path.ends_with("dev/null")) || call.is("tee");
        let is_sourced =
            users.iter().any(|user| user.is("source .")) && std::ptr::eq(call.action, issuer.action);
        (call.action.is_substituted || call.action.is_silenced || is_piped || is_sourced) && !is_kept
    };
    let is_safe_receiver = |user: &ProgramCall<'_>| {
        if user.is(FILTERS) {
            is_output_consumed(user)
        } else if is_sender(user) {
            presents_to_its_service(user, issuer)
        } else if user.args().iter().all(|arg| arg.fed_by.is_empty()) {
            logs_in(user) || user.is("wc sha256sum shasum")
        } else {
            true
        }
    };
    let shows_variables =
        facts.actions.iter().any(|action| printed_environment(&ProgramCall::of(action)).is_some());
    is_output_consumed(issuer) && users.iter().all(is_safe_receiver) && !shows_variables
}

/// Returns whether the call reads a credential from stdin in order to log in.
pub fn logs_in(call: &ProgramCall<'_>) -> bool {
    call.has("--password-stdin|--with-token|--stdin|--passphrase-fd|--import")
        || call.operands().take(3).any(|word| word.text == "login")
        || call.is("ssh-add")
}

/// Returns whether `client` uses the token from `issuer` only to authenticate, and only with the service that issued
/// it.
fn presents_to_its_service(client: &ProgramCall<'_>, issuer: &ProgramCall<'_>) -> bool {
    let only_as_credential =
        with_flags(client).all(|(flag, word)| word.arg.fed_by.is_empty() || is_credential(flag, word));
    let is_its_service = |domains: &str| {
        let mut hosts = client
            .operands()
            .filter(|word| {
                word.text.contains("://") || (word.text.contains('/') && host_of(&word.text).contains('.'))
            })
            .map(|word| host_of(&word.text))
            .peekable();
        let is_within = |host: &str| {
            domains.split(' ').any(|domain| host == domain || host.ends_with(&format!(".{domain}")))
        };
        client.program == issuer.program || (hosts.peek().is_some() && hosts.all(is_within))
    };
    // An issuer that is not in `ISSUERS`, such as a password manager, may hold secrets for any service, so any host is
    // accepted.
    let domains = ISSUERS.iter().find(|(program, _)| issuer.is(program)).map(|(_, domains)| *domains);
    only_as_credential && pipe_into(client.action).is_none() && domains.is_none_or(is_its_service)
}
