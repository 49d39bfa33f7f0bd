# RabbitMQ: the run's shared brokers, started by the first test that asks, and private ones.
# shellcheck shell=bash

rabbit_dir() {
    if [[ $1 == shared* ]]; then
        echo "$TEST_RUN/rabbitmq/$1"
    else
        echo "$TEST_RUN/rabbitmq/${TEST_DIR##*/}-$1"
    fi
}

# rabbit_path MAJOR: the directory of that version's programs: the system's, else conda-forge's.
rabbit_path() {
    local prefix=/usr/lib/rabbitmq
    if ! compgen -G "$prefix/lib/*_server-$1.*" >/dev/null; then
        prefix=$("$ROOT/share/make/conda" "rabbitmq-server=$1") || return 1
    fi
    echo "$prefix/bin"
}

# make_certificates DIR: ca.pem, and server.pem with server.key, valid for localhost alone.
make_certificates() {
    local new=(openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1)
    "${new[@]}" -subj "/CN=test CA" -keyout "$1/ca.key" -out "$1/ca.pem" 2>/dev/null &&
        "${new[@]}" -subj /CN=localhost -keyout "$1/server.key" -out "$1/server.pem" \
            -CA "$1/ca.pem" -CAkey "$1/ca.key" -addext subjectAltName=DNS:localhost \
            -addext basicConstraints=CA:FALSE 2>/dev/null
}

# RABBIT_ARGS may hold further arguments for Erlang, such as `-rabbit SETTING VALUE`.
rabbit_configure() {
    # A channel looks for consumer timeouts at each tick, which is once a minute by default.
    local dir=$1 name settings="-rabbit channel_tick_interval 250 ${RABBIT_ARGS-}"
    mkdir -p "$dir"
    make_certificates "$dir" || return 1
    for name in amqp amqps http epmd distribution; do
        free_port >"$dir/$name.port"
    done
    echo '[rabbitmq_management,rabbitmq_amqp1_0].' >"$dir/enabled_plugins"
    cat >"$dir/rabbitmq.conf" <<-END
		listeners.tcp.1 = 127.0.0.1:$(<"$dir/amqp.port")
		listeners.ssl.1 = 127.0.0.1:$(<"$dir/amqps.port")
		ssl_options.cacertfile = $dir/ca.pem
		ssl_options.certfile = $dir/server.pem
		ssl_options.keyfile = $dir/server.key
		ssl_options.verify = verify_peer
		ssl_options.fail_if_no_peer_cert = false
		management.tcp.ip = 127.0.0.1
		management.tcp.port = $(<"$dir/http.port")
		distribution.listener.interface = 127.0.0.1
	END
    cat >"$dir/environment" <<-END
		HOME=$dir
		LANG=C.UTF-8
		PATH=$RABBITMQ_PATH:/usr/bin:/bin
		ERL_EPMD_ADDRESS=127.0.0.1
		ERL_EPMD_PORT=$(<"$dir/epmd.port")
		ERL_CRASH_DUMP_SECONDS=0
		RABBITMQ_NODENAME=test@localhost
		RABBITMQ_DIST_PORT=$(<"$dir/distribution.port")
		RABBITMQ_CONF_ENV_FILE=$dir/none
		RABBITMQ_ADVANCED_CONFIG_FILE=$dir/none.config
		RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf
		RABBITMQ_ENABLED_PLUGINS_FILE=$dir/enabled_plugins
		RABBITMQ_MNESIA_BASE=$dir/data
		RABBITMQ_LOG_BASE=$dir/log
		RABBITMQ_PID_FILE=$dir/broker.pid
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none $settings
		RABBITMQ_CTL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}
	END
}

# rabbit_exec DIR COMMAND...: become one of RabbitMQ's programs, for the broker in DIR.
rabbit_exec() {
    local environment
    mapfile -t environment <"$1/environment"
    cd "$1" && exec_detached setsid env -i "${environment[@]}" "${@:2}"
}

# rabbit_spawn DIR COMMAND...: the file named `groups` says what to end.
rabbit_spawn() {
    (
        trap - DEBUG ERR
        rabbit_exec "$@" </dev/null >>"$1/server.log" 2>&1 &
        echo $! >>"$1/groups"
    )
}

rabbit_is_up() {
    is_listening "$(<"$1/amqp.port")" && is_listening "$(<"$1/amqps.port")"
}

rabbit_has_booted_or_failed() {
    rabbit_is_up "$1" || is_gone "$(tail -n 1 "$1/groups")"
}

rabbit_start_epmd() {
    rabbit_spawn "$1" epmd
    wait_until is_listening "$(<"$1/epmd.port")"
}

# rabbit_launch DIR: unless it runs already. A cluster's nodes have no epmd of their own.
rabbit_launch() {
    [[ ! -f $1/groups ]] || return 0
    [[ ! -f $1/epmd.port ]] || rabbit_start_epmd "$1" || return 1
    rabbit_spawn "$1" rabbitmq-server
}

# rabbit_start NAME: a new broker, or one that was stopped, with its old ports and queues.
rabbit_start() {
    local dir
    dir=$(rabbit_dir "$1")
    [[ -d $dir ]] || rabbit_configure "$dir" || return 1
    rabbit_launch "$dir" || return 1
    wait_until -t 180 rabbit_has_booted_or_failed "$dir" && rabbit_is_up "$dir" && return 0
    tail -n 30 "$dir/server.log" >&2
    return 1
}

