# shellcheck shell=bash
# Starts and stops the two servers that all tests share. Each keeps its data, log and pid in a folder under STATE.

jvm=(java "@$PWD/tests/services/jvm.options")

# Prints COUNT distinct free loopback ports.
free_ports() {
  perl -MIO::Socket::INET -e \
    'print join(" ", map { $_->sockport } map { IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1") } 1 .. shift), "\n"' "$1"
}

# launch DIR COMMAND…: runs a server in a session of its own, so that it outlives the terminal.
launch() {
  local dir=$1
  shift
  perl -MPOSIX -e 'setsid; exec @ARGV' "$@" </dev/null >"$dir/log" 2>&1 &
  echo $! >"$dir/pid"
  # Or the shell would report its end as "Killed".
  disown
}

# running DIR: whether that folder's server lives. Its command line names the folder, which a reused pid's does not.
running() {
  [[ -e $1/pid && $(ps -ww -o args= -p "$(<"$1/pid")") == *"$1"* ]]
}

# await DIR TEXT: waits until the server has logged TEXT.
await() {
  local deadline=$((SECONDS + 300))
  until grep -qs "$2" "$1/log"; do
    if ! kill -0 "$(<"$1/pid")" 2>/dev/null || ((SECONDS > deadline)); then
      echo "${1##*/} did not start:" >&2
      tail -n 30 "$1/log" >&2
      return 1
    fi
    sleep 0.3
  done
}

start_kafka() {
  local dir=$1/kafka port controller
  read -r port controller < <(free_ports 2)
  mkdir -p "$dir"
  cat tests/services/kafka/server.properties - >"$dir/server.properties" <<END
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller
log.dirs=$dir/data
END
  "${jvm[@]}" -cp "$SEMROUTE_TEST_KAFKA_JARS/*" kafka.tools.StorageTool format \
    -t c2Vtcm91dGUtdGVzdHMtMQ -c "$dir/server.properties" >"$dir/log" 2>&1 || {
    cat "$dir/log" >&2
    return 1
  }
  launch "$dir" "${jvm[@]}" -Xmx768m -cp "$SEMROUTE_TEST_KAFKA_JARS/*" kafka.Kafka "$dir/server.properties"
  await "$dir" "Kafka Server started" && export SEMROUTE_TEST_KAFKA=127.0.0.1:$port
}

start_apicurio() {
  local dir=$1/apicurio port
  port=$(free_ports 1)
  mkdir -p "$dir"
  # One request at a time: in its in-memory database, concurrent registrations fail with 409 or 500.
  launch "$dir" "${jvm[@]}" -Xmx256m -Djava.io.tmpdir="$dir" -Dquarkus.thread-pool.max-threads=1 \
    -Dquarkus.http.host=127.0.0.1 -Dquarkus.http.port="$port" -jar "$SEMROUTE_TEST_REGISTRY_JAR"
  await "$dir" "Listening on" && export SEMROUTE_TEST_REGISTRY=http://127.0.0.1:$port/apis/ccompat/v6
}

# start_servers STATE: starts each server that was fetched, unless the environment already names one.
start_servers() {
  if [[ -n ${SEMROUTE_TEST_KAFKA_JARS:-} && -z ${SEMROUTE_TEST_KAFKA:-} ]]; then start_kafka "$1"; fi
  if [[ -n ${SEMROUTE_TEST_REGISTRY_JAR:-} && -z ${SEMROUTE_TEST_REGISTRY:-} ]]; then start_apicurio "$1"; fi
}

# stop_servers STATE: their data goes with them, so there is nothing to shut down cleanly.
stop_servers() {
  local dir
  for dir in "$1/kafka" "$1/apicurio"; do
    if running "$dir"; then
      kill -KILL "$(<"$dir/pid")"
      while running "$dir"; do sleep 0.1; done
    fi
  done 2>/dev/null
  rm -rf "$1"
}
