//! The semroute container of a pod as a plain process, with its arguments, variables, mounts and probes.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Moves, each, text};
use crate::support::*;

/// `kubectl create` makes a ConfigMap or a Secret as a folder. `helm upgrade` renders into `rendered.yaml`.
const STAND_INS: &str = r#"kubectl() {
  local folder=$2/$3
  [[ $2 != secret ]] || folder=$2/$4
  mkdir -p "$folder"
  while (($#)); do
    case $1 in
      --from-file) cp "$2" "$folder" ;;
      --from-literal) printf %s "${2#*=}" >"$folder/${2%%=*}" ;;
    esac
    shift
  done
}
helm() {
  [[ "$1 $2" == "upgrade --install" ]]
  [[ -z ${SEMROUTE_TEST_HELM:-} ]] || "$SEMROUTE_TEST_HELM" template "${@:3}" >rendered.yaml
}
semroute init"#;

/// A workspace in which the commands of `docs/deploy.md` have run.
pub fn follow_the_page() -> Workspace {
    let workspace = Workspace::new();
    symlink(repository("deploy"), workspace.path("deploy")).unwrap();
    run_page(&workspace, "docs/deploy.md", &[("semroute init", STAND_INS)]);
    workspace
}

pub fn objects_in(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(yaml).unwrap()
}

#[track_caller]
pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("there is no {kind}"))
}

/// The template of a workload's pods.
pub fn template_of(workload: &Value) -> &Value {
    workload.pointer("/spec/jobTemplate/spec/template").unwrap_or(&workload["spec"]["template"])
}

pub struct Pod<'w> {
    workspace: &'w Workspace,
    spec: Value,
    container: Value,
    /// The folder of the volumes that are the pod's own.
    home: PathBuf,
    address: String,
    pub moves: Moves,
}

impl<'w> Pod<'w> {
    pub fn of(workspace: &'w Workspace, workload: &Value) -> Self {
        let spec = template_of(workload)["spec"].clone();
        let container = named(&spec["containers"], "semroute").unwrap().clone();
        let (home, address) = (workspace.path(&unique("pod-")), format!("127.0.0.1:{}", free_port()));

        let mut moves = Moves::default();
        moves.add("kafka:9092", setting("KAFKA"));
        moves.add(format!("0.0.0.0:{}", container["ports"][0]["containerPort"]), &address);
        moves.add("topic: ", format!("topic: {}.", workspace.prefix));
        moves.add("group: ", format!("group: {}.", workspace.prefix));
        for mount in each(&container["volumeMounts"]) {
            let name = text(&mount["name"]);
            let is_claimed = each(&workload["spec"]["volumeClaimTemplates"]).any(|it| it["metadata"]["name"] == name);
            let volume = named(&spec["volumes"], name);
            assert!(volume.is_some() != is_claimed && mount["subPath"].is_null(), "{mount}");
            let folder = match volume.and_then(|volume| volume["persistentVolumeClaim"]["claimName"].as_str()) {
                Some(claim) => workspace.path(&format!("claim/{claim}")),
                None => home.join(name),
            };
            std::fs::create_dir_all(&folder).unwrap();
            moves.add(text(&mount["mountPath"]), folder.display());
        }
        Self { workspace, spec, container, home, address, moves }
    }

    /// Applies the ConfigMaps among `objects`, and fills the volumes as the kubelet does: each file is a link through
    /// `..data`, which is swapped.
    pub fn sync(&self, objects: &[Value]) {
        for map in objects.iter().filter(|object| object["kind"] == "ConfigMap") {
            for (file, content) in map["data"].as_object().unwrap() {
                let path = format!("configmap/{}/{file}", text(&map["metadata"]["name"]));
                self.workspace.write(&path, &self.moves.apply(text(content)));
            }
        }
        for volume in each(&self.spec["volumes"]) {
            let sources = each(&volume["projected"]["sources"]).chain([volume]);
            let files: BTreeMap<_, _> = sources.flat_map(|source| self.files_of(source)).collect();
            if files.is_empty() {
                continue;
            }
            let (folder, version) = (self.home.join(text(&volume["name"])), unique(".."));
            std::fs::create_dir_all(folder.join(&version)).unwrap();
            for (name, origin) in &files {
                std::fs::copy(origin, folder.join(&version).join(name)).unwrap();
            }
            let old = folder.join("..data").canonicalize();
            symlink(&version, folder.join("..data_tmp")).unwrap();
            std::fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
            for name in files.keys().filter(|name| !folder.join(name).is_symlink()) {
                symlink(format!("..data/{name}"), folder.join(name)).unwrap();
            }
            old.into_iter().for_each(|old| std::fs::remove_dir_all(old).unwrap());
        }
    }

