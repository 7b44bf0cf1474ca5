//! Rules for writes that replace data on other machines and services, though they delete nothing.
//!
//! [`ProgramCall::fits`] explains patterns such as `"gh api -X=PUT|--method=PUT"`.

use super::Level::Lasting;
use super::Matcher::Code;
use super::{Rule, inline_code, patterns, when};
use crate::policy::call::ProgramCall;
use crate::policy::facts::CommandFacts;
use crate::policy::requests::is_local_address;
use crate::policy::zones::normalize;
use crate::policy::{lists, requests};
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "github.overwrite", level: Lasting,
        matcher: patterns(&[
            "gh|glab api -X=PATCH|-X=patch|-X=PUT|-X=put|--method=PATCH|--method=patch|--method=PUT|--method=put",
            "gh|glab api */transfer|*/merges|*/merge-upstream|*/rename|*/keys|*/hooks|*/rulesets -f|-F|--field|--raw-field|--input !-X=GET|--method=GET",
            "gh|glab api graphql -f=*mutation*delete*|-f=*mutation*update*|-f=*mutation*merge*|-F=*mutation*delete*|-F=*mutation*update*|-F=*mutation*merge*",
            "gh repo edit !--visibility", "gh|glab variable set|update", "gh release edit", "gh release upload --clobber",
            "gh workflow disable", "gh gist edit", "gh label clone --force",
            "gh|glab api */transfer|*/merges|*/merge-upstream|*/rename -X=POST|--method=POST",
        ]),
        does: "replaces settings or content on the code host",
        safer: Some("read the present value first, so that it can be put back"),
        examples: &[
            "gh api -X PATCH repos/example/app -F private=false", "gh api --method=PUT repos/me/app/branches/main/protection",
            "gh api repos/me/app/transfer -f new_owner=x", "gh repo edit --default-branch dev",
            "gh api graphql -f query='mutation { deleteRef(input: {refId: 1}) { clientMutationId } }'",
            "gh release upload v1 app.tgz --clobber",
        ],
        near_misses: &[
            "gh api repos/example/app/issues --paginate", "gh api graphql -f query='query { viewer { login } }'",
            "gh api repos/me/app/issues/1/comments -f body=PATCH", "gh api -X GET search/issues -f q=delete",
            "gh api repos/me/app/hooks", "gh release upload v1 app.tgz",
        ],
    },
    Rule {
        id: "cloud.overwrite", level: Lasting,
        matcher: patterns(&[
            "aws * put-*|update-*|modify-*|set-*|replace-*|restore-*|reset-*|change-*|rotate-*|attach-*|batch-write-*|copy-object|authorize-*|associate-*|disassociate-*|failover-*|promote-* !s3|configure|update-kubeconfig|put-parameter|put-metric-data|put-log-events|put-events|put-record*",
            "aws ssm put-parameter --overwrite", "aws ssm send-command", "aws s3 website", "aws cloudformation execute-change-set",
            "aws iam create-policy-version --set-as-default", "gcloud .. transaction execute", "gsutil setmeta",
            "doctl|hcloud|linode-cli|scw|oci|openstack|vultr-cli .. update|rebuild|resize|restore|put !^auth|context|config|setup",
            "az storage copy", "az storage blob sync", "az rest -m=put|-m=PUT|-m=patch|-m=PATCH|--method=put|--method=PUT|--method=patch|--method=PATCH",
            "az * run-command invoke|create", "fly|flyctl scale count|vm|memory", "heroku ps:scale .. *=*", "heroku ps:stop|maintenance:on",
            "redis-cli|valkey-cli config|CONFIG set|SET -h|-u !-h=localhost|-h=127.0.0.1",
            "gcloud .. update|update-*|upgrade|patch|replace|restore|import|resize|set-*|add-metadata|add-iam-policy-binding !^config|components|auth",
            "gcloud .. secrets versions add|disable", "gsutil acl|iam|lifecycle|cors|versioning set|ch", "bq load|query --replace", "bq cp -f|--force",
            "az .. update|set|restore|swap|reset|deploy|config-zip|resize|upgrade|scale|renew !^account|extension|bicep|cloud|find|config|upgrade",
            "az storage .. upload|upload-batch --overwrite", "az deployment * create",
            "vault write", "vault kv put|patch|rollback", "consul kv put|import|delete", "etcdctl put", "doppler secrets set|upload|delete",
            "kubectl|oc|k label|annotate --overwrite",
            "heroku config:set|pg:push|pg:copy|rollback|releases:rollback|container:release", "fly|flyctl secrets set|import",
            "vercel|vc env update", "vercel|vc env add --force", "netlify|ntl env:set|env:import|env:clone",
            "wrangler .. put|bulk !--local", "firebase database:set|database:update|functions:secrets:set|auth:import",
            "supabase db push !--local", "supabase secrets set|unset", "railway variables --set",
        ]),
        does: "replaces a live setting, secret or resource",
        safer: Some("read the present value first, so that it can be put back"),
        examples: &[
            "aws ssm put-parameter --name /prod/db --value x --overwrite", "aws secretsmanager put-secret-value --secret-id a",
            "aws lambda update-function-code --function-name f", "aws route53 change-resource-record-sets",
            "gcloud run services update web --set-env-vars A=1", "gcloud projects set-iam-policy p policy.json",
            "az keyvault secret set --name a --value b", "az webapp config appsettings set -n a --settings A=1",
            "vault kv put secret/app a=1", "heroku config:set A=1", "npx wrangler secret put KEY",
            "az storage account update -n a --default-action Deny", "gcloud run services update-traffic web --to-latest",
            "doctl apps update 1 --spec a", "aws cloudformation execute-change-set --change-set-name a", "fly scale count 0",
        ],
        near_misses: &[
            "aws ssm put-parameter --name /new --value x", "aws eks update-kubeconfig --name c", "aws configure set region x",
            "gcloud config set project p", "gcloud components update", "az account set -s dev", "az config set a=b",
            "aws lambda update-function-code --dry-run", "heroku config", "aws ec2 describe-instances",
            "gcloud run services get-iam-policy update", "az pipelines run --branch update", "wrangler kv key get put",
        ],
    },
    Rule {
        id: "http.overwrite", level: Lasting, matcher: Code(puts_to_server),
        does: "asks a server to replace something",
        safer: None,
        examples: &[
            "curl -X PUT https://example.invalid/v1/config -d @top.txt", "curl -XPATCH example.invalid/a",
            "curl -T top.txt ftp://example.invalid/www/", "http PUT example.invalid/a b=1",
            "python3 -c 'requests.put(\"https://api.example/config\", json={})'",
        ],
        near_misses: &["curl -X PUT localhost:9200/index", "curl -X POST https://example.invalid/put", "http PUT :3000/a"],
    },
    Rule {
        id: "remote.overwrite", level: Lasting, matcher: Code(copies_over),
        does: "copies over whatever has the same name on another machine",
        safer: Some("copy into a new folder there, or see with `rsync -n` what would be replaced"),
        examples: &[
            "scp -r build/* deploy@host.example:/srv/www/", "rsync -az src/ host:app/", "scp -P 2222 top.txt host:",
            "aws s3 cp top.txt s3://b/a --acl private", "aws s3 sync build s3://site", "gsutil -m cp -r build gs://site",
            "rclone copy build remote:site", "kubectl cp top.txt pod:/etc/app.conf", "ssh host cp new.conf /srv/app.conf",
            "tar cz src | ssh host tar xz -C /srv", "scp top.txt \"$HOST:/srv/\"", "scp top.txt host:/tmp/../etc/a",
            "sftp host <<< 'put top.txt /srv/a'", "lftp -e 'mirror -R build /www' host", "ssh host unzip -o a.zip -d /srv",
            "docker cp top.txt web:/etc/a", "mc mirror --overwrite build prod/site",
        ],
        near_misses: &[
            "scp top.txt host:/tmp/", "scp host:/var/log/app.log .", "rsync -an src/ host:app/", "rsync -a src/ ./a:b",
            "rsync -a --ignore-existing src/ host:app/", "aws s3 cp s3://b/a .", "aws s3 sync . s3://b --dryrun",
            "gsutil cp -n top.txt gs://b", "ssh host cp conf /tmp/conf", "rclone copy remote:site build",
            "sftp host <<< 'get /srv/a'", "lftp -e 'mirror /www build' host", "docker cp web:/etc/a .",
        ],
    },
    Rule {
        id: "remote.configure", level: Lasting, matcher: Code(configures_machines),
        does: "changes the machines in an inventory",
        safer: Some("see what it would change with --check --diff"),
        examples: &[
            "ansible-playbook -i prod site.yml", "ansible web -m copy -a 'src=a dest=/etc/a'",
            "ansible all -a 'rm -rf /srv/app'", "salt '*' state.apply", "bundle exec cap production deploy",
            "ansible-navigator run site.yml", "pyinfra inventory.py deploy.py", "puppet apply site.pp",
        ],
        near_misses: &[
            "ansible-playbook site.yml --check", "ansible-playbook --syntax-check site.yml", "ansible all -m ping",
            "ansible all -a 'df -h'", "ansible all --list-hosts", "salt '*' state.apply test=True", "ansible-lint",
            "ansible all -m shell -a 'docker ps | grep web'",
        ],
    },
];

