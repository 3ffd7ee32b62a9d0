# shellcheck shell=bash
# The programs that tests need. Each `fetch_NAME` finds or fetches one and exports where it is;
# when it cannot, it fails and leaves in `$remedy` how to get it. Source this from the repository's root.

cache=${SEMROUTE_CACHE:-$HOME/.cache/semroute}
recipes=$PWD/tests/services
missing=()

# cached NAME INSTALL…: sets `$dir` to NAME's folder in the cache, running `INSTALL… DIR` if it is not there yet.
# The folder is named after the command and the recipe in tests/services/NAME, so a changed pin fetches anew.
cached() {
  local name=$1 key
  shift
  key=$({
    echo "$*"
    [[ ! -d $recipes/$name ]] || find "$recipes/$name" -type f ! -name server.properties | LC_ALL=C sort | tr '\n' '\0' | xargs -0 cat
  } | cksum)
  dir=$cache/$name-${key%% *}
  [[ ! -e $dir.done ]] || return 0
  echo "fetching $name into $dir" >&2
  mkdir -p "$cache"
  (
    if command -v flock >/dev/null; then flock 9; fi
    [[ -e $dir.done ]] || { rm -rf "$dir" && "$@" "$dir" >"$dir.log" 2>&1 && touch "$dir.done"; }
  ) 9>"$dir.lock" || {
    tail -n 15 "$dir.log" >&2
    return 1
  }
}

install_jars() {
  mvn -q -B -f "$recipes/$1/pom.xml" dependency:copy-dependencies -DoutputDirectory="$3/$2"
}

install_apicurio() {
  cp -R "$recipes/registry" "$1" && (cd "$1" && mvn -q -B -s settings.xml package)
}

install_python() {
  python3 -m venv "$1" && "$1/bin/pip" install --no-compile -r "$recipes/python/requirements.txt"
}

install_node() {
  cp -R "$recipes/node" "$1" && (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund)
}

install_conda() {
  micromamba create -y -q -p "$2" -c conda-forge "$1"
}

# Unpacks the package without installing it, which would start a server.
install_deb() {
  mkdir "$2" && (cd "$2" && apt-get download "$1" && dpkg -x ./*.deb . && rm ./*.deb)
}

# on_path VARIABLE COMMAND…: exports the first of the commands that is installed.
on_path() {
  local variable=$1 name found
  shift
  for name in "$@"; do
    if found=$(command -v "$name"); then
      export "$variable=$found"
      return 0
    fi
  done
  return 1
}

fetch_kafka() {
  remedy="install Java 17 and Maven"
  cached kafka install_jars kafka jars && export SEMROUTE_TEST_KAFKA_JARS=$dir/jars
}

fetch_apicurio() {
  remedy="install Java 17 and Maven"
  cached registry install_apicurio && export SEMROUTE_TEST_REGISTRY_JAR=$dir/target/registry-1-runner.jar
}

fetch_python() {
  remedy="install Python 3.11 or later, with venv"
  cached python install_python && export SEMROUTE_TEST_PYTHON=$dir/bin/python
}

fetch_java() {
  remedy="install Java 17 and Maven"
  cached cloudevents install_jars cloudevents jars && export SEMROUTE_TEST_CLOUDEVENTS_JARS=$dir/jars
}

fetch_avro() {
  remedy="install Java 17 and Maven"
  cached avro install_jars avro jars && export SEMROUTE_TEST_AVRO_JARS=$dir/jars
}

fetch_glue() {
  remedy="install Java 17 and Maven"
  cached glue install_jars glue jars && export SEMROUTE_TEST_GLUE_JARS=$dir/jars
}

fetch_streams() {
  remedy="install Java 17 and Maven"
  cached streams install_jars streams jars && export SEMROUTE_TEST_STREAMS_JARS=$dir/jars
}

fetch_debezium() {
  remedy="install Java 17 and Maven"
  cached debezium install_jars debezium plugins/debezium && export SEMROUTE_TEST_DEBEZIUM=$dir/plugins
}

fetch_postgres() {
  remedy="install the PostgreSQL server (Debian: postgresql)"
  on_path SEMROUTE_TEST_POSTGRES initdb /usr/lib/postgresql/*/bin/initdb &&
    SEMROUTE_TEST_POSTGRES=$(dirname "$(readlink -f "$SEMROUTE_TEST_POSTGRES")")
}

fetch_temporal() {
  remedy="install the Temporal CLI, or micromamba"
  on_path SEMROUTE_TEST_TEMPORAL temporal ||
    { cached temporal install_conda temporalio-cli=1.7.0 && on_path SEMROUTE_TEST_TEMPORAL "$dir/bin/temporal"; }
}

fetch_kcat() {
  remedy="install kcat"
  on_path SEMROUTE_TEST_KCAT kcat
}

fetch_promtool() {
  remedy="install Prometheus (Debian: run apt-get update)"
  on_path SEMROUTE_TEST_PROMTOOL promtool ||
    { cached promtool install_deb prometheus && on_path SEMROUTE_TEST_PROMTOOL "$dir/usr/bin/promtool"; }
}

fetch_compose() {
  remedy="install docker-compose, or micromamba"
  on_path SEMROUTE_TEST_COMPOSE docker-compose ||
    { cached compose install_conda docker-compose && on_path SEMROUTE_TEST_COMPOSE "$dir/bin/docker-compose"; }
}

fetch_vault() {
  remedy="install Vault, or micromamba"
  on_path SEMROUTE_TEST_VAULT vault ||
    { cached vault install_conda vault=2.0.1 && on_path SEMROUTE_TEST_VAULT "$dir/bin/vault"; }
}

fetch_helm() {
  remedy="install Helm, or micromamba"
  on_path SEMROUTE_TEST_HELM helm ||
    { cached helm install_conda kubernetes-helm=4.2.0 && on_path SEMROUTE_TEST_HELM "$dir/bin/helm"; }
}

fetch_actionlint() {
  remedy="install actionlint, or micromamba"
  on_path SEMROUTE_TEST_ACTIONLINT actionlint ||
    { cached actionlint install_conda actionlint=1.7.12 && on_path SEMROUTE_TEST_ACTIONLINT "$dir/bin/actionlint"; }
}

fetch_node() {
  remedy="install Node.js 20 or later, with npm"
  cached node install_node && export SEMROUTE_TEST_NODE_MODULES=$dir/node_modules
}

fetch_chromium() {
  remedy="install Chromium, and Node.js 20 or later"
  [[ -n ${SEMROUTE_TEST_NODE_MODULES:-} ]] && on_path SEMROUTE_TEST_CHROMIUM chromium chromium-browser google-chrome
}

# fetch NAME…: fetches each, and adds those that cannot be had to `$missing`. Under CI=true that is a failure.
fetch() {
  local name remedy
  for name in "$@"; do
    if ! "fetch_$name"; then
      echo "$name is not available: $remedy" >&2
      missing+=("$name")
    fi
  done
  [[ ${CI:-} != true || ${#missing[@]} -eq 0 ]]
}

fetch_all() {
  fetch kafka apicurio python java avro glue debezium postgres temporal kcat promtool compose vault helm actionlint node chromium
}
