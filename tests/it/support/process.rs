//! Other programs: run to their end, or kept running in the background.

use std::io::{Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, eventually};

/// A running program, killed on drop. What it printed is shown if the test fails.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_reading(command, Stdio::null())
    }

    pub fn spawn_reading(command: &mut Command, stdin: Stdio) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let name = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        // Files, since a full pipe would block the program.
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(stdin).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start `{name}`: {error}"));
        Self { name, child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far: standard output, then standard error.
    pub fn log(&self) -> String {
        text(&self.stdout) + &text(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, wanted: &str) {
        eventually(&format!("{wanted:?} in the log"), || {
            let running = self.is_running();
            let found = self.log().contains(wanted);
            assert!(found || running, "`{}` ended without printing {wanted:?}", self.name);
            found
        });
    }

    /// Waits until something accepts connections on this loopback port.
    #[track_caller]
    pub fn wait_for_port(&mut self, port: u16) {
        eventually(&format!("port {port} to open"), || {
            assert!(self.is_running(), "`{}` ended without opening port {port}", self.name);
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal by its name, such as `INT`.
    #[track_caller]
    pub fn signal(&mut self, name: &str) {
        assert!(self.is_running(), "`{}` ended before SIG{name}", self.name);
        assert!(send_signal(name, &self.id().to_string()), "cannot send SIG{name}");
    }

    #[track_caller]
    pub fn pause(&mut self) {
        self.signal("STOP");
    }

    #[track_caller]
    pub fn resume(&mut self) {
        self.signal("CONT");
    }

    /// Sends SIGTERM, and waits for the end.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.wait()
    }

    /// Sends SIGKILL, and waits for the end.
    #[track_caller]
    pub fn kill(&mut self) {
        assert!(self.is_running(), "`{}` ended before SIGKILL", self.name);
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// `eventually` looks too seldom to catch a moment.
    #[track_caller]
    pub fn kill_when(&mut self, is_time: impl Fn() -> bool) {
        let started = Instant::now();
        while !is_time() {
            assert!(self.is_running() && started.elapsed() < PATIENCE, "the moment has not come");
            std::thread::sleep(Duration::from_millis(2));
        }
        self.kill();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(&format!("`{}` to end", self.name), || self.child.try_wait().unwrap())
    }

    /// Waits for the end, and gives what it printed.
    #[track_caller]
    pub fn output(&mut self) -> Output {
        let status = self.wait();
        Output { name: self.name.clone(), status, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- the last lines of `{}`\n{}", self.name, lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

/// `target` is a process id, or a process group's with a minus before it.
pub(super) fn send_signal(name: &str, target: &str) -> bool {
    let kill = Command::new("bash").args(["-c", r#"kill -s "$0" -- "$1""#, name, target]).output();
    kill.is_ok_and(|kill| kill.status.success())
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Output {
    name: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect_status(self, code: i32) -> Self {
        let Self { name, status, stdout, stderr } = &self;
        assert!(status.code() == Some(code), "`{name}` should exit {code}, but ended with {status}\n{stdout}{stderr}");
        self
    }

    /// Asserts that it printed `wanted`, on either stream.
    #[track_caller]
    pub fn expect_text(self, wanted: &str) -> Self {
        let Self { name, stdout, stderr, .. } = &self;
        assert!(
            stdout.contains(wanted) || stderr.contains(wanted),
            "`{name}` should print {wanted:?}\n{stdout}{stderr}"
        );
        self
    }

    /// Standard output, as JSON Lines.
    pub fn json(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in the line {line:?}"));
        self.stdout.lines().map(parse).collect()
    }
}

/// Runs a program to its end, whatever its exit status.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Process::spawn(command).output()
}

#[track_caller]
pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    Process::spawn_reading(command, file.into()).output()
}
