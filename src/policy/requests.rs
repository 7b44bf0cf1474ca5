//! Finds the network requests in a snippet of code. Like `preview::snippet`, it matches tokens and does not parse
//! the language.

use std::path::Path;

use crate::preview::snippet::Token::{self, Mark, Name, Text};
use crate::preview::snippet::tokens;
use crate::text::matching::one_of;
use crate::text::secrets::is_secret_file;

/// The HTTP libraries that have a function for each HTTP method. In code that mentions one, a call of `.delete(…)`
/// counts as a request.
const CLIENTS: &str =
    "requests httpx aiohttp axios got ky superagent Faraday HTTParty RestClient LWP GuzzleHttp HTTP httr";
/// The HTTP clients that take the HTTP method as a string, as in `fetch(url, {method: "DELETE"})`.
const PLAIN_CLIENTS: &str =
    "fetch urllib urllib3 http https XMLHttpRequest undici curl_setopt pycurl RestMethod WebRequest";
/// The client libraries for single services, whose methods are named after their effect, as `delete_bucket` is.
const SERVICE_SDKS: &str = "boto3 googleapiclient azure kubernetes stripe github Github gitlab octokit Octokit \
    huggingface_hub firebase_admin supabase cloudflare notion_client @aws-sdk @azure @google-cloud @octokit @supabase \
    firebase-admin aws-sdk";

/// The usual names of a variable that holds an open connection.
const CONNECTIONS: &str = "session sess s client c r api conn ua";
/// The usual names of objects whose `delete` method makes no request.
const COLLECTIONS: &str = "np numpy cache map set seen searchParams headers cookies";

/// The tokens of a snippet of code, and the kinds of network library that it mentions.
struct RequestFinder<'a> {
    tokens: Vec<Token<'a>>,
    /// Whether the code mentions a general HTTP library such as `requests`.
    has_client: bool,
    /// Whether the code mentions the library of one service, such as `boto3`.
    has_sdk: bool,
}

impl<'a> RequestFinder<'a> {
    /// Splits the code into tokens. Returns `None` unless the code talks to another machine.
    fn read(code: &'a str) -> Option<Self> {
        let tokens = tokens(code);
        // A library's name may be a string, as in `require("axios")`, and may be followed by a slash and a
        // submodule.
        let mentions = |names| {
            tokens.iter().any(|token| matches!(token, Name(word) | Text(word) if one_of(word.split('/').next().unwrap_or(word), names)))
        };
        let addresses: Vec<&str> = tokens
            .iter()
            .filter_map(|token| match token {
                Text(text) if text.starts_with("http://") || text.starts_with("https://") => Some(*text),
                _ => None,
            })
            .collect();
        let (has_client, has_sdk) =
            (mentions(CLIENTS), mentions(SERVICE_SDKS) || code.contains("google.cloud"));
        let is_remote = if addresses.is_empty() {
            has_client || has_sdk || mentions(PLAIN_CLIENTS)
        } else {
            !addresses.iter().all(|address| is_local_address(address))
        };
        is_remote.then_some(Self { tokens, has_client, has_sdk })
    }

    /// Returns whether the code makes a request with this HTTP method, which is given in capitals.
    fn requests(&self, method: &str) -> bool {
        let is_method = |word: &str| word.eq_ignore_ascii_case(method);
        let is_called = self.tokens.windows(4).any(|four| match four {
            [before, joint, Name(name), Mark('(') | Text(_)] if is_method(name) => match (before, joint) {
                // Queues have `put` and mocks have `patch`, so those methods count only on an HTTP client or a
                // connection.
                (Name(owner), Mark('.')) if method != "DELETE" => {
                    one_of(owner, CLIENTS) || one_of(owner, CONNECTIONS)
                }
                (Name(owner), Mark('.')) => !one_of(owner, COLLECTIONS),
                (_, Mark('.' | '>' | ':')) => true,
                _ => method == "DELETE" && *joint != Name("def"),
            },
            _ => false,
        });
        let is_named = self.tokens.windows(3).any(|three| match three {
            [Name(name), Mark('('), Text(address)] if is_method(name) => address.starts_with("http"),
            [Name("method" | "request") | Text("method"), Mark(_), Text(name)] if is_method(name) => true,
            [Mark(':'), Name(name), _] | [Name("Method"), Name(name), _] => {
                is_method(name) && name.starts_with(char::is_uppercase)
            }
            // The method may also be the start of a string, as in `request("DELETE /repos/a")`.
            [_, Text(text), _] | [_, _, Text(text)] => {
                *text == method || text.strip_prefix(method).is_some_and(|rest| rest.starts_with(" /"))
            }
            _ => false,
        });
        (self.has_client && is_called) || is_named
    }
}

/// Returns whether the code sends a DELETE request to another machine, or calls a deleting method of a service's
/// library.
pub fn deletes_on_server(code: &str) -> bool {
    let Some(snippet) = RequestFinder::read(code) else { return false };
    let deletes_by_name = |pair: &[Token<'_>]| {
        let starts = ["delete", "Delete", "terminate_", "Terminate"];
        matches!(pair, [Name(name), Mark('(')] if starts.iter().any(|start| name.starts_with(start)))
    };
    snippet.requests("DELETE") || (snippet.has_sdk && snippet.tokens.windows(2).any(deletes_by_name))
}

/// Returns whether the code sends a PUT or PATCH request to another machine.
pub fn replaces_on_server(code: &str) -> bool {
    RequestFinder::read(code).is_some_and(|snippet| snippet.requests("PUT") || snippet.requests("PATCH"))
}

/// Returns a description of the secrets that the code sends as the body of a request: the name of a file of secrets,
/// or "the environment".
pub fn secret_sent(code: &str) -> Option<String> {
    /// The number of tokens after a keyword such as `body=` in which its value is looked for.
    const MAX_VALUE_TOKENS: usize = 10;
    let tokens = RequestFinder::read(code)?.tokens;
    let bodies = tokens.windows(2).enumerate().filter(|(_, pair)| {
        matches!(pair, [Name("body" | "data" | "json" | "files" | "content"), Mark('=' | ':')])
    });
    let mut values = bodies.flat_map(|(at, _)| tokens[at..].windows(3).take(MAX_VALUE_TOKENS));
    values.find_map(|three| match three {
        [Mark('.'), Name("environ" | "env"), Mark(')' | ',' | '}')] => Some("the environment".to_owned()),
        [Name("open" | "readFileSync" | "read"), Mark('('), Text(file)]
            if is_secret_file(Path::new(file)) =>
        {
            Some((*file).to_owned())
        }
        _ => None,
    })
}

pub fn is_local_address(address: &str) -> bool {
    let host = host_of(address);
    one_of(host, "localhost 127.0.0.1 0.0.0.0 [::1] host.docker.internal") || host.ends_with(".localhost")
}

/// Returns the host of a URL, which may lack its scheme.
pub fn host_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    match host.find(']') {
        Some(end) => &host[..=end],
        None => host.split(':').next().unwrap_or_default(),
    }
}
