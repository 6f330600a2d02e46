//! The same calls made to podlease and to host-local, each on a store of its own.
//!
//! Twins always run in a node: a config that one of them misreads could otherwise send it to the
//! machine's own `/var/lib/cni`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::for_each;
use crate::support::{Call, Failure, Network, Node, Plugin, Reply};

pub struct Twins {
    pub ours: Network,
    pub theirs: Network,
}

impl Twins {
    pub fn new(node: &Node, ipam: Value) -> Self {
        Self::from_config(node, Network::new(ipam).config)
    }

    pub fn from_config(node: &Node, config: Value) -> Self {
        let network = || Network::from_config(config.clone()).inside(node);
        Self {
            ours: network(),
            theirs: network(),
        }
    }

    /// Asserts the same result or error and the same files, and gives podlease's reply and host-local's.
    #[track_caller]
    pub fn both(&self, call: impl Fn(&Network) -> Call) -> [Reply; 2] {
        let theirs = call(&self.theirs).by(Plugin::HostLocal).run();
        let ours = call(&self.ours).run();
        if theirs.succeeded() {
            assert_eq!(comparable(ours.ok()), comparable(theirs.ok()));
            assert_eq!(
                leases_and_cursors(&self.ours),
                leases_and_cursors(&self.theirs)
            );
        } else {
            assert!(!ours.succeeded(), "only host-local refuses: {theirs:#?}");
            assert_same_error(
                portable(ours.failure(), &self.ours),
                portable(theirs.failure(), &self.theirs),
            );
            assert_eq!(self.ours.leases(), self.theirs.leases());
        }
        [ours, theirs]
    }

    #[track_caller]
    pub fn accept(&self, call: impl Fn(&Network) -> Call) -> Reply {
        let [ours, theirs] = self.both(call);
        theirs.ok();
        ours
    }

    /// Asserts that both refuse, with `text` in the message.
    #[track_caller]
    pub fn refuse(&self, text: &str, call: impl Fn(&Network) -> Call) {
        for reply in self.both(call) {
            assert!(
                reply.failure().msg.contains(text),
                "no {text:?}: {reply:#?}"
            );
        }
    }
}

/// Without what differs between any two stores, or between host-local's own releases.
fn portable(failure: Failure, net: &Network) -> Failure {
    let own_dir = net.scratch().display().to_string();
    // Only podlease escapes what could steer a terminal.
    let shown = |c: char| match c.is_control() {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    let [msg, details] = [failure.msg, failure.details].map(|text| {
        let text = text.replace(&own_dir, "").replace(r#" "1.1.0"]"#, "]");
        text.chars().map(shown).collect()
    });
    Failure {
        code: failure.code,
        msg,
        details,
    }
}

/// What callers show and match is `msg; details`.
#[track_caller]
fn assert_same_error(ours: Failure, theirs: Failure) {
    let both = format!("podlease: {ours:#?}\nhost-local: {theirs:#?}");
    match fixed_start(&theirs.msg) {
        Some(start) => assert!(ours.msg.starts_with(start), "{both}"),
        None => assert_eq!(ours.msg, theirs.msg, "{both}"),
    }
    // 999 is all that host-local has for errors of its own.
    assert!(theirs.code == 999 || ours.code == theirs.code, "{both}");
    // Programs match the errors about versions and variables whole, so those take no advice.
    match matches!(ours.code, 1 | 4) || ours.msg.starts_with("CNI version") {
        true => assert_eq!(ours.details, theirs.details, "{both}"),
        false => assert!(ours.details.starts_with(&theirs.details), "{both}"),
    }
}

/// The start of a message whose rest is not host-local's to promise.
fn fixed_start(msg: &str) -> Option<&str> {
    let through = |words: &str| msg.find(words).map(|at| &msg[..at + words.len()]);
    // Go's decoder describes its own state, and the types in host-local's source.
    let undecodable = "error unmarshall network config: ";
    if msg.starts_with(undecodable) && !msg.ends_with("unexpected end of JSON input") {
        return Some(undecodable);
    }
    if msg.contains("json: cannot unmarshal ") {
        return through(" into ");
    }
    // Which of several requests are left over, and in what order, is a matter of chance.
    through("failed to allocate all requested IPs: ")
}

/// Not the lock, which host-local makes even for a DEL that finds no store.
fn leases_and_cursors(net: &Network) -> BTreeMap<String, String> {
    let mut files = net.files();
    files.remove("lock");
    files
}

/// At 1.0.0, host-local's releases differ in whether they print an empty `dns`.
pub fn comparable(mut result: Value) -> Value {
    if result["cniVersion"] == "1.0.0" && result["dns"] == json!({}) {
        result.as_object_mut().unwrap().remove("dns");
    }
    result
}

/// A config's text, given the members of `ipam` and any more at the top level.
pub fn document(ipam: &str, top_level: &str) -> String {
    let [ipam, top_level] = [ipam, top_level].map(|members| match members {
        "" => String::new(),
        _ => format!(",{members}"),
    });
    format!(
        r#"{{"cniVersion":"1.0.0","name":"pods","ipam":{{"dataDir":"<DIR>"{ipam}}}{top_level}}}"#
    )
}

/// The bytes to send: `<DIR>` becomes the `dataDir`, and `<FF>` a byte that is not UTF-8.
pub fn bytes_for(net: &Network, document: &str) -> Vec<u8> {
    let text = document.replace("<DIR>", net.data_dir().to_str().unwrap());
    let pieces: Vec<_> = text.split("<FF>").map(str::as_bytes).collect();
    pieces.join(&0xff)
}

/// Asserts that each config gives the same life cycle under both plugins.
#[track_caller]
pub fn all_accepted(documents: impl IntoIterator<Item = String>) {
    let node = Node::boot();
    for_each(documents, |document| {
        let twins = Twins::new(&node, json!({}));
        let send = |call: Call, net: &Network| call.stdin(bytes_for(net, document));
        twins.accept(|net| send(net.add("first"), net));
        assert!(!twins.ours.leases().is_empty());
        // These may find the pool full, or the requested address taken.
        twins.both(|net| send(net.add("second"), net));
        twins.both(|net| send(net.add("third"), net));
        twins.accept(|net| send(net.del("first"), net));
    });
}

/// Asserts that both plugins refuse each config, with the text beside it in the message.
#[track_caller]
pub fn all_refused(cases: impl IntoIterator<Item = (String, &'static str)>) {
    let node = Node::boot();
    for_each(cases, |(document, text)| {
        let twins = Twins::new(&node, json!({}));
        twins.refuse(text, |net| net.add("first").stdin(bytes_for(net, document)));
    });
}
