# shellcheck shell=bash
# Instance lifecycle shared by the server scripts: named instances on loopback, stored below target/servers.
#
# A script sets `server_kind`, defines these functions and calls `dispatch_command "$@"`:
#   print_usage                   print the help text
#   configure_instance OPTION...  install the program; write $instance_directory/url and the server's configuration
#   exec_server                   exec the server in the foreground
#   is_ready                      succeed if the server responds

: "${server_kind:?}"
repository_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
servers_directory=${VESIRO_SERVERS_DIR:-$repository_root/target/servers}
programs_directory=$servers_directory/programs

exit_with_error() {
    echo "$server_kind: $*" >&2
    exit 1
}

find_conda_client() {
    command -v micromamba || command -v mamba || command -v conda
}

# install_once PREFIX COMMAND...: runs COMMAND under a file lock, unless PREFIX contains a complete installation.
install_once() {
    local prefix=$1
    shift
    mkdir -p "$programs_directory"
    (
        if command -v flock >/dev/null; then flock 9; fi
        [[ -e $prefix/.installed ]] && exit
        echo "$server_kind: installing into $prefix" >&2
        rm -rf "$prefix"
        "$@" >&2
        touch "$prefix/.installed"
    ) 9>"$prefix.lock"
}

# create_conda_environment PREFIX PACKAGE...
create_conda_environment() {
    local client
    client=$(find_conda_client) ||
        exit_with_error "install $server_kind, or install micromamba, mamba or conda, which can download it"
    CONDA_PKGS_DIRS=${CONDA_PKGS_DIRS:-$servers_directory/packages} \
        "$client" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# link_program NAME PACKAGE: links $instance_directory/program to NAME from PATH, or else from conda-forge's PACKAGE.
link_program() {
    local program
    if ! program=$(PATH=$PATH:/usr/sbin command -v "$1"); then
        install_once "$programs_directory/$2" create_conda_environment "$programs_directory/$2" "$2"
        program=$(PATH=$programs_directory/$2/bin:$programs_directory/$2/sbin command -v "$1")
    fi
    ln -s "$program" "$instance_directory/program"
}

# Prints an unused port below the ephemeral range, so that no outgoing connection takes it during a restart.
find_free_port() {
    local port
    while :; do
        port=$((20000 + RANDOM % 12000))
        grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

# send_request PATH [CURL OPTION...]
send_request() {
    curl --silent --noproxy '*' --max-time 5 --output /dev/null "${@:2}" "$(cat "$instance_directory/url")$1"
}

# The pid may have been reused, so the process's command line must also contain $instance_directory.
is_running() {
    [[ -s $instance_directory/pid ]] &&
        [[ $(ps -ww -o args= -p "$(cat "$instance_directory/pid")") == *"$instance_directory/"* ]]
}

# start_instance [OPTION...]: configures the instance if it is new, starts it if it is stopped, and prints its URL.
start_instance() {
    if [[ ! -e $instance_directory/url ]]; then
        rm -rf "$instance_directory"
        mkdir -p "$instance_directory"
        configure_instance "$@"
    elif (($#)); then
        echo "$server_kind: ignoring the options, as '$instance_name' already exists; remove it to change them" >&2
    fi
    if ! is_running; then
        # Job control starts the server in its own process group, which does not receive the terminal's SIGINT.
        set -m
        (trap '' HUP && exec_server) </dev/null >>"$instance_directory/log" 2>&1 &
        echo $! >"$instance_directory/pid"
        disown
        set +m
    fi
    wait_until_ready
    cat "$instance_directory/url"
}

wait_until_ready() {
    local deadline=$((SECONDS + 300))
    until is_ready; do
        if ! kill -0 "$(cat "$instance_directory/pid")" 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 30 "$instance_directory/log" >&2
            stop_instance KILL
            exit_with_error "'$instance_name' did not start; its log is $instance_directory/log"
        fi
        sleep 0.2
    done
}

# stop_instance SIGNAL: signals the server's process group, and escalates to SIGKILL after 60 s.
stop_instance() {
    local signal=$1 deadline=$((SECONDS + 60))
    while is_running; do
        kill "-$signal" -- "-$(cat "$instance_directory/pid")" 2>/dev/null || true
        if ((SECONDS > deadline)); then signal=KILL; else signal=0; fi
        sleep 0.1
    done
    rm -f "$instance_directory/pid"
}

remove_instance() {
    stop_instance KILL
    rm -rf "$instance_directory"
}

# Runs the instance until stdin closes. The kernel closes the pipe when its writer exits for any reason, so a killed
# test run leaks no server.
lease_instance() {
    [[ ! -e $instance_directory ]] ||
        exit_with_error "'$instance_name' already exists, and 'lease' would delete it on exit; use another name"
    trap remove_instance EXIT
    trap exit HUP INT PIPE TERM
    start_instance "$@"
    cat >/dev/null
}

print_help() {
    print_usage
    cat <<HELP

Commands (NAME is the instance, by default "default"):
  start [NAME] [OPTION...]  start it if it is stopped, wait until it responds, and print its URL
  lease [NAME] [OPTION...]  start it, print its URL, and remove it when standard input closes
  url [NAME]                print its URL, or fail if it is not running
  stop [NAME]               stop it with SIGTERM and keep its data
  kill [NAME]               stop it with SIGKILL and keep its data
  restart [NAME]            stop and start, on the same port
  remove [NAME]             kill it and delete its data

Programs and data are stored in VESIRO_SERVERS_DIR (default: target/servers).
HELP
}

exit_with_usage() {
    print_help >&2
    exit 2
}

dispatch_command() {
    (($#)) || exit_with_usage
    local command=$1
    shift
    instance_name=default
    if [[ $# -gt 0 && $1 != -* ]]; then
        instance_name=$1
        shift
    fi
    [[ $instance_name =~ ^[A-Za-z0-9][A-Za-z0-9_-]*$ ]] ||
        exit_with_error "invalid instance name '$instance_name': expected [A-Za-z0-9][A-Za-z0-9_-]*"
    [[ $servers_directory == /* ]] ||
        exit_with_error "VESIRO_SERVERS_DIR must be an absolute path, not '$servers_directory'"
    instance_directory=$servers_directory/$server_kind/$instance_name
    case $command in
        start) start_instance "$@" ;;
        lease) lease_instance "$@" ;;
        url)
            is_running || exit_with_error "'$instance_name' is not running"
            cat "$instance_directory/url"
            ;;
        stop) stop_instance TERM ;;
        kill) stop_instance KILL ;;
        restart)
            stop_instance TERM
            start_instance
            ;;
        remove) remove_instance ;;
        help | -h | --help) print_help ;;
        *) exit_with_usage ;;
    esac
}
