//! From the evidence to a verdict, its cause and the next step. Nothing here asks the cluster.

use podlease_audit::node::OUT_OF_SERVICE;
use podlease_report::{Awaited, NodeObstacle, RefusalRow};
use podlease_text::{count, some_of};
use serde::Serialize;

use super::evidence::Evidence;
use super::rivals::Rival;
use super::step::{self, Step};
use crate::cluster::objects::{Condition, Event, Node, Pod, joined};
use crate::cluster::standing::Standing;

const NOT_ADDRESSES: &str = "Addresses are not the cause.";

/// How many holders of a full range are named.
const MAX_RIVALS: usize = 5;

/// Words of the scheduler's, and what to do about them. The first that it uses counts.
const UNSCHEDULED: [(&str, &str); 6] = [
    (
        "SchedulingGated",
        "remove its schedulingGates, or wait for whatever set them",
    ),
    (
        "Insufficient",
        "lower the pod's resource requests, or add a node",
    ),
    (
        "Too many pods",
        "move pods off a node, raise the kubelet's maxPods, or add a node",
    ),
    ("PersistentVolumeClaim", "see to its PersistentVolumeClaims"),
    (
        "affinity",
        "label a node to suit it, or change its nodeSelector or affinity",
    ),
    (
        "taint",
        "remove a node's taint, or give the pod a toleration",
    ),
];

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Situation {
    HasAddress,
    HostNetwork,
    Finished,
    Deleted,
    /// For something other than an address.
    Waiting,
    Unscheduled,
    /// Unscheduled, and kept off nodes by the agent's taint.
    Tainted,
    Refused,
    NetworkFailed,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub verdict: Situation,
    pub summary: String,
    pub cause: Option<String>,
    pub next: Option<String>,
}

impl Situation {
    pub fn is_address_trouble(self) -> bool {
        matches!(self, Self::Tainted | Self::Refused | Self::NetworkFailed)
    }

    fn saying(self, summary: String) -> Diagnosis {
        Diagnosis {
            verdict: self,
            summary,
            cause: None,
            next: None,
        }
    }
}

impl Diagnosis {
    fn because(self, cause: impl Into<String>) -> Self {
        let cause = Some(cause.into()).filter(|it| !it.is_empty());
        Self { cause, ..self }
    }

    fn then(self, next: impl Into<String>) -> Self {
        Self {
            next: Some(next.into()),
            ..self
        }
    }
}

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let name = &evidence.name;
    let Some(pod) = &evidence.pod else {
        return Situation::Deleted.saying(format!(
            "Pod {name} does not exist now, but there is a record of it."
        ));
    };
    let Some(node) = &pod.spec.node_name else {
        return unscheduled(evidence, pod);
    };
    if pod.has_finished() {
        let summary = format!("Pod {name} has ended on {node}, and needs no address any more.");
        return Situation::Finished
            .saying(summary)
            .because(joined(&pod.status.reason, &pod.status.message));
    }
    if pod.spec.host_network {
        let summary = format!(
            "Pod {name} has hostNetwork, so it uses {node}'s own address and needs no lease."
        );
        return with_other_trouble(Situation::HostNetwork.saying(summary), evidence, pod);
    }
    if let Some(event) = evidence.network_failure().filter(|_| !pod.is_running()) {
        return without_network(evidence, node, Some(event));
    }
    // The status gets the address only once the first image is pulled, and keeps it after a reboot.
    let has_address = !pod.addresses().is_empty() || !evidence.live_addresses().is_empty();
    match Step::latest(&evidence.events) {
        Some(Step::Network(_) | Step::AfterNetwork(_)) => with_address(evidence, pod, node),
        _ if has_address => with_address(evidence, pod, node),
        Some(Step::BeforeNetwork(event)) => Situation::Waiting
            .saying(format!(
                "Pod {name} has not yet asked {node} for an address. {NOT_ADDRESSES}"
            ))
            .because(joined(&event.reason, &event.message))
            .then(format!(
                "put that right, and the kubelet will try again; {}",
                describe(evidence)
            )),
        None => without_events(evidence, node),
    }
}

fn describe(Evidence { name, .. }: &Evidence) -> String {
    format!(
        "`kubectl describe pod {} -n {}` says more",
        name.name, name.namespace
    )
}

