//! The table's rows for tools that manage containers, clusters, clouds, databases and the machine itself.
//!
//! [`Program`] explains a row. The top of `programs/options.rs` explains option strings such as
//! `"f|force o|output="`.

use crate::programs::program::{Program, program};

/// The option string for `docker run`. It lists every option that takes a value, so that no value is mistaken for
/// the image.
const DOCKER_RUN: &str = "+v|volume= mount= volumes-from= w|workdir= entrypoint= e|env= u|user= p|publish= l|label= \
    h|hostname= m|memory= a|attach= c|cpu-shares= add-host= annotation= cap-add= cap-drop= cgroup-parent= cgroupns= \
    cidfile= cpus= cpuset-cpus= cpu-period= cpu-quota= detach detach-keys= device= dns= dns-search= expose= gpus= \
    group-add= health-cmd= health-interval= health-retries= health-timeout= init ip= ip6= ipc= label-file= link= \
    log-driver= log-opt= mac-address= memory-swap= memory-reservation= net= network= network-alias= pid= pids-limit= \
    platform= pod= pull= restart= rm runtime= security-opt= shm-size= stop-signal= stop-timeout= storage-opt= sysctl= \
    tmpfs= ulimit= userns= uts=";

/// Builds a list for [`Program::last_verbs`] from the harmless verbs that cloud and hosting tools share, followed by
/// the verbs in `$own`.
macro_rules! harmless_verbs {
    ($own:literal) => {
        concat!("list ls describe get get-* show view inspect status tail read call open help create ", $own)
    };
}

