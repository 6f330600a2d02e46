//! The same calls made to podlease and to host-local, each on a store of its own.
//!
//! Twins always run in a node: a config that one of them misreads could otherwise send it to the
//! machine's own `/var/lib/cni`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::for_each;
use crate::support::{Call, Network, Node, Plugin, Reply};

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

    /// Asserts the same outcome, result and files, and gives podlease's reply and host-local's.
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
            ours.failure();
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