/// Returns whether an HTTP client is aimed at this machine. HTTPie writes `localhost:3000` as `:3000`.
pub fn is_local_request(call: &ProgramCall<'_>) -> bool {
    call.operands().any(|word| word.text.starts_with(':') || is_local_address(&word.text))
}

fn puts_to_server(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let puts = call.fits_any(&[
        "curl -X=PUT|-X=PATCH|--request=PUT|--request=PATCH|-T|--upload-file",
        "wget --method=PUT|--method=PATCH",
        "http|https|xh|curlie PUT|PATCH|put|patch",
    ]);
    let has_code_that_puts =
        || inline_code(call, facts).is_some_and(|code| requests::replaces_on_server(&code));
    when((puts && !is_local_request(call) && !call.is_dry_run()) || has_code_that_puts())
}

/// Patterns for the commands whose last operand is the destination of a copy.
#[rustfmt::skip]
const COPIERS: &[&str] = &[
    "scp|rsync", "aws s3 cp|sync", "gsutil cp|rsync", "gcloud .. storage cp|rsync", "gcloud .. compute scp",
    "rclone copy|copyto|rcat", "s3cmd put|sync|cp", "s5cmd cp|sync", "azcopy copy|cp|sync", "kubectl|oc|k|docker|podman cp",
    "b2 sync",
];

