//! Where projects and their worktrees lie.

use serde_json::json;

use crate::attempts::{column, flight};
use crate::fixture::{Deck, Repository};

#[tokio::test]
async fn a_subfolder_a_symlink_and_a_linked_worktree_are_one_project_and_it_can_move() {
    let mut deck = Deck::start().await;
    deck.repo.commit("src/lib.rs", "");
    deck.repo
        .git(&["worktree", "add", "-q", "-b", "feature", "../linked"]);
    std::os::unix::fs::symlink(&deck.repo.path, deck.path("link")).unwrap();
    let mut launched = Vec::new();
    for path in ["repo/src", "link/", "linked/src"] {
        let input =
            json!({ "prompt": "Go", "agents": ["cmd:echo x > x"], "projectPath": deck.path(path) });
        let attempt = deck
            .api()
            .mutate("launchFlight", input, "attempts { id }")
            .await["attempts"][0]["id"]
            .take();
        launched.push(deck.settled(attempt.as_str().unwrap()).await);
    }
    assert_eq!(
        column(&json!(launched), "baseBranch"),
        json!(["trunk", "trunk", "feature"])
    );
    let projects = deck
        .api()
        .query("{ projects { nodes { id } } }", json!({}))
        .await["projects"]["nodes"]
        .take();
    assert_eq!(projects.as_array().unwrap().len(), 1);

    std::fs::rename(deck.path("repo"), deck.path("moved")).unwrap();
    deck.repo = Repository::at(deck.path("moved"));
    deck.api()
        .mutate(
            "moveProject",
            json!({ "projectId": projects[0]["id"], "path": deck.repo.path }),
            "position",
        )
        .await;
    let attempt = launched[0]["id"].as_str().unwrap();
    assert_eq!(
        deck.act_with("sendMessage", attempt, json!({ "text": "Again" }))
            .await["status"],
        "REVIEWING"
    );
    for step in ["acceptAttempt", "landAttempt"] {
        deck.act(step, attempt).await;
    }
    assert_eq!(deck.repo.read("x"), "x\n");
    assert_eq!(
        flight(&deck, &deck.reviewed("true").await, "project { id }").await["project"],
        projects[0]
    );
}

#[tokio::test]
async fn worktrees_can_live_in_a_folder_of_the_users_choice() {
    let deck = Deck::new();
    let outside = deck.path("outside");
    let deck = deck
        .with("FLIGHTDECK_WORKTREES_DIR", outside.to_str().unwrap())
        .started()
        .await;
    let attempt = deck.reviewed("echo x > x").await;
    assert_eq!(
        deck.attempt(&attempt).await["worktreePath"],
        json!(outside.join(&attempt))
    );
    deck.act("acceptAttempt", &attempt).await;
    deck.act("landAttempt", &attempt).await;
    assert!(deck.repo.has("x") && !deck.path("data/worktrees").exists());
}
