//! Lists and reads a host's files for a person.

use std::path::Path;

use flightdeck_adapters::host::FileInfo;
use flightdeck_domain::boxed;
use flightdeck_domain::project::Folder;
use flightdeck_domain::token::Scope;
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::Log;
use flightdeck_kernel::{Actor, Result};

use crate::Core;
use crate::conversation::require_folder;
use crate::project::check_path;

const MOST_LISTED: usize = 2000;
const MOST_READ: usize = 1 << 20;

/// An entry of a folder.
pub struct Listed {
    pub name: String,
    pub info: FileInfo,
}

/// The start of a file, or all of it.
pub struct Opened {
    pub bytes: Vec<u8>,
    pub is_cut: bool,
}

/// It reaches whatever a program there could, so it takes the scope for running programs.
fn require_browsing(log: &Log, actor: &Actor, path: &str) -> Result<()> {
    actor.grant.require(Scope::Operate)?;
    log.require_active().and(check_path("path", path))
}

#[boxed]
pub async fn list_files(
    core: &Core,
    actor: &Actor,
    Folder { host, path }: &Folder,
) -> Result<Vec<Listed>> {
    require_browsing(&core.log, actor, path)?;
    require_folder(&core.hosts, host, path).await?;
    let machine = core.hosts.get(host);
    let folder = Path::new(path);
    let names = Vec::from_iter(machine.list(folder).await?.into_iter().take(MOST_LISTED));
    let infos = machine
        .stat_all(&Vec::from_iter(names.iter().map(|name| folder.join(name))))
        .await?;
    let listed = names.iter().zip(infos).filter_map(|(name, info)| {
        Some(Listed {
            name: name.to_string_lossy().into(),
            info: info?,
        })
    });
    Ok(listed.collect())
}

#[boxed]
pub async fn open_file(
    core: &Core,
    actor: &Actor,
    Folder { host, path }: &Folder,
) -> Result<Opened> {
    require_browsing(&core.log, actor, path)?;
    let found = core
        .hosts
        .get(host)
        .read_all(&[path.into()], MOST_READ as u64 + 1)
        .await?
        .pop()
        .flatten();
    let mut bytes =
        found.ok_or_else(|| not_found("file", path, "`flightdeck host ls` lists a folder."))?;
    let is_cut = bytes.len() > MOST_READ;
    bytes.truncate(MOST_READ);
    Ok(Opened { bytes, is_cut })
}
