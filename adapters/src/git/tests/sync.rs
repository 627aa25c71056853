use flightdeck_domain::sync::Base;

use super::*;

/// Opens the folder `name`, where `mv` runs `before` and `after` around its first rename.
async fn side(project: &Project, name: &str, before: &str, after: &str) -> SyncSide {
    let mv = format!(
        r#"mkdir "$HOME/{name}" 2>/dev/null || exec /bin/mv "$@"; {before}; /bin/mv "$@"; {after}"#
    );
    project.sh(&format!("script ../{name}.bin/mv '{mv}'"));
    let mut store = project.repo_at(&project.outside.join(format!("{name}.store")));
    let path = store.environment.get("PATH").unwrap();
    let path = format!("{}/{name}.bin:{path}", project.outside.display());
    store.environment = store.environment.with("PATH", path);
    SyncSide::open(store, &project.outside.join(name))
        .await
        .unwrap()
}

/// Carries the state of `from/f` over to `to`. Gives how many files were changed, and how many left out.
async fn carry(from: &SyncSide, to: &SyncSide) -> Result<(usize, usize), GitError> {
    let new = from.scan(&[], &Base::new()).await?.files.remove("f");
    let old = to.scan(&[], &Base::new()).await?.files.remove("f");
    from.send(to, &Vec::from_iter(&new)).await?;
    let changes = [("f", old.as_ref(), new.as_ref())];
    let (done, left_out) = to.apply(from, &changes).await?;
    Ok((done.len(), left_out.len()))
}

#[tokio::test]
async fn a_file_that_cannot_be_moved_is_named_and_stays() {
    for theirs in ["echo theirs > from/f", ":"] {
        let project = Project::new();
        project.sh(&format!("cd ..; mkdir from to; echo old > to/f; {theirs}"));
        let from = side(&project, "from", ":", ":").await;
        let to = side(&project, "to", "exit 1", ":").await;
        assert_eq!(carry(&from, &to).await.unwrap(), (0, 1));
        assert_eq!(project.sh("ls -A ../to; cat ../to/f"), "f\nold");
    }
}

#[tokio::test]
async fn a_file_that_is_saved_just_as_it_is_replaced_or_deleted_stays() {
    let in_place = "echo saved > f";
    let by_rename = "echo saved > new; /bin/mv new f";
    for (theirs, before, after) in [
        ("echo theirs > from/f", in_place, ":"),
        ("echo theirs > from/f", by_rename, ":"),
        ("echo theirs > from/f", ":", in_place),
        (":", in_place, ":"),
    ] {
        let project = Project::new();
        project.sh(&format!("cd ..; mkdir from to; echo old > to/f; {theirs}"));
        let from = side(&project, "from", ":", ":").await;
        let to = side(&project, "to", before, after).await;
        assert_eq!(
            carry(&from, &to).await.unwrap(),
            (0, 0),
            "{before}, {after}"
        );
        assert_eq!(project.sh("ls -A ../to; cat ../to/f"), "f\nsaved");
    }
}

#[tokio::test]
async fn a_file_that_a_killed_round_has_set_aside_is_put_back() {
    let project = Project::new();
    project.sh("cd ..; mkdir from to; echo old > to/f; echo theirs > from/f");
    let from = side(&project, "from", ":", ":").await;
    let to = side(&project, "to", ":", "touch ../moved; sleep 60").await;
    let moved = async {
        while !project.outside.join("moved").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        outcome = carry(&from, &to) => panic!("the round ended: {outcome:?}"),
        () = moved => assert!(!project.outside.join("to/f").exists()),
    }

    let to = side(&project, "to", ":", ":").await;
    assert_eq!(project.sh("ls -A ../to; cat ../to/f"), "f\nold");
    assert_eq!(carry(&from, &to).await.unwrap(), (1, 0));
    assert_eq!(project.sh("ls -A ../to; cat ../to/f"), "f\ntheirs");
}
