//! Small disks of a test's own, which can fill up or lose their power. Mounting one takes root.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::fixture::Deck;

/// `EXT4_IOC_SHUTDOWN` with `EXT4_GOING_FLAGS_NOLOGFLUSH`: nothing more is written, not even the journal.
const SHUT_DOWN: &str = "import fcntl, os, struct, sys; fcntl.ioctl(os.open(sys.argv[1], 0), 0x8004587d, struct.pack('I', 2))";

fn sh(lines: &str, path: &Path) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-ec")
        .arg(lines)
        .arg(path)
        .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin")
        .status()
        .unwrap()
        .success()
}

pub struct Disk(pub PathBuf);

impl Disk {
    /// `None`, with a word of why, where the system does not allow it.
    fn mount(deck: &Deck, lines: &str) -> Self {
        let path = deck.path("disk");
        std::fs::create_dir(&path).unwrap();
        assert!(
            sh(lines, &path),
            "this test mounts a disk, which needs root"
        );
        Self(path)
    }

    pub fn in_memory(deck: &Deck) -> Self {
        Self::mount(deck, "mount -t tmpfs -o size=32m none $0")
    }

    pub fn on_image(deck: &Deck) -> Self {
        Self::mount(
            deck,
            "truncate -s 512M $0.image; mkfs.ext4 -q -i 4096 $0.image; mount -o loop $0.image $0",
        )
    }

    pub fn hold_data_folder(&self) {
        assert!(sh("mkdir $0/data; ln -s $0/data $0/../data", &self.0));
    }

    /// Leaves this many pages of 4 KiB free.
    pub fn fill(&self, pages: u64) {
        assert!(sh(
            &format!(
                "! cat /dev/zero >$0/filler 2>/dev/null; truncate -s -{} $0/filler",
                pages * 4096
            ),
            &self.0
        ));
    }

    pub fn make_room(&self) {
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }

    pub fn flush(&self) {
        assert!(sh("sync -f $0", &self.0));
    }

    /// Whatever has not been flushed is lost.
    pub fn cut_power(&self) {
        assert!(sh(&format!("python3 -c \"{SHUT_DOWN}\" $0"), &self.0));
    }

    /// Mounts a copy, since the old mount may take a while to go.
    pub fn power_on(&self) {
        assert!(sh(
            "umount -l $0; cp --sparse=always $0.image $0.next; mv $0.next $0.image; mount -o loop $0.image $0",
            &self.0
        ));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        sh("umount -l $0", &self.0);
    }
}
