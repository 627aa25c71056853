//! The server as a process on this machine: running one, finding it, and starting it in the background.

pub mod background;
mod presence;
mod running;

pub use self::presence::{Announcement, Holder, Presence, Tenancy};
pub use self::running::{BusyPort, Running};

/// This program, which is also the server and the runner.
pub fn program() -> Result<std::path::PathBuf, flightdeck_domain::Problem> {
    let found =
        std::env::current_exe().map_err(crate::failure::cannot("find the flightdeck program"))?;
    // Linux adds this to the path once an upgrade has replaced the file.
    let replaced = found
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"));
    Ok(replaced.map_or(found.clone(), Into::into))
}