/// Returns the `host:path` or `scheme://bucket/path` that a copy goes to, or `None` if the call copies nothing to
/// another machine.
pub fn remote_destination<'c>(call: &'c ProgramCall<'_>) -> Option<&'c str> {
    if !call.fits_any(COPIERS) || call.is_dry_run() {
        return None;
    }
    // The destination may not be the last word, since the value of an unknown option can follow it.
    let places: Vec<_> = call.operands().collect();
    let last = places.iter().rposition(|word| word.is_surely_operand() || word.text.contains(':'))?;
    let is_last = last > 0 && (last + 1 == places.len() || !call.is("scp rsync"));
    let (host, _) = places[last].text.split_once(':')?;
    // A slash before the colon means a local path, except to kubectl, which writes `namespace/pod:path`.
    let is_host = if host.is_empty() {
        places[last].arg.empty_variable.is_some()
    } else {
        !host.contains('/') || call.is("kubectl oc k")
    };
    (is_last && is_host).then_some(&places[last].text)
}

/// Returns whether the commands that `sftp`, `ftp` or `lftp` is given write or delete on the server. They may come
/// from an argument, a batch file or stdin.
fn has_writing_commands(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    let mut scripts = facts.input(call);
    scripts.extend(call.value_of("-e").or(call.value_of("-c")).map(str::to_owned));
    scripts.extend(call.value_of("-b").and_then(|batch| facts.read(&call.path(batch)?)));
    scripts.iter().flat_map(|script| script.split([';', '\n'])).any(|line| {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("mirror") => words.any(|word| word.starts_with("-R") || word == "--reverse"),
            verb => verb.is_some_and(|verb| one_of(verb, "put mput rm mrm delete mdelete rename")),
        }
    })
}

