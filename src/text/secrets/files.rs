//! The names of files that hold secrets.

use std::path::Path;

use crate::text::matching::wildcard;

const SECRET_FILES: &str = ".env .env.* *.env .envrc .dev.vars .npmrc .pypirc .netrc *.key *.pem *.p12 *.pfx *.jks \
    *.keystore id_rsa id_ecdsa id_ed25519 credentials credentials.json *service.account*.json  *service-account*.json \
    *service_account*.json client_secret*.json secrets.json secrets.yml secrets.yaml secrets.toml *.tfstate *.tfvars \
    .bash_history .zsh_history .psql_history .mysql_history fish_history";
/// A file whose name contains one of these is a template, is public or is encrypted, and so holds no secret.
const TEMPLATE_MARKS: [&str; 10] = [
    "example",
    "sample",
    "template",
    ".dist",
    "public",
    ".enc",
    "cert.pem",
    "chain.pem",
    "ca.pem",
    "bundle.pem",
];

/// Returns whether the file's name suggests that it holds secrets, as `.env` does and `.env.example` does not.
pub fn is_secret_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    SECRET_FILES.split(' ').any(|pattern| wildcard(pattern, &name))
        && !TEMPLATE_MARKS.iter().any(|mark| name.contains(mark))
}
