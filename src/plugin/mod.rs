//! One CNI call: environment and stdin in, at most one JSON object out.

mod env;
mod status;
mod verbs;

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, poll};
use serde::Serialize;

use crate::cni::{self, Args, Code, Error, Version};
use crate::config::{Document, MAX_CONFIG};
use crate::files::occupant::HOST_LOCAL;
use crate::text;
use env::Call;

/// The release of host-local that podlease is compatible with. Nomad takes the first version that
/// a plugin prints for its release, and places no bridge job on a node where that is too old.
const HOST_LOCAL_RELEASE: &str = "1.9.1";

/// The verb, if this process was started as a plugin.
pub fn command() -> Option<String> {
    Some(env::variable("CNI_COMMAND")).filter(|command| !command.is_empty())
}

/// `program` is the path that this process was started by, which for a symlink is the link's own.
fn is_host_local(program: Option<&Path>) -> bool {
    program.is_some_and(|path| path.ends_with(HOST_LOCAL))
}

/// What CNI plugins say when they are started with nothing to do.
pub fn introduce(program: Option<&Path>) -> u8 {
    let own_release = env!("CARGO_PKG_VERSION");
    let (name, release, advice) = match is_host_local(program) {
        true => (
            HOST_LOCAL,
            HOST_LOCAL_RELEASE,
            format!("This is podlease v{own_release}, in the place of host-local. "),
        ),
        false => ("podlease", own_release, String::new()),
    };
    let text = format!(
        "CNI {name} plugin v{release}\nCNI protocol versions supported: {}\n\
         {advice}Run `podlease --help` for the operator's commands.\n",
        Version::NAMES.join(", "),
    );
    let _ = io::stderr().write_all(text.as_bytes());
    0
}

pub fn main(command: &str, program: Option<&Path>) -> u8 {
    let mut version = Version::NEWEST;
    let Err(mut error) = serve(command, program, &mut version) else {
        return 0;
    };
    if command == "DEL" {
        error = verbs::without_absolving_phrases(error);
    }
    if let Err(unprinted) = print(&error.in_version(version)) {
        text::log(format_args!("{error}; {unprinted}"));
    }
    1
}

/// Sets `version` as soon as it is known, so that an error can be given in it.
fn serve(command: &str, program: Option<&Path>, version: &mut Version) -> Result<(), Error> {
    if command == "VERSION" {
        return print_versions();
    }
    let call = Call::from_env(command)?;
    let text = read_stdin()?;
    let mut document = Document::parse(&text)?;
    document.is_started_as_host_local = is_host_local(program);
    *version = document.version().unwrap_or(Version::NEWEST);
    let document = document.admit(command)?;
    match call {
        Call::Add { owner, netns, args } => {
            let config = document.into_config()?;
            print(&verbs::add(&config, owner, &netns, Args(&args))?.in_version(config.version))
        }
        Call::Del { owner, args } => verbs::del(&document.into_config()?, &owner, Args(&args)),
        Call::Check { owner } => verbs::check(&document.into_config()?, &owner),
        Call::Gc => verbs::gc(&document.into_config()?),
        Call::Status => status::answer(document),
    }
}

fn read_stdin() -> Result<String, Error> {
    text::read(io::stdin().lock(), MAX_CONFIG).map_err(|error| {
        Error::new(
            Code::for_reading(&error),
            format!("error reading from stdin: {}", cni::os_reason(&error)),
        )
    })
}

fn print_versions() -> Result<(), Error> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Versions {
        cni_version: Version,
        supported_versions: &'static [Version],
    }
    // The spec wants the caller's version echoed, but host-local's callers need not send one.
    let stdin = io::stdin();
    let is_sent = !stdin.is_terminal()
        && poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], 250u8) == Ok(1);
    let text = is_sent
        .then(read_stdin)
        .and_then(Result::ok)
        .unwrap_or_default();
    let stated = Document::parse(&text).ok().filter(Document::states_version);
    print(&Versions {
        cni_version: stated
            .and_then(|it| it.version().ok())
            .unwrap_or(Version::NEWEST),
        supported_versions: Version::ALL,
    })
}

fn print(object: &impl Serialize) -> Result<(), Error> {
    let write = || {
        let mut line = serde_json::to_vec(object)?;
        line.push(b'\n');
        // Nothing flushes at exit: see src/bin/podlease/main.rs.
        let mut stdout = io::stdout().lock();
        stdout.write_all(&line).and_then(|()| stdout.flush())
    };
    write().map_err(|error| Error::new(Code::Io, format!("cannot write to stdout: {error}")))
}