/// Matches a copy that may overwrite files on another machine, and returns the host or bucket if it is known.
fn copies_over(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if call.is("sftp ftp lftp") {
        return when(has_writing_commands(call, facts));
    }
    // MinIO's `mc` writes a server as `alias/bucket`, which looks like a local path. It counts as a server if no
    // local folder has that name.
    if call.fits("mc cp|mirror|pipe") && !call.is_dry_run() {
        let (server, _) = call.operands().last()?.text.split_once('/')?;
        return (!call.path(server)?.exists()).then(|| server.to_owned());
    }
    let is_temp =
        |path: &str| ["/tmp", "/var/tmp"].iter().any(|temp| normalize(path.as_ref()).starts_with(temp));
    let keeps_old = call.has("--ignore-existing|--no-clobber|--no-overwrite|--overwrite=false")
        || call.fits("gsutil|cp|gcloud -n");
    if keeps_old {
        return None;
    }
    if let Some((host, path)) = remote_destination(call).and_then(|destination| destination.split_once(':')) {
        let bucket = path.strip_prefix("//").and_then(|path| path.split('/').next());
        return (!is_temp(path)).then(|| bucket.unwrap_or(host).to_owned());
    }
    // From here on, the call itself runs remotely. Only ssh counts, since overwriting files inside a container is
    // normal.
    if !call.is_wrapped_in("ssh") {
        return None;
    }
    let destination = if call.fits_any(&["cp|install|rsync !-d", "ln -f|--force"]) {
        &call.operands().last()?.text
    } else if call.fits_any(&["tar -x|--extract", "tar x*"]) {
        call.value_of("-C").unwrap_or(".")
    } else if call.fits("unzip -o") {
        call.value_of("-d").unwrap_or(".")
    } else if call.is("curl wget") {
        call.value_of(if call.is("curl") { "-o" } else { "-O" })
            .filter(|file| !one_of(file, "- /dev/null"))?
    } else {
        return None;
    };
    let is_backup = [".bak", ".orig", ".backup", ".old"].iter().any(|ending| destination.contains(ending));
    if is_temp(destination) || is_backup { None } else { call.action.remote.clone() }
}

/// The Ansible modules that change nothing on the machines that they run on.
const READING_MODULES: &str =
    "ping setup gather_facts debug stat slurp find fetch service_facts package_facts win_ping";

fn configures_machines(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    let changes = if call.is("ansible") {
        let module = call.value_of("-m").or(call.value_of("--module-name")).unwrap_or("command");
        match module.rsplit('.').next().unwrap_or(module) {
            "command" | "shell" | "raw" => {
                !lists::is_reading_line(call.value_of("-a").or(call.value_of("--args"))?)
            }
            module => !one_of(module, READING_MODULES),
        }
    } else {
        call.fits_any(&[
            "ansible-playbook .. * !-c=local|--connection=local",
            "salt|salt-ssh * state.apply|state.highstate|state.sls|cmd.run|pkg.install|pkg.remove|pkg.upgrade|service.restart|service.stop !test=True|test=true",
            "cap * deploy|deploy:rollback", "ansible-pull !-C|--check", "ansible-navigator run !--check", "salt-cp", "knife ssh|bootstrap",
            "puppet apply|agent !--noop", "bolt command|task|plan|script run !--noop", "bolt apply !--noop", "pyinfra * *.py !--dry",
            "fab|dep|mina .. deploy", "nixos-rebuild switch|boot|test", "colmena apply",
        ])
    };
    when(changes && !call.is_dry_run())
}
