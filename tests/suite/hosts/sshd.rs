//! A real OpenSSH server, whose one user has a POSIX shell, its tools and git, and nothing else.

use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{AWKWARD, open_folder, open_to_all, stop_runs_under};
use crate::component;
use crate::fixture::{safe_path, server_user, unprivileged, until};

pub const PASSWORD: &str = "a test's password";
/// By `openssl passwd -6`.
const PASSWORD_HASH: &str = "$6$flightdeck$gk4dBAGj2wisap/ozPYjVJ7.K7Qhupp6td44dE0VwVtifprefOoEx3dIVRPtd827NIG1WVweZOjOYjaXkZEQC/";
const TOOLS: &str = "awk basename cat chmod cp cut date dirname du env expr find git grep head kill ln ls mkdir mkfifo mv nohup \
                     printf readlink realpath rm rmdir sed seq setsid sh sleep sort stat stty tail tee touch tr true uname wc xargs";

/// For `LD_LIBRARY_PATH`, in a tree of unpacked Debian packages.
pub fn libraries_in(tree: &Path) -> String {
    let within = |folder: &str| {
        fs::read_dir(tree.join(folder))
            .into_iter()
            .flatten()
            .map(|it| it.unwrap().path())
    };
    let folders = within("usr/lib")
        .chain(within("lib"))
        .map(|it| it.to_str().unwrap().to_owned());
    Vec::from_iter(folders.filter(|it| it.contains("-linux-"))).join(":")
}

pub struct Sshd {
    pub port: u16,
    tree: PathBuf,
    process: Option<Child>,
    folder: TempDir,
}

impl Sshd {
    pub async fn start() -> Self {
        let mut sshd = Self {
            port: 0,
            tree: component::openssh(),
            process: None,
            folder: open_folder(),
        };
        let home = sshd.home();
        let bin = sshd.path("bin");
        let (user, group) = server_user();
        for folder in [&home, &bin, &sshd.sandbox()] {
            fs::create_dir(folder).unwrap();
            open_to_all(folder);
        }
        for tool in TOOLS.split(' ') {
            symlink(
                fs::read_link(Path::new(safe_path()).join(tool)).unwrap_or(tool.into()),
                bin.join(tool),
            )
            .unwrap();
        }
        // A login script that prints must not confuse anything.
        fs::write(
            home.join(".profile"),
            format!("echo Welcome\nPATH={}\n", bin.display()),
        )
        .unwrap();
        fs::write(
            sshd.path("passwd"),
            format!(
                "worker:{PASSWORD_HASH}:{user}:{group}::{}:/bin/sh\n",
                home.display()
            ),
        )
        .unwrap();
        fs::write(sshd.path("group"), format!("worker:x:{group}:\n")).unwrap();
        sshd.tool(
            "ssh-keygen",
            &["-q", "-t", "ed25519", "-N", "", "-f", &sshd.file("id")],
        );
        sshd.change_key().await;
        sshd
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `id` is a key that the user may sign in with, and `bin` is all of its PATH.
    pub fn file(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    pub fn sandbox(&self) -> PathBuf {
        self.path(AWKWARD)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// One of OpenSSH's client programs.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.tree.join("usr/bin").join(program));
        command
            .env_clear()
            .env("LD_LIBRARY_PATH", libraries_in(&self.tree))
            .stdin(Stdio::null());
        command
    }

    pub fn tool(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn fingerprint(&self) -> String {
        self.tool("ssh-keygen", &["-lf", &self.file("host.pub")])
            .split(' ')
            .nth(1)
            .unwrap()
            .into()
    }

    /// Starts it anew, with another key and on another port.
    pub async fn change_key(&mut self) {
        self.stop();
        let _ = fs::remove_file(self.path("host"));
        self.tool(
            "ssh-keygen",
            &["-q", "-t", "ed25519", "-N", "", "-f", &self.file("host")],
        );
        chown(self.path("host"), Some(server_user().0), None).unwrap();
        until("sshd listens", async || self.listen().await).await;
    }

    /// False if another process has taken the port meanwhile.
    async fn listen(&mut self) -> bool {
        self.port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let settings = [
            format!("ListenAddress={}", self.address()),
            format!("HostKey={}", self.file("host")),
            format!(
                "AuthorizedKeysFile={} {}",
                self.file("id.pub"),
                self.file("other.pub")
            ),
            format!("SetEnv=PATH={} GIT_CONFIG_NOSYSTEM=1", self.file("bin")),
        ];
        let mut sshd = unprivileged(self.tree.join("usr/sbin/sshd"));
        sshd.args("-D -e -f /dev/null -oPidFile=none -oStrictModes=no -oUsePAM=no".split(' '));
        sshd.args(settings.map(|it| format!("-o{it}")))
            .stderr(fs::File::create(self.path("log")).unwrap());
        sshd.env("LD_LIBRARY_PATH", libraries_in(&self.tree))
            .env("LD_PRELOAD", "libnss_wrapper.so");
        sshd.env("NSS_WRAPPER_PASSWD", self.path("passwd"))
            .env("NSS_WRAPPER_GROUP", self.path("group"));
        let log = self.path("log");
        let process = self.process.insert(sshd.spawn().unwrap());
        let said = |words| fs::read_to_string(&log).unwrap().contains(words);
        until("sshd has started", async || {
            said("Server listening") || process.try_wait().unwrap().is_some()
        })
        .await;
        assert!(
            said("Server listening") || said("in use"),
            "{}",
            fs::read_to_string(&log).unwrap()
        );
        said("Server listening")
    }

    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            process.wait().unwrap();
        }
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
        stop_runs_under(self.folder.path());
    }
}
