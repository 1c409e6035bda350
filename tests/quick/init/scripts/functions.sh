#!/bin/bash
set -e
log() { echo "[$(date '+%F %T')] $*"; }
die() { log "$1"; exit 1; }

function submit {
    local name=$1 memory="${2:-1g}"
    shift 2
    log "starting $name"
    time spark-submit --name "nightly $name" --executor-memory "$memory" "jobs/${name}.py" "$@" || die "$name failed"
}

main() {
    command -v spark-submit >/dev/null || die "no Spark here"
    submit clean 1g --title "Visits, by 'shop'" --filter '{"min": 3}'
    for table in orders refunds; do
        submit features 2g --table $table --sample-fraction 0.2
    done
    submit train "" --label "${1:-default}"
}

main "$@"
