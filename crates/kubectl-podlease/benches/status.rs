//! Times `status --live` on imitated clusters, and reports its peak memory.
//!
//! Each node takes a quarter of a second to answer, and each object is padded to a usual size.

#[cfg(unix)]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/suite/kubectl.rs"]
mod kubectl;

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() {
    use std::time::Instant;

    use kubectl::{Cluster, Run, agent, node, pool, with};
    use serde_json::json;

    const OBJECT_SIZE: usize = 12_000;
    let padded = |object| {
        with(
            object,
            json!({"status": {"images": vec!["x".repeat(100); OBJECT_SIZE / 100]}}),
        )
    };

    println!("nodes  hung  seconds  peak MB");
    for (size, hung) in [(100, 0), (1000, 0), (1000, 1), (5000, 0)] {
        let mut cluster = Cluster::of(0);
        cluster.nodes((1..=size).map(node).map(padded));
        cluster.agents((1..=size).map(agent).map(padded));
        cluster.serve_and("exec", json!([pool(100)]), "sleep 0.25");
        if hung > 0 {
            // The one that is asked last, so that none of the wait overlaps with other work.
            cluster.on("exec pod/agent-n999 ", "exec sleep 600");
        }
        // A child of this process would start with its peak, so GNU time takes the measure.
        let plugin = cluster.command("status --live --timeout 5s");
        let mut timed = std::process::Command::new("time");
        timed
            .args(["--quiet", "--format=%M", "--output=peak"])
            .current_dir(cluster.path(""));
        timed.envs(
            plugin
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        timed.arg(plugin.get_program()).args(plugin.get_args());

        let started = Instant::now();
        let run = Run::of(&mut timed, "").exits(if hung > 0 { 2 } else { 0 });
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(run.stdout.matches(" pods ").count(), size - hung);
        let peak = std::fs::read_to_string(cluster.path("peak")).unwrap();
        let peak = peak.trim().parse::<f64>().unwrap() * 1024.0 / 1e6;
        println!("{size:5} {hung:5} {seconds:8.1} {peak:8.1}");
    }
}
