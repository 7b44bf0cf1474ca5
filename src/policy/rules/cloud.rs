//! Rules for containers, clusters, clouds, hosting services and other machines.
//!
//! [`ProgramCall::fits`] explains patterns such as `"docker|podman volume rm|prune"`.

use super::Level::{Grave, Lasting};
use super::Matcher::{Code, PatternsUnless};
use super::files::{is_deleter, is_rewriter};
use super::overwrites::is_local_request;
use super::{Rule, patterns, when};
use crate::policy::call::{CallWord, ProgramCall};
use crate::policy::facts::CommandFacts;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "docker.volumes", level: Grave,
        matcher: patterns(&[
            "docker|podman|nerdctl volume rm|remove|prune", "docker|podman|nerdctl system prune|reset",
            "docker|podman|nerdctl compose down|rm -v|--volumes",
            "docker-compose|podman-compose down|rm -v|--volumes", "docker|podman|nerdctl rm -v|--volumes",
            "podman machine rm|reset",
        ]),
        does: "deletes container data",
        safer: Some("leave volumes alone: `docker compose down` without -v keeps them"),
        examples: &[
            "docker volume rm db", "docker system prune -af --volumes",
            "docker --context prod compose -f a.yml down -v", "docker-compose down --volumes",
        ],
        near_misses: &[
            "docker volume ls", "docker compose down", "docker system df",
            "docker run -v data:/data alpine ls",
        ],
    },
    Rule {
        id: "docker.remove", level: Lasting,
        matcher: PatternsUnless(&[
            "docker|podman|nerdctl rm|rmi|kill",
            "docker|podman|nerdctl container|image|network|builder|buildx|service|stack|secret|config|node|pod rm|remove|prune|kill",
            "docker swarm leave", "crictl rm|rmi|rmp", "docker|podman compose down --rmi",
        ], removes_own_container),
        does: "removes containers or images",
        safer: Some("`docker stop` keeps a container's files"),
        examples: &[
            "docker rm -f web", "docker rmi app", "docker image prune -a",
            "docker -H ssh://host container rm web",
        ],
        near_misses: &[
            "docker run --rm alpine true", "docker ps -a", "docker build --rm .", "docker stop web",
            "docker logs rm", "docker run -d --name probe alpine && docker rm -f probe",
            "id=$(docker run -d alpine); docker rm -f $id",
        ],
    },
    Rule {
        id: "docker.host-access", level: Lasting,
        matcher: patterns(&[
            "docker|podman|nerdctl run|create --privileged|-v=/:*|--volume=/:*|-v=/etc:*|-v=*docker.sock*|--pid=host",
        ]),
        does: "gives a container full access to this machine, and guard cannot record what it does",
        safer: Some("mount only the folder that it needs"),
        examples: &["docker run --privileged alpine", "docker run -v /:/host alpine", "docker run --privileged alpine df -h"],
        near_misses: &["docker run -v \"$PWD\":/app alpine"],
    },
    Rule {
        id: "cluster.delete", level: Grave,
        matcher: patterns(&[
            "kubectl|oc|k delete|drain", "kubectl|oc|k replace --force", "kubectl|oc|k apply --prune",
            "helm uninstall|delete|del|un", "helmfile destroy|delete",
            "eksctl|kind|minikube|kops|skaffold delete", "k3d cluster delete", "kubeadm reset",
            "argocd * delete", "flux delete|uninstall",
            "nomad job stop|purge", "etcdctl del", "velero * delete", "vault delete|destroy",
            "vault kv delete|destroy", "vault secrets disable",
        ]),
        does: "deletes from a cluster",
        safer: Some("see what it would delete with --dry-run first"),
        examples: &[
            "kubectl delete namespace prod", "kubectl --context prod -n web delete pod x",
            "kubectl delete -f app.yml --dry-run=none", "helm -n web uninstall app", "kubectl drain node1",
        ],
        near_misses: &[
            "kubectl get pods", "kubectl -n delete get pods", "kubectl delete pod x --dry-run=client",
            "kubectl auth can-i delete pods", "helm list", "kubectl delete --help",
        ],
    },
    Rule {
        id: "cluster.change", level: Lasting,
        matcher: patterns(&[
            "kubectl|oc|k apply|replace|patch|scale|cordon|taint|edit|set !view-last-applied",
            "kubectl|oc|k rollout undo|restart", "helm install|upgrade|rollback", "helmfile apply|sync",
            "argocd app sync|rollback|set", "nomad run", "nomad job run|revert|scale", "docker service update|scale|rollback",
            "docker stack deploy",
        ]),
        does: "changes what runs in a cluster",
        safer: Some("`kubectl diff` or --dry-run shows the change first"),
        examples: &[
            "kubectl scale deploy web --replicas=0", "kubectl apply -f app.yml", "helm rollback app 1",
        ],
        near_misses: &[
            "kubectl diff -f app.yml", "kubectl rollout status deploy/web", "helm template .",
            "kubectl config set-context x",
        ],
    },
    Rule {
        id: "infra.destroy", level: Grave,
        matcher: patterns(&[
            "terraform|tofu|terragrunt destroy|force-unlock",
            "terraform|tofu|terragrunt apply -destroy|--destroy", "terragrunt run|run-all destroy",
            "terraform|tofu|terragrunt state rm|push", "terraform|tofu workspace delete",
            "pulumi destroy|down !--preview-only", "pulumi stack|state rm|delete",
            "cdk|aws-cdk|cdktf|vagrant destroy", "serverless|sls|sst remove", "sam|amplify delete",
            "azd down", "virsh destroy|undefine|vol-delete", "multipass|lxc|incus delete|purge",
            "colima|limactl|orb|orbctl|tart delete", "wsl --unregister", "VBoxManage unregistervm --delete",
        ]),
        does: "tears down infrastructure",
        safer: Some("read the plan first, as with `terraform plan -destroy`"),
        examples: &[
            "terraform destroy", "terraform -chdir=prod apply -destroy -auto-approve",
            "terraform state rm aws_db_instance.main", "pulumi destroy -y", "npx cdk destroy",
        ],
        near_misses: &[
            "terraform plan -destroy", "terraform state list", "pulumi preview", "terraform destroy -help",
        ],
    },
    Rule {
        id: "infra.apply", level: Lasting,
        matcher: patterns(&[
            "terraform|tofu|terragrunt apply|taint !-destroy|--destroy", "terragrunt run|run-all apply",
            "pulumi up|update", "cdk|aws-cdk|cdktf|serverless|sls|sst|sam deploy",
            "aws cloudformation deploy", "azd up|deploy",
        ]),
        does: "changes live infrastructure, and may replace parts of it",
        safer: Some("read the plan first"),
        examples: &["terraform apply -auto-approve", "pulumi up --yes"],
        near_misses: &["terraform plan", "terraform fmt", "terraform init", "cdk diff"],
    },
    Rule {
        id: "cloud.delete", level: Grave,
        matcher: patterns(&[
            "aws s3 rm|rb|mv", "aws s3 sync --delete",
            "aws * delete*|terminate-*|deregister-*|purge-*|remove-*|batch-delete-*|admin-delete-*|schedule-key-deletion|release-*|close-account|revoke-*|detach-*|disable-* !s3|configure",
            "gcloud .. delete|destroy|remove-iam-policy-binding !^config",
            "gcloud .. storage rm|mv", "gcloud .. storage rsync --delete-unmatched-destination-objects",
            "gsutil rm|rb|mv", "gsutil rsync -d !-n", "bq rm",
            "az .. delete|delete-batch|purge|remove !^find|extension", "azcopy remove|rm",
            "azcopy sync --delete-destination",
            "doctl|hcloud|linode-cli|scw|oci|ibmcloud|openstack|vultr-cli .. delete|rm|terminate|destroy",
            "rclone delete|deletefile|purge|sync|move|moveto|cleanup|rmdirs",
            "s3cmd|s5cmd|mc rm|rb|del", "restic forget|prune", "borg delete|prune",
        ]),
        does: "deletes cloud resources or stored data",
        safer: Some("list what it would delete first"),
        examples: &[
            "aws s3 rm s3://b --recursive",
            "aws --profile prod --region eu-west-1 ec2 terminate-instances --instance-ids i-1",
            "aws s3 sync . s3://b --delete",
            "aws --no-cli-pager rds delete-db-instance", "gcloud --project p sql instances delete db",
            "gcloud storage rm -r gs://b", "gsutil -m rm -r gs://b",
            "az group delete -n rg --yes", "rclone sync . remote:b",
        ],
        near_misses: &[
            "aws s3 ls", "aws s3 rm s3://b --dryrun", "aws s3 cp delete-me.txt s3://b",
            "aws ec2 terminate-instances help", "gcloud compute instances list",
            "az vm list -g delete", "aws s3 sync . s3://b", "rclone copy . remote:b",
        ],
    },
    Rule {
        id: "cloud.stop", level: Lasting,
        matcher: patterns(&[
            "aws * stop-*|reboot-* !s3|logs", "gcloud .. instances stop|reset|suspend",
            "az * stop|deallocate|restart",
        ]),
        does: "stops cloud machines",
        safer: None,
        examples: &[
            "aws ec2 stop-instances --instance-ids i-1", "gcloud compute instances stop vm",
            "az vm deallocate -n vm",
        ],
        near_misses: &["aws ec2 describe-instances"],
    },
    Rule {
        id: "hosting.delete", level: Grave,
        matcher: patterns(&[
            "heroku *:destroy|destroy|*:delete|*:remove|pg:reset|pg:backups:restore|config:unset",
            "fly|flyctl destroy", "fly|flyctl * destroy|delete|remove|rm|unset",
            "vercel|vc remove|rm", "vercel|vc * remove|rm", "netlify|ntl *:delete|env:unset",
            "firebase *:delete|*:remove|*:disable", "railway delete|down", "railway * delete",
            "wrangler .. delete", "supabase projects|functions|branches delete", "supabase storage rm",
            "neonctl|neon|pscale|render|atlas * delete", "turso * destroy",
            "dokku *:destroy", "kamal remove", "eb terminate",
        ]),
        does: "deletes a hosted app or its data",
        safer: None,
        examples: &[
            "heroku apps:destroy app", "heroku pg:reset -a app", "fly volumes destroy v", "npx vercel rm app",
            "wrangler d1 delete db", "firebase firestore:delete -r /", "railway volume delete",
        ],
        near_misses: &["heroku logs --tail", "fly status", "vercel ls", "wrangler dev"],
    },
    Rule {
        id: "hosting.deploy", level: Lasting,
        matcher: patterns(&[
            "vercel|vc|netlify|ntl --prod !^build|pull|ls|list|logs", "vercel|vc promote|rollback",
            "fly|flyctl|firebase|wrangler|kamal|eb deploy", "wrangler publish", "wrangler pages deploy",
            "railway up", "az webapp|containerapp up", "vercel|vc alias set", "gh-pages", "surge * *", "git push heroku|dokku !-n",
            "gcloud .. deploy !list|describe|help",
        ]),
        does: "changes a live site or app",
        safer: Some("deploy a preview first"),
        examples: &["vercel --prod", "netlify deploy --prod", "fly deploy", "gcloud run deploy web"],
        near_misses: &["vercel dev", "netlify deploy", "vercel build --prod"],
    },
    Rule {
        id: "http.delete", level: Lasting,
        matcher: PatternsUnless(&[
            "curl -d=*mutation*elete*|--data=*mutation*elete*|--data-raw=*mutation*elete*|--json=*mutation*elete*",
            "curl -X=DELETE|-X=delete|--request=DELETE|--request=delete|-H=*-Override:*DELETE", "curl .. */_delete_by_query*",
            "wget --method=DELETE|--method=delete", "az rest -m=delete|-m=DELETE|--method=delete|--method=DELETE",
            "http|https|xh|curlie DELETE|delete",
        ], |call, _| is_local_request(call)),
        does: "asks a server to delete something",
        safer: None,
        examples: &["curl -X DELETE https://example.invalid/v1/db", "curl -sXDELETE example.invalid/index",
            "curl example.invalid -d '{\"query\": \"mutation { volumeDelete(id: 1) }\"}'"],
        near_misses: &[
            "curl -X POST https://example.invalid/delete", "curl -X DELETE http://localhost:3000/items/1",
        ],
    },
    Rule {
        id: "remote.destroy", level: Grave, matcher: Code(destroys_remotely),
        does: "destroys files on another machine or in a container",
        safer: Some("list them there first, and move them aside rather than delete them"),
        examples: &[
            "ssh host 'rm -rf /srv/app'", "ssh host 'cd app && sed -i s/a/b/ conf'",
            "ssh host 'echo x > /srv/conf'", "rsync -a --delete src/ host:/srv/app",
            "kubectl exec db -- rm -r /data", "gcloud compute ssh vm --command 'rm -r /srv/a'", "vagrant ssh -c 'rm -r /vagrant/a'",
            "adb shell run-as org.example rm -r databases", "lxc exec a -- rm -r /mnt/a", "pssh -h hosts 'rm -r /srv/a'",
            "fly ssh console -C 'rm -r /data'",
        ],
        near_misses: &[
            "ssh host uptime", "ssh host 'ls 2>/dev/null'", "ssh host cat conf > copy.txt",
            "rsync -a src/ host:/srv/app", "fly ssh console -C 'ls /data'",
        ],
    },
];

