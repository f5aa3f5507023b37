//! The commands that need approval, by the kind of thing that they do. The `patterns` module
//! explains how the rules are written.

use super::risk::Risk;

/// The first kind that matches decides, so the gravest come first.
pub const RULES: &[(Risk, &[&str])] = &[
    (Risk::ChangesSecret, CHANGES_SECRET),
    (Risk::DeletesLive, DELETES_LIVE),
    (Risk::DeletesData, DELETES_DATA),
    (Risk::Deploys, DEPLOYS),
    (Risk::ChangesMachine, CHANGES_MACHINE),
    (Risk::Migrates, MIGRATES),
    (Risk::ChangesData, CHANGES_DATA),
    (Risk::ReadsSecret, READS_SECRET),
    (Risk::ChangesLogin, CHANGES_LOGIN),
    (Risk::ChangesPullRequest, CHANGES_PULL_REQUEST),
    (Risk::ActsRemotely, ACTS_REMOTELY),
    (Risk::Merges, &["gh|glab|tea pr|mr merge", "hub merge"]),
    (Risk::Pushes, PUSHES),
    (Risk::Publishes, PUBLISHES),
    (Risk::ChangesForge, CHANGES_FORGE),
];

/// These have too many verbs to list, so a command of theirs waits unless it has a reading verb.
pub const CLOUD_CLIENTS: &str = "\
    aws|gcloud|az|gsutil|bq|doctl|hcloud|linode-cli|oci|ibmcloud|scw|openstack|eksctl|kops|fly|\
    flyctl|heroku|railway|argocd|flux|velero|nomad|s3cmd|azd|pscale|neonctl|turso|render|stripe|\
    twilio|sentry-cli";

pub const CLOUD_READING_VERBS: &str = "\
    describe*|list*|get*|show*|head-*|lookup*|search*|filter-*|validate*|batch-get*|ls|cat|du|stat|\
    read|view|info|*:info|status|logs|log|tail|history|diff|plan|check|wait|scan|help|version|\
    whoami|*:whoami|doctor|completion|build|tree|releases";

const CHANGES_SECRET: &[&str] = &[
    "gh|glab|wrangler|fly|flyctl|doppler|vercel|netlify|supabase|firebase|eas|infisical|docker \
     secret|secrets|env|variable set|put|add|create|rm|remove|delete|unset|import|bulk|upload",
    "heroku|netlify|firebase|eas *:set|*:unset|env:import|secret:create|secret:delete",
    "vault|bao ... put|write|delete|destroy|patch|rotate|revoke|rekey|seal|enable|disable",
    "aws * rotate*|put-secret*|update-secret*|create-secret*|create-access-key|put-parameter",
    "gcloud|az ... secrets|secret|keys|credential ... add|create|set|update|reset|rotate",
    "pulumi config set --secret",
    "op item|vault|document create|edit|delete",
    "pass|gopass insert|edit|generate|rm",
    "gpg|gpg2 --delete-secret*",
    "security add-*|delete-*",
    "certbot revoke|delete|renew|certonly|run",
];

const DELETES_LIVE: &[&str] = &[
    "kubectl|oc delete|drain",
    "helm|helmfile uninstall|delete|del|destroy",
    "terraform|tofu|terragrunt|pulumi|cdk|cdktf destroy",
    "terragrunt run-all|run destroy",
    "terraform|tofu|terragrunt apply -destroy",
    "terraform|tofu|pulumi state|workspace|stack rm|delete",
    "aws * delete*|terminate*|deregister*|purge*|rm|rb",
    "gcloud|az|gsutil|bq|doctl|hcloud|eksctl|fly|flyctl|heroku|vercel|netlify|firebase|wrangler|\
     argocd ... delete|rm|rb|remove|purge|destroy|*:destroy|*:delete|*:reset",
    "serverless|sls|sst|sam|amplify|eb|kamal|skaffold|tilt remove|delete|terminate|down",
    "supabase projects|functions|branches delete",
    "rclone delete|deletefile|purge|rmdir|rmdirs",
    "mc rm|rb",
    "gh|glab repo|release delete|delete-asset|archive",
    "docker|podman volume rm|remove|prune",
    "docker|podman system|image|container|network prune|reset",
    "docker|podman stack|service|node rm|remove",
    "docker|podman compose down|rm -v|--volumes",
    "docker-compose|podman-compose down|rm -v|--volumes",
    "crane|skopeo|oras|regctl ... delete|rm",
    "kafka-topics*|kafka-consumer-groups* --delete|--execute",
    "rabbitmqctl delete*|purge*|reset|force_reset",
    "restic|borg forget|prune|delete",
];

const DELETES_DATA: &[&str] = &[
    "dropdb|dropuser|pg_dropcluster|pg_resetwal",
    "mysqladmin drop",
    "redis-cli|valkey-cli flushall|flushdb|del|unlink",
    "etcdctl del",
    "consul kv delete",
];

