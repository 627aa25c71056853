//! Profiles: named ways for an agent to behave. Three are built in, and the user's are streams.

use std::collections::BTreeSet;
use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, EnumIter, EnumMessage, IntoStaticStr};

use crate::conversation::{AgentPolicy, Permissions, Tool};
use crate::{Code, Entity, Id, Problem, ProfileId, Text, headline};

const LONGEST_NAME: usize = 40;
const LONGEST_DESCRIPTION: usize = 200;

/// A named way for an agent to behave: its instructions, tools and permissions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub description: Text,
    pub instructions: Option<Text>,
    /// `None` is all of them.
    pub tools: Option<BTreeSet<Tool>>,
    pub permissions: Permissions,
    /// Whether its agent gets a brief from the project's memory.
    pub memory: bool,
    /// It beats the model that a launch chooses.
    pub model: Option<String>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "default".into(),
            description: "Edits freely in its folder, and asks before commands".into(),
            instructions: None,
            tools: None,
            permissions: Permissions::Ask,
            memory: true,
            model: None,
        }
    }
}

impl Profile {
    pub fn built_in() -> [Self; 3] {
        let reading = [Tool::ReadFile, Tool::ListDirectory, Tool::Grep];
        let scout = Self {
            name: "scout".into(),
            description: "Reads the code and the web, and changes nothing".into(),
            instructions: Some(
                "You are scouting. Find out how things work and report it, naming files and lines. \
                 Say what you could not confirm. Change nothing."
                    .into(),
            ),
            tools: Some(reading.into_iter().chain([Tool::WebFetch]).collect()),
            permissions: Permissions::Plan,
            ..Self::default()
        };
        let reviewer = Self {
            name: "reviewer".into(),
            description: "Reads the code to find its faults, and changes nothing".into(),
            instructions: Some(
                "You are reviewing. Report defects, the gravest first, each with its file, its line and how it \
                 would show. If you find none, say so. Change nothing."
                    .into(),
            ),
            tools: Some(reading.into()),
            permissions: Permissions::Plan,
            memory: false,
            ..Self::default()
        };
        [Self::default(), scout, reviewer]
    }

    pub fn built_in_named(name: &str) -> Option<Self> {
        Self::built_in()
            .into_iter()
            .find(|profile| profile.name.eq_ignore_ascii_case(name.trim()))
    }

    /// The stream of a profile of the user's. Letter case does not tell two names apart.
    pub fn id_of(name: &str) -> ProfileId {
        ProfileId::compose(&name.trim().to_ascii_lowercase())
    }

    /// The name as it is kept, if the user may give it to a profile.
    pub fn own_name(typed: &str) -> Result<String, Problem> {
        let name = typed.trim().to_ascii_lowercase();
        if Self::built_in_named(&name).is_some() {
            let hint = format!(
                "clone it with `flightdeck profile set NAME --from {name}`, and change the clone."
            );
            return Err(Problem::new(
                Code::IllegalTransition,
                format!("the profile `{name}` is built in"),
                hint,
            ));
        }
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain || name.starts_with('-') || !(1..=LONGEST_NAME).contains(&name.len()) {
            let hint = format!("use 1 to {LONGEST_NAME} letters, digits, `-` and `_`.");
            return Err(Problem::invalid(
                format!("`{}` cannot name a profile", headline(typed, 80)),
                hint,
            ));
        }
        Ok(name)
    }

    pub fn description(text: &str) -> Result<Text, Problem> {
        if text.chars().count() > LONGEST_DESCRIPTION {
            let message = format!("the description is over {LONGEST_DESCRIPTION} characters");
            return Err(Problem::invalid(
                message,
                "put what the agent should read in the instructions.",
            ));
        }
        Ok(text.trim().into())
    }

    /// A launch's own `permissions` beat the profile's. They never give back a tool that it leaves out.
    pub fn conduct(&self, permissions: Option<Permissions>) -> AgentPolicy {
        AgentPolicy {
            profile: Some(self.name.clone()),
            permissions: permissions.unwrap_or(self.permissions),
            instructions: self.instructions.clone(),
            tools: self.tools.clone(),
            effort: None,
        }
    }

    /// `spec`, as a launch gives it, with the pinned model in place of its own. A `cmd:` agent has no model.
    pub fn pin(&self, spec: &str) -> String {
        match (spec.split(':').next().unwrap_or_default(), &self.model) {
            (name, Some(model)) if name.trim() != "cmd" => format!("{name}:{model}"),
            _ => spec.to_owned(),
        }
    }
}

/// What a name stands for. It is empty once the profile is deleted, and can be filled again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedProfile {
    pub current: Option<Profile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum_discriminants(
    derive(EnumIter, EnumMessage, IntoStaticStr),
    strum(serialize_all = "snake_case")
)]
pub enum SavedProfileEvent {
    /// A profile was made or changed, for the conversations that start from now on.
    Saved(Profile),
    /// It was deleted. The conversations that started with it keep its settings.
    Deleted {},
}

impl Entity for SavedProfile {
    const KIND: &'static str = "profile";
    type Id = ProfileId;
    type Opening = Profile;
    /// What the name is to stand for.
    type Command = Option<Profile>;
    type Event = SavedProfileEvent;
    type Error = Infallible;

    fn opened(profile: Profile) -> SavedProfileEvent {
        SavedProfileEvent::Saved(profile)
    }

    fn begin(event: SavedProfileEvent) -> Option<Self> {
        let SavedProfileEvent::Saved(profile) = event else {
            return None;
        };
        Some(Self {
            current: Some(profile),
        })
    }

    fn decide(&self, wanted: Option<Profile>) -> Result<Vec<SavedProfileEvent>, Infallible> {
        let is_new = wanted != self.current;
        Ok(is_new
            .then(|| wanted.map_or(SavedProfileEvent::Deleted {}, Self::opened))
            .into_iter()
            .collect())
    }

    fn evolve(&mut self, event: SavedProfileEvent) {
        self.current = if let SavedProfileEvent::Saved(profile) = event {
            Some(profile)
        } else {
            None
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launchs_mode_beats_the_profiles_and_gives_no_tool_back() {
        let conduct = Profile::built_in_named("Scout")
            .unwrap()
            .conduct(Some(Permissions::Auto));
        assert_eq!(conduct.permissions, Permissions::Auto);
        assert!(
            conduct.is_read_only() && conduct.allows(Tool::WebFetch) && !conduct.allows(Tool::Bash)
        );
    }

    #[test]
    fn a_pinned_model_beats_the_chosen_one_and_leaves_a_command_alone() {
        let pinned = Profile {
            model: Some("small".into()),
            ..Profile::default()
        };
        let specs = ["claude", "ollama:qwen:7b", "cmd:echo a:b"].map(|spec| pinned.pin(spec));
        assert_eq!(specs, ["claude:small", "ollama:small", "cmd:echo a:b"]);
    }
}