fn unscheduled(evidence: &Evidence, pod: &Pod) -> Diagnosis {
    let name = &evidence.name;
    let said = pod.condition("PodScheduled").map(Condition::in_words);
    if let [first, ..] = &evidence.tainted[..] {
        let names = some_of(&evidence.tainted, Node::name);
        let diagnosis = Situation::Tainted.saying(format!(
            "Pod {name} has no node. It is kept off {names}, which podlease has tainted for lack of addresses."
        ));
        return match evidence.shortage_on(first) {
            Some(it) => diagnosis
                .because(format!("on {}, {}", first.name(), it.fault))
                .then(it.cure),
            None => diagnosis
                .because(said.unwrap_or_default())
                .then("`kubectl podlease status` shows whether the taint is still deserved"),
        };
    }
    let diagnosis = Situation::Unscheduled.saying(format!(
        "Pod {name} has no node yet, so it has asked for no address. {NOT_ADDRESSES}"
    ));
    let Some(said) = said else {
        return diagnosis
            .because("no scheduler has looked at it")
            .then("check that the scheduler in its schedulerName runs");
    };
    let known = UNSCHEDULED.iter().find(|(words, _)| said.contains(words));
    diagnosis
        .because(said)
        .then(known.map_or_else(|| describe(evidence), |&(_, next)| next.to_owned()))
}

fn with_address(evidence: &Evidence, pod: &Pod, node: &str) -> Diagnosis {
    let addresses = match (
        pod.addresses().join(" and "),
        evidence.live_addresses().join(" and "),
    ) {
        (reported, _) if !reported.is_empty() => reported,
        (_, leased) if !leased.is_empty() => leased,
        _ => "an address".to_owned(),
    };
    let summary = format!("Pod {} has {addresses} on {node}.", evidence.name);
    match evidence.problem() {
        Some(finding) => Situation::HasAddress
            .saying(summary + " Its node reports a problem with that.")
            .because(&finding.message)
            .then(&finding.advice),
        None => with_other_trouble(Situation::HasAddress.saying(summary), evidence, pod),
    }
}

/// Adds whatever keeps a pod that lacks no address from running.
fn with_other_trouble(mut diagnosis: Diagnosis, evidence: &Evidence, pod: &Pod) -> Diagnosis {
    let cause = match (pod.stuck_container(), Step::latest(&evidence.events)) {
        _ if pod.is_terminating() => {
            diagnosis.summary += " It is being deleted.";
            return diagnosis;
        }
        (Some((container, waiting)), _) => {
            format!(
                "container {container}: {}",
                joined(&waiting.reason, &waiting.message)
            )
        }
        (_, Some(Step::BeforeNetwork(event) | Step::AfterNetwork(event)))
            if pod.status.phase == "Pending" =>
        {
            joined(&event.reason, &event.message)
        }
        _ => return diagnosis,
    };
    diagnosis.summary += &format!(" It is not running. {NOT_ADDRESSES}");
    diagnosis.because(cause).then(describe(evidence))
}

/// Events last for an hour, and not everyone may read them.
fn without_events(evidence: &Evidence, node: &str) -> Diagnosis {
    let waiting = |what: &str| {
        Situation::Waiting.saying(format!(
            "Pod {} has no address yet, and {what}.",
            evidence.name
        ))
    };
    match evidence.node.as_ref().and_then(Node::unreadiness) {
        Some(ready) if !ready.message.contains("NetworkReady=false") => {
            waiting(&format!("{node} is not ready"))
                .because(ready.in_words())
                .then(format!(
                    "see to the node's kubelet; `kubectl describe node {node}` says more"
                ))
        }
        None if evidence.refusal().is_none() && evidence.node_shortage().is_none() => {
            waiting("nothing shows that it was refused one")
                .then(format!("ask again in a moment; {}", describe(evidence)))
        }
        _ => without_network(evidence, node, None),
    }
}

