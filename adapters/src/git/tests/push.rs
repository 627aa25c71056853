use super::*;

#[tokio::test]
async fn a_refused_push_quotes_the_forges_reason() {
    let project = Project::new();
    // Only this hook can give a reason of its own, as GitHub does. It speaks in packets that begin with their length.
    let reason = "refusing to allow a Personal Access Token to create or update workflow without `workflow` scope";
    let hook = r#"say() { printf "%04x%s" $((${#1} + 4)) "$1"; }
        take() { while n=$((0x$(dd bs=1 count=4))) && test $n != 0; do dd bs=1 count=$((n - 4)); done >/dev/null; } 2>/dev/null
        take; say version=1; printf 0000; take; say "ng refs/heads/pkt/a $(cat "$HOME/reason")"; printf 0000"#;
    std::fs::write(project.outside.join("home/reason"), reason).unwrap();
    project.sh(&format!(
        "git init -q --bare ../forge; git -C ../forge config receive.procReceiveRefs refs/heads
        script ../forge/hooks/proc-receive '{hook}'"
    ));
    let target = PushTarget {
        url: project.outside.join("forge").display().to_string(),
        token: "dummy-token".into(),
    };
    let commit = CommitId::from(project.sh("git rev-parse HEAD"));
    let problem = project
        .repo
        .push(&target, &commit, "pkt/a")
        .await
        .unwrap_err();
    assert!(
        problem.code == Code::ForgeDenied && problem.message.inline().contains(reason),
        "{problem:?}"
    );
}
