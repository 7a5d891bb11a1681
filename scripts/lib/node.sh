# shellcheck shell=bash
# What scripts/opensearch and scripts/elasticsearch share: installation through Maven, and the configuration of a node.
#
# An installation prefix has the server in libexec/$server_kind and the JDK in lib/jvm, as conda-forge's OpenSearch does.

# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/server.sh"

# download_artifact DIRECTORY GROUP:ARTIFACT:VERSION[:TYPE]
download_artifact() {
    command -v mvn >/dev/null || exit_with_error "install Maven (mvn), which downloads $2"
    (cd "$1" && mvn --quiet --batch-mode dependency:copy "-Dartifact=$2" "-DoutputDirectory=$1") ||
        exit_with_error "Maven cannot download $2"
}

# install_from_maven PREFIX VERSION: installs the vendor's integ-test-zip, which is a server without a JDK.
install_from_maven() {
    local jdk_prefix
    command -v unzip >/dev/null || exit_with_error 'install unzip'
    mkdir -p "$1"/{lib,libexec}
    download_artifact "$1" "org.$server_kind.distribution.integ-test-zip:$server_kind:$2:zip"
    unzip -q "$1/$server_kind-$2.zip" -d "$1"
    rm "$1/$server_kind-$2.zip"
    mv "$1/$server_kind-$2" "$1/libexec/$server_kind"
    if [[ -n ${VESIRO_JAVA_HOME:-} ]]; then
        ln -s "$VESIRO_JAVA_HOME" "$1/lib/jvm"
    else
        find_conda_client >/dev/null ||
            exit_with_error 'set VESIRO_JAVA_HOME to a JDK 21, or install micromamba, mamba or conda to download one'
        # Elasticsearch 7 needs the security manager, which Java 24 removed; Elasticsearch 9 needs Java 21.
        jdk_prefix=$programs_directory/openjdk-21
        install_once "$jdk_prefix" create_conda_environment "$jdk_prefix" openjdk=21
        ln -s "$jdk_prefix/lib/jvm" "$1/lib/jvm"
    fi
}

# configure_node PREFIX MANAGER_SETTING HEAP JAVA_OPTIONS [OPTION...]: MANAGER_SETTING is the name of the setting that
# lists the initial cluster manager nodes.
configure_node() {
    local prefix=$1 manager_setting=$2 heap=$3 java_options=$4 port='' seed_instance=$instance_name settings=''
    local default_config=$prefix/libexec/$server_kind/config config=$instance_directory/config
    shift 4
    while (($#)); do
        (($# >= 2)) || exit_with_usage
        case $1 in
            --port) port=$2 ;;
            --join) seed_instance=$2 ;;
            --setting) settings+=$2$'\n' ;;
            *) exit_with_usage ;;
        esac
        shift 2
    done
    ln -s "$prefix" "$instance_directory/program"
    port=${port:-$(find_free_port)}
    find_free_port >"$instance_directory/transport-port"
    [[ -e $servers_directory/$server_kind/$seed_instance/transport-port ]] ||
        exit_with_error "--join: instance '$seed_instance' does not exist"
    mkdir -p "$instance_directory"/{config,data,logs,snapshots,tmp}
    cp "$default_config/log4j2.properties" "$config"
    {
        # Omits the options that write into the installation directory, which instances share.
        grep -Ev -- '-Xm[sx]|logs/|HeapDump|ErrorFile|Xlog' "$default_config/jvm.options"
        printf '%s\n' "-Xms$heap" "-Xmx$heap"
        tr ' ' '\n' <<<"$java_options"
    } >"$config/jvm.options"
    {
        print_node_settings "$port" "$seed_instance" "$manager_setting"
        printf %s "$settings"
    } >"$config/$server_kind.yml"
    if ((EUID == 0)); then chown -R nobody "$instance_directory"/{config,data,logs,snapshots,tmp}; fi
    echo "${node_scheme:-http}://127.0.0.1:$port" >"$instance_directory/url"
}

# print_node_settings HTTP_PORT SEED_INSTANCE MANAGER_SETTING
print_node_settings() {
    cat <<YAML
cluster.name: "$2"
node.name: "$instance_name"
network.host: 127.0.0.1
http.port: $1
transport.port: $(cat "$instance_directory/transport-port")
discovery.seed_hosts: ["127.0.0.1:$(cat "$servers_directory/$server_kind/$2/transport-port")"]
path.data: "$instance_directory/data"
path.repo: ["$servers_directory/$server_kind/$2/snapshots"]
# The default watermarks are percentages, which a large disk can exceed with gigabytes still free.
cluster.routing.allocation.disk.watermark.low: 300mb
cluster.routing.allocation.disk.watermark.high: 200mb
cluster.routing.allocation.disk.watermark.flood_stage: 100mb
YAML
    # Only the seed node is cluster-manager eligible, so the cluster survives the loss of any other node.
    if [[ $2 == "$instance_name" ]]; then
        echo "$3: [\"$instance_name\"]"
    else
        echo 'node.roles: [data, ingest]'
    fi
}

# The server does not start as root. If `nobody` cannot access the files (below /root, for example), it retains the
# weakest capability that grants access; containers often lack CAP_DAC_READ_SEARCH.
exec_as_nobody() {
    local capability capability_options=() data_directory=$instance_directory/data
    local setpriv_command=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    for capability in dac_read_search dac_override ''; do
        if "${setpriv_command[@]}" "${capability_options[@]}" test -r "$1" -a -w "$data_directory" 2>/dev/null; then
            exec "${setpriv_command[@]}" "${capability_options[@]}" "$@"
        fi
        capability_options=(--securebits +no_setuid_fixup --inh-caps "+$capability" --ambient-caps "+$capability")
    done
    exit_with_error "user 'nobody' cannot access $servers_directory; set VESIRO_SERVERS_DIR to another directory"
}

# exec_node: the caller has exported the launcher's variables.
exec_node() {
    local home
    home=$(readlink "$instance_directory/program")/libexec/$server_kind
    # The argument puts $instance_directory in the command line, so `is_running` matches before the launcher execs java.
    local node_command=("$home/bin/$server_kind" "-Epath.logs=$instance_directory/logs")
    if ((EUID == 0)); then exec_as_nobody "${node_command[@]}"; else exec "${node_command[@]}"; fi
}

is_ready() {
    local curl_options=(--fail --insecure)
    if [[ -e $instance_directory/credentials ]]; then curl_options+=(--user "$(<"$instance_directory/credentials")"); fi
    send_request '/_cluster/health?wait_for_status=yellow&timeout=1s' "${curl_options[@]}"
}
