#!/bin/sh
# Usage, in the directory that is mounted at /srv: files.sh STEP
# Makes the files that the release ran with. Both record.py and the tests run it.
set -eu
umask 022

# put FILE [LINE]...
put() {
    file=$1
    shift
    mkdir -p "$(dirname "$file")"
    printf '%s\n' "$@" >"$file"
}

script() {
    put "$1" '#!/bin/sh' "$2"
    chmod +x "$1"
}

repository() {
    mkdir -p "$1/.git/objects" "$1/.git/refs" "$1/.git/hooks"
    put "$1/.git/HEAD" 'ref: refs/heads/main'
    put "$1/.git/config" '[core]' 'bare = false'
}

# A watched directory of over 100 files is recorded as one stamp.
many_files() {
    mkdir -p "$1/nested"
    for number in $(seq 60); do
        echo "$number" >"$1/$number"
        echo "$number" >"$1/nested/$number"
    done
}

common() {
    mkdir -p home/me work lib extra logs tmp
    put other/secret 'the secret'
    put devices/zero0
    for agent in claude acme zeta; do
        script "opt/bin/$agent" "eval \"\${FAKE_DO:-}\""
    done
    cat >opt/bin/ask-proxy <<'END'
#!/bin/bash
# Usage: ask-proxy HOST:PORT...
for target; do
    exec 3<>"/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}"
    printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$target" "$target" >&3
    head -n 1 <&3
done
END
    chmod +x opt/bin/ask-proxy
}

# What the policies name.
for_policies() {
    repository work
    mkdir -p work/sub work/deploy lib/payroll shared/docs shared/out shared/vault run
    mkdir -p site shop conditional/exists conditional/missing conditional/set
    put work/.envrc 'export A=1'
    put work/.env.local 'A=1'
    put work/notes.private 'private'
    put work/Cargo.lock 'locked'
    put other/prompt.md 'a prompt'

    put home/me/.tool/linked 'linked'
    put home/me/.tool/themes/dark.theme 'dark'
    put home/me/.tool/themes/README 'not a theme'
    put home/me/.tool/rules/one.rule 'one'
    put home/me/.tool/rules/README 'not a rule'
    put home/me/.tool/settings.json '{"keep":1,"auth":{"key":"made-up"}}'
    put home/me/.tool/toolrc 'colour=blue' 'password=made-up'
    put home/me/.acme-endpoint.json '{"endpoint":"https://file.acme.example/v1"}'

    for level in skills instructions all; do
        put "conventions/$level.json" "{\"$level\":true}"
        put "conventions/$level.txt" "$level"
        put "conventions/real/$level/rule.md" "a rule for $level"
        ln -s "real/$level" "conventions/$level-rules"
        ln -s /srv/other/secret "conventions/$level-outside"
    done
}

# The workspaces before their first launch.
before_launch() {
    repository work
    script work/.git/hooks/pre-commit 'echo checked'
    script work/scripts/check 'echo pushed'
    ln -s ../../scripts/check work/.git/hooks/pre-push
    put work/.envrc 'export STAGE=first'
    put "work/.husky/$(printf 'caf\351')" "$(printf 'd\351j\340 vu')"
    put work/.inbounds.toml 'version = 1' 'env.drop = ["FIRST"]'
    many_files work/.devcontainer
    # A file of over 256 KiB is recorded as a stamp too.
    mkdir work/.vscode
    seq 60000 >work/.vscode/settings.json
    put lib/.envrc 'export LIB=first'

    # A second Claude home, with a login, is writable and has watched patterns.
    put home/me/.claude-team/.credentials.json '{"login":"made-up"}'
    script home/me/.claude-team/status.sh 'echo status'
    many_files home/me/.claude-team/plugins/cache

    put pending/.envrc 'export STAGE=first'
    put pending/.inbounds.toml 'version = 1' 'env.drop = ["EARLIER"]'
    ln -s /srv/extra pending/own-link
}

# What a command did in /srv/work, and the user then accepted.
accepted() {
    put work/.envrc 'export STAGE=accepted'
    ln -s /srv/extra lib/accepted-link
}

# What a command did in /srv/pending, and nobody has accepted.
pending() {
    put pending/.envrc 'export STAGE=pending'
    put pending/.inbounds.toml 'version = 1' 'env.drop = ["LATER"]'
    ln -s /srv/other pending/planted-link
}

"$1"