# rabbit_configure_node NAME EPMD-DIR MEMBER...: Erlang calls it NAME@localhost.
rabbit_configure_node() {
    local dir member
    dir=$(rabbit_dir "$1")
    rabbit_configure "$dir" || return 1
    rm "$dir/epmd.port"
    install -m 400 "$2/cookie" "$dir/.erlang.cookie"
    sed -i -e "/^ERL_EPMD_PORT=/s/=.*/=$(<"$2/epmd.port")/" \
        -e "/^RABBITMQ_NODENAME=/s/=test/=$1/" "$dir/environment"
    echo 'cluster_formation.peer_discovery_backend = classic_config' >>"$dir/rabbitmq.conf"
    for member in "${@:3}"; do
        echo "cluster_formation.classic_config.nodes.$member = $member@localhost"
    done >>"$dir/rabbitmq.conf"
}

# rabbit_start_cluster NAME...: private brokers that form one cluster. Use any of them by its name.
rabbit_start_cluster() {
    local name epmd
    epmd=$(rabbit_dir epmd)
    rabbit_configure "$epmd" && rabbit_start_epmd "$epmd" || return 1
    openssl rand -hex 16 >"$epmd/cookie"
    for name; do
        rabbit_configure_node "$name" "$epmd" "$@" || return 1
        rabbit_launch "$(rabbit_dir "$name")" || return 1
    done
    for name; do
        rabbit_start "$name" || return 1
    done
}

rabbit_port() {
    cat "$(rabbit_dir "$1")/amqp.port"
}

# The broker's own process, for STOP and CONT.
rabbit_pid() {
    cat "$(rabbit_dir "$1")/broker.pid"
}

rabbit_crash() {
    end_broker "$(rabbit_dir "$1")"
}

end_broker() {
    local pid
    [[ -f $1/groups ]] || return 0
    while read -r pid; do
        kill -KILL -- "-$pid" 2>/dev/null || true
    done <"$1/groups"
    rm "$1/groups"
    wait_until prints 0 rabbit_open_ports "$1"
}

rabbit_open_ports() {
    local file count=0
    for file in "$1"/*.port; do
        ! is_listening "$(<"$file")" || count=$((count + 1))
    done
    echo "$count"
}

# use_rabbitmq [NAME [MAJOR]]: point AMQP_URL and its kin at an empty virtual host. The name
# `shared` is the run's common broker, of which there is one for each version that is asked for.
use_rabbitmq() {
    TEST_BROKER=${1:-shared}
    local dir RABBITMQ_PATH=$RABBITMQ_PATH
    if [[ -n ${2-} ]]; then
        RABBITMQ_PATH=$(rabbit_path "$2") || return 1
        [[ $TEST_BROKER != shared ]] || TEST_BROKER=shared-$2
    fi
    dir=$(rabbit_dir "$TEST_BROKER")
    (flock 9 && rabbit_start "$TEST_BROKER") 9>"$dir.lock" || return 1
    AMQP_PORT=$(<"$dir/amqp.port")
    AMQPS_PORT=$(<"$dir/amqps.port")
    export AMQP_PORT AMQPS_PORT AMQP_VHOST=$TEST_ID AMQP_CA=$dir/ca.pem
    export AMQP_URL=amqp://guest:guest@127.0.0.1:$AMQP_PORT/$AMQP_VHOST
    export AMQPS_URL=amqps://guest:guest@localhost:$AMQPS_PORT/$AMQP_VHOST
    rabbit_api PUT "vhosts/$AMQP_VHOST" &&
        rabbit_api PUT "permissions/$AMQP_VHOST/guest" '{"configure":".*","write":".*","read":".*"}'
}

# rabbit_api METHOD PATH [JSON]: the management API of the broker in use.
rabbit_api() {
    curl -sS --fail-with-body --noproxy '*' --max-time 60 -u guest:guest -X "$1" \
        -H content-type:application/json ${3:+--data-binary "$3"} \
        "http://127.0.0.1:$(<"$(rabbit_dir "$TEST_BROKER")/http.port")/api/$2"
}

rabbit_ctl() {
    (rabbit_exec "$(rabbit_dir "$TEST_BROKER")" rabbitmqctl -q "$@")
}

# queue_declare QUEUE [classic|quorum|stream [ARGUMENTS]]: the latter are members of a JSON object.
queue_declare() {
    rabbit_api PUT "queues/$AMQP_VHOST/$1" \
        "{\"durable\":true,\"arguments\":{\"x-queue-type\":\"${2:-classic}\"${3:+,$3}}}"
}

queue_publish() {
    queue publish "$1"
}

queue_count() {
    queue count "$1"
}

queue_consumers() {
    queue consumers "$1"
}

# queue_return QUEUE: take every message and give it back, and print how many had been taken before.
queue_return() {
    queue return "$1"
}

drop_test_vhost() {
    local dir
    [[ ${TEST_BROKER-} != shared* ]] || rabbit_api DELETE "vhosts/$TEST_ID" || true
    for dir in "$TEST_RUN/rabbitmq/${TEST_DIR##*/}"-*/; do
        end_broker "$dir" || true
    done
}