const DEPLOYS: &[&str] = &[
    "kubectl|oc apply|create|replace|patch|scale|autoscale|set|edit|exec|cp|run|expose|label|\
     annotate|taint|cordon|uncordon|debug|attach",
    "kubectl|oc rollout restart|undo|pause|resume",
    "helm|helmfile|istioctl install|upgrade|rollback|apply|sync",
    "terraform|tofu|terragrunt apply|import|taint|untaint|force-unlock|refresh",
    "terragrunt run-all|run apply",
    "terraform|tofu state mv|push|replace-provider",
    "timoni|kapp|tk|kluctl ... apply|delete",
    "pulumi up|update|import|refresh",
    "fly|flyctl|wrangler|netlify|ntl|firebase|serverless|sls|sst|cdk|cdktf|sam|gcloud|az|eb|kamal|\
     cap|mina|dep|supabase|vercel|amplify|skaffold|kapp|zappa|chalice|copilot|deployctl|dokku|\
     mkdocs|docusaurus|hugo|ng|modal ... deploy|deploy:*|redeploy|gh-deploy !test|build|generate|g",
    "wrangler publish|rollback",
    "wrangler versions upload",
    "docker|podman|docker-compose ... up|down|run|exec|start|stop|restart|rm -H|--host*|--context*",
    "dbt run|build|seed|snapshot --target*|-t",
    "wrangler kv*|r2 ... put !--local",
    "cdk bootstrap",
    "sam sync",
    "amplify push|publish",
    "kamal setup|rollback",
    "kamal app|accessory|proxy boot|reboot|start|stop|restart|exec|remove",
    "skaffold run|dev|debug|apply",
    "docker stack deploy",
    "docker service create|update|scale|rollback",
    "vercel --prod !build",
    "vercel promote|rollback",
    "eas submit|update",
    "eas build --auto-submit",
    "fastlane deliver|pilot|supply|beta|upload*",
    "fastlane ios|android|mac|run deliver|pilot|supply|beta|upload*",
    "packer build",
    "ansible-playbook !--syntax-check|--list-*",
    "gh-pages|surge",
    "gh workflow run",
];

const CHANGES_MACHINE: &[&str] = &[
    "systemctl start|stop|restart|reload|try-restart|reload-or-restart|enable|disable|mask|unmask|\
     kill|edit|isolate|daemon-reload|reboot|poweroff|halt|suspend",
    "service|rc-service * start|stop|restart|reload",
    "supervisorctl|pm2|apachectl start|stop|restart|reload|delete|kill|shutdown",
    "brew services start|stop|restart",
    "launchctl load|unload|bootstrap|bootout|kickstart|enable|disable|remove|start|stop",
    "nginx -s",
    "systemsetup|networksetup|xcode-select|update-alternatives -set*|--set*|-s|--switch|--install",
    "timedatectl|hostnamectl|localectl set-*",
    "nixos-rebuild|darwin-rebuild|home-manager switch|boot",
    "kubectl|oc config use-context|set*|delete-*|unset",
    "npm|pnpm|yarn|pip|pip3 config set|delete|unset !--location=project|--site",
    "reboot|shutdown|poweroff|halt|telinit",
    "kill -9|-KILL -1",
    "crontab !-l",
    "at now|noon|midnight|*:*",
    "useradd|userdel|usermod|adduser|deluser|groupadd|groupdel|passwd|chpasswd|chsh|visudo",
    "iptables|ip6tables|nft|ufw|firewall-cmd !-L|-S|list|status|--list*|--state",
    "ip link|route|addr|address add|del|delete|set|flush",
    "sysctl -w|--write",
    "mount|umount|swapoff|modprobe|rmmod|insmod|setenforce *",
    "mkfs*|mkswap|wipefs|blkdiscard|lvremove|vgremove|cryptsetup",
    "fdisk|sfdisk|sgdisk|parted !-l|--list",
    "zfs|zpool destroy|rollback",
    "diskutil erase*|partition*",
    "apt|apt-get|dnf|yum|zypper|apk|snap|brew remove|purge|autoremove|erase|del|uninstall|upgrade|\
     dist-upgrade|full-upgrade",
    "docker|podman run|create --privileged",
];

const MIGRATES: &[&str] = &[
    "alembic upgrade|downgrade|stamp !--sql",
    "prisma migrate deploy|dev|reset|resolve !--create-only",
    "prisma|supabase db push|reset|execute|seed",
    "drizzle-kit push*|migrate",
    "manage.py|django-admin|django migrate|flush|loaddata|reset_db !--check",
    "flask db upgrade|downgrade|stamp",
    "flyway migrate|clean|undo|repair|baseline",
    "diesel|sqlx|supabase migration|migrate|mig|database|db run|revert|redo|reset|drop|up|setup",
    "sea-orm-cli migrate up|down|fresh|refresh|reset",
    "typeorm* migration:run|migration:revert|schema:sync|schema:drop",
    "liquibase update|update-count|update-to-tag|rollback|rollback-count|drop-all|dropAll",
    "goose|migrate|dbmate|sqitch|sql-migrate|db-migrate|node-pg-migrate|migrate-mongo|yoyo|aerich \
     ... up|up-*|down|down-*|upgrade|downgrade|deploy|revert|reset|redo|drop|force|goto|apply|\
     migrate|rollback !create|new",
    "atlas|hasura schema|migrate|metadata apply|clean",
    "wrangler d1 ... apply|execute !--local",
    "dotnet ef database update|drop",
];

