//! The settings of a role or a peer, and the mutations that take them.

use super::content::CallsPayload;
use super::role::RolePayload;
use crate::arguments::{Globals, text_or_stdin};
use crate::client::{Client, Mutation, VariableInput, input_field, mutations};
use crate::commands::printing::here;
use crate::failure::Outcome;
use crate::reply::Permissions;
use crate::reply::enums::{Effort, RoleTemplate};

/// Each flag of `--reset`, with its field.
pub(super) const RESETTABLE: [(&str, &str); 9] = [
    ("effort", input_field!(ChangeRoleInput.effort)),
    ("profile", input_field!(ChangeRoleInput.profile)),
    ("permissions", input_field!(ChangeRoleInput.permissions)),
    ("template", input_field!(ChangeRoleInput.template)),
    (
        "responsibility",
        input_field!(ChangeRoleInput.responsibility),
    ),
    ("instructions", input_field!(ChangeRoleInput.instructions)),
    ("repository", input_field!(ChangeRoleInput.repository)),
    ("base", input_field!(ChangeRoleInput.baseBranch)),
    ("shared", input_field!(ChangeRoleInput.shared)),
];

#[derive(clap::Args)]
pub struct Settings {
    /// What it starts from. A project has one manager
    #[arg(long, short, ignore_case = true)]
    template: Option<RoleTemplate>,
    /// How hard its model is asked to think
    #[arg(long, ignore_case = true)]
    effort: Option<Effort>,
    /// How it behaves. Default: its template's
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// When it must ask. Default: as the profile says
    #[arg(long, value_name = "MODE", ignore_case = true)]
    permissions: Option<Permissions>,
    /// What the others are told that it is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    responsibility: Option<String>,
    /// Added to its system prompt. `-` reads them from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// One of the project's further repositories to work in
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    /// The branch that its worktree starts from. Default: the one that is checked out
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Work in the repository's own checkout, where nothing is saved in snapshots, in place of a worktree
    #[arg(long)]
    shared: bool,
    /// Where it runs. Default: the server's machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

mutations! {
    #[derive(cynic::InputObject)]
    add_role(AddRoleInput {
        name: String, agent: String, project: String, template: Option<RoleTemplate>, effort: Option<Effort>,
        profile: Option<String>, permissions: Option<Permissions>, responsibility: Option<String>,
        instructions: Option<String>, repository: Option<String>, base_branch: Option<String>, host: Option<String>,
        shared: Option<bool>, environment: Option<Vec<VariableInput>>,
    }),
    change_role(ChangeRoleInput {
        name: String, agent: Option<String>, project: String, template: Option<RoleTemplate>, effort: Option<Effort>,
        profile: Option<String>, permissions: Option<Permissions>, responsibility: Option<String>,
        instructions: Option<String>, repository: Option<String>, base_branch: Option<String>, host: Option<String>,
        shared: Option<bool>, environment: Option<Vec<VariableInput>>,
    }) -> RolePayload;
    start_peer(StartPeerInput {
        prompt: String, agent: String, name: Option<String>, one_off: bool, project: String, template: Option<RoleTemplate>,
        effort: Option<Effort>, profile: Option<String>, permissions: Option<Permissions>,
        responsibility: Option<String>, instructions: Option<String>, repository: Option<String>,
        base_branch: Option<String>, host: Option<String>, shared: Option<bool>,
        environment: Option<Vec<VariableInput>>,
    }) -> CallsPayload;
}

/// An input with its own fields, the settings, the project and this shell's environment.
macro_rules! with_settings {
    ($settings:ident, $globals:ident, $client:ident, $input:ident { $($own:ident),+ }) => {
        $input {
            $($own,)+
            template: $settings.template,
            effort: $settings.effort,
            profile: $settings.profile,
            permissions: $settings.permissions,
            responsibility: $settings.responsibility,
            instructions: $settings.instructions.map(text_or_stdin).transpose()?,
            repository: $settings.repository,
            base_branch: $settings.base,
            host: $settings.host,
            shared: $settings.shared.then_some(true),
            project: here($globals)?,
            environment: $client.environment(),
        }
    };
}

impl Settings {
    pub(super) fn add_role(
        self,
        (globals, client): (&Globals, &Client),
        name: String,
        agent: String,
    ) -> Outcome<Mutation<RolePayload>> {
        Ok(with_settings!(self, globals, client, AddRoleInput { name, agent }).into())
    }

    pub(super) fn change_role(
        self,
        (globals, client): (&Globals, &Client),
        name: String,
        agent: Option<String>,
        reset: &[String],
    ) -> Outcome<Mutation<RolePayload>> {
        let is_reset = |flag: &str| reset.iter().any(|it| it == flag);
        let mut input = with_settings!(self, globals, client, ChangeRoleInput { name, agent });
        // Null would leave this one as it is.
        input.shared = input.shared.or(is_reset("shared").then_some(false));
        let reset = RESETTABLE.into_iter().filter(|(flag, _)| is_reset(flag));
        Ok(Mutation::from(input).resetting(reset.map(|(_, field)| field)))
    }

    pub(super) fn start_peer(
        self,
        (globals, client): (&Globals, &Client),
        prompt: String,
        agent: String,
        name: Option<String>,
        one_off: bool,
    ) -> Outcome<Mutation<CallsPayload>> {
        Ok(with_settings!(
            self,
            globals,
            client,
            StartPeerInput {
                prompt,
                agent,
                name,
                one_off
            }
        )
        .into())
    }
}
