//! The pages on the command line and the settings say what the code does.

use flightdeck::manual;
use flightdeck_domain::worktree::Recipe;

use super::{configure, json};
use crate::fixture::{Deck, assert_holds, workspace};

#[test]
fn the_page_of_commands_is_current() {
    assert_holds("docs/cli.md", &manual::command_reference());
}

#[tokio::test]
async fn the_page_of_settings_is_current_and_its_examples_are_valid() {
    assert_holds("docs/settings.md", &manual::settings_table());
    let page = std::fs::read_to_string(workspace().join("docs/settings.md")).unwrap();
    let examples: Vec<_> = page
        .split("```toml\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0)
        .collect();
    let [machine, repository] = examples[..] else {
        panic!("{examples:?}")
    };

    let deck = Deck::new();
    configure(&deck, machine);
    assert_eq!(
        json(&deck, &["config"]).await["settings"]["max_running_turns"]["value"],
        4
    );
    assert_eq!(Recipe::parse(repository.as_bytes()).unwrap().setup.len(), 2);
}