const CHANGES_DATA: &[&str] = &[
    "pg_restore !-l|--list",
    "mongorestore|mongoimport|mysqlimport|pgloader|createuser",
    "redis-cli|valkey-cli set|mset|hset|hdel|lpush|rpush|sadd|zadd|expire|rename|eval|shutdown",
    "redis-cli|valkey-cli config set",
    "etcdctl put",
    "consul kv put",
];

const READS_SECRET: &[&str] = &[
    "gh|glab auth token",
    "gh|glab auth status -t|--show-token",
    "aws * get-secret-value|get-login-password|get-session-token|export-credentials",
    "aws ssm --with-decryption",
    "gcloud ... print-access-token|print-identity-token|access",
    "az ... get-access-token",
    "az keyvault secret show|download",
    "kubectl|oc get secret|secrets|secret/* -o*|--output*",
    "vault|bao read",
    "vault|bao kv get",
    "op read|inject",
    "op item|document get",
    "pass|gopass show",
    "doppler|infisical secrets|export",
    "heroku config|config:get|auth:token",
    "vercel env pull",
    "sops -d|--decrypt",
    "sops decrypt",
    "gpg|gpg2 --export-secret*",
    "security find-*-password|dump-keychain|export",
    "secret-tool lookup",
];

const CHANGES_LOGIN: &[&str] = &[
    "docker|podman|npm|pnpm|yarn|cargo|vercel|netlify|wrangler|firebase|vault login|logout|adduser",
    "gh|glab auth login|logout|refresh|switch",
    "gh|glab ssh-key|gpg-key add|delete",
    "npm token create|revoke",
];

const CHANGES_PULL_REQUEST: &[&str] = &[
    "gh|glab|tea pr|mr create|new|edit|update|update-branch|ready|close|reopen|review|approve|\
     comment|note|revert|lock|rebase|delete",
    "hub pull-request",
];

const ACTS_REMOTELY: &[&str] = &[
    "ssh|scp|sftp|mosh|autossh|sshpass|ssh-copy-id|pssh|pdsh|telnet|ftp|lftp|salt",
    "ansible !--list-hosts",
    "rclone sync|copy|copyto|move|moveto",
    "gh codespace ssh|cp|create|delete",
    "sendmail|mail|mailx|msmtp|swaks *@*",
    "nc|ncat -e|--exec|--sh-exec",
    "ngrok|cloudflared http|tcp|start|tunnel",
];

const PUSHES: &[&str] = &[
    "hg|sl|hub|gt|dvc push|submit",
    "jj git push",
    "gh|glab repo sync|create|fork",
    "svn commit|ci",
];

const PUBLISHES: &[&str] = &[
    "cargo|npm|pnpm|yarn|bun|poetry|uv|hatch|flit|pdm|rye|deno|jsr|lerna|changeset|vsce|ovsx|\
     maturin|expo|buf|wasm-pack publish|unpublish|yank|deprecate",
    "dart|flutter pub publish",
    "cargo workspaces|ws publish",
    "lerna version !--no-push|--no-git-tag-version",
    "gradle|gradlew|mvn|mvnw ... jib|*:jib|jib:build",
    "gradle|gradlew --publishImage",
    "cargo release|smart-release -x|--execute",
    "cargo|gem owner -a|--add|-r|--remove",
    "npm dist-tag|owner|access add|rm|set|grant|revoke",
    "twine|setup.py|maturin|anaconda|conan|cabal|stack|hf|huggingface-cli ... upload",
    "gem push|yank",
    "docker|podman|buildah|nerdctl|docker-compose|helm|nuget|oras|crane|buf push",
    "docker|podman image|compose|manifest push",
    "docker|podman|docker-compose --push|*push=true*|*type=registry,push* !run|exec",
    "docker buildx imagetools create",
    "skopeo|crane copy|cp|sync|tag",
    "ko build|publish|apply !--local|-L",
    "dotnet|pod nuget|trunk|repo push|delete",
    "gh|glab release|gist create|upload|edit",
    "goreleaser !version|check|build|init|healthcheck|--snapshot",
    "semantic-release|release-it|np",
    "cosign|notation sign|attest",
    "coveralls|codecov|codecovcli",
    "release-plz release|release-pr",
];

const CHANGES_FORGE: &[&str] = &[
    "gh|glab|tea issue|label|milestone|project|gist|cache create|new|edit|update|close|reopen|\
     comment|note|delete|transfer|lock|pin|develop|item-add|item-edit|item-delete",
    "gh run|workflow rerun|cancel|delete|enable|disable",
    "glab ci|pipeline|job run|retry|cancel|trigger|delete",
    "gh|glab repo edit|rename|transfer|unarchive|update",
    "gh|glab repo deploy-key add|delete",
];
