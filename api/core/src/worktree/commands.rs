//! Runs a recipe's setup and teardown commands in a worktree.
//!
//! Each run's id is made from what it is for. So after a restart a command that has run is found, and not run again.

use flightdeck_adapters::runner::shell::{Command, discard_all};
use flightdeck_domain::worktree::{Recipe, Worktree};
use flightdeck_domain::{Code, Problem, RunId, Text};
use flightdeck_kernel::Result;
use flightdeck_kernel::reconcile::is_transient;
use flightdeck_projections::Shared;

use super::place::place_for_recipe;
use super::secrets::learn_provided_secrets;
use crate::Core;
use crate::host::Hosts;

/// How much of the end of each command's output is kept.
const KEPT_OUTPUT: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecipeCommand {
    Setup,
    Teardown,
}

impl RecipeCommand {
    /// The start of the ids of this command's runs, in any round.
    fn prefix(self, worktree: &Shared<Worktree>) -> String {
        format!("{}-{self:?}-", worktree.id)
    }

    fn failure(self, how: &str) -> Problem {
        match self {
            Self::Setup => {
                let hint = "fix the cause and run `flightdeck resume <id>`. If the command is wrong, commit a new \
                            flightdeck.toml and launch again.";
                Problem::new(Code::SetupFailed, format!("the setup command {how}"), hint)
            }
            Self::Teardown => {
                let hint = "clear up by hand whatever it should have.";
                Problem::new(
                    Code::TeardownFailed,
                    format!("the teardown command {how}"),
                    hint,
                )
            }
        }
    }
}

pub(crate) fn owns_run(worktree: &Shared<Worktree>, run: &RunId) -> bool {
    run.as_str().starts_with(&worktree.id)
}

/// How a recipe's commands ended.
pub(super) struct RecipeOutcome {
    pub result: Result<()>,
    /// Each command with the end of what it printed. `None` when there were no commands.
    pub output: Option<Text>,
}

/// Setup stops at the first command that fails. Teardown runs them all, and tells of the first failure.
pub(super) async fn run_chore(
    core: &Core,
    worktree: &Shared<Worktree>,
    recipe_command: RecipeCommand,
) -> Result<RecipeOutcome> {
    let callers = core.environment_store.get(&worktree.id).await?;
    let Recipe {
        setup,
        teardown,
        timeout_seconds,
        ..
    } = &worktree.plan.recipe.reworded(|line| callers.reveal(line));
    let is_setup = recipe_command == RecipeCommand::Setup;
    let lines = if is_setup { setup } else { teardown };
    if lines.is_empty() {
        return Ok(RecipeOutcome {
            result: Ok(()),
            output: None,
        });
    }
    let mut place = match place_for_recipe(core, worktree).await {
        Err(problem) if !is_transient(&problem) => {
            return Ok(RecipeOutcome {
                result: Err(problem),
                output: None,
            });
        }
        place => place?,
    };
    // Once the folder holds an agent's work, a command may run that.
    if worktree.snapshot.is_some() {
        place.environment = core
            .features()?
            .without_forge_secrets(&place.environment)
            .await?;
    }
    let _slot = if is_setup {
        core.setup_slots.acquire().await.ok()
    } else {
        None
    };
    let host = core.hosts.get(&worktree.plan.host);
    let mut result = Ok(());
    let mut output = String::new();
    for (index, text) in lines.iter().enumerate() {
        let run = RunId::from(format!(
            "{}{}-{index}",
            recipe_command.prefix(worktree),
            worktree.round
        ));
        let command = Command {
            text,
            timeout_seconds: *timeout_seconds,
            goes_on: !is_setup,
        };
        let (failure, said) = match command.run(host.runs(), &run, &place).await {
            Ok(ran) => (command.failure(&ran), ran.output),
            Err(error) => (
                Some(format!("`{}` could not be run: {error}", text.inline())),
                String::new(),
            ),
        };
        output += &format!("$ {}\n", text.inline());
        output += &said[said.ceil_char_boundary(said.len().saturating_sub(KEPT_OUTPUT))..];
        output.extend((!output.ends_with('\n')).then_some('\n'));
        if let Some(how) = failure {
            result = result.and(Err(recipe_command.failure(&how)));
            if is_setup {
                break;
            }
        }
    }
    if is_setup {
        learn_provided_secrets(core, worktree).await?;
    }
    Ok(RecipeOutcome {
        result,
        output: Some(core.texts.keep(output).await?),
    })
}

/// Ends and forgets the runs of these chores, so that they would run afresh.
pub(super) async fn discard_chores(
    hosts: &Hosts,
    worktree: &Shared<Worktree>,
    chores: &[RecipeCommand],
) -> Result<()> {
    let Recipe {
        setup, teardown, ..
    } = &worktree.plan.recipe;
    if setup.is_empty() && teardown.is_empty() {
        return Ok(());
    }
    for recipe_command in chores {
        discard_all(
            hosts.get(&worktree.plan.host).runs(),
            &recipe_command.prefix(worktree),
        )
        .await?;
    }
    Ok(())
}