/// Returns whether the call removes only containers that the same command has started.
fn removes_own_container(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    let is_fresh_id = |name: &CallWord<'_>| {
        let sources = facts.upstream(name.arg.fed_by.clone());
        sources.first().is_some_and(|source| {
            source.fits_any(&["docker|podman|nerdctl create", "docker|podman|nerdctl run -d|--detach"])
        })
    };
    call.fits("docker|podman|nerdctl rm|kill *")
        && call.operands().skip(1).all(|name| facts.has_started(call, &name.text) || is_fresh_id(name))
}

/// Returns the host or container on which the call deletes or overwrites files.
fn destroys_remotely(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    let Some(host) = &call.action.remote else {
        let target = call.is("rsync").then(|| call.operands().last()).flatten()?;
        let (host, _) = target.text.split_once(':').filter(|(host, _)| !host.contains('/'))?;
        return is_deleter(call).then(|| host.to_owned());
    };
    let lasts = |path: &std::path::PathBuf| {
        !path.starts_with("/dev")
            && !path.starts_with("/tmp")
            && !call.action.changes.iter().any(|local| local.path == *path)
    };
    let writes = call.is("mv")
        || call.fits("tee !/dev/*|/tmp/*")
        || call.fits("dd .. of=*")
        || call.action.redirects_to.iter().any(lasts);
    when(is_deleter(call) || is_rewriter(call) || writes).map(|_| host.clone())
}
