//! The attachments of messages and the artifacts of deliveries. Each is an object in a repository.

use std::path::Path;

use flightdeck_adapters::git::Repo;
use flightdeck_adapters::host::{Environment, resolve_inside};
use flightdeck_domain::project::Folder;
use flightdeck_domain::team::{Parcel, StoredFile};
use flightdeck_domain::{Problem, ProjectId};

use super::Attachment;
use crate::id::not_found;
use crate::{Actor, App, Result};

const LARGEST_ARTIFACT_MIB: u64 = 64;

impl App {
    pub(super) async fn repo_in(&self, project: &ProjectId) -> Result<Repo> {
        let home = self.folder_of(project).await?;
        Ok(self.repo_at(&home.host, home.path.as_ref(), &Environment::default()))
    }

    pub(super) async fn store_attachments(
        &self,
        project: &ProjectId,
        attachments: Vec<Attachment>,
    ) -> Result<Vec<StoredFile>> {
        let (repo, mut stored) = (self.repo_in(project).await?, Vec::new());
        for Attachment { name, content } in attachments {
            stored.push(repo.store_file(name, content).await?);
        }
        Ok(stored)
    }

    /// They may be ignored files, as reports and builds are. Nothing outside `folder` is read.
    pub(super) async fn store_artifacts(
        &self,
        parcel: &Parcel,
        folder: &Folder,
        names: Vec<String>,
    ) -> Result<Vec<StoredFile>> {
        let (host, folder, most) = (self.hosts.get(&folder.host), Path::new(&folder.path), LARGEST_ARTIFACT_MIB << 20);
        let (repo, mut stored) = (self.repo_in(&parcel.repository).await?, Vec::new());
        for name in names {
            let missing = || not_found("file", &name, "give its path from the top of the folder that the work is in.");
            let inside =
                if folder.is_absolute() { resolve_inside(&*host, folder, Path::new(&name)).await? } else { None };
            let content = host.read_all(&[folder.join(inside.ok_or_else(missing)?)], most + 1).await?.pop().flatten();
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
    pub async fn stored_file(&self, actor: &Actor, holder: &str, name: &str) -> Result<(Repo, StoredFile)> {
        let chat = self.chat_message(actor, holder).await?.and_then(|row| row.posting.chat.clone());
        let (project, files) = match (self.delivery(actor, holder).await?, chat) {
            (Some(row), _) => (row.parcel.repository.clone(), row.parcel.artifacts.clone()),
            (None, Some(chat)) => (chat.project, chat.attachments),
            (None, None) => {
                return Err(not_found(
                    "delivery or message",
                    holder,
                    "`flightdeck delivery list` shows the deliveries.",
                ));
            }
        };
        let hint = format!("it has: {}.", Vec::from_iter(files.iter().map(|file| file.name.as_str())).join(", "));
        let file = files.into_iter().find(|file| file.name == name).ok_or_else(|| not_found("file", name, &hint))?;
        Ok((self.repo_in(&project).await?, file))
    }
}
