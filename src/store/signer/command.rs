//! A program that holds a key. `COMMAND public` prints the public key, and `COMMAND sign FILE` the file's signature.

use std::{ffi::OsStr, io::Write, path::Path, pin::pin, process::Stdio, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::timeout,
};

use crate::{
    ids::{Span, excerpt, printable},
    trust::PublicKey,
};

const MAX_ANSWER_BYTES: usize = 64 << 10;
/// How much of the end of its standard error goes into a message.
const MAX_COMPLAINT_BYTES: usize = 1000;
/// How long its pipes are read once it has ended. An agent that it has started may hold them open for good.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

pub struct SignerCommand {
    program: String,
    arguments: Vec<String>,
    timeout: Duration,
}

impl SignerCommand {
    /// Splits the line into words as a shell does, and expands nothing.
    pub fn parse(line: &str, timeout: Duration) -> anyhow::Result<Self> {
        let mut words = shlex::split(line).context("`--signer` has a quote that is not closed")?.into_iter();
        let program = words.next().context("`--signer` is empty: name a command, or `vault:KEY`")?;
        Ok(Self { program, arguments: words.collect(), timeout })
    }

    pub fn name(&self) -> String {
        format!("{}{}", excerpt(&self.program), if self.arguments.is_empty() { "" } else { " …" })
    }

    pub async fn public_key(&self) -> anyhow::Result<PublicKey> {
        let answer = self.ask(&["public".as_ref()]).await.context("asked for its public key")?;
        // The answer is never shown: a slip in the script may have printed the private key.
        PublicKey::from_pem(&answer).context("its answer to `public`")
    }

    pub async fn sign(&self, message: &[u8]) -> anyhow::Result<[u8; 64]> {
        // A file, since `openssl pkeyutl` reads no pipe for Ed25519.
        let file = NamedTempFile::new().and_then(|mut file| file.write_all(message).map(|()| file));
        let file = file.context("cannot write the message to a temporary file")?;
        let answer = self.ask(&["sign".as_ref(), file.path().as_os_str()]).await.context("asked to sign")?;
        let decoded = || {
            let text: Vec<_> = answer.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            STANDARD_PAD_INDIFFERENT.decode(text).ok()?.try_into().ok()
        };
        answer[..].try_into().ok().or_else(decoded).with_context(|| {
            format!(
                "its answer to `sign` has {} bytes, and an Ed25519 signature has 64, raw or in base64",
                answer.len()
            )
        })
    }

    /// What the program prints, if it exits 0 in time. Otherwise it is killed.
    async fn ask(&self, request: &[&OsStr]) -> anyhow::Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(request).kill_on_drop(true);
        // Standard input may hold a `--key`.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| match Path::new(&self.program).is_file() {
            true => "it cannot be started (a script has to be executable and begin with `#!`, with no BOM or CRLF)",
            false => "it cannot be started",
        })?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let (mut answer, mut complaint) = (Vec::new(), Vec::new());
        let finish = async {
            let mut read =
                pin!(async { tokio::try_join!(read_answer(stdout, &mut answer), keep_end(stderr, &mut complaint)) });
            let status = tokio::select! {
                read = &mut read => read.map(|_| child.wait())?.await?,
                status = child.wait() => timeout(LAST_OUTPUT, read).await.ok().transpose().and(Ok(status?))?,
            };
            ensure!(status.success(), "it has failed ({status})");
            Ok(())
        };
        let late = |_| anyhow!("it has not answered within {} (`--signer-timeout`)", String::from(Span(self.timeout)));
        let finished = timeout(self.timeout, finish).await.map_err(late).flatten();
        let complaint = String::from_utf8_lossy(&complaint).split_whitespace().collect::<Vec<_>>().join(" ");
        match finished {
            Ok(()) => Ok(answer),
            Err(error) if complaint.is_empty() => Err(error),
            Err(error) => bail!("{error:#}, and has said: {}", printable(&complaint)),
        }
    }
}

async fn read_answer(pipe: impl AsyncRead + Unpin, answer: &mut Vec<u8>) -> anyhow::Result<()> {
    pipe.take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(answer).await?;
    ensure!(answer.len() <= MAX_ANSWER_BYTES, "it has printed more than {} KiB", MAX_ANSWER_BYTES >> 10);
    Ok(())
}

async fn keep_end(mut pipe: impl AsyncRead + Unpin, end: &mut Vec<u8>) -> anyhow::Result<()> {
    end.reserve(MAX_ANSWER_BYTES);
    while pipe.read_buf(end).await? > 0 {
        end.drain(..end.len().saturating_sub(MAX_COMPLAINT_BYTES));
    }
    Ok(())
}