    /// The files that a ConfigMap or a Secret gives a volume, by their names there.
    fn files_of(&self, source: &Value) -> Vec<(String, PathBuf)> {
        let Some(kind) = ["configMap", "secret"].into_iter().find(|kind| source[kind].is_object()) else {
            return Vec::new();
        };
        let folder = self.workspace.path(&kind.to_lowercase()).join(text(&source[kind]["name"]));
        if let Some(items) = source[kind]["items"].as_array() {
            return items.iter().map(|item| (text(&item["path"]).into(), folder.join(text(&item["key"])))).collect();
        }
        let entries = folder.read_dir().unwrap_or_else(|error| panic!("{source}: {error}")).map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path())).collect()
    }

    /// The container's own command.
    pub fn command(&self) -> Command {
        self.exec(each(&self.container["args"]).map(text))
    }

    /// As `kubectl exec … -- semroute ARGUMENTS`.
    pub fn exec<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = self.workspace.command(&[]);
        command.args(arguments.into_iter().map(|argument| self.moves.apply(argument)));
        // The image's WORKDIR.
        let folder = PathBuf::from(self.moves.apply(self.container["workingDir"].as_str().unwrap_or("/etc/semroute")));
        command.current_dir(if folder.starts_with(&self.home) { &folder } else { self.workspace.dir() });
        for variable in each(&self.container["env"]) {
            let (source, secret) = (&variable["valueFrom"], &variable["valueFrom"]["secretKeyRef"]);
            let value = match variable["value"].as_str() {
                Some(value) => self.moves.apply(value),
                None if source["fieldRef"]["fieldPath"] == "metadata.name" => self.workspace.prefix.clone(),
                None => self.workspace.read(&format!("secret/{}/{}", text(&secret["name"]), text(&secret["key"]))),
            };
            command.env(text(&variable["name"]), value);
        }
        command
    }

    /// Checks the config, starts the container, and asks its probes.
    pub fn start(&self) -> Service {
        let checked = run(&mut self.exec(["check", "--json", "/etc/semroute/semroute.yaml"])).expect_status(0);
        assert_eq!(checked.json()[0]["warnings"], 0, "{}", checked.stdout);

        Kafka::shared().create_topic(&self.workspace.topic("shop.events"), 1);
        let mut service = Service::spawn(&mut self.command());
        service.address = self.address.clone();
        service.wait_until_ready();
        for probe in
            ["startupProbe", "livenessProbe", "readinessProbe"].iter().filter_map(|key| self.container.get(key))
        {
            assert_eq!(probe["httpGet"]["port"], self.container["ports"][0]["name"]);
            assert_eq!(service.get(text(&probe["httpGet"]["path"])).status, 200);
        }
        let state = PathBuf::from(self.moves.apply("/var/lib/semroute/authorities"));
        assert!(state.starts_with(&self.home) && state.is_dir(), "the state is on its volume");
        service
    }
}

/// Sends the sample order of `semroute init` under this id.
pub fn send_order(workspace: &Workspace, id: &str) {
    let mut order: Value = serde_json::from_str(&workspace.read("orders/catalog/samples/web-order.json")).unwrap();
    order["id"] = id.into();
    Kafka::shared().produce(&[Record::event(&workspace.topic("shop.events"), order)]);
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    each(list).find(|item| item["name"] == name)
}
