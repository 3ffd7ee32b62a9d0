//! Where the files and programs that tests use are.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The value of `SEMROUTE_TEST_{name}`, which `scripts/test` and `scripts/services env` set.
#[track_caller]
pub fn setting(name: &str) -> String {
    let Ok(value) = std::env::var(format!("SEMROUTE_TEST_{name}")) else {
        panic!("SEMROUTE_TEST_{name} is not set: run scripts/test");
    };
    value
}

/// A path from the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(path: &str) -> PathBuf {
    repository("tests/fixtures").join(path)
}

/// The folder of vendors' events, whose licences keep them out of the repository. Says so when it is absent.
pub fn corpus() -> Option<PathBuf> {
    let path = std::env::var_os("SEMROUTE_TEST_CORPUS").map_or_else(|| repository("../shared/corpus"), PathBuf::from);
    if path.is_dir() {
        return Some(path);
    }
    // The harness hides what `eprintln!` prints in a test that passes.
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "skipped {test}: no corpus at {}; set SEMROUTE_TEST_CORPUS", path.display());
    None
}

/// Python, with the packages of `tests/services/python`, on a script in `tests/peers`.
pub fn python(peer: &str) -> Command {
    let mut command = Command::new(setting("PYTHON"));
    // Compiled modules go beside the interpreter, not into the repository.
    let compiled = Path::new(command.get_program()).with_file_name("pycache");
    command.env("PYTHONPYCACHEPREFIX", compiled).env_remove("PYTHONDONTWRITEBYTECODE");
    command.arg("-u").arg(repository("tests/peers").join(peer));
    command
}

/// Node.js on a script in `tests/peers`, which can `require` the packages of `tests/services/node`.
pub fn node(peer: &str) -> Command {
    let mut command = Command::new("node");
    command.env("NODE_PATH", setting("NODE_MODULES")).arg(repository("tests/peers").join(peer));
    command
}

/// A small JVM with the jars of a setting (`KAFKA_JARS`, `CLOUDEVENTS_JARS`, `AVRO_JARS`). Add a class or a source file.
pub fn java(jars: &str) -> Command {
    let mut command = Command::new("java");
    command.arg(format!("@{}", repository("tests/services/jvm.options").display()));
    command.args(["-Xmx512m", "-cp", &format!("{}/*", setting(jars))]);
    command
}
