//! Lists, saves and deletes profiles.

use std::collections::BTreeSet;

use flightdeck_domain::agent::check_model;
use flightdeck_domain::conversation::{Permissions, Tool};
use flightdeck_domain::profile::{Profile, SavedProfile};
use flightdeck_domain::token::Scope;
use flightdeck_domain::{Problem, boxed, closest};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Caller, Result};
use futures::FutureExt;
use serde::Serialize;

use crate::Core;
use crate::text::keep_optional_message;

/// For each setting, `None` keeps it and `Some(None)` clears it.
#[derive(Serialize)]
pub struct ProfileChange {
    pub name: String,
    /// The profile to start from, in place of this one as it stands, or of the default for a new one.
    pub from: Option<String>,
    pub description: Option<String>,
    pub permissions: Option<Permissions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Option<BTreeSet<Tool>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Option<String>>,
    pub memory: Option<bool>,
}

fn unknown(name: &str, meant: Option<&str>) -> Problem {
    let guess = meant
        .map(|meant| format!("did you mean `{meant}`? "))
        .unwrap_or_default();
    not_found(
        "profile",
        name,
        &format!("{guess}`flightdeck profile list` shows them."),
    )
}

/// The built-in ones, then the user's.
#[boxed]
pub async fn profiles(log: &Log) -> Result<Vec<Profile>> {
    let saved = flightdeck_projections::profile::saved(&mut *log.read().await?).await?;
    Ok(Profile::built_in().into_iter().chain(saved).collect())
}

#[boxed]
pub async fn find_profile(log: &Log, name: &str) -> Result<Option<Profile>> {
    Ok(match Profile::built_in_named(name) {
        Some(profile) => Some(profile),
        None => log
            .view::<SavedProfile>(Profile::id_of(name).as_str())
            .await?
            .and_then(|row| row.current.clone()),
    })
}

/// A profile that must exist. With no name, it is the default.
pub(crate) async fn choose_profile(log: &Log, name: Option<&str>) -> Result<Profile> {
    let Some(name) = name else {
        return Ok(Profile::default());
    };
    match find_profile(log, name).await? {
        Some(profile) => Ok(profile),
        None => Err(unknown(
            name,
            closest(name, profiles(log).await?.iter().map(|it| it.name.as_str())),
        )),
    }
}

/// The reply is the profile's name as it is kept.
#[boxed]
pub async fn set_profile(
    core: &Core,
    caller: &Caller,
    change: ProfileChange,
) -> Result<Done<String>> {
    let origin = caller.origin(Scope::Operate, "setProfile", &change)?;
    let name = Profile::own_name(&change.name)?;
    let description = change
        .description
        .as_deref()
        .map(Profile::description)
        .transpose()?;
    change
        .model
        .iter()
        .flatten()
        .try_for_each(|model| check_model(model).map(drop))?;
    let instructions = match change.instructions {
        Some(text) => {
            Some(keep_optional_message(&core.texts, "text of the instructions", text).await?)
        }
        None => None,
    };
    let source = match &change.from {
        Some(from) => Some(choose_profile(&core.log, Some(from)).await?),
        None => None,
    };
    let save = core.log.submit(origin, move |unit| {
        async move {
            let id = Profile::id_of(&name);
            let saved = unit.state::<SavedProfile>(&id).await?;
            let base = source.or_else(|| saved.clone()?.current);
            let base = base.unwrap_or_else(|| Profile {
                description: "".into(),
                ..Profile::default()
            });
            let profile = Profile {
                name: name.clone(),
                description: description.unwrap_or(base.description),
                instructions: instructions.unwrap_or(base.instructions),
                tools: change.tools.unwrap_or(base.tools),
                permissions: change.permissions.unwrap_or(base.permissions),
                memory: change.memory.unwrap_or(base.memory),
                model: change.model.unwrap_or(base.model),
            };
            match saved {
                Some(_) => unit.change::<SavedProfile>(&id, Some(profile)).await?,
                None => unit.open::<SavedProfile>(&id, None, profile).await?,
            }
            Ok(name)
        }
        .boxed()
    });
    save.await
}

#[boxed]
pub async fn delete_profile(log: &Log, caller: &Caller, name: &str) -> Result<Done<String>> {
    let origin = caller.origin(Scope::Operate, "deleteProfile", &name)?;
    let name = Profile::own_name(name)?;
    let delete = log.submit(origin, move |unit| {
        async move {
            let id = Profile::id_of(&name);
            let saved = unit.state::<SavedProfile>(&id).await?;
            saved
                .and_then(|saved| saved.current)
                .ok_or_else(|| unknown(&name, None))?;
            unit.change::<SavedProfile>(&id, None).await.map(|()| name)
        }
        .boxed()
    });
    delete.await
}
