# What a Dockerfile's instructions do, for a script that Apptainer runs inside the image.
set -e
umask 022
_context=/.build/context
_folder=${MLEBENCH_WORKDIR:-/}

_in_workdir() { (cd "$_folder" && "$@"); }

_run() { _in_workdir /bin/sh -c "$1"; }

_absolute() {
    case $1 in
        /*) printf %s "$1" ;;
        *) printf %s "${_folder%/}/$1" ;;
    esac
}

_workdir() {
    _folder=$(_absolute "$1")
    mkdir -p "$_folder"
    _keep MLEBENCH_WORKDIR "$_folder"
}

# _keep NAME VALUE: set a variable for whatever runs in the image later.
_keep() {
    printf 'export %s="%s"\n' "$1" "$(printf %s "$2" | sed 's/["$`\\]/\\&/g')" \
        >> /.singularity.d/env/91-environment.sh
}

# _copy TARGET PATTERN...: as in Docker, a folder gives its content.
_copy() (
    target=$(_absolute "$1")
    shift
    IFS=
    for pattern in "$@"; do
        for source in "$_context"/$pattern; do
            if [ -d "$source" ]; then
                mkdir -p "$target"
                cp -RP "$source/." "$target"
            else
                mkdir -p "${target%/*}/"
                cp "$source" "$target"
            fi
        done
    done
)
