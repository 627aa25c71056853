//! Starts a sandbox's processes, each of which is `flightdeck guard` again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode, Stdio};

use flightdeck_domain::rule::loopback_port;
use nix::mount::{MsFlags, mount};
use nix::sched::CloneFlags;
use rustix::net::{
    AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketType,
};
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{PROXIES, Sandbox, files, gate, settings};
use crate::guard::mounts::{self, NONE};
use crate::guard::{Rule, cannot_run, namespace};

/// In place of the rules, each of these names a process of a sandbox.
const GATE: &str = "--gate";
const FIRST: &str = "--first";

/// `None` unless `role` is one.
pub(in crate::guard) fn serve_as(
    role: &OsString,
    words: &[OsString],
) -> Option<io::Result<Option<ExitCode>>> {
    match role.to_str()? {
        GATE => Some(gate::serve(&words[0].to_string_lossy()).map(|()| Some(ExitCode::SUCCESS))),
        FIRST => Some(be_first(words).map(Some)),
        _ => None,
    }
}

fn again(role: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.args(["guard", role]);
    command
}

pub(in crate::guard) fn run(
    sandbox: &Sandbox,
    rules: Vec<Rule>,
    command: &[OsString],
) -> io::Result<ExitCode> {
    let rules = files::rules(sandbox, rules, &command[0])?;
    let copies = files::home()
        .map(|home| settings::copies(&home))
        .unwrap_or_default();
    let mirrors = copies
        .iter()
        .filter(|(path, _)| !path.ends_with(".gitconfig"));
    let mirrors = mirrors
        .flat_map(|(_, text)| settings::urls_in(text))
        .filter_map(Sandbox::address_of);
    let hosts = Vec::from_iter(sandbox.hosts.iter().cloned().chain(mirrors));
    let (ours, theirs) = UnixStream::pair()?;
    let mut gate = again(GATE)
        .arg(hosts.join(","))
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .spawn()?;
    namespace::enter(
        CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC,
    )?;
    raise_loopback()?;
    // Loopback is the sandbox's own, so each port that it may reach outside is listened on in here.
    for port in BTreeSet::from_iter(hosts.iter().filter_map(|host| loopback_port(host))) {
        hand_over(
            &ours,
            &TcpListener::bind((Ipv4Addr::LOCALHOST, port))?,
            gate::FORWARD,
        )?;
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    hand_over(&ours, &proxy, gate::PROXY)?;
    mounts::apply(rules, &copies)?;

    // It has /proc to mount, which only a process inside can.
    let mut held = thread::capabilities(None)?;
    held.inheritable = CapabilitySet::SYS_ADMIN;
    thread::set_capabilities(None, held)?;
    thread::configure_capability_in_ambient_set(CapabilitySet::SYS_ADMIN, true)?;
    // The program gets these too, and has its time to end.
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Default::default())?;
    }
    let url = format!("http://{}", proxy.local_addr()?);
    let mut first = again(FIRST);
    first
        .args(command)
        .envs(PROXIES.map(|name| (name, &url)))
        .env_remove("ALL_PROXY")
        .env_remove("all_proxy");
    first.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1")));
    let status = first
        .env("NODE_USE_ENV_PROXY", "1")
        .env("TMPDIR", "/tmp")
        .env("CARGO_HTTP_PROXY", &url)
        .status()?;
    drop(ours);
    gate.wait()?;
    Ok(ExitCode::from(
        status.code().unwrap_or(128 + signal_hook::consts::SIGKILL) as u8,
    ))
}

/// Sends the netlink request `RTM_NEWLINK` that sets `IFF_UP` on interface 1.
fn raise_loopback() -> io::Result<()> {
    let length = 32u32;
    let new_link = 16u16;
    let request = 1u16;
    let up = 1u32;
    let header = [
        &length.to_ne_bytes()[..],
        &new_link.to_ne_bytes(),
        &request.to_ne_bytes(),
        &[0; 8],
    ]
    .concat();
    let link = [
        [0; 4],
        1u32.to_ne_bytes(),
        up.to_ne_bytes(),
        up.to_ne_bytes(),
    ]
    .concat();
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    Ok(rustix::net::send(socket, &[header, link].concat(), SendFlags::empty()).map(drop)?)
}

fn hand_over(gate: &UnixStream, listener: &TcpListener, purpose: u8) -> io::Result<()> {
    let listeners = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut beside = SendAncillaryBuffer::new(&mut space);
    beside.push(SendAncillaryMessage::ScmRights(&listeners));
    Ok(rustix::net::sendmsg(
        gate,
        &[IoSlice::new(&[purpose])],
        &mut beside,
        SendFlags::empty(),
    )
    .map(drop)?)
}

/// What process 1 does: it finishes the mounts, gives up its rights, and collects orphans until the program ends.
fn be_first(command: &[OsString]) -> io::Result<ExitCode> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let restricted = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        restricted | MsFlags::MS_NODEV,
        NONE,
    )?;
    // The machine's root may write these with no capability at all.
    for kernels in ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq"]
        .into_iter()
        .filter(|it| std::fs::exists(it).unwrap_or(true))
    {
        mount(Some(kernels), kernels, NONE, MsFlags::MS_BIND, NONE)?;
        mounts::make_read_only(kernels.as_ref())?;
    }
    std::fs::create_dir("/dev/pts")?;
    mount(
        Some("devpts"),
        "/dev/pts",
        Some("devpts"),
        restricted,
        Some("newinstance,ptmxmode=0666"),
    )?;
    let links = [
        ("pts/ptmx", "ptmx"),
        ("/proc/self/fd", "fd"),
        ("fd/0", "stdin"),
        ("fd/1", "stdout"),
        ("fd/2", "stderr"),
    ];
    links
        .into_iter()
        .try_for_each(|(target, name)| symlink(target, format!("/dev/{name}")))?;

    // Without this, a program of the same user could take over a process that still has its rights.
    let none = CapabilitySet::empty();
    if rustix::process::geteuid().is_root() {
        namespace::lock()?;
    }
    thread::set_capabilities(
        None,
        thread::CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )?;
    thread::set_no_new_privs(true)?;
    let program = match Command::new(&command[0]).args(&command[1..]).spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(cannot_run(&command[0], &error)),
    };
    loop {
        if let Some((ended, status)) =
            rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))?
            && ended == program
        {
            let code = status
                .exit_status()
                .or(status.terminating_signal().map(|signal| 128 + signal));
            return Ok(ExitCode::from(code.unwrap_or(1) as u8));
        }
    }
}
