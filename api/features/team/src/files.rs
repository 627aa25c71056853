//! The attachments of messages and the artifacts of deliveries. Each is an object in a repository.

use std::path::Path;

use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::{Environment, resolve_inside};
use flightdeck_core::Core;
use flightdeck_core::project::{folder_of, repo_at};
use flightdeck_domain::project::Folder;
use flightdeck_domain::team::{DeliveryDetails, StoredFile};
use flightdeck_domain::{Problem, ProjectId, boxed};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::{Actor, Result};

use crate::chat::{Attachment, chat_message};
use crate::deliveries::delivery;

const LARGEST_ARTIFACT_MIB: u64 = 64;

pub(crate) async fn repo_in(core: &Core, project: &ProjectId) -> Result<Repo> {
    let home = folder_of(&core.log, project).await?;
    Ok(repo_at(
        &core.hosts,
        &home.host,
        home.path.as_ref(),
        &Environment::default(),
    ))
}

pub(crate) async fn store_attachments(
    core: &Core,
    project: &ProjectId,
    attachments: Vec<Attachment>,
) -> Result<Vec<StoredFile>> {
    let repo = repo_in(core, project).await?;
    let mut stored = Vec::new();
    for Attachment { name, content } in attachments {
        stored.push(repo.store_file(name, content).await?);
    }
    Ok(stored)
}

/// They may be ignored files, as reports and builds are. Nothing outside `folder` is read.
pub(crate) async fn store_artifacts(
    core: &Core,
    details: &DeliveryDetails,
    folder: &Folder,
    names: Vec<String>,
) -> Result<Vec<StoredFile>> {
    let host = core.hosts.get(&folder.host);
    let folder = Path::new(&folder.path);
    let most = LARGEST_ARTIFACT_MIB << 20;
    let repo = repo_in(core, &details.repository).await?;
    let mut stored = Vec::new();
    for name in names {
        let missing = || {
            not_found(
                "file",
                &name,
                "give its path from the top of the folder that the work is in.",
            )
        };
        let inside = if folder.is_absolute() {
            resolve_inside(&*host, folder, Path::new(&name)).await?
        } else {
            None
        };
        let content = host
            .read_all(&[folder.join(inside.ok_or_else(missing)?)], most + 1)
            .await?
            .pop()
            .flatten();
        let content = content.ok_or_else(missing)?;
        if content.len() as u64 > most {
            return Err(Problem::invalid(
                format!("{name} is over {LARGEST_ARTIFACT_MIB} MiB"),
                "compress it, or say where it lies.",
            ));
        }
        stored.push(repo.store_file(name, content).await?);
    }
    Ok(stored)
}

/// `holder` is a delivery, or a message of a chat.
#[boxed]
pub async fn stored_file(
    core: &Core,
    actor: &Actor,
    holder: &str,
    name: &str,
) -> Result<(Repo, StoredFile)> {
    let chat = chat_message(&core.log, actor, holder)
        .await?
        .and_then(|row| row.posting.chat.clone());
    let (project, files) = match (delivery(&core.log, actor, holder).await?, chat) {
        (Some(row), _) => (
            row.details.repository.clone(),
            row.details.artifacts.clone(),
        ),
        (None, Some(chat)) => (chat.project, chat.attachments),
        (None, None) => {
            return Err(not_found(
                "delivery or message",
                holder,
                "`flightdeck delivery list` shows the deliveries.",
            ));
        }
    };
    let hint = format!(
        "it has: {}.",
        Vec::from_iter(files.iter().map(|file| file.name.as_str())).join(", ")
    );
    let file = files
        .into_iter()
        .find(|file| file.name == name)
        .ok_or_else(|| not_found("file", name, &hint))?;
    Ok((repo_in(core, &project).await?, file))
}