fn without_network(evidence: &Evidence, node: &str, event: Option<&Event>) -> Diagnosis {
    let name = &evidence.name;
    let is_in_event = |refusal: &&RefusalRow| {
        event.is_none_or(|event| {
            event.message.contains(&refusal.message) || step::is_refusal(&event.message)
        })
    };
    // The node's record has the error without the runtime's words around it.
    let recorded = evidence.refusal().filter(is_in_event);
    if let Some(diagnosis) = recorded.and_then(|refusal| of_claims(evidence, node, refusal)) {
        return diagnosis;
    }
    let unready = evidence.node.as_ref().and_then(Node::unreadiness);
    let error = recorded
        .map(|refusal| &refusal.message)
        .or(event.map(|it| &it.message))
        .or(unready.map(|it| &it.message));
    let error = error.map_or("", String::as_str);
    let (is_refused, was_full) = (
        recorded.is_some() || step::is_refusal(error),
        recorded.map_or_else(|| step::is_full_pool(error), RefusalRow::is_for_full_pool),
    );

    // A full pool does not explain another error.
    let explains =
        |obstacle: &NodeObstacle| !obstacle.is_full_pool() || was_full || error.is_empty();
    let of_pool = evidence.pool_shortage().filter(|_| is_refused);
    if let Some(shortage) = evidence
        .node_shortage()
        .into_iter()
        .chain(of_pool)
        .find(explains)
    {
        return Situation::Refused
            .saying(format!(
                "Pod {name} has no address, because {node} has none to give."
            ))
            .because(shortage.fault)
            .then(shortage.cure);
    }
    let diagnosis = match is_refused {
        true => Situation::Refused.saying(format!("Pod {name} was refused an address on {node}.")),
        false => Situation::NetworkFailed.saying(format!(
            "Pod {name} has no address, because {node} cannot set up its network."
        )),
    };
    let next = match evidence.problem() {
        _ if was_full && evidence.has_room_after(error) => {
            "wait: the node has room again, and the kubelet keeps trying".to_owned()
        }
        Some(finding) => finding.advice.clone(),
        None if was_full => format!(
            "free addresses on {node}; `kubectl podlease list --node {node}` shows who has them"
        ),
        None if is_refused => "put that right, and the kubelet will try again".to_owned(),
        None => format!("see to the network plugin's pods and logs on {node}"),
    };
    diagnosis.because(error).then(next)
}

/// `None` if the refusal has nothing to do with claims.
fn of_claims(evidence: &Evidence, node: &str, refusal: &RefusalRow) -> Option<Diagnosis> {
    let (name, network) = (&evidence.name, &refusal.network);
    let refused = |why: String| {
        let summary = format!("Pod {name} has no address in network {network}, because {why}.");
        Situation::Refused.saying(summary).because(&refusal.message)
    };
    if refusal.is_for_lack_of_claim() {
        let next = match evidence.node.as_ref().is_some_and(Node::is_out_of_service) {
            true => format!("{node} runs pods, so take its taint {OUT_OF_SERVICE} off"),
            false => format!(
                "see that the agent on {node} runs with the chart's clusterPools.enabled and reaches \
                 the API server, as its log shows; the kubelet keeps trying"
            ),
        };
        return Some(refused(format!("{node} cannot claim one")).then(next));
    }
    let Awaited { range, .. } = refusal.awaited.as_ref()?;
    let diagnosis = refused(match range.first == range.last {
        true => format!("{} was taken", range.first),
        false => format!("the cluster-wide range {range} was full"),
    });
    let Some(rivals) = &evidence.rivals else {
        return Some(
            diagnosis
                .then("who has it now is unknown; `kubectl get addressclaims` lists the holders"),
        );
    };
    if rivals.len() < range.size as usize {
        return Some(
            diagnosis.then("wait: the claims show room again, and the kubelet keeps trying"),
        );
    }
    let Some(first) = rivals.first() else {
        return Some(diagnosis.then("widen the range"));
    };
    let mut named = Vec::from_iter(rivals.iter().take(MAX_RIVALS).map(Rival::to_string));
    let more = rivals.len() - named.len();
    named.extend((more > 0).then(|| {
        format!(
            "--json names the holders of {}",
            count(more, "more address")
        )
    }));
    let next = match first.node.as_ref().zip(first.node_state) {
        Some((node, Standing::Gone)) => format!(
            "{}; if that machine is really off, `kubectl podlease release {} --force` frees one now",
            Standing::Gone.cure(node),
            first.address
        ),
        Some((node, standing)) if standing != Standing::Ready => standing.cure(node),
        _ if rivals.len() > 1 => "widen the range, or delete pods that have its addresses; `kubectl podlease release ADDRESS` says what frees the claim of one that is gone, and `kubectl podlease audit` names any entries that have leaked".to_owned(),
        Some(_) => format!(
            "wait for that pod to end, or delete it; if it is gone already, `kubectl podlease release {}` frees the address or says what does",
            first.address
        ),
        None if first.unreadable_claim.is_some() => "mend that claim, or delete it if no pod has the address".to_owned(),
        None if first.pod.is_none() => "remove that entry if nothing has the address; `kubectl podlease audit` names its IPPool".to_owned(),
        None => "wait for that pod to end, or delete it".to_owned(),
    };
    Some(diagnosis.because(named.join("; ")).then(next))
}
