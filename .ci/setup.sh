# Shared by the scripts in this directory.
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
unset PYTHONPATH
export PIP_QUIET=1

print_heading() { printf '\n== %s\n' "$1"; }

# install_debian_packages PACKAGE...: install the Debian packages that are missing.
install_debian_packages() {
    if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" != $# ]; then
        local sudo=
        [ "$(id -u)" = 0 ] || sudo=sudo
        $sudo apt-get update -qq
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    fi
}

# create_environment NAME [PYTHON]: create an empty virtual environment, and activate it.
create_environment() {
    "${2:-python3}" -m venv --clear "$temporary_directory/$1"
    source "$temporary_directory/$1/bin/activate"
}

# Change to a copy of the tracked files, so that no object file of another build is reused.
copy_source_tree() {
    mkdir "$temporary_directory/source"
    git ls-files -z | xargs -0 cp --parents -t "$temporary_directory/source"
    cd "$temporary_directory/source"
}
