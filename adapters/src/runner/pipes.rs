//! The threads that carry bytes between a program's pipes and its run's folder.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::process::ChildStdin;
use std::thread::{self, JoinHandle, Thread};

use rustix::event::{PollFd, PollFlags};
use rustix::io::retry_on_intr;

use super::folder::RunFolder;
use super::{LARGEST_SPOOL, POLL};

#[derive(Debug, thiserror::Error)]
#[error("the spool is full")]
pub(super) struct Overflow;

/// Copies one pipe to its spool.
pub(super) struct Spooler {
    thread: JoinHandle<io::Result<()>>,
    /// Closed to say that the tree has ended.
    tree_alive: PipeWriter,
}

impl Spooler {
    pub fn start(pipe: impl Into<OwnedFd>, spool: File) -> io::Result<Self> {
        let pipe = PipeReader::from(pipe.into());
        let (tree_ended, tree_alive) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || copy(pipe, spool, &tree_ended))?;
        Ok(Self { thread, tree_alive })
    }

    /// Whether it has given up before [`Self::finish`], as it does on a full disk.
    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    /// Takes what is in the pipe now. It does not wait for the pipe to close, since a process outside the tree (a
    /// shared ssh connection, say) may have been handed it.
    pub fn finish(self) -> io::Result<()> {
        drop(self.tree_alive);
        self.thread
            .join()
            .map_err(|_| io::Error::other("the thread that copies output panicked"))?
    }
}

/// Does `write` until the disk has room for it. Meanwhile the program waits at its pipe, and loses nothing.
pub(super) fn once_there_is_room<T>(mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match write() {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                ) =>
            {
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            written => return written,
        }
    }
}

struct PatientFile(File);

impl Write for PatientFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        once_there_is_room(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.sync_data()
    }
}

fn copy(mut pipe: PipeReader, spool: File, tree_ended: &PipeReader) -> io::Result<()> {
    let mut spool = PatientFile(spool);
    let mut buffer = vec![0; 64 * 1024];
    let mut room = LARGEST_SPOOL;
    loop {
        let mut ready = [
            PollFd::new(&pipe, PollFlags::IN),
            PollFd::new(tree_ended, PollFlags::IN),
        ];
        retry_on_intr(|| rustix::event::poll(&mut ready, None))?;
        if !ready[1].revents().is_empty() {
            let left = rustix::io::ioctl_fionread(&pipe)?;
            io::copy(&mut pipe.take(left), &mut spool)?;
            break;
        }
        match pipe.read(&mut buffer)? {
            0 => break,
            length if length as u64 > room => {
                return spool.flush().and(Err(io::Error::other(Overflow)));
            }
            length => spool
                .write_all(&buffer[..length])
                .map(|()| room -= length as u64)?,
        }
    }
    io::copy(&mut &*tree_ended, &mut io::sink())?;
    // An exit file must never be on disk without the output that came before it.
    spool.flush()
}

/// Feeds the inputs to `stdin` in order. Unpark the thread to make it look for the next one at once.
/// Nothing waits for it, so a program that never reads holds nothing up.
pub(super) fn feed(folder: RunFolder, stdin: ChildStdin) -> io::Result<Thread> {
    let feeder = thread::Builder::new().spawn(move || match deliver(&folder, stdin) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("cannot deliver an input: {error}")
        }
        _ => {}
    })?;
    Ok(feeder.thread().clone())
}

fn deliver(folder: &RunFolder, mut stdin: ChildStdin) -> io::Result<()> {
    let mut number = 1;
    loop {
        let Some((mut bytes, last)) = folder.input(number)? else {
            thread::park_timeout(POLL);
            continue;
        };
        io::copy(&mut bytes, &mut stdin)?;
        if last {
            return Ok(());
        }
        number += 1;
    }
}
