//! The call's environment variables.

use std::env;

use crate::cni::{AttachmentId, Code, Error};

const CONTAINER_ID: &str = "CNI_CONTAINERID";
const NETNS: &str = "CNI_NETNS";
const IFNAME: &str = "CNI_IFNAME";
const PATH: &str = "CNI_PATH";

/// A verb with the variables that it needs. `CNI_PATH` is never one: few calls run `portmap`.
pub enum Call {
    Add {
        owner: AttachmentId,
        netns: String,
        args: String,
    },
    Del {
        owner: AttachmentId,
        args: String,
    },
    Check {
        owner: AttachmentId,
    },
    Gc,
    Status,
}

/// The value of `name`, or "". Bytes that are not UTF-8 become U+FFFD, as they do in a lease file.
pub fn variable(name: &str) -> String {
    env::var_os(name)
        .map(|value| value.to_string_lossy().into_owned())
        .unwrap_or_default()
}

fn required<const N: usize>(names: [&str; N]) -> Result<[String; N], Error> {
    let values = names.map(variable);
    let missing = names
        .iter()
        .zip(&values)
        .filter(|(_, value)| value.is_empty());
    let mut missing: Vec<_> = missing.map(|(&name, _)| name).collect();
    if missing.is_empty() {
        return Ok(values);
    }
    // It fails no call by itself, but host-local's list has it.
    missing.extend(variable(PATH).is_empty().then_some(PATH));
    let msg = format!("required env variables [{}] missing", missing.join(","));
    Err(Error::new(Code::InvalidEnvironment, msg))
}

impl Call {
    pub fn from_env(command: &str) -> Result<Self, Error> {
        match command {
            "ADD" | "CHECK" => {
                let [container, netns, ifname] = required([CONTAINER_ID, NETNS, IFNAME])?;
                let owner = AttachmentId::new(&container, &ifname)?;
                if command == "ADD" && ifname.contains(char::REPLACEMENT_CHARACTER) {
                    return Err(Error::new(
                        Code::InvalidEnvironment,
                        "interface name is not UTF-8",
                    )
                    .details(format!("{IFNAME} is {ifname:?}")));
                }
                Ok(match command {
                    "ADD" => Self::Add {
                        owner,
                        netns,
                        args: variable("CNI_ARGS"),
                    },
                    _ => Self::Check { owner },
                })
            }
            "DEL" => {
                let [container, ifname] = required([CONTAINER_ID, IFNAME])?;
                Ok(Self::Del {
                    owner: AttachmentId::new(&container, &ifname)?,
                    args: variable("CNI_ARGS"),
                })
            }
            "GC" => Ok(Self::Gc),
            "STATUS" => Ok(Self::Status),
            _ => Err(Error::new(
                Code::InvalidEnvironment,
                format!("unknown CNI_COMMAND: {command}"),
            )),
        }
    }
}
