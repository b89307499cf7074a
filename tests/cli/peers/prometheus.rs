//! The metrics, before Prometheus' own checker.

use crate::support::Scratch;

#[test]
#[ignore = "needs .ci/setup/prometheus.sh"]
fn promtool_accepts_the_metrics_of_an_empty_and_a_busy_workspace() {
    let scratch = Scratch::new();
    let check = "set -o pipefail; tools status --format prometheus | promtool check metrics";
    scratch.shell(check).prints("");
    scratch
        .tool("db.dump", "script: test -e fixed")
        .tool("ask", "approval: confirm\ncommand: ['true']");
    scratch.trigger(
        "often",
        "cron: '* * * * *'\ninvokes: db.dump\nexpect_success_every: 1h",
    );
    scratch
        .shell("tools tick; tools run ask; touch fixed; tools run db.dump")
        .success();
    scratch.shell(check).prints("");
}