#[rustfmt::skip]
pub const ROWS: &[Program] = &[
    program(
        "docker podman nerdctl docker-compose podman-compose finch container",
        "H|host= context= config= log-level= tlscacert= tlscert= tlskey= connection= url= file= project-name= \
         project-directory= env-file= profile= filter= name=",
    )
        .leading("c= l= f= p=")
        .groups("compose container")
        .subcommands(&[("exec", "+e|env= u|user= w|workdir= detach detach-keys= index="), ("run create", DOCKER_RUN)])
        .runs_remotely("exec", 1)
        .starts_in_container(),
    program(
        "kubectl oc k",
        "n|namespace= context= cluster= user= kubeconfig= s|server= token= as= as-group= request-timeout= v= \
         l|selector= o|output= f|filename= c|container= replicas=",
    ).dry_run_flags("--list|--local").runs_remotely("exec", 1).starts_in_container(),
    program("helm", "n|namespace= kube-context= kubeconfig= kube-apiserver= kube-token= f|values= set= version="),
    program("terraform tofu terragrunt", "var= var-file= target= state=").one_dash_words().dry_run_flags("-dry-run"),
    program(
        "ansible ansible-playbook",
        "i|inventory= m|module-name= a|args= e|extra-vars= l|limit= t|tags= skip-tags= u|user= f|forks= c|connection= \
         T|timeout= private-key= vault-password-file= become-user=",
    ).dry_run_flags("-C|--check|--syntax-check|--list-*|--version"),
    program("pulumi", "s|stack= C|cwd=").dry_run_flags("--preview-only"),
    program("cdk aws-cdk sam serverless sls", "").dry_run_flags("--no-execute|--no-execute-changeset|--noDeploy"),
    program(
        "aws",
        "profile= region= endpoint-url= output= query= ca-bundle= color= cli-read-timeout= cli-connect-timeout= \
         exclude= include= name= acl= content-type= cache-control= storage-class= metadata= sse= expires=",
    ).dry_run_flags("--no-execute-changeset"),
    program(
        "gcloud gsutil bq",
        "project= account= configuration= format= filter= zone= region= impersonate-service-account= verbosity= o= u= h= \
         command=",
    )
        .groups("compute")
        .last_verbs(harmless_verbs!("ssh log search"))
        .dry_run_flags("--dry_run|--validate-only")
        .runs_line_remotely("ssh", 1, "command"),
    program("az", "subscription= g|resource-group= n|name= o|output= query= m|method=").takes_no_names(),
    program("doctl hcloud linode-cli scw oci ibmcloud openstack vultr-cli influx nmcli", "").last_verbs(harmless_verbs!("logs")),
    program("fly flyctl", "a|app= c|config= r|region= o|org= C|command=")
        .last_verbs(harmless_verbs!("logs ssh"))
        .dry_run_flags("--build-only")
        .runs_line_remotely("ssh", 0, "C"),
    program("vercel vc netlify ntl", "S|scope= t|token= environment=").last_verbs(harmless_verbs!("logs")),
    program("wrangler", "c|config= e|env= name= binding= namespace-id=").last_verbs(harmless_verbs!("dev")),
    program("mc", "").dry_run_flags("--fake"),
    program("cap", "").dry_run_flags("-n|-T"),
    program("rclone", "config= exclude= include= filter= transfers= bwlimit=").dry_run_flags("-n"),
    program("restic borg s3cmd", "r|repo= c=").dry_run_flags("-n"),
    program("heroku dokku", "a|app= r|remote=").starts_in_container(),

    program(
        "redis-cli valkey-cli keydb-cli",
        "h= p= a= n= u= s= r= i= d= t= D= user= pass= cacert= cacertdir= cert= key= sni= tls-ciphers= \
         tls-ciphersuites= pattern= eval=",
    ),
    program("pg_restore", "d|dbname= h|host= p|port= U|username= f|file= F|format= n|schema= t|table= j|jobs= l|list")
        .dry_run_flags("-l|--list|-f|--file"),
    program("pg_resetwal", "D=").dry_run_flags("-n"),
    program("goose migrate", "").last_verbs("create"),
    program("flyway", "").dry_run_flags("-dryRunOutput"),
    program("mongorestore", "").dry_run_flags("--dryRun"),
    program("rails rake", "e|environment= f= g|grep=").last_verbs("generate g routes test runner").dry_run_flags("-n|-T|--tasks|-D|--describe|-P|-W"),
    program("artisan console manage.py django-admin django", "").dry_run_flags("--pretend|--dump-sql|--plan"),

    program("apt apt-get aptitude nala dpkg", "o= t= c=").dry_run_flags("-s|--simulate|--just-print|--no-act|--print-uris|--download-only"),
    program("zypper", "").dry_run_flags("-D|--download-only"),
    program("dnf yum microdnf", "x|exclude= c=").dry_run_flags("--assumeno|--downloadonly"),
    program("apk", "").dry_run_flags("-s|--simulate"),
    program("pacman yay paru", "b= r=").dry_run_flags("-p|--print"),
    program("rpm", "").dry_run_flags("--test|-V|--verify"),
    program("brew", "").dry_run_flags("-n"),
    program("mkfs.xfs newfs newfs_hfs newfs_msdos", "b= d= i= l= L= m= n= r= s= v=").dry_run_flags("-N"),
    program("mkfs", "t|type= L="),
    program("mkntfs mkfs.ntfs wipefs sfdisk", "L= o= t=").dry_run_flags("-n|--no-act|--no-action"),
    program("sgdisk", "n= t= c= i= b=").dry_run_flags("-P|--pretend|-i|--info|-v|--verify"),
    program("lvremove vgremove pvremove lvreduce pvcreate iptables-restore ip6tables-restore", "L=").dry_run_flags("-t|--test"),
    program("resize2fs", "").dry_run_flags("-P"),
    program("shutdown", "").dry_run_flags("-k"),
    program("reboot halt poweroff", "").dry_run_flags("-w|--wtmp-only"),
    program("modprobe", "").dry_run_flags("-n|-D|--show-depends|-c|--showconfig"),
    program("pfctl", "f= s= a= t= F=").dry_run_flags("-n"),
    program("chsh", "s=").dry_run_flags("-l|--list-shells"),
    program("visudo", "f=").dry_run_flags("-c|--check"),
    program("umount", "t=").dry_run_flags("--fake"),

    program("systemctl", "H|host= M|machine= t|type= p|property= s|signal= state= n|lines= o|output="),
    program("crontab", "u=").dry_run_flags("-n"),
    program("pkill", "P|parent= F|pidfile= u|euid= U|uid= g= G= s= t= signal="),
    program("tmux", "").leading("L= S= f= c= T=").subcommands(&[("kill-session kill-window kill-pane respawn-pane respawn-window", "t="), ("new new-session", "s= n= c= x= y=")]),
    program("screen", "S= p= c= t="),
    program("iptables ip6tables iptables-nft iptables-legacy", "t|table= j|jump= p= s= d= i= o= m= L? S?"),
    program("mount", "t|types= o|options= L= U=").dry_run_flags("-f|--fake"),
    program("mke2fs mkfs.ext2 mkfs.ext3 mkfs.ext4", "b= C= d= e= E= g= G= i= I= J= l= L= m= M= N= o= O= r= t= T= U= z=")
        .dry_run_flags("-n"),
    program("xcrun", "sdk= toolchain=").one_dash_words().runs_after(""),
    program("emulator", "avd=").one_dash_words(),
    program("am", "a= n= d="),
    program("fastboot", "s= slot="),
];
